"""The control, the search and the other papers' layers, beside their formulas written plainly."""

import itertools
import json
import math
import re
import shlex

import numpy as np
import pytest
import pywt
import torch
import torch.nn.functional as F
from helpers import (
    BRIEF,
    configured,
    mmortho,
    randomise_norms,
    refusal,
    relative_error,
    weights_of,
)
from torch import nn

from mmortho import UserError
from mmortho.backbones import AANet, AttentionResNet, CifarResNet, FcaNet, FcaNetSearch
from mmortho.backbones.aanet import AugmentedConv
from mmortho.backbones.gsop import GsopAttention
from mmortho.layers import LowBand, WaveNetAttention
from mmortho.settings import build_model
from mmortho.weights import load_backbone


def excited(gate, x, z):
    return x * torch.sigmoid((z @ gate.fc1.weight.T).relu() @ gate.fc2.weight.T)[..., None, None]


def test_the_low_band_is_pywavelets_approximation():
    x = torch.randn(2, 3, 8, 12)
    assert relative_error(LowBand()(x), pywt.dwt2(x.numpy(), "haar")[0]) < 1e-6


@pytest.mark.parametrize(
    "config", ["resnet20_cifar10", "vgg16bn_cifar10", "mobilenetv2_cifar10", "waresnet50_in1k"]
)
def test_the_control_is_wavelet_attention_without_its_map(config):
    whole, control = (
        build_model(configured(config, attention=name)).backbone.eval()
        for name in ("wavelet", "wavelet-ll")
    )
    weights = {k: v for k, v in whole.state_dict().items() if not k.endswith("filters")}
    control.load_state_dict(weights, strict=False)
    x = torch.randn(1, 3, 32, 32)
    assert not torch.equal(control(x)[-1], whole(x)[-1])
    for block in whole.modules():
        if isinstance(block, LowBand):
            block.attend = lambda low, detail: low
    assert relative_error(control(x)[-1], whole(x)[-1]) < 1e-5


def test_the_control_and_wavelet_attention_refuse_each_others_weights(tmp_path):
    pair = [CifarResNet(wavelet_stages=(3,), low_band_only=only) for only in (True, False)]
    for source, target in pair, pair[::-1]:
        torch.save(source.state_dict(), tmp_path / "a.pth")
        with pytest.raises(UserError, match="does not fit"):
            load_backbone(target, tmp_path / "a.pth")


def test_wavenet_applies_one_small_filter_down_to_one_value():
    torch.manual_seed(3)
    steps = WaveNetAttention(10, filter_size=2).filters
    torch.manual_seed(3)
    gate, x = WaveNetAttention(10, filter_size=16, reduction=2), torch.randn(2, 10, 16, 16)
    for group in steps.flatten(1).split(4):
        assert torch.allclose(group @ group.T, torch.eye(len(group)), atol=1e-5)
    z = x
    for _ in range(4):
        z = F.conv2d(z, steps[:, None], stride=2, groups=10)
    assert relative_error(gate(x), excited(gate, x, z.flatten(1))) < 1e-5
    with pytest.raises(UserError, match="power of two"):
        WaveNetAttention(10, filter_size=7)


