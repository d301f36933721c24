"""count a model's parameters and FLOPs; needs no data"""

import argparse
import json
from pathlib import Path

from . import arguments

_CHECKPOINT_SUFFIXES = (".pth", ".pt", ".tar", ".safetensors")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config(parser, help="a config file, a shipped config's name, or a checkpoint")
    parser.add_argument("checkpoint", nargs="?", help="takes its classes and image size")
    arguments.add_attention(parser)
    parser.add_argument(
        "--image-size",
        type=arguments.image_side,
        nargs="+",
        metavar="N",
        help="one side, or height and width (default: the config's test size)",
    )
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from ..deploy.complexity import counted_size, measure
    from ..settings import build_model, configure
    from ..weights import read_checkpoint

    config, source = args.config, args.checkpoint
    if not source and ("://" in config or Path(config).suffix in _CHECKPOINT_SUFFIXES):
        config, source = None, config
    checkpoint = read_checkpoint(source) if source else None
    cfg = configure(
        arguments.options(args, config=config, checkpoint=checkpoint, image_size=None)
    ).cfg
    height, width = counted_size(cfg, args.image_size)
    counts = measure(build_model(cfg), height, width)
    if args.json:
        print(json.dumps(counts))
        return
    parts = {**counts["parts"], "total": counts}
    parts["of which attention"] = parts.pop("attention")
    rows = [(name, part["parameters"], part["flops"] / 1e9) for name, part in parts.items()]
    rows.append(("of which trainable", counts["trainable_parameters"], None))
    headers = [f"input {height}x{width}", "parameters", "GFLOPs"]
    print(tabulate(rows, headers, intfmt=",", floatfmt=".3f"))
