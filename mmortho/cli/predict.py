"""run a checkpoint or an .onnx file on images or a video: pictures, and COCO results"""

import argparse
import sys
from pathlib import Path

from ..data.folders import is_image_name
from ..errors import UserError
from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument(
        "images", nargs="+", help="images, folders to search for them, or one video"
    )
    parser.add_argument("--out", default="predictions", metavar="DIR", help="default: predictions")
    parser.add_argument("--score-thr", type=float, default=0.3, help="draw from this score (0.3)")
    parser.add_argument("--no-pictures", action="store_true", help="write only results.json")
    parser.add_argument("--batch-size", type=arguments.positive, metavar="N")
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], default="fp32")
    arguments.add_device(parser)


def _is_config(word: str) -> bool:
    is_name = "://" not in word and not Path(word).suffix and not Path(word).is_file()
    return is_name or "::" in word or word.endswith((".py", ".json", ".yaml", ".yml"))


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.score_thr <= 1:
        raise UserError(f"--score-thr must be from 0 to 1, got {args.score_thr:g}.")
    words = [*filter(None, [args.config]), args.checkpoint, *args.images]
    args.config = words.pop(0) if len(words) > 2 and _is_config(words[0]) else None
    args.checkpoint, *args.images = words
    if is_image_name(Path(args.checkpoint).name):
        raise UserError("The model comes first, and then the images.")
    if missing := [path for path in args.images if not Path(path).exists()]:
        raise UserError(f"There is no image or folder at {missing[0]}.")

    from ..deploy.predictor import Predictor

    predictor = Predictor(
        args.checkpoint,
        args.config,
        precision=args.precision,
        device=args.device,
        image_size=args.image_size,
        cfg_options=arguments.overrides(args),
    )
    print(f"Device: {predictor.runtime.device}")
    done = predictor(
        args.images,
        args.out,
        batch_size=args.batch_size,
        pictures=not args.no_pictures,
        score_threshold=args.score_thr,
    )
    for fault in done.unreadable:
        print(f"Skipped {fault}", file=sys.stderr)
    if not done.images:
        raise UserError("No image could be read.")
    written = Path(args.out, "results.json")
    print(f"{done.count} predictions for {done.images} image(s) are in {written}")
    if not args.no_pictures:
        print(f"Those that score {args.score_thr} or more are drawn beside it.")
