import pytest
from helpers import configured

from mmortho.engine import SafeRunner
from mmortho.settings import build_model

SETTING = "optim_wrapper.paramwise_cfg.attention_lr_mult"
CUSTOM = "faster_rcnn_orthonet_mod50_fpn_custom"


def factors(config, folder, overrides=None, **options):
    """The shares of the optimiser's rate that the attention and the rest of the backbone get."""
    cfg = configured(config, {"model.backbone.base_channels": 8, **(overrides or {})}, **options)
    model = build_model(cfg).train()
    runner = SafeRunner(model, str(folder), log_level="ERROR", default_hooks=dict(checkpoint=None))
    groups = runner.build_optim_wrapper(cfg.optim_wrapper).optimizer.param_groups
    rates = {id(tensor): group["lr"] for group in groups for tensor in group["params"]}
    found = {True: set(), False: set()}
    for name, tensor in model.backbone.named_parameters():
        if tensor.requires_grad:
            found[".attn." in name].add(
                round(rates[id(tensor)] / cfg.optim_wrapper.optimizer.lr, 6)
            )
    return found[True], found[False]


@pytest.mark.parametrize(
    "config,attention,overrides,expected",
    [
        (CUSTOM, "ortho-mod", {}, ({1}, {0.01})),
        (CUSTOM, "se", {SETTING: 0.5}, ({0.5}, {0.01})),
        (CUSTOM, None, {}, ({0.01}, {0.01})),
        (CUSTOM, None, {SETTING: 1}, ({1}, {0.01})),
        ("orthonet_mod50_custom", "cbam", {}, ({1}, {0.1})),
        ("mmdet::detr/detr_r50_8xb2-150e_coco.py", "fca", {}, ({1}, {0.1})),
        (
            "resnet20_cifar10",
            "se",
            {"optim_wrapper.paramwise_cfg.custom_keys.attn.lr_mult": 10},
            ({10}, {1}),
        ),
    ],
)
def test_attention_that_is_asked_for_is_not_slowed_with_the_backbone(
    config, attention, overrides, expected, tmp_path
):
    assert factors(config, tmp_path, overrides, attention=attention) == expected
