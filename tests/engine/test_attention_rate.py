import pytest
from helpers import configured

from mmortho import UserError
from mmortho.engine import SafeRunner
from mmortho.settings import build_model

CUSTOM = "faster_rcnn_orthonet_mod50_fpn_custom"
KEYS = "optim_wrapper.paramwise_cfg.custom_keys"


def shares(config, attention, overrides, folder, setting="lr"):
    """How much of the optimiser's setting the attention gets, and the rest of the backbone."""
    cfg = configured(config, {"model.backbone.base_channels": 8, **overrides}, attention=attention)
    model = build_model(cfg).train()
    runner = SafeRunner(model, str(folder), log_level="ERROR", default_hooks=dict(checkpoint=None))
    runner.cfg, whole = cfg, cfg.optim_wrapper.optimizer[setting]
    groups = runner.build_optim_wrapper(cfg.optim_wrapper).optimizer.param_groups
    values = {id(tensor): group[setting] for group in groups for tensor in group["params"]}
    found = {True: set(), False: set()}
    for name, tensor in model.backbone.named_parameters():
        if tensor.requires_grad:
            found[".attn." in name].add(round(values[id(tensor)] / whole, 6))
    return found[True], found[False]


@pytest.mark.parametrize(
    "config,attention,overrides,expected",
    [
        (CUSTOM, "ortho-mod", {}, ({1}, {0.01})),
        (CUSTOM, None, {}, ({0.01}, {0.01})),
        (CUSTOM, "se", {f"{KEYS}.attn.lr_mult": 0.5}, ({0.5}, {0.01})),
        ("mmdet::detr/detr_r50_8xb2-150e_coco.py", "fca", {}, ({1}, {0.1})),
        ("resnet20_cifar10", "cbam", {f"{KEYS}.layer.lr_mult": 0.1}, ({1}, {0.1, 1})),
        ("resnet20_cifar10", "se", {"attention_lr_mult": 3}, ({3}, {1})),
    ],
)
def test_attention_that_is_asked_for_is_not_slowed_with_the_backbone(
    config, attention, overrides, expected, tmp_path
):
    assert shares(config, attention, overrides, tmp_path) == expected


def test_it_keeps_the_backbones_decay(tmp_path):
    overrides = {f"{KEYS}.backbone.lr_mult": 0.1, f"{KEYS}.backbone.decay_mult": 0.5}
    assert shares("resnet20_cifar10", "se", overrides, tmp_path, "weight_decay") == ({0.5}, {0.5})


@pytest.mark.parametrize(
    "override,words",
    [
        ({"attention_lr_mult": -1}, "cannot be negative"),
        ({"attention_lr_mult": "fast"}, "must be a number"),
        ({"attention_lr_mul": 5}, "Did you mean attention_lr_mult"),
    ],
)
def test_a_mistaken_share_is_refused(override, words, tmp_path):
    with pytest.raises(UserError, match=words):
        shares("resnet20_cifar10", "se", override, tmp_path)
