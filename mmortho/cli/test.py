"""score a checkpoint on validation data"""

import argparse
from pathlib import Path
from typing import Any

from ..errors import UserError
from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    arguments.add_run_options(parser)
    parser.add_argument(
        "--all-images",
        action="store_true",
        help="if --data has a single split, score all of it and not only the held-out part",
    )
    parser.add_argument(
        "--out", help="save the predictions: COCO results (.json) or a pickle (.pkl)"
    )
    parser.add_argument("--show", action="store_true", help="show the predictions in a window")
    parser.add_argument("--show-dir", help="save pictures of the predictions")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds to show each")
    parser.add_argument("--tta", action="store_true", help="use test-time augmentation")


def _save_predictions(cfg: Any, path: str) -> None:
    from ..engine.configuring import is_classifier, nested_dicts, type_name

    ours = [m for m in nested_dicts(cfg.test_evaluator) if type_name(m) == "CocoScores"]
    if path.endswith((".pkl", ".pickle")):
        dump = dict(
            type="DumpResults" if is_classifier(cfg) else "DumpDetResults", out_file_path=path
        )
        given = cfg.test_evaluator
        cfg.test_evaluator = [*given, dump] if isinstance(given, list) else [given, dump]
    elif path.endswith(".json") and ours:
        ours[0].outfile_prefix = path.removesuffix(".json")
    else:
        raise UserError(f"--out must end in .pkl, or in .json for a detector; got {path}.")


def _show_predictions(cfg: Any, args: argparse.Namespace) -> None:
    from ..engine.configuring import is_classifier

    hook = cfg.default_hooks.visualization
    if args.tta and is_classifier(cfg):
        raise UserError("MMPretrain cannot draw predictions with --tta.")
    switch, folder = ("enable", "out_dir") if is_classifier(cfg) else ("draw", "test_out_dir")
    hook.interval = 1
    pictures = args.show_dir and str(Path(args.show_dir).absolute())
    hook.update({switch: True, folder: pictures, "show": args.show, "wait_time": args.wait_time})


def run(args: argparse.Namespace) -> None:
    from ..deploy.trained import trained_config
    from ..engine.configuring import blaming_the_config
    from ..engine.data_options import use_classes
    from ..engine.launching import launched
    from ..engine.run_options import set_test_time_flips
    from ..weights import read_checkpoint

    if args.config and Path(args.config).suffix == ".pth":
        raise UserError("The checkpoint comes last, after any config. A data set follows --data.")
    checkpoint = read_checkpoint(args.checkpoint)
    cfg = trained_config(checkpoint, args.config, args.image_size, arguments.cfg_options(args))
    with blaming_the_config("The options do not suit the config"):
        cfg.train_dataloader = cfg.train_cfg = cfg.optim_wrapper = cfg.param_scheduler = None
        cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
        cfg.load_from, cfg.resume = args.checkpoint, False
        notes = arguments.apply_run_options(cfg, args, args.all_images)
        if checkpoint.classes:  # --data has replaced the data sets that knew them.
            use_classes(cfg, checkpoint.classes)
        if args.batch_size:
            cfg.test_dataloader.batch_size = args.batch_size
        if args.out:
            _save_predictions(cfg, args.out)
        if args.show or args.show_dir:
            _show_predictions(cfg, args)
        if args.tta:
            set_test_time_flips(cfg)
    with launched(cfg, notes) as runner:
        runner.test()
