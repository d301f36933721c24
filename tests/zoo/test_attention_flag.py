"""``--attention`` and ``--load-from`` on the hosts' configs."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from helpers import (
    BRIEF,
    ROOT,
    configured,
    mmortho,
    randomise_norms,
    refusal,
    relative_error,
    results_in,
    saved,
    small_config,
    weights_of,
)
from mmengine.registry import MODELS
from torch import nn

from mmortho.catalog import HEADLINE_CONFIG
from mmortho.settings import build_model

ATSS = "mmdet::atss/atss_r50_fpn_1x_coco.py"
NARROW = {"model.backbone.base_channels": 8, "model.neck.in_channels": [32, 64, 128, 256]}
EVERY_BOX = {"model.test_cfg.score_thr": 0, "model.test_cfg.nms_pre": 100}
FEW_ROIS = {"model.test_cfg.rcnn.score_thr": 0, "model.test_cfg.rpn.max_per_img": 20}
SMALL_DINO = {"model.encoder.num_layers": 1, "model.decoder.num_layers": 1}
STOCK = {
    "faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py": FEW_ROIS,
    "mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py": {**FEW_ROIS, "model.test_cfg.rcnn.max_per_img": 12},
    "retinanet/retinanet_r50_fpn_1x_coco.py": EVERY_BOX,
    "fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py": EVERY_BOX,
    "dino/dino-4scale_r50_8xb2-12e_coco.py": {
        **SMALL_DINO,
        "model.neck.in_channels": [64, 128, 256],
    },
}

pytestmark = pytest.mark.usefixtures("here")


def cfg_options(overrides):
    return ["--cfg-options", *(f"{key}={value}" for key, value in overrides.items())]


def stand_in(cfg, path):
    """A stock model with random weights, saved as the zoo's files are."""
    model = randomise_norms(build_model(cfg)).eval()
    if hasattr(model, "level_embed"):  # DINO builds it from uninitialised memory.
        nn.init.normal_(model.level_embed)
    return model, saved(path, {"state_dict": model.state_dict(), "meta": {"cfg": cfg.pretty_text}})


@pytest.mark.parametrize(
    "config",
    [
        "mmdet::fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py",
        "mmdet::dcnv2/faster-rcnn_r50-mdconv-c3-c5_fpn_1x_coco.py",
        "mmdet::gcnet/mask-rcnn_r101-gcb-r4-c3-c5_fpn_1x_coco.py",
        "mmdet::gn+ws/faster-rcnn_r50_fpn_gn-ws-all_1x_coco.py",
        "mmdet::faster_rcnn/faster-rcnn_r50-caffe-dc5_1x_coco.py",
        "mmpretrain::resnet/resnet18_8xb32_in1k.py",
        "mmpretrain::resnet/resnetv1d50_8xb32_in1k.py",
    ],
)
def test_the_resnets_settings_are_kept(config):
    stock, ours = configured(config), configured(config, attention="fca")
    assert ours.model.backbone.get("init_cfg") == stock.model.backbone.get("init_cfg")
    stock, ours = (build_model(cfg).backbone for cfg in (stock, ours))
    path = saved("stock.pth", randomise_norms(stock).state_dict())
    ours.init_cfg = dict(type="Pretrained", checkpoint=path)
    ours.init_weights()

    def states(model):
        model.train()
        learnt = [
            p.numel() for n, p in model.named_parameters() if p.requires_grad and ".attn." not in n
        ]
        return sum(learnt), sum(
            m.training for m in model.modules() if isinstance(m, nn.BatchNorm2d)
        )

    assert type(ours).__name__ == "FcaNet"
    assert states(ours) == states(stock)
    x = torch.randn(1, 3, 64, 64)
    stock.eval(), ours.eval()
    assert max(map(relative_error, ours(x), stock(x))) < 1e-4 and len(ours(x)) == len(stock(x))


