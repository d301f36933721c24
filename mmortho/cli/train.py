"""train a detector or a classifier"""

import argparse
import shlex
from typing import TYPE_CHECKING

from ..errors import UserError
from . import arguments

if TYPE_CHECKING:
    from mmengine.runner import Runner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_training_options(parser)
    arguments.add_attention(parser)
    arguments.add_checkpoint_flag(
        parser, "--resume", "go on from a checkpoint; with none, from the work folder's latest"
    )
    parser.add_argument("--seed", type=arguments.seed, help="make the run repeatable")


def train(args: argparse.Namespace) -> tuple["Runner", str | None]:
    """Run the training. The checkpoint is the best, or else the last; None on other ranks."""
    from ..engine.launch import launched

    if args.resume == "auto":  # MMDetection's spelling
        args.resume = True
    with launched(arguments.options(args, job="train")) as runner:
        runner.train()
    hub = runner.message_hub
    checkpoint = hub.get_info("best_ckpt") or hub.get_info("last_ckpt")
    if runner.rank or checkpoint is None:
        return runner, None
    if (score := hub.get_info("best_score")) is not None:
        saver = next(hook for hook in runner.hooks if hasattr(hook, "key_indicators"))
        print(f"\nBest {saver.key_indicators[0]}: {score:.3f}")
    print(f"Checkpoint: {checkpoint}")
    if hasattr(runner, "history"):
        print(f"Curves: {runner.history.curves.path}")
    return runner, checkpoint


def _model_arguments(runner: "Runner", checkpoint: str) -> list[str] | None:
    """What ``predict`` will accept for this model, if anything."""
    from ..deploy.host_pipeline import Preparer
    from ..settings.embedded import stands_alone

    try:
        Preparer(runner.cfg)
    except UserError:
        return None
    if stands_alone(runner.cfg):
        return [checkpoint]
    return [str(getattr(runner, "config_file", runner.cfg.filename)), checkpoint]


def run(args: argparse.Namespace) -> None:
    runner, checkpoint = train(args)
    if checkpoint and (model := _model_arguments(runner, checkpoint)):
        print(f"Next: mmortho predict {shlex.join(model)} IMAGE_OR_FOLDER")
