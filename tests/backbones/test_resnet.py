import mmdet.models
import numpy as np
import pytest
import torch
from helpers import (
    SHARED,
    assert_all_close,
    authors,
    needs_shared,
    randomise_norms,
    relative_error,
    saved,
)
from mmengine.registry import MODELS, DefaultScope
from torch import nn

from mmortho.backbones import AttentionResNet, CifarResNet, FcaNet, OrthoNet, WAResNet
from mmortho.layers import FcaAttention, OrthoAttention

CONTEXT = dict(cfg=dict(type="ContextBlock", ratio=0.25), stages=(False, True, True, False))
AUTHORS_MODELS = {
    "orthonet34": (OrthoNet, 34),
    "orthonet50": (OrthoNet, 50),
    "orthonet_mod50": (OrthoNet, 50, "mod"),
    "fcanet34": (FcaNet, 34),
    "fcanet50": (FcaNet, 50),
}


def assert_same_network(ours, theirs):
    for name, parameter in theirs.named_parameters():
        if "conv_offset" in name or "channel_add_conv" in name:
            nn.init.normal_(parameter, std=0.05)
    ours.load_state_dict(randomise_norms(theirs).state_dict())
    x = torch.randn(2, 3, 70, 83)
    theirs.eval()
    assert_all_close(ours.eval()(x), theirs(x), 2e-5)
    ours.fused = False
    assert_all_close(ours(x), theirs(x), 0)


@pytest.mark.parametrize(
    "options",
    [
        dict(depth=18),
        dict(depth=34, strides=(1, 2, 1, 1), dilations=(1, 1, 2, 4)),
        dict(depth=152),
        dict(depth=50, style="caffe", out_indices=(1, 3)),
        dict(depth=50, deep_stem=True, avg_down=True, stem_channels=16),
        dict(depth=50, num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 2), out_indices=(2,)),
        dict(depth=50, norm_cfg=dict(type="GN", num_groups=4), conv_cfg=dict(type="ConvWS")),
        dict(
            depth=50, dcn=dict(type="DCNv2", fallback_on_stride=False), stage_with_dcn=(0, 1, 1, 0)
        ),
        dict(depth=50, plugins=[dict(CONTEXT, position="after_conv2")]),
        dict(depth=50, plugins=[dict(CONTEXT, position="after_conv3")]),
    ],
)
def test_with_attention_off_it_is_mmdets_resnet(options):
    ours = AttentionResNet(base_channels=8, **options)
    assert_same_network(ours, mmdet.models.ResNet(base_channels=8, **options))


@pytest.mark.parametrize("options", [dict(contract_dilation=True), dict(multi_grid=(1, 2, 4))])
def test_and_mmsegs_dilated_one(options):
    theirs = pytest.importorskip("mmseg.models").ResNetV1c
    options = dict(
        options,
        depth=50,
        base_channels=8,
        stem_channels=8,
        strides=(1, 2, 1, 1),
        dilations=(1, 1, 2, 4),
    )
    assert_same_network(AttentionResNet(deep_stem=True, **options), theirs(**options))


@needs_shared
@pytest.mark.parametrize("name", AUTHORS_MODELS)
def test_the_authors_checkpoints_give_their_outputs(name, tmp_path):
    tensors, (kind, *arguments) = authors().checkpoint(name), AUTHORS_MODELS[name]
    if kind is OrthoNet:
        tensors = {"epoch": 99, "state_dict": {f"module.{k}": v for k, v in tensors.items()}}
    source = saved(tmp_path / "model.pth.tar", tensors)
    model = kind(*arguments, init_cfg=dict(type="Pretrained", checkpoint=source)).eval()
    model.init_weights()
    stored = np.load(SHARED / f"reference/{name}.npz")
    for size in {key.split("/")[0] for key in stored} - {"logits"}:
        with torch.no_grad():
            outputs = model(authors().image(*map(int, size.split("x"))))
        expected = [stored[f"{size}/stage{n}"] for n in (1, 2, 3, 4)]
        assert_all_close([y.mean((2, 3)) for y in outputs], expected, 1e-3)


def test_mod_gates_before_the_relu():
    block = randomise_norms(OrthoNet(50, "mod", base_channels=16)).eval().layer1[1]
    x = torch.randn(1, 64, 9, 9)
    y = block.attn(block.bn2(block.conv2(block.bn1(block.conv1(x)).relu()))).relu()
    assert relative_error(block(x), (block.bn3(block.conv3(y)) + x).relu()) < 1e-6


def test_z_feeds_the_main_path_and_ll_the_shortcut():
    block = randomise_norms(CifarResNet(wavelet_stages=(3,))).eval().layer3[0]
    x = torch.randn(1, 32, 8, 8)
    y = block.bn2(block.conv2(block.bn1(block.conv1(block.wavelet(x))).relu()))
    low = 2 * nn.functional.avg_pool2d(x, 2)
    assert relative_error(block(x), (y + block.downsample(low)).relu()) < 1e-6


def test_initialisation_from_scratch():
    model = OrthoNet(50, base_channels=16, dcn=dict(type="DCN"), stage_with_dcn=(0, 1, 0, 0))
    model.init_weights()
    assert not model.layer1[0].bn3.weight.any()
    assert not model.layer2[0].conv2.conv_offset.weight.any()
    assert model.layer4[0].conv2.weight.std().item() == pytest.approx(
        (2 / 128 / 9) ** 0.5, rel=0.02
    )


@pytest.mark.parametrize("scope", ["mmdet", "mmpretrain"])
def test_names_resolve_from_any_scope(scope):
    with DefaultScope.overwrite_default_scope(scope):
        for name in ("mmortho.WAResNet", "WAResNet"):
            assert type(MODELS.build(dict(type=name, depth=18, base_channels=4))) is WAResNet
        assert not type(MODELS.build(dict(type="ResNet", depth=18))).__module__.startswith(
            "mmortho"
        )


@pytest.mark.parametrize("gate", [OrthoAttention, FcaAttention])
def test_gates_are_plugins_of_a_stock_resnet(gate):
    plugins = [dict(cfg=dict(type=f"mmortho.{gate.__name__}"), position="after_conv3")]
    model = mmdet.models.ResNet(50, base_channels=8, plugins=plugins)
    model(torch.randn(2, 3, 40, 40))[-1].sum().backward()
    gates = [module for module in model.modules() if isinstance(module, gate)]
    assert len(gates) == 16 and gates[-1].fc2.weight.grad.any()


@pytest.mark.parametrize(
    "options",
    [
        dict(depth=51),
        dict(variant="MOD"),
        dict(out_indices=(4,)),
        dict(frozen_stages=5),
        dict(strides=(1, 2)),
        dict(attention="sk"),
        dict(wavelet_stages=(1,)),
        dict(style="tf"),
        dict(num_stages=0),
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AttentionResNet(**options)
