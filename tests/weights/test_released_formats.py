"""A checkpoint of each released format must keep opening, whole. Never regenerate a fixture."""

import pytest
import torch
from helpers import ROOT, mmortho
from PIL import Image

from mmortho import predict

FORMAT_1 = ROOT / "tests/fixtures/format_1.pth"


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
