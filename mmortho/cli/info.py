"""count a model's parameters and FLOPs; needs no data"""

import argparse
import json
from pathlib import Path

from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_config(parser, help="a config file, a shipped config's name, or a checkpoint")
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

    from ..deploy.complexity import measure
    from ..deploy.trained import trained_config
    from ..engine.configuring import build_model, load_config, nested_dicts
    from ..weights import read_checkpoint

    options = arguments.cfg_options(args)
    if Path(args.config).suffix in (".pth", ".pt", ".tar", ".safetensors"):
        cfg = trained_config(read_checkpoint(args.config), options=options)
    else:
        cfg = load_config(args.config, options)
    steps = nested_dicts(cfg.get("test_dataloader"))
    sizes = [224, *filter(None, (step.get("crop_size") or step.get("scale") for step in steps))]
    size = args.image_size or ([sizes[-1]] if isinstance(sizes[-1], int) else sorted(sizes[-1]))
    counts = measure(build_model(cfg), size[0], size[-1])
    if args.json:
        print(json.dumps(counts))
        return
    parts = {**counts["parts"], "total": counts}
    parts["of which attention"] = parts.pop("attention")
    rows = [(name, part["parameters"], part["flops"] / 1e9) for name, part in parts.items()]
    rows.append(("of which trainable", counts["trainable_parameters"], None))
    headers = [f"input {size[0]}x{size[-1]}", "parameters", "GFLOPs"]
    print(tabulate(rows, headers, intfmt=",", floatfmt=".3f"))
