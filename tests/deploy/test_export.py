import json

import numpy as np
import pytest
import torch
from helpers import (
    SHARED,
    assert_all_close,
    authors,
    needs_shared,
    randomise_norms,
    refusal,
    relative_error,
    saved,
)
from helpers import mmortho as command

import mmortho
from mmortho.backbones import FcaNet, OrthoNet, WAResNet
from mmortho.data.images import read_image
from mmortho.deploy.host_pipeline import Preparer
from mmortho.deploy.trained import Trained
from mmortho.weights import read_checkpoint

onnxruntime = pytest.importorskip("onnxruntime")


def run(path, image):
    return onnxruntime.InferenceSession(str(path)).run(None, {"image": image.numpy()})


def assert_matches_at_new_sizes(path, module):
    for shape in (1, 3, 300, 420), (2, 3, 65, 47), (4, 3, 32, 128):
        expected = module(image := torch.randn(shape))
        assert_all_close(
            run(path, image), expected if isinstance(expected, tuple) else [expected], 1e-4
        )


def test_backbones_and_classifiers(detector, classifier, tmp_path):
    command("export", *detector, tmp_path / "b.onnx", "--backbone")
    assert_matches_at_new_sizes(tmp_path / "b.onnx", Trained.load(detector[1]).model.backbone)
    command("export", classifier[1], tmp_path / "c.onnx")
    assert_matches_at_new_sizes(tmp_path / "c.onnx", Trained.load(classifier[1]).model)
    metadata = (
        onnxruntime.InferenceSession(str(tmp_path / "c.onnx")).get_modelmeta().custom_metadata_map
    )
    assert json.loads(metadata["classes"]) == ["blue", "green", "red"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind,options", [(OrthoNet, {}), (FcaNet, {}), (WAResNet, {"wavelet_stages": (2,)})]
)
def test_a_plain_torch_export(kind, options, tmp_path):
    model = randomise_norms(kind(18, base_channels=16, num_stages=2, **options)).eval()
    free = {"image": {0: "batch", 2: "height", 3: "width"}}
    example = (torch.randn(2, 3, 96, 128),)
    torch.onnx.export(
        model, example, str(tmp_path / "a.onnx"), input_names=["image"], dynamic_axes=free
    )
    assert_matches_at_new_sizes(tmp_path / "a.onnx", model)


def test_a_whole_mask_rcnn(detector, shapes, tmp_path):
    command("export", detector[1], tmp_path / "d.onnx")
    trained = Trained.load(detector[1])
    item = Preparer(trained.cfg)(read_image(shapes / "val2017/0002.png")[:75])
    settings = trained.model.data_preprocessor
    boxes, scores, labels, masks = run(
        tmp_path / "d.onnx", ((item["inputs"].flip(0) - settings.mean) / settings.std)[None]
    )
    with torch.no_grad():
        found = trained.model.test_step({key: [value] for key, value in item.items()})[
            0
        ].pred_instances
    assert labels.tolist() == found.labels.tolist() and masks.shape == (len(found), 28, 28)
    assert_all_close([boxes, scores], [found.bboxes, found.scores], 1e-4)


def test_a_detector_that_finds_nothing(detector, tmp_path):
    command(
        "export",
        detector[1],
        tmp_path / "d.onnx",
        "--cfg-options",
        "model.test_cfg.rcnn.score_thr=1",
    )
    outputs = run(tmp_path / "d.onnx", torch.zeros(1, 3, 64, 64))
    assert [y.shape for y in outputs] == [(0, 4), (0,), (0,), (0, 28, 28)]


def test_a_wrong_graph_is_not_written(detector, classifier, tmp_path, monkeypatch):
    monkeypatch.setattr("mmortho.layers.ChannelGate.gates", lambda _, x: x.mean((2, 3)) * 0 + 1)
    assert "differs from PyTorch" in refusal("export", classifier[1], tmp_path / "a.onnx")
    assert "detections match" in refusal("export", detector[1], tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


def test_safetensors_keep_the_config_and_classes(detector, shapes, tmp_path):
    last = detector[1].with_name("epoch_25.pth")
    command("export", last, tmp_path / "a.safetensors")
    assert "optimizer" not in read_checkpoint(tmp_path / "a.safetensors").contents
    image = shapes / "val2017/0001.png"
    assert mmortho.predict(tmp_path / "a.safetensors", image) == mmortho.predict(last, image)
    assert "would be lost" in refusal("convert", last, last)


def test_an_mmdetection_2_detector_converts(detector, shapes, tmp_path):
    theirs = {
        "conv1": "_process.0",
        "bn1": "_process.1",
        "conv2": "_process.3",
        "bn2": "_process.4",
    }
    theirs |= {
        "attn.fc1": "_excitation.0",
        "attn.fc2": "_excitation.2",
        "attn.filters": "F_C_A.constant_filter",
    }
    tensors = {}
    for key, value in read_checkpoint(detector[1]).tensors.items():
        for ours, name in theirs.items() if key.startswith("backbone.layer") else ():
            key = key.replace(f".{ours}", f".{name}")
        tensors[key] = value
    meta = {"CLASSES": ("circle", "square", "triangle"), "config": "raise SystemExit"}
    old = saved(tmp_path / "old.pth", {"state_dict": tensors, "meta": meta})
    assert "Name its config" in refusal("convert", old, tmp_path / "new.pth")
    command("convert", detector[0], old, tmp_path / "new.pth", "--image-size", 96)
    image = shapes / "val2017/0001.png"
    assert mmortho.predict(tmp_path / "new.pth", image) == mmortho.predict(detector[1], image)


@needs_shared
@pytest.mark.parametrize(
    "name", ["orthonet34", "orthonet50", "orthonet_mod50", "fcanet34", "fcanet50"]
)
def test_the_authors_classifiers_give_their_logits(name, tmp_path):
    command(
        "convert",
        f"{name}_in1k",
        saved(tmp_path / "a.pth.tar", authors().checkpoint(name)),
        tmp_path / "b.pth",
    )
    side = 256 if "ortho" in name else 224
    with torch.no_grad():
        logits = Trained.load(tmp_path / "b.pth").model(authors().image(side, side))
    assert relative_error(logits, np.load(SHARED / f"reference/{name}.npz")["logits"]) < 1e-3
