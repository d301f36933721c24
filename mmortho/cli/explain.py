"""draw what the attention does on an image"""

import argparse
from pathlib import Path

from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_trained_model(parser)
    parser.add_argument("image")
    parser.add_argument("--out", default="explanation", metavar="DIR", help="default: explanation")


def run(args: argparse.Namespace) -> None:
    from ..data.images import image_size, read_image

    image_size(args.image)  # A wrong path is told before the model loads.

    from ..deploy.explanation import draw_explanation
    from ..deploy.observation import observe

    trained = arguments.load_trained(args)
    seen = observe(trained, read_image(args.image, trained.run.pixel_range, strict=True))
    for path in draw_explanation(seen, Path(args.out), args.image):
        print(path)
    if not seen.activations:
        print("No class-activation map: that needs a classifier, or an R-CNN that finds something.")