def test_mistakes_are_named(shapes):
    swin = "mmdet::swin/mask-rcnn_swin-t-p4-w7_fpn_1x_coco.py"
    assert "SwinTransformer" in refusal("info", swin, "--attention", "fca")
    assert "ortho-mod, fca" in refusal("info", ATSS, "--attention", "orto")
    assert f"mean {ATSS}?" in refusal("info", "mmdet::atss_r50_fpn_1x_coco")
    unlisted = "mmdet::faster_rcnn/faster-rcnn_r18_fpn_8xb8-amp-lsj-200e_coco.py"
    assert "lists no weights" in refusal("convert", unlisted, "a.pth", "--load-from")
    saved("tv.pth", {"backbone.body.conv1.weight": torch.ones(64, 3, 7, 7)})
    assert "torchvision detector" in refusal("convert", HEADLINE_CONFIG, "tv.pth", "a.pth")


@pytest.mark.parametrize("config", STOCK, ids=lambda config: config.partition("/")[0])
def test_a_converted_checkpoint_gives_the_stock_detections(config, shapes):
    from mmdet.apis import inference_detector
    from pycocotools import mask as rle

    overrides, image = {**NARROW, **STOCK[config]}, shapes / "val2017/0001.png"
    cfg = configured(f"mmdet::{config}", overrides, image_size=128)
    stock, weights = stand_in(cfg, "stock.pth")
    stock.cfg = cfg
    expected = inference_detector(stock, str(image)).pred_instances

    options = ["--attention", "ortho-mod", "--image-size", 128, *cfg_options(overrides)]
    mmortho("convert", f"mmdet::{config}", "ours.pth", "--load-from", weights, *options)
    assert "backbone.layer3.0.attn.filters" in weights_of("ours.pth")
    mmortho("predict", "ours.pth", image, "--out", "found", "--no-pictures")
    found = results_in("found")
    assert len(found) == len(expected) > 10
    assert relative_error([entry["score"] for entry in found], expected.scores) < 1e-4
    boxes = torch.tensor([entry["bbox"] for entry in found])
    boxes[:, 2:] += boxes[:, :2]
    # Nearly equal scores may swap places, and the last may give way to the next.
    distances, places = torch.cdist(expected.bboxes[:10], boxes, p=torch.inf).min(1)
    assert distances.max() < 0.01
    if "masks" in expected:
        masks = torch.from_numpy(rle.decode([found[place]["segmentation"] for place in places]))
        assert (masks.permute(2, 0, 1) != expected.masks[:10]).float().mean() < 1e-3


@pytest.fixture
def zoo_server(served, monkeypatch):
    """Sends what is asked of the zoo's server to a local one."""
    (folder, address), download = served, torch.hub.download_url_to_file

    def from_the_stand_in(url, path):
        download(url.replace("https://download.openmmlab.com/mmdetection/v2.0", address), path)

    monkeypatch.setattr(torch.hub, "download_url_to_file", from_the_stand_in)
    return folder


def test_a_bare_load_from_starts_from_the_zoos_weights(zoo_server, shapes, capsys):
    path = zoo_server / "atss/atss_r50_fpn_1x_coco/atss_r50_fpn_1x_coco_20200209-985f7bd0.pth"
    path.parent.mkdir(parents=True)
    stock = stand_in(configured(ATSS, NARROW), path)[0].state_dict()
    still = cfg_options({**NARROW, "optim_wrapper.optimizer.lr": 0})
    run = ["--data", shapes, "--work-dir", "run", *BRIEF, *still]
    mmortho("train", ATSS, "--attention", "ortho-mod", "--load-from", *run)
    assert "16 new gates start neutral" in capsys.readouterr().out
    ours = weights_of("run/epoch_1.pth")
    for key in (
        "backbone.layer4.2.conv3.weight",
        "neck.fpn_convs.0.conv.bias",
        "bbox_head.atss_reg.bias",
    ):
        assert torch.equal(ours[key], stock[key])
    assert len(ours["bbox_head.atss_cls.bias"]) == 3


