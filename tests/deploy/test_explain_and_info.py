import json

import pytest
import torch
import torch.nn.functional as F
from helpers import configured, mmortho, relative_error
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from mmortho.data.images import read_image
from mmortho.deploy.complexity import measure
from mmortho.deploy.host_pipeline import Preparer
from mmortho.deploy.observation import observe
from mmortho.deploy.trained import Trained
from mmortho.settings import build_model


def test_explain_draws_what_applies(detector, classifier, shapes, tmp_path):
    usual = {"filters", "gates", "activation"}
    for (_, checkpoint), expected in (detector, usual), (classifier, usual | {"wavelet"}):
        out = tmp_path / checkpoint.stem
        mmortho("explain", checkpoint, shapes / "val2017/0001.png", "--out", out)
        assert {path.stem for path in out.glob("[!.]*")} == expected
        assert all(Image.open(path).width > 700 for path in out.glob("*.png"))


def test_a_classifiers_map_is_the_classic_cam(classifier, shapes):
    trained, image = (
        Trained.load(classifier[1], image_size=128),
        read_image(shapes / "val2017/0001.png"),
    )
    seen, model = observe(trained, image), trained.model
    assert seen.gates["stage 3"].shape == (2, 32) and list(seen.bands) == ["stage 2"]
    x = model.data_preprocessor({"inputs": [Preparer(trained.cfg)(image)["inputs"]]})["inputs"]
    weights = model.head.fc.weight[model(x).argmax()] - model.head.fc.weight.mean(0)
    cam = torch.einsum("c,nchw->nhw", weights, model.backbone(x)[-1]).relu() / 16
    expected = F.interpolate(cam[None], 128, mode="bilinear")[0, 0]
    assert relative_error(next(iter(seen.activations.values())), expected) < 1e-4


def test_flops_equal_torchs_counter_plus_the_gates():
    plain, gated = (
        build_model(configured(f"{name}34_in1k")).eval() for name in ("resnet", "fcanet")
    )
    with FlopCounterMode(display=False) as counter:
        plain(torch.zeros(1, 3, 224, 224))
    assert measure(plain, 224, 224)["flops"] == counter.get_total_flops() // 2
    stages = zip((3, 4, 6, 3), (64, 128, 256, 512), strict=True)
    gates = sum(blocks * 2 * c * c // 16 for blocks, c in stages)
    counts = measure(gated, 224, 224)
    assert counts["parts"]["attention"]["flops"] == gates
    assert counts["flops"] == counter.get_total_flops() // 2 + gates


def test_info_agrees_with_the_papers_table(capsys):
    mmortho("info", "faster_rcnn_orthonet_mod50_fpn_1x_coco", "--json")
    counts = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (
        counts["input"] == [800, 1333] and round(counts["trainable_parameters"] / 1e6, 2) == 41.68
    )
    assert counts["flops"] == pytest.approx(215.63e9, rel=0.005)


def test_info_on_a_checkpoint_counts_wavelets(classifier, capsys):
    mmortho("info", classifier[1], "--image-size", 64, 96)
    assert "input 64x96" in capsys.readouterr().out
    model = build_model(configured("wa_resnet20_cifar10"))
    assert measure(model, 32, 32)["parts"]["attention"] == {
        "parameters": 0,
        "flops": 3 * 32 * 8 * 8 * 4,  # LH + HL, and LL for each of the two paths
    }