def test_the_search_mixes_the_cosines_by_its_logits():
    network = FcaNetSearch(18, groups=4, base_channels=8)
    (logits,) = (p for name, p in network.named_parameters() if name.endswith("logits"))
    nn.init.normal_(logits)
    gate, x = network.layer3[0].attn, torch.randn(2, 32, 14, 14)

    def wave(f):
        values = torch.cos(math.pi * 2 * f * (torch.arange(14) + 0.5) / 14)
        return values * math.sqrt((2 if f else 1) / 14)

    z = torch.zeros(2, 32)
    for c, u, v in itertools.product(range(32), range(7), range(7)):
        z[:, c] += logits[c // 8].softmax(0)[7 * u + v] * (x[:, c] @ wave(v) @ wave(u))
    ours, plain = gate(x), excited(gate, x, z)
    assert relative_error(ours, plain) < 1e-5
    assert relative_error(*(torch.autograd.grad(y.sum(), logits)[0] for y in (ours, plain))) < 1e-3


@torch.no_grad()
def test_a_settled_search_is_the_fcanet_of_its_frequencies():
    search = randomise_norms(FcaNetSearch(18, groups=4, base_channels=8)).eval()
    search.layer4[-1].attn.choice.logits[range(4), [0, 9, 48, 20]] = 50
    assert search.frequencies == [(0, 0), (1, 2), (6, 6), (2, 6)]
    fixed = FcaNet(18, search.frequencies, base_channels=8).eval()
    weights = {k: v for k, v in search.state_dict().items() if not k.endswith("filters")}
    fixed.load_state_dict(weights, strict=False)
    x = torch.randn(1, 3, 64, 80)
    assert relative_error(search(x)[-1], fixed(x)[-1]) < 1e-5


def test_a_search_ends_with_the_option_that_trains_its_fcanet(colours, here, capsys):
    small = [
        "model.backbone.depth=18",
        "model.backbone.base_channels=8",
        "model.head.in_channels=64",
    ]
    small += ["train_dataloader.num_workers=0", "val_dataloader.num_workers=0"]
    options = ["--data", colours, *BRIEF, "--batch-size", 4, "--cfg-options", *small]
    frozen = refusal("train", "fcanet_search50_in1k", *options, "model.backbone.frozen_stages=4")
    assert "cannot search" in frozen
    mmortho("train", "fcanet_search50_in1k", "--work-dir", "search", *options)
    found = json.loads((here / "search/frequencies.json").read_text())
    logits = weights_of("search/epoch_1.pth")["backbone.layer4.1.attn.choice.logits"]
    assert found == [[*divmod(index, 7)] for index in logits.argmax(1).tolist()]
    assert len({*map(tuple, found)}) > 1
    advice = shlex.split(re.search(r"add (--cfg-options .*)", capsys.readouterr().out)[1])
    mmortho("train", "fcanet50_in1k", "--work-dir", "fixed", *options, *advice)
    filters = weights_of("fixed/epoch_1.pth")["backbone.layer4.1.attn.filters"]
    assert filters.equal(FcaNet(18, found, base_channels=8).layer4[1].attn.filters)
    mmortho("predict", "search/epoch_1.pth", colours / "val/red/0.png")


@torch.no_grad()
def test_gsop_gates_by_the_rows_of_a_covariance():
    layer = randomise_norms(GsopAttention(6, width=5, sampling_stride=2)).eval()
    x = torch.randn(1, 6, 9, 12)
    (_, conv, norm, _), (row_norm, row_maps, _) = layer.reduce, layer.rows
    reduced = norm(F.conv2d(x.relu(), conv.weight, conv.bias, stride=2)).relu()
    covariance = torch.tensor(np.cov(reduced[0].flatten(1).numpy(), bias=True)).float()
    rows = row_norm(covariance[None, :, :, None])[0, :, :, 0]
    values = torch.cat([row_maps.weight[4 * i : 4 * i + 4, 0, :, 0] @ rows[i] for i in range(5)])
    gates = torch.sigmoid(layer.fc.weight @ (values + row_maps.bias) + layer.fc.bias)
    assert relative_error(layer(x), x * gates[:, None, None]) < 1e-5


def test_gsop_sits_in_the_last_block_of_each_stage():
    network = AttentionResNet(50, attention="gsop", variant="last", base_channels=8)
    gated = [name for name, m in network.named_modules() if isinstance(m, GsopAttention)]
    assert gated == ["layer1.2.attn", "layer2.3.attn", "layer3.5.attn", "layer4.2.attn"]


@torch.no_grad()
@pytest.mark.parametrize("stride,pooled", [(1, False), (2, False), (2, True)])
def test_the_augmented_convolution_attends_by_content_and_offset(stride, pooled):
    layer = AugmentedConv(nn.Conv2d(5, 160, 3, stride, 1), side=3, pooled=pooled)
    image = x = torch.randn(1, 5, 3 * stride, 4 * stride + 6 * pooled)
    for _ in range((stride == 2) + pooled):
        x = F.avg_pool2d(x, 3, 2, 1, count_include_pad=False)
    q, k, v = (part.unflatten(0, (8, -1)) for part in layer.qkv(x)[0].split([160, 160, 16]))
    places, attended = list(np.ndindex(*x.shape[2:])), torch.zeros_like(v)
    for head, (y, x_) in itertools.product(range(8), places):
        keys = [
            k[head, :, j, i]
            + layer.height[np.clip(j - y, -2, 2) + 2]
            + layer.width[np.clip(i - x_, -2, 2) + 2]
            for j, i in places
        ]
        weights = (torch.stack(keys) @ q[head, :, y, x_] / math.sqrt(20)).softmax(0)
        attended[head, :, y, x_] = v[head].flatten(1) @ weights
    local = F.conv2d(image, layer.conv.weight, stride=stride, padding=1)
    attended = F.interpolate(
        layer.project(attended.flatten(0, 1)[None]), local.shape[2:], mode="bilinear"
    )
    assert local.shape[1] == 144
    assert relative_error(layer(image)[:, :144], local) < 1e-6
    assert relative_error(layer(image)[:, 144:], attended) < 1e-5


def test_aanet_refuses_a_convolution_that_it_would_discard():
    with pytest.raises(UserError, match="no dcn"):
        AANet(18, dcn=dict(type="DCNv2"), stage_with_dcn=(False, True, True, True))
