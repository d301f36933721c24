"""Arguments that several commands share."""

import argparse
import dataclasses
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..deploy.trained import Trained
    from ..settings import Options

ATTENTIONS = (
    "none, ortho, ortho-mod, fca, wavelet, wavelet-ll, wavenet, se, eca, cbam, gc, gsop, or a "
    "registered layer"
)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive whole number, got {text!r}")
    return int(text)


def seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"must be a whole number below 2**32, got {text!r}")
    return int(text)


def image_side(text: str) -> int:
    if not 16 <= positive(text) <= 8192:
        raise argparse.ArgumentTypeError(f"must be from 16 to 8192 pixels, got {text}")
    return int(text)


def add_config(parser: argparse.ArgumentParser, name: str = "config", **options: Any) -> None:
    parser.add_argument(
        name,
        **{"help": "a config file, a shipped config's name, or mmdet::FOLDER/FILE.py", **options},
    )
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


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the GPU, if any)")


def add_split(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--split", choices=["val", "test"], help="which to score (default: val)")


def add_attention(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--attention",
        metavar="NAME",
        help=f"put our backbone in the ResNet's place, with {ATTENTIONS}",
    )


def add_checkpoint_flag(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    parser.add_argument(flag, nargs="?", const=True, default=False, metavar="CHECKPOINT", help=help)


def add_load_from(parser: argparse.ArgumentParser) -> None:
    help = "start the whole model from a checkpoint; with none, from the zoo's weights for CONFIG"
    add_checkpoint_flag(parser, "--load-from", help)


def add_trained_model(parser: argparse.ArgumentParser) -> None:
    add_config(parser, "config", nargs="?", help="needed only if the checkpoint holds no config")
    parser.add_argument("checkpoint", help="a path, a URL or hf://owner/repo/file")
    add_image_size(parser)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", metavar="DIR", help="use this data set, in any known layout")
    parser.add_argument("--work-dir", help="where the run writes (default: work_dirs/CONFIG)")
    parser.add_argument("--batch-size", type=positive, metavar="N", help="images per process")
    parser.add_argument("--amp", action="store_true", help="use the device's best half precision")
    add_device(parser)
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def add_training_options(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    add_run_options(parser)
    add_image_size(parser)
    parser.add_argument(
        "--epochs", type=positive, metavar="N", help="stretch the schedule to N epochs"
    )
    add_load_from(parser)
    add_checkpoint_flag(
        parser,
        "--pretrained",
        "start the backbone from a checkpoint; with none, from ResNet's ImageNet weights",
    )
    parser.add_argument("--compile", action="store_true", help="compile the backbone and neck")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate to the batch")


def overrides(args: argparse.Namespace) -> dict[str, object]:
    if not args.cfg_options:  # An .onnx file is run without importing torch.
        return {}
    from ..settings.overrides import parse_overrides

    return parse_overrides(args.cfg_options)


def options(args: argparse.Namespace, **settled: Any) -> "Options":
    """The flags that this command has, and what it has ``settled`` itself."""
    from ..settings import Options

    if "local_rank" in args:
        os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    names = {field.name for field in dataclasses.fields(Options)}
    flags = {name: value for name, value in vars(args).items() if name in names}
    return Options(**{**flags, "overrides": overrides(args), **settled})


def load_trained(args: argparse.Namespace) -> "Trained":
    from ..deploy.trained import Trained

    return Trained.load(args.checkpoint, args.config, args.image_size, overrides(args))
