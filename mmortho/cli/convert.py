"""rewrite the authors' or MMDetection 2.x weights as a checkpoint of one of our configs"""

import argparse
from pathlib import Path

from ..errors import UserError
from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("out", metavar="OUT", help="a name ending in .pth or .safetensors")


def run(args: argparse.Namespace) -> None:
    out = Path(args.out)
    if out.suffix not in (".pth", ".safetensors"):
        raise UserError(f"OUT must end in .pth or .safetensors, got {out}.")
    if out.resolve() == Path(args.checkpoint).resolve():
        raise UserError("OUT is the checkpoint itself, whose optimiser state would be lost.")
    trained = arguments.load_trained(args)
    trained.save(out)
    print(f"Wrote {out}: {len(trained.model.state_dict())} tensors, with the config.")
