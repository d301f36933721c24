"""score a checkpoint or an .onnx file on validation or test data"""

import argparse
import json
from pathlib import Path

from ..errors import UserError
from ..files import claim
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


def _test_onnx(args: argparse.Namespace) -> None:
    from ..data.layouts import find_layout
    from ..deploy.onnx_runtime import OnnxRuntime
    from ..deploy.onnx_scores import score_runtime, scored_split
    from ..deploy.runtime import refuse_for_onnx

    unused = ("cfg_options", "amp", "tta", "show", "show_dir", "work_dir")
    flags = {f"--{name.replace('_', '-')}": getattr(args, name) for name in unused}
    refuse_for_onnx({"config": args.config, "--launcher": args.launcher != "none", **flags})
    if not args.data:
        raise UserError("An .onnx file does not say where its data is. Pass --data DIR.")
    runtime = OnnxRuntime(Path(args.checkpoint), args.device, args.image_size)
    if args.out and (runtime.classifies or not args.out.endswith(".json")):
        raise UserError("With an .onnx file, --out must end in .json, and is for a detector.")
    output = claim(args.out, "results") if args.out else None
    layout = find_layout(args.data, runtime.meta["task"])
    truth = scored_split(runtime, layout, args.split, args.all_images)
    part = " that training held out" * truth.held_out
    print(
        f"Device: {runtime.device}\n{len(truth.samples)} images{part} ({truth.source})", flush=True
    )
    report = score_runtime(runtime, truth, args.batch_size)
    print(report.text)
    if output:
        output.write(json.dumps(report.results))


def run(args: argparse.Namespace) -> None:
    from ..deploy.runtime import is_onnx

    if is_onnx(args.checkpoint):
        _test_onnx(args)
        return

    from ..engine.launch import launched
    from ..weights import read_checkpoint

    if args.config and Path(args.config).suffix == ".pth":
        raise UserError("The checkpoint comes last, after any config. A data set follows --data.")
    options = arguments.options(args, job="test", checkpoint=read_checkpoint(args.checkpoint))
    with launched(options) as runner:
        runner.test()
