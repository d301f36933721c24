import pytest
import safetensors.torch
import timm
import torch
import torchvision
from helpers import assert_all_close, randomise_norms, relative_error, saved
from torchvision.models.feature_extraction import create_feature_extractor

from mmortho import UserError
from mmortho.backbones import AttentionResNet, FcaNet, OrthoNet, WAResNet
from mmortho.weights import load_backbone

NARROW = dict(base_channels=8)


def stages(resnet, x):
    names = [f"layer{n}" for n in (1, 2, 3, 4)]
    return list(create_feature_extractor(resnet.eval(), names)(x).values())


@pytest.mark.parametrize(
    "kind,options",
    [
        (OrthoNet, dict(depth=50, variant="mod")),
        (OrthoNet, dict(depth=18)),
        (FcaNet, dict(depth=50)),
        *(
            (AttentionResNet, dict(depth=18, attention=name))
            for name in ("se", "eca", "cbam", "gc")
        ),
    ],
)
def test_the_warm_start_is_exact_and_the_gates_learn(kind, options, tmp_path):
    resnet = randomise_norms(torchvision.models.get_model(f"resnet{options['depth']}"))
    source = saved(tmp_path / "resnet.pth", resnet.state_dict())
    model = kind(**options, init_cfg=dict(type="Pretrained", checkpoint=source)).eval()
    model.init_weights()
    x = torch.randn(2, 3, 65, 90)
    for ours, theirs in zip(model(x), stages(resnet, x), strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)

    # The first step moves the zeroed layer, and from then on gradients reach the one before it.
    gate = list(model.layer4[1].attn.parameters())
    for _ in range(2):
        model.zero_grad()
        model(x)[-1].square().mean().backward()
        torch.optim.SGD(gate, 1e-3).step()
    assert gate[0].grad.any() and gate[-1].grad.any()


def test_timms_deep_stem(tmp_path):
    resnet, x = randomise_norms(timm.create_model("resnet18d")), torch.randn(1, 3, 64, 64)
    model = OrthoNet(18, deep_stem=True, avg_down=True).eval()
    load_backbone(model, saved(tmp_path / "d.pth", resnet.state_dict()))
    assert_all_close(model(x), stages(resnet, x), 1e-5)


def test_a_wavelet_start_corrects_the_gain_once(tmp_path):
    plain = randomise_norms(AttentionResNet(50, **NARROW)).eval()
    model = WAResNet(50, **NARROW).eval()
    assert "not exact" in load_backbone(model, saved(tmp_path / "a.pth", plain.state_dict()))
    # On a flat map LL is exactly twice the input, and Z is 1 + 1 / C times that.
    flat = torch.rand(1, 128, 1, 1).expand(1, 128, 12, 12)
    ours, theirs = (net.layer4[0](flat)[..., 2:4, 2:4] for net in (model, plain))
    assert relative_error(ours, theirs) < 0.01
    again = WAResNet(50, **NARROW)
    load_backbone(again, saved(tmp_path / "b.pth", model.state_dict()))
    assert torch.equal(again.layer4[0].conv1.weight, model.layer4[0].conv1.weight)


@pytest.mark.parametrize("prefix", ["", "module.", "backbone.", "module.backbone.", "_orig_mod."])
@pytest.mark.parametrize("container", ["bare", "state_dict", "model", "safetensors", "legacy"])
def test_layouts_are_recognised(prefix, container, tmp_path):
    source, model = OrthoNet(18, **NARROW), OrthoNet(18, **NARROW)
    tensors = {prefix + key: value for key, value in source.state_dict().items()}
    count = len(tensors)
    tensors[prefix.replace("backbone.", "head.") + "fc.weight"] = torch.zeros(3, 64)
    path = tmp_path / "file.bin"
    if container == "safetensors":
        safetensors.torch.save_file(tensors, path)
    else:
        contents = tensors if container in ("bare", "legacy") else {container: tensors, "epoch": 3}
        torch.save(contents, path, _use_new_zipfile_serialization=container != "legacy")
    assert load_backbone(model, path) == f"Loaded {count} tensors from {path}."
    assert_all_close(model.state_dict().values(), source.state_dict().values(), 0)


def test_cut_stages_dcn_and_plugins_start_from_a_plain_resnet(tmp_path):
    plain, x = randomise_norms(AttentionResNet(50, **NARROW)).eval(), torch.randn(1, 3, 64, 64)
    plugins = [dict(cfg=dict(type="ContextBlock", ratio=0.25), position="after_conv3")]
    dcn = dict(dcn=dict(type="DCN"), stage_with_dcn=(0, 1, 1))
    model = OrthoNet(50, num_stages=3, plugins=plugins, **dcn, **NARROW).eval()
    load_backbone(model, saved(tmp_path / "a.pth", plain.state_dict()))
    assert_all_close(model(x), plain(x)[:3], 1e-5)


@pytest.mark.parametrize(
    "written,read,named",
    [
        ((OrthoNet, 34), (OrthoNet, 18), "the model has no layer1.2"),
        ((AttentionResNet, 50), (OrthoNet, 101), "it lacks layer3.6"),
        ((OrthoNet, 50), (OrthoNet, 50, "mod"), "shapes differ at layer1.0.attn"),
        ((FcaNet, 18), (OrthoNet, 18), "shapes differ at layer1.0.attn.filters"),
        ((OrthoNet, 18), (AttentionResNet, 18), "the model has no layer1.0.attn"),
        ((FcaNet, 18, "low2"), (FcaNet, 18), "other frequencies"),
        ((WAResNet, 18, "db4"), (WAResNet, 18, "sym4"), "another wavelet"),
        ((WAResNet, 18), (AttentionResNet, 18), "the model has no layer4.0.wavelet"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_an_error(written, read, named, tmp_path):
    source = saved(tmp_path / "a.pth", written[0](*written[1:], **NARROW).state_dict())
    model = read[0](*read[1:], **NARROW, init_cfg=dict(type="Pretrained", checkpoint=source))
    before = model.conv1.weight.clone()
    for _ in range(2):
        with pytest.raises(UserError, match=named):
            model.init_weights()
    assert torch.equal(model.conv1.weight, before)
