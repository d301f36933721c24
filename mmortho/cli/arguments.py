"""Arguments that several commands share."""

import argparse
from typing import Any

from ..errors import UserError


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive whole number, got {text!r}")
    return int(text)


def image_side(text: str) -> int:
    if not 16 <= positive(text) <= 8192:
        raise argparse.ArgumentTypeError(f"must be from 16 to 8192 pixels, got {text}")
    return int(text)


def add_config(parser: argparse.ArgumentParser, name: str = "config", **options: Any) -> None:
    parser.add_argument(name, **{"help": "a config file, or a shipped config's name", **options})
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help='override settings, as in MMDetection: a.b=1 c="[2,3]"',
    )


def add_image_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--image-size",
        type=image_side,
        metavar="N",
        help="a detector's longer side, or a classifier's crop",
    )


def add_trained_model(parser: argparse.ArgumentParser) -> None:
    add_config(parser, "config", nargs="?", help="needed only if the checkpoint holds no config")
    parser.add_argument("checkpoint", help="a path, a URL or hf://owner/repo/file")
    add_image_size(parser)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", metavar="DIR", help="use this data set, in any known layout")
    parser.add_argument("--work-dir", help="where the run writes (default: work_dirs/CONFIG)")
    parser.add_argument("--batch-size", type=positive, metavar="N", help="images per process")
    parser.add_argument("--amp", action="store_true", help="use the device's best half precision")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def cfg_options(args: argparse.Namespace) -> dict[str, Any]:
    from mmengine.config import DictAction

    parsed = argparse.Namespace(options=None)
    try:
        DictAction([], "options")(None, parsed, args.cfg_options)
    except (ValueError, AssertionError):
        raise UserError(f"--cfg-options takes KEY=VALUE pairs, got {args.cfg_options}.") from None
    return parsed.options


def apply_run_options(cfg: Any, args: argparse.Namespace, all_images: bool = False) -> list[str]:
    """Apply what train and test share. Returns lines for the log."""
    import os
    from pathlib import Path

    from ..engine.data_options import require_data, use_data
    from ..engine.run_options import set_mixed_precision

    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    # Under torchrun, ranks that did not know of each other would overwrite each other's files.
    under_torchrun = args.launcher == "none" and "TORCHELASTIC_RUN_ID" in os.environ
    cfg.launcher = "pytorch" if under_torchrun else args.launcher
    default = Path("work_dirs", Path(cfg.filename or args.checkpoint).stem)
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or str(default)
    if args.data:
        use_data(cfg, args.data, all_images)
    require_data(cfg)
    return [set_mixed_precision(cfg)] if args.amp else []


def load_trained(args: argparse.Namespace) -> Any:
    from ..deploy.trained import Trained

    return Trained.load(args.checkpoint, args.config, args.image_size, cfg_options(args))
