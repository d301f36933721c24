"""What every backbone promises."""

import pytest
import torch
from helpers import assert_all_close, randomise_norms, relative_error
from mmengine.registry import MODELS
from torch import nn

import mmortho

NARROW = dict(base_channels=8)
GSOP = dict(kind="gsop", width=16, sampling_stride=(2, 1, 1, 1))
BACKBONES = {
    "orthonet18": dict(type="OrthoNet", depth=18, **NARROW),
    "orthonet_mod50": dict(type="OrthoNet", depth=50, variant="mod", **NARROW),
    "fcanet50": dict(type="FcaNet", depth=50, **NARROW),
    "waresnet50": dict(type="WAResNet", depth=50, wavelet="db2", **NARROW),
    "waresnet18": dict(type="WAResNet", depth=18, wavelet_stages=(2, 3, 4), **NARROW),
    **{
        kind: dict(type="AttentionResNet", depth=18, attention=kind, **NARROW)
        for kind in ("se", "eca", "cbam", "gc", "wavenet")
    },
    "gsop": dict(type="AttentionResNet", depth=18, attention=GSOP, variant="last", **NARROW),
    "aanet18": dict(type="AANet", depth=18, **NARROW),
    "fcanet_search18": dict(type="FcaNetSearch", depth=18, **NARROW),
    "low_band18": dict(type="WAResNet", depth=18, low_band_only=True, **NARROW),
    "wa_resnet20": dict(type="CifarResNet", wavelet_stages=(3,)),
    "wa_vgg": dict(type="CifarVGG", wavelet_stages=(1, 2, 3, 4, 5), attention="se"),
    "wa_mobilenet": dict(type="CifarMobileNetV2", wavelet_stages=(3, 4, 6), attention="eca"),
}


@pytest.fixture(params=BACKBONES)
def build(request):
    def build(seed=0, **options):
        torch.manual_seed(seed)
        cfg = BACKBONES[request.param]
        model = MODELS.build({**cfg, "type": f"mmortho.{cfg['type']}", **options})
        model.init_weights()
        return randomise_norms(model).eval()

    return build


def image(height=37, width=50):
    return torch.randn(2, 3, height, width, generator=torch.Generator().manual_seed(0))


def test_odd_and_tiny_inputs_round_up(build):
    model = build()
    strides = [64 // y.shape[2] for y in model(image(64, 64))]
    assert len(strides) == model.num_stages
    for size in (37, 50), (1, 3):
        outputs = model(image(*size))
        assert [y.shape[2:] for y in outputs] == [tuple(-(-n // s) for n in size) for s in strides]
        assert all(y.isfinite().all() for y in outputs)


def test_bfloat16_and_channels_last(build):
    model, x = build(), image()
    expected = model(x)
    with torch.autocast("cpu", torch.bfloat16):
        half = model(x)
    half[-1].float().sum().backward()
    assert_all_close(half, expected, 0.1)
    assert all(p.grad.isfinite().all() for p in model.parameters())
    assert_all_close(mmortho.optimize(model)(x), expected, 1e-4)
    assert_all_close(model(x.contiguous(memory_format=torch.channels_last)), expected, 1e-4)
    assert_all_close(model.bfloat16()(x.bfloat16()), expected, 0.1)


def test_freezing(build):
    model = build(frozen_stages=1)
    assert model.train() is model
    before = {key: value.clone() for key, value in model.state_dict().items()}
    model(image())[-1].square().sum().backward()
    torch.optim.SGD(model.parameters(), 0.1, weight_decay=0.1).step()
    moved = {
        key.split(".")[0]
        for key, value in model.state_dict().items()
        if not value.equal(before[key])
    }
    assert moved == {f"layer{n}" for n in range(2, model.num_stages + 1)}
    norms = [m for m in build(norm_eval=True).train().modules() if isinstance(m, nn.BatchNorm2d)]
    assert not any(norm.training for norm in norms)


def test_with_cp_gives_the_same_gradients_behind_frozen_stages(build):
    gradients = []
    for with_cp in (False, True):
        model = build(frozen_stages=1, with_cp=with_cp).train()
        model(image())[-1].square().sum().backward()
        gradients.append([p.grad for p in model.parameters() if p.requires_grad])
    assert_all_close(*gradients, 1e-6)


def test_reloading_under_another_seed(build, tmp_path):
    model, x = build(seed=1), image()
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    other = build(seed=2)
    assert relative_error(other(x)[-1], model(x)[-1]) > 0.01
    other.init_cfg, other.is_init = (
        dict(type="Pretrained", checkpoint=tmp_path / "weights.pth"),
        False,
    )
    other.init_weights()
    assert_all_close(other(x), model(x), 0)
    assert_all_close(build(seed=1)(x), model(x), 0)


def test_compiles_to_one_graph(build):
    torch._dynamo.reset()
    model, x = build(), image()
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    assert_all_close(compiled(x), model(x), 1e-4)
