"""Small models, files and comparisons that several test modules share."""

import importlib.util
import json
import os
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from mmortho import config_path
from mmortho.cli import main
from mmortho.settings import Options, configure

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
BRIEF = ["--epochs", 1, "--image-size", 64]
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real data in ../shared")

_SMALL_RUN = """
train_dataloader = dict(num_workers=0)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)
default_hooks = dict(logger=dict(interval=1))
"""
_SMALL_DETECTOR = """
model = dict(
    backbone=dict(depth=18, base_channels=8, filter_sizes=(8, 4, 2, 2), init_cfg=None,
                  frozen_stages=-1, norm_eval=False, norm_cfg=dict(requires_grad=True)),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=16),
    rpn_head=dict(in_channels=16, feat_channels=64),
    roi_head=dict(bbox_roi_extractor=dict(out_channels=16),
                  bbox_head=dict(in_channels=16, fc_out_channels=128)),
    train_cfg=dict(rcnn=dict(sampler=dict(num=16)), rpn_proposal=dict(nms_pre=50)),
    test_cfg=dict(rpn=dict(nms_pre=50, max_per_img=30)),
)
"""
_SMALL_MASKS = """
model["roi_head"].update(mask_roi_extractor=dict(out_channels=16),
                         mask_head=dict(in_channels=16, conv_out_channels=16, num_convs=1))
"""
_SMALL_CLASSIFIER = """
model = dict(backbone=dict(depth=18, base_channels=8, filter_sizes=(8, 4, 2, 2)),
             head=dict(in_channels=64))
"""
_SMALL = {
    "faster": ("faster_rcnn_orthonet_mod50_fpn_1x_coco", _SMALL_DETECTOR),
    "mask": ("mask_rcnn_orthonet_mod50_fpn_1x_coco", _SMALL_DETECTOR + _SMALL_MASKS),
    "classifier": ("orthonet_mod50_in1k", _SMALL_CLASSIFIER),
}


def small_config(folder, kind):
    """A shipped config, narrowed until a step takes milliseconds."""
    base, changes = _SMALL[kind]
    path = Path(folder, f"small_{kind}.py")
    path.write_text(f"_base_ = {config_path(base)!r}\n{changes}{_SMALL_RUN}")
    return path


def configured(config, overrides=None, **options):
    return configure(Options(config, overrides=overrides or {}, **options)).cfg


def mmortho(*arguments):
    main([str(argument) for argument in arguments])


def refusal(*arguments):
    """The message with which a command fails."""
    with pytest.raises(SystemExit) as stop:
        mmortho(*arguments)
    assert str(stop.value.code).startswith("mmortho: error: ")
    return stop.value.code


def fresh_process(*arguments, program=sys.executable, status=0, cwd=None, **environment):
    done = subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=500,
    )
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def relative_error(actual, expected):
    actual, expected = (torch.as_tensor(x).detach().double() for x in (actual, expected))
    assert actual.shape == expected.shape
    return float((actual - expected).abs().max() / expected.abs().max().clamp(min=1e-30))


def assert_all_close(actual, expected, tolerance):
    assert len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        assert relative_error(ours, theirs) <= tolerance


def outputs_and_gradients(function, *inputs, parameters=()):
    """The output, then the gradients of a seeded random projection of it."""
    leaves = [x.detach().clone().requires_grad_() for x in inputs]
    output = function(*leaves)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output)
    return [output, *torch.autograd.grad(output, [*leaves, *parameters], weights)]


@torch.no_grad()
def randomise_norms(model):
    """Fresh norms are the identity, which would hide a misplaced one."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.uniform_(0.3, 0.9)
            module.bias.normal_(0, 0.1)
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.7, 1.3)
    return model


def saved(path, contents, **options):
    torch.save(contents, path, **options)
    return str(path)


def weights_of(path):
    return torch.load(path, weights_only=True)["state_dict"]


def assert_same_weights(first, second):
    first, second = weights_of(first), weights_of(second)
    assert first.keys() == second.keys()
    assert [key for key in first if not torch.equal(first[key], second[key])] == []


def scores_of(work_dir):
    """What the latest test in this folder logged."""
    return json.loads(max(Path(work_dir).glob("*/*_*.json")).read_text())


def authors():
    """The module that rebuilds the authors' checkpoints and inputs."""
    spec = importlib.util.spec_from_file_location("fixtures", SHARED / "reference/fixtures.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def write_image(path, size=(64, 48), seed=0, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(path, **options)


def coco(images=2, names=("cat", "dog")):
    """A clean annotation file: each image holds one object of each class."""
    boxes = [[4 + 30 * k, 5, 20, 30] for k in range(len(names))]
    return {
        "info": {},
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "width": 64, "height": 48}
            for i in range(1, images + 1)
        ],
        "categories": [{"id": k + 1, "name": name} for k, name in enumerate(names)],
        "annotations": [
            dict(id=i * 10 + k, image_id=i, category_id=k + 1, bbox=list(box), area=600, iscrowd=0)
            for i in range(1, images + 1)
            for k, box in enumerate(boxes)
        ],
    }


def write_coco(path, document, image_folder=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document))
    for image in document["images"] if image_folder else ():
        seed = zlib.crc32(f"{Path(path).parts[-2:]}{image['id']}".encode())  # No two are equal.
        write_image(Path(image_folder, image["file_name"]), (image["width"], image["height"]), seed)
    return path


def write_coco2017(root, train=None, val=None):
    for split, document in ("train2017", train), ("val2017", val):
        write_coco(root / f"annotations/instances_{split}.json", document or coco(), root / split)
    return root


def perfect_results(document):
    keys = ("image_id", "category_id", "bbox")
    return [
        {"score": 0.9, **{key: entry[key] for key in keys}} for entry in document["annotations"]
    ]


def edited(checkpoint, path, change):
    """A copy of a checkpoint, after ``change`` has had its contents."""
    change(contents := torch.load(checkpoint, weights_only=True))
    return saved(path, contents)


def contents_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def results_in(folder):
    return json.loads(Path(folder, "results.json").read_text())


def printed_json(capsys, *arguments):
    capsys.readouterr()
    mmortho(*arguments, "--json")
    return json.loads(capsys.readouterr().out.splitlines()[-1])


def photo(shapes, size, number=1):
    return Image.open(shapes / f"val2017/000{number}.png").resize(size)


def film(shapes, frames, name="film.avi"):
    writer = cv2.VideoWriter(name, cv2.VideoWriter_fourcc(*"MJPG"), 12, (120, 90))
    stills = [np.asarray(photo(shapes, (120, 90), number + 1))[..., ::-1] for number in range(5)]
    for number in range(frames):
        writer.write(stills[number % 5])
    writer.release()
    return name
