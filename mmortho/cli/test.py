"""score a checkpoint on validation or test data"""

import argparse
from pathlib import Path

from ..errors import UserError
from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    arguments.add_run_options(parser)
    arguments.add_split(parser)
    parser.add_argument(
        "--all-images",
        action="store_true",
        help="score all of a single split, although the checkpoint was trained on most of it",
    )
    parser.add_argument(
        "--out", help="save the predictions: COCO results (.json) or a pickle (.pkl)"
    )
    parser.add_argument("--show", action="store_true", help="show the predictions in a window")
    parser.add_argument("--show-dir", help="save pictures of the predictions")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds to show each")
    parser.add_argument("--tta", action="store_true", help="use test-time augmentation")


def run(args: argparse.Namespace) -> None:
    from ..engine.launch import launched
    from ..weights import read_checkpoint

    if args.config and Path(args.config).suffix == ".pth":
        raise UserError("The checkpoint comes last, after any config. A data set follows --data.")
    options = arguments.options(args, job="test", checkpoint=read_checkpoint(args.checkpoint))
    with launched(options) as runner:
        runner.test()
