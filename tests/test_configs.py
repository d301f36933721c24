import re

import pytest
import torch
import yaml
from helpers import ROOT, configured
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS

from mmortho.catalog import shipped_configs
from mmortho.settings import build_model
from mmortho.settings.families import class_count, set_class_count
from mmortho.settings.parts import is_classifier
from mmortho.speed import accelerate

PARAMETERS = {
    "resnet34_in1k": 21_797_672,
    "resnet50_in1k": 25_557_032,
    "waresnet50_in1k": 25_557_032,
    "resnet101_in1k": 44_549_160,
    "wavenet_c34_in1k": 21_954_856,
    "gsopnet50_in1k": 28_285_224,
    "fcanet_search50_in1k": 28_071_976 + 16 * 49,
    "orthonet_mod50_in1k": 25_714_216,
    "orthonet_mod101_in1k": 44_845_608,
    **{
        f"{name}{depth}_in1k": count
        for name in ("orthonet", "fcanet", "seresnet")
        for depth, count in ((34, 21_954_856), (50, 28_071_976), (101, 49_292_328))
    },
    **{
        f"{wavelet}{name}_cifar10": count
        for wavelet in ("", "wa_")
        for name, count in dict(
            resnet20=272_474,
            resnet32=466_906,
            resnet56=855_770,
            vgg16bn=33_646_666,
            mobilenetv2=2_296_922,
        ).items()
    },
}
# AANet's own paper gives millions, to one decimal.
ROUGHLY = {"aanet50_in1k": 25.8, "aanet101_in1k": 45.4}
# Table III of the OrthoNets paper, in millions. It leaves frozen parameters out.
# For OrthoNet-MOD-101 it prints 60.84; its 60.52 for ResNet-101, plus the gates, makes 60.81.
TRAINABLE = {
    "faster_rcnn_resnet50_fpn_1x_coco": 41.53,
    "faster_rcnn_orthonet_mod50_fpn_1x_coco": 41.68,
    "faster_rcnn_orthonet_mod101_fpn_1x_coco": 60.81,
    "faster_rcnn_fcanet50_fpn_1x_coco": 44.02,
    "faster_rcnn_fcanet101_fpn_1x_coco": 65.24,
}


# Each of these differs from a quicker case only by its data or its schedule.
NEAR_TWINS = r"(?!resnet20).*_cifar100|.*50_finetuned.*|fcanet50_(birds|places365)"


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * bool(re.fullmatch(NEAR_TWINS, name)))
        for name in shipped_configs()
    ],
)
def test_every_config_builds_and_takes_a_step(name, shapes, colours):
    data, size = (colours, 32) if is_classifier(configured(name)) else (shapes, 64)
    cfg = configured(name, job="train", data=str(data), image_size=size)
    if not is_classifier(cfg):
        cfg.model.train_cfg.rcnn.sampler.num = 8
    set_class_count(cfg, class_count(configured(name)))  # The published counts are for these.
    model = accelerate(build_model(cfg))
    model.init_weights()
    trainable = [p for p in model.parameters() if p.requires_grad]
    if name in PARAMETERS:
        assert sum(p.numel() for p in model.parameters()) == PARAMETERS[name]
    if name in ROUGHLY:
        assert sum(p.numel() for p in trainable) / 1e6 == pytest.approx(ROUGHLY[name], abs=0.02)
    if name in TRAINABLE:
        assert round(sum(p.numel() for p in trainable) / 1e6, 2) == TRAINABLE[name]

    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    before = trainable[0].clone()
    optimiser = build_optim_wrapper(model.train(), cfg.optim_wrapper)
    data = model.data_preprocessor(pseudo_collate([dataset[0], dataset[len(dataset) - 1]]), True)
    loss = model.parse_losses(model(**data, mode="loss"))[0]
    loss.backward()
    assert loss.isfinite() and all(p.grad is not None for p in trainable)  # DDP needs them all.
    optimiser.step()
    assert not torch.equal(trainable[0], before)


def test_the_tables_name_shipped_configs():
    assert {*PARAMETERS, *ROUGHLY, *TRAINABLE} <= set(shipped_configs())


def test_the_detectors_are_mmdets_standard_ones(tmp_path):
    (tmp_path / "stock.py").write_text("_base_ = 'mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py'")
    stock, ours = (
        build_model(configured(c))
        for c in (tmp_path / "stock.py", "mask_rcnn_fcanet50_fpn_1x_coco")
    )

    def settings(part):
        plain = {
            k: v
            for k, v in vars(part).items()
            if k != "init_cfg" and isinstance(v, int | float | list | tuple)
        }
        return {k: list(v) if isinstance(v, tuple) else v for k, v in plain.items()}

    for part in ("neck", "rpn_head", "roi_head"):
        pairs = zip(getattr(stock, part).modules(), getattr(ours, part).modules(), strict=True)
        for theirs, mine in pairs:
            assert type(theirs) is type(mine) and settings(theirs) == settings(mine)
            for helper in ("assigner", "sampler", "bbox_assigner", "bbox_sampler", "bbox_coder"):
                if hasattr(theirs, helper):
                    assert settings(getattr(theirs, helper)) == settings(getattr(mine, helper))
    assert stock.test_cfg.rcnn.max_per_img == ours.test_cfg.rcnn.max_per_img
    assert not ours.backbone.layer4[0].bn1.weight.requires_grad


def test_the_metafiles_list_every_config_once():
    files = yaml.safe_load((ROOT / "model-index.yml").read_text())["Import"]
    models = [
        model for file in files for model in yaml.safe_load((ROOT / file).read_text())["Models"]
    ]
    assert sorted(model["Name"] for model in models) == sorted(shipped_configs())
    assert all(
        (ROOT / model["Config"]).stem == model["Name"] and (ROOT / model["Config"]).exists()
        for model in models
    )
    assert all(
        model["Metadata"]["Figures"].startswith("Published")
        for model in models
        if "Results" in model
    )
