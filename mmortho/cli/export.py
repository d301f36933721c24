"""write a checkpoint as ONNX, checked in ONNX Runtime, or as safetensors"""

import argparse

from ..errors import UserError
from . import arguments, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("out", metavar="OUT", help="a name ending in .onnx or .safetensors")
    parser.add_argument("--backbone", action="store_true", help="ONNX of the backbone alone")


def run(args: argparse.Namespace) -> None:
    if not args.out.endswith(".onnx" if args.backbone else (".onnx", ".safetensors")):
        raise UserError(
            f"OUT must end in .onnx, or for a whole model .safetensors; got {args.out}."
        )
    output = convert.claim_model(args)
    if args.out.endswith(".safetensors"):
        convert.save(arguments.load_trained(args), output)
        return

    from ..deploy.onnx_export import export_onnx

    verdict = export_onnx(arguments.load_trained(args), output, args.backbone)
    print(f"Wrote {args.out}. {verdict}")
