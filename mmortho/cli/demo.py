"""draw a small data set, train the headline detector on it, and show what it finds"""

import argparse
import shlex
from itertools import count
from pathlib import Path

from ..catalog import HEADLINE_CONFIG
from ..errors import UserError
from ..files import claim, claim_all
from . import arguments, train

# Fewer boxes than COCO needs, so that two CPU cores finish in minutes.
_OPTIONS = [
    "model.train_cfg.rcnn.sampler.num=64",
    "model.train_cfg.rpn_proposal.nms_pre=300",
    "model.test_cfg.rpn.max_per_img=100",
    "train_dataloader.num_workers=1",
    "default_hooks.logger.interval=10",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", help="where to write (default: a new work_dirs/demo folder)")
    arguments.add_device(parser)


def run(args: argparse.Namespace) -> None:
    from ..data.shapes import draw_shapes
    from ..deploy.predictor import Predictor

    unused = (Path("work_dirs", "demo" if n == 1 else f"demo{n}") for n in count(1))
    folder = Path(args.work_dir or next(path for path in unused if not path.exists()))
    if any(folder.glob("*.pth")):
        raise UserError(f"{folder} already holds a run. Choose another --work-dir.")
    data, pictures = folder / "shapes", folder / "predictions"
    claim_all(pictures.glob("*.png.jpg"), "picture")
    claim(pictures / "results.json", "results")
    draw_shapes(data, train=160, val=24)
    command = [HEADLINE_CONFIG, "--data", str(data), "--work-dir", str(folder), "--epochs", "1"]
    command += ["--device", args.device] if args.device else []
    command += ["--image-size", "128", "--seed", "0", "--cfg-options", *_OPTIONS]
    print(f"Running: mmortho train {shlex.join(command)}", flush=True)
    parser = argparse.ArgumentParser()
    train.add_arguments(parser)
    _, checkpoint = train.train(parser.parse_args(command))
    assert checkpoint is not None
    Predictor(checkpoint, device=args.device)(data / "val2017", pictures, score_threshold=0.8)
    print(f"Pictures of its detections, on images that it did not train on: {pictures}")
