"""time ours beside the stock stack"""

import argparse
import json
from importlib.util import find_spec

from ..benchmark.plan import CASES, MODELS
from ..errors import UserError
from .arguments import positive

_PACKAGES = {"onnx": ("onnx", "onnxruntime"), "openvino": ("onnx", "onnxruntime", "openvino")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--model", choices=MODELS, default="orthonet_mod50")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: the GPU, if any")
    parser.add_argument("--rounds", type=positive, metavar="N", help="steps for each contender")
    parser.add_argument(
        "--shrink",
        type=int,
        choices=[1, 2, 4, 8],
        default=2,
        help="divide the inputs' sides (2)",
    )
    parser.add_argument("--compile", action="store_true", help="compile our backbone and neck")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def _can_run(case: str) -> bool:
    return all(map(find_spec, _PACKAGES.get(case, ())))


def run(args: argparse.Namespace) -> None:
    if unknown := [name for name in args.cases if name not in CASES]:
        raise UserError(f"{unknown[0]} is not a case. They are: {', '.join(CASES)}.")
    if lacking := [name for name in args.cases if not _can_run(name)]:
        raise UserError(f"That case needs: pip install {' '.join(_PACKAGES[lacking[0]])}")

    import mmengine  # noqa: F401 (so that its absence is reported here, not in a contender)
    import torch
    from tabulate import tabulate

    from ..benchmark.race import describe_hardware, run_case

    device = args.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("torch finds no GPU.")
    hardware, figures = describe_hardware(device), {}
    if not args.json:
        print(f"{args.model} on {hardware}")
    for name in args.cases or [name for name in CASES if _can_run(name)]:
        rows = run_case(CASES[name], args.model, device, args.rounds, args.shrink, args.compile)
        figures[name] = rows
        if not args.json:
            used = [key for key in rows[0] if any(row[key] is not None for row in rows)]
            table = tabulate([[row[key] for key in used] for row in rows], used, floatfmt=".2f")
            print(
                f"\n{CASES[name].title}{f' (shrunk {args.shrink}x)' * (args.shrink > 1)}\n{table}",
                flush=True,
            )
    if args.json:
        print(json.dumps({"hardware": hardware, "model": args.model, "cases": figures}))
