"""Weights are used only if they are whole, and mean to the model what they meant to their maker."""

import os
from pathlib import Path

import pytest
import torch
from helpers import BRIEF, edited, mmortho, refusal, saved, small_config, weights_of

from mmortho import UserError
from mmortho.weights import read_checkpoint

CAFFE = """
model["backbone"].update(style="caffe")
model["data_preprocessor"] = dict(mean=[103.53, 116.28, 123.675], std=[1.0] * 3, bgr_to_rgb=False)
"""

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def caffe(here):
    config = small_config(here, "mask")
    config.write_text(config.read_text() + CAFFE)
    return config


def test_pytorch_style_weights_are_refused_by_a_caffe_config(caffe, detector, shapes):
    message = refusal("train", caffe, "--data", shapes, *BRIEF, "--pretrained", detector[1])
    assert "pytorch-style weights" in message


@pytest.mark.parametrize("told_by", ["config", "name"])
def test_caffe_style_weights_are_refused_by_a_pytorch_config(told_by, detector, shapes):
    meta = {"config": "model = dict(backbone=dict(style='caffe'))"} if told_by == "config" else {}
    name = "a.pth" if told_by == "config" else "resnet50_msra-5891d200.pth"
    saved(name, {"state_dict": weights_of(detector[1]), "meta": meta})
    message = refusal("train", detector[0], "--data", shapes, *BRIEF, "--pretrained", name)
    assert "caffe-style weights" in message


def test_a_bare_pretrained_suits_the_config(caffe):
    from helpers import configured

    def source(config):
        cfg = configured(config, {"model.backbone.depth": 50}, pretrained=True)
        return cfg.model.backbone.init_cfg.checkpoint

    assert source(caffe) == "open-mmlab://detectron2/resnet50_caffe"
    assert source("mmdet::atss/atss_r50_fpn_1x_coco.py") == "hf://timm/resnet50.tv_in1k"


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
def test_damage_in_the_middle_of_a_file_is_found(name, detector, shapes):
    mmortho("convert", *detector, name)
    with open(name, "r+b") as file:
        file.seek(os.path.getsize(name) // 2)
        file.write(b"\x01" * 4096)
    assert "damaged" in refusal("predict", name, shapes / "val2017")


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_nan_is_never_written_as_a_result(value, classifier, colours):
    edited(classifier[1], "a.pth", lambda c: c["state_dict"]["head.fc.bias"].fill_(value))
    assert "NaN" in refusal("predict", "a.pth", colours / "val", "--out", "found")
    assert not Path("found/results.json").exists()


def test_a_download_that_was_cut_off_is_fetched_again(served):
    folder, address = served
    os.truncate(saved(folder / "a.pth", {"weight": torch.ones(999)}), 1000)
    with pytest.raises(UserError, match="truncated"):
        read_checkpoint(f"{address}/a.pth")
    saved(folder / "a.pth", {"weight": torch.ones(999)})
    assert read_checkpoint(f"{address}/a.pth").tensors["weight"].sum() == 999


@pytest.mark.parametrize("command,name", [("export", "a.safetensors"), ("convert", "a.pth")])
def test_a_model_to_share_holds_none_of_the_users_paths(command, name, detector, tmp_path_factory):
    private = os.fsencode(tmp_path_factory.getbasetemp())
    assert private in detector[1].read_bytes()
    config = [detector[1].with_name("small_mask.py")] * (command == "convert")
    mmortho(command, *config, detector[1], name)
    assert private not in Path(name).read_bytes()


def test_tied_weights_survive_safetensors():
    from mmortho.files import claim
    from mmortho.weights.writer import save_weights

    tied = torch.rand(3)
    save_weights(claim("a.safetensors", "model"), {"a": tied, "b": tied}, {})
    assert [*map(tied.equal, read_checkpoint("a.safetensors").tensors.values())] == [True, True]
