"""run a checkpoint on an image or a folder: pictures, and JSON in COCO's results format"""

import argparse
import sys
from pathlib import Path

from ..errors import UserError
from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("images", help="an image, or a folder that is searched for them")
    parser.add_argument("--out", default="predictions", metavar="DIR", help="default: predictions")
    parser.add_argument("--score-thr", type=float, default=0.3, help="draw from this score (0.3)")
    parser.add_argument("--no-pictures", action="store_true", help="write only results.json")
    parser.add_argument("--batch-size", type=arguments.positive, metavar="N")
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], default="fp32")
    arguments.add_device(parser)


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.score_thr <= 1:
        raise UserError(f"--score-thr must be from 0 to 1, got {args.score_thr:g}.")
    if not Path(args.images).exists():
        raise UserError(f"There is no image or folder at {args.images}.")

    from ..deploy.predictor import Predictor

    predictor = Predictor(
        args.checkpoint,
        args.config,
        precision=args.precision,
        device=args.device,
        image_size=args.image_size,
        cfg_options=arguments.overrides(args),
    )
    print(f"Device: {predictor.device}")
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
    print(f"{len(done.results)} predictions for {done.images} image(s) are in {written}")
    if not args.no_pictures:
        print(f"Pictures of those that score {args.score_thr} or more are beside it.")
