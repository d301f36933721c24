"""A checkpoint of each released format must keep opening, whole. Never regenerate a fixture."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import ROOT, mmortho
from PIL import Image

from mmortho import predict
from mmortho.weights import FORMAT_VERSION, read_checkpoint

FIXTURES = ROOT / "tests/fixtures"
FORMAT_1 = FIXTURES / "format_1.pth"
SHAPES = (
    FIXTURES / "shapes"
)  # What the detectors were trained on; another Pillow draws other bytes.
FORMATS = range(1, FORMAT_VERSION + 1)


def test_format_1_predicts_as_it_did(tmp_path):
    Image.new("RGB", (32, 32), "red").save(tmp_path / "red.png")
    _, second = predict(FORMAT_1, tmp_path / "red.png").results
    assert (second["category_name"], second["score"]) == (
        "blue",
        pytest.approx(2.3015e-4, rel=1e-3),
    )


def test_format_1_resumes(tmp_path):
    for name in ("red", "blue"):
        (tmp_path / "data" / name).mkdir(parents=True)
        for number in range(5):
            Image.new("RGB", (32, 32), name).save(tmp_path / f"data/{name}/{number}.png")
    options = ["model.backbone.base_channels=2", "model.head.in_channels=8"]
    options += ["model.backbone.attention.kind=ortho", "model.backbone.attention.filter_size=2"]
    run = ["--data", tmp_path / "data", "--work-dir", tmp_path / "run", "--epochs", 31]
    mmortho("train", "wa_resnet20_cifar10", *run, "--resume", FORMAT_1, "--cfg-options", *options)
    resumed = torch.load(tmp_path / "run/epoch_31.pth", weights_only=True)
    assert len(resumed["message_hub"]["runtime_info"]["history"]["train_loss"]) == 31


@pytest.mark.parametrize("suffix", ["pth", "safetensors"])
@pytest.mark.parametrize("version", FORMATS)
def test_a_detector_predicts_the_boxes_that_its_release_did(version, suffix):
    path = FIXTURES / f"format_{version}_detector.{suffix}"
    assert read_checkpoint(path).meta["mmortho_format"] == version
    expected = json.loads(path.with_suffix(".json").read_text())
    found = predict(path, SHAPES / "val2017/0001.png").results
    assert len(expected) > 5 and [entry["category_name"] for entry in found] == [
        name for name, _, _ in expected
    ]
    for entry, (_, score, box) in zip(found, expected, strict=True):
        assert [entry["score"], *entry["bbox"]] == pytest.approx([score, *box], abs=2e-3)


@pytest.mark.parametrize("version", FORMATS)
def test_a_detectors_work_folder_resumes(version, here):
    Path("run").mkdir()
    path = shutil.copy(FIXTURES / f"format_{version}_detector.pth", "run/epoch_25.pth")
    Path("run/last_checkpoint").write_text("/where/it/was/epoch_25.pth")
    Path("config.py").write_text(read_checkpoint(path).meta["cfg"])
    mmortho("train", "config.py", "--data", SHAPES, "--work-dir", "run", "--epochs", 26, "--resume")
    resumed = read_checkpoint("run/epoch_26.pth")
    assert (resumed.meta["iter"], resumed.meta["image_size"]) == (104, 96)
    assert len(resumed.contents["message_hub"]["runtime_info"]["history"]["train_loss"]) == 104


def test_format_1_tells_whether_images_were_held_out():
    assert read_checkpoint(FORMAT_1).meta["data"] == {"held_out": True, "split_copies": True}
    assert not read_checkpoint(FIXTURES / "format_1_detector.pth").meta["data"]["held_out"]
