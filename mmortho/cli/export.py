"""write a checkpoint as ONNX, checked in ONNX Runtime, or as safetensors"""

import argparse
from functools import partial

from ..errors import UserError
from . import arguments, convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("out", metavar="OUT", help="a name ending in .onnx or .safetensors")
    parser.add_argument("--backbone", action="store_true", help="ONNX of the backbone alone")
    parser.add_argument("--int8", action="store_true", help="quantise it, keeping its score")
    parser.add_argument("--data", metavar="DIR", help="with --int8: to calibrate and score on")


def run(args: argparse.Namespace) -> None:
    if not args.out.endswith(".onnx" if args.backbone else (".onnx", ".safetensors")):
        raise UserError(
            f"OUT must end in .onnx, or for a whole model .safetensors; got {args.out}."
        )
    if args.int8 != bool(args.data) or (args.int8 and (args.backbone or args.out[-5:] != ".onnx")):
        raise UserError("--int8 and --data DIR go together, and write a whole model as .onnx.")
    output = convert.claim_model(args)
    if args.out.endswith(".safetensors"):
        convert.save(arguments.load_trained(args), output)
        return

    from ..data.layouts import find_layout
    from ..deploy.onnx_export import export_onnx
    from ..deploy.quantisation import quantise_and_check

    trained = arguments.load_trained(args)
    task = "classification" if trained.classifies else "detection"
    layout = find_layout(args.data, task) if args.int8 else None
    model, verdict = export_onnx(trained, args.backbone)
    print(verdict, flush=True)
    output.write(quantise_and_check(model, layout, partial(print, flush=True)) if layout else model)
    print(f"Wrote {args.out}.")
