"""write a checkpoint as ONNX, checked in ONNX Runtime, or as safetensors"""

import argparse
from pathlib import Path

from ..errors import UserError
from . import arguments, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("out", metavar="OUT", help="a name ending in .onnx or .safetensors")
    parser.add_argument("--backbone", action="store_true", help="ONNX of the backbone alone")


def run(args: argparse.Namespace) -> None:
    if args.out.endswith(".safetensors") and not args.backbone:
        convert.run(args)
        return
    if not args.out.endswith(".onnx"):
        raise UserError(
            f"OUT must end in .onnx, or for a whole model .safetensors; got {args.out}."
        )

    from ..deploy.onnx_export import export_onnx

    verdict = export_onnx(arguments.load_trained(args), Path(args.out), args.backbone)
    print(f"Wrote {args.out}. {verdict}")
