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
    from ..data.pixel_range import measure_pixel_range

    image_size(args.image)  # A wrong path is told before the model loads.

    from ..deploy.explanation import draw_explanation
    from ..deploy.observation import observe

    trained = arguments.load_trained(args)
    scale = trained.run.pixel_range
    image = read_image(args.image, measure_pixel_range([args.image]) if scale is None else scale)
    seen = observe(trained, image)
    for path in draw_explanation(seen, Path(args.out), args.image):
        print(path)
    if not seen.activations:
        print("No class-activation map: that needs a classifier, or an R-CNN that finds something.")