@pytest.mark.parametrize(
    "ours,stock",
    [
        (HEADLINE_CONFIG, "faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth"),
        ("faster_rcnn_fcanet101_fpn_1x_coco", "faster_rcnn_r101_fpn_1x_coco_20200130-f513f705.pth"),
        ("mask_rcnn_fcanet50_fpn_1x_coco", "mask_rcnn_r50_fpn_1x_coco_20200205-d4b0c5d6.pth"),
    ],
)
def test_our_detectors_take_the_stock_ones_weights(ours, stock):
    assert configured(ours, load_from=True).load_from.endswith(f"/{stock}")


def test_convert_gives_a_coco_detector_to_predict_with(zoo_server, shapes):
    name = (
        "faster_rcnn/faster_rcnn_r50_fpn_1x_coco/faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth"
    )
    (zoo_server / name).parent.mkdir(parents=True)
    stand_in(configured(f"mmdet::{next(iter(STOCK))}", NARROW), zoo_server / name)
    options = cfg_options({**NARROW, **FEW_ROIS})
    mmortho("convert", HEADLINE_CONFIG, "coco.pth", "--load-from", "--image-size", 64, *options)
    mmortho("predict", "coco.pth", shapes / "val2017/0001.png", "--out", "found")
    assert all(not entry["category_name"].isdecimal() for entry in results_in("found"))


def test_hooks_that_count_epochs_and_random_sizes_follow_the_flags(shapes):
    config = "mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py"
    cfg = configured(config, job="train", data=str(shapes), epochs=30, image_size=320)
    switch = next(hook for hook in cfg.custom_hooks if "switch_epoch" in hook)
    assert (switch.switch_epoch, cfg.default_hooks.checkpoint.interval) == (28, 1)
    steps = [*cfg.train_dataloader.dataset.pipeline, *switch.switch_pipeline]
    assert [s.scale for s in steps if s.type == "RandomResize"] == [(640, 640), (320, 320)]


@pytest.fixture
def my_layer(here):
    page = (ROOT / "docs/zoo.md").read_text()
    Path("my_attention.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    yield ["--cfg-options", "custom_imports.imports=my_attention"]
    sys.modules.pop("my_attention", None)
    MODELS.module_dict.pop("MyAttention", None)


@pytest.mark.parametrize("neutral", [True, False])
def test_the_docs_layer_trains_and_predicts(neutral, my_layer, shapes, here, capsys):
    if not neutral:
        module = Path("my_attention.py")
        module.write_text(module.read_text().replace("start_neutral", "unused"))
    config = small_config(here, "faster")
    stand_in(configured(config, attention="none"), "plain.pth")
    run = ["--data", shapes, "--work-dir", "run", *BRIEF, "--load-from", "plain.pth"]
    mmortho("train", config, "--attention", "MyAttention", *run, *my_layer)
    printed = capsys.readouterr().out
    assert ("8 new gates start neutral" if neutral else "does NOT start neutral") in printed
    assert weights_of("run/epoch_1.pth")["backbone.layer4.1.attn.gate.weight"].any()

    advice = printed.splitlines()[-1].split()[2:-1]
    assert advice[1].endswith("run/small_faster.py")
    mmortho(*advice, shapes / "val2017/0001.png")
    mmortho("predict", shutil.copy(advice[2], "alone.pth"), shapes / "val2017/0001.png", *my_layer)


def test_a_neutral_start_that_is_not_neutral_is_refused(my_layer, here):
    module = Path("my_attention.py")
    module.write_text(module.read_text().replace("return 0.5", "return 1.0"))
    config = small_config(here, "faster")
    stand_in(configured(config, attention="none"), "plain.pth")
    message = refusal(
        "convert", config, "plain.pth", "a.pth", "--attention", "MyAttention", *my_layer
    )
    assert "its input times 1.0" in message
