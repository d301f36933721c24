"""draw what the attention does on an image"""

import argparse
from pathlib import Path

from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("image")
    parser.add_argument("--out", default="explanation", metavar="DIR", help="default: explanation")


def run(args: argparse.Namespace) -> None:
    from ..data.images import read_image

    image = read_image(args.image)

    from ..deploy.explanation import draw_explanation
    from ..deploy.observation import observe

    seen = observe(arguments.load_trained(args), image)
    for path in draw_explanation(seen, Path(args.out), args.image):
        print(path)
    if not seen.activations:
        print("No class-activation map: that needs a classifier, or an R-CNN that finds something.")
