"""train a detector or a classifier"""

import argparse
import shlex
from typing import Any

from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config(parser)
    arguments.add_run_options(parser)
    arguments.add_image_size(parser)
    parser.add_argument(
        "--epochs", type=arguments.positive, metavar="N", help="stretch the schedule to N epochs"
    )
    parser.add_argument(
        "--pretrained",
        nargs="?",
        const="imagenet",
        metavar="CHECKPOINT",
        help="start the backbone from a checkpoint; with none, from ResNet's ImageNet weights",
    )
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="go on from a checkpoint; with none, from the work folder's latest",
    )
    parser.add_argument("--seed", type=int, help="make the run repeatable")
    parser.add_argument("--compile", action="store_true", help="compile the backbone and neck")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate to the batch")


def _configure(args: argparse.Namespace) -> tuple[Any, list[str]]:
    from ..engine import run_options
    from ..engine.checkpoints import resume_from_latest
    from ..engine.configuring import blaming_the_config, load_config

    cfg = load_config(args.config, arguments.cfg_options(args))
    with blaming_the_config(f"The options do not suit {args.config}"):
        notes = arguments.apply_run_options(cfg, args)
        if args.auto_scale_lr:
            cfg.auto_scale_lr.enable = True
        if args.image_size:
            run_options.set_image_size(cfg, args.image_size)
        if args.batch_size:
            run_options.set_batch_size(cfg, args.batch_size)
        if args.epochs or ((args.data or args.batch_size) and "max_epochs" in cfg.train_cfg):
            run_options.set_epochs(cfg, args.epochs or cfg.train_cfg.max_epochs)
        if args.pretrained:
            run_options.set_pretrained(
                cfg, None if args.pretrained == "imagenet" else args.pretrained
            )
    if args.seed is not None:
        cfg.merge_from_dict({"randomness.seed": args.seed})
    if args.compile:
        cfg.compile = True
    if args.resume == "auto":
        resume_from_latest(cfg)
        if not cfg.resume:
            notes.append(f"{cfg.work_dir} has no checkpoint to resume, so the run starts afresh.")
    elif args.resume:
        cfg.resume, cfg.load_from = True, args.resume
    return cfg, notes


def train(args: argparse.Namespace) -> str | None:
    """Run the training. Returns the best checkpoint, or else the last; None on other ranks."""
    from ..engine.launching import launched

    with launched(*_configure(args)) as runner:
        runner.train()
    hub = runner.message_hub
    checkpoint = hub.get_info("best_ckpt") or hub.get_info("last_ckpt")
    if runner.rank or checkpoint is None:
        return None
    if (score := hub.get_info("best_score")) is not None:
        saver = next(hook for hook in runner.hooks if hasattr(hook, "key_indicators"))
        print(f"\nBest {saver.key_indicators[0]}: {score:.3f}")
    print(f"Checkpoint: {checkpoint}\nCurves: {runner.work_dir}/curves.png")
    return checkpoint


def run(args: argparse.Namespace) -> None:
    if checkpoint := train(args):
        print(f"Next: mmortho predict {shlex.quote(checkpoint)} IMAGE_OR_FOLDER")
