"""Whoever watches a backbone, or changes it, sees ordinary modules and gets the plain results."""

import copy
import io

import pytest
import torch
from helpers import assert_all_close, fresh_process, outputs_and_gradients, randomise_norms
from torch import nn
from torch.nn.modules.module import register_module_forward_hook
from torch.utils.flop_counter import FlopCounterMode

from mmortho import optimize
from mmortho.backbones import FcaNet, OrthoNet, WAResNet
from mmortho.backbones.steps import PLAIN
from mmortho.speed import accelerate

KINDS = {
    "ortho-mod": lambda **options: OrthoNet(50, variant="mod", base_channels=16, **options),
    "fca": lambda **options: FcaNet(18, base_channels=16, **options),
    "wavelet": lambda **options: WAResNet(18, base_channels=16, **options),
}
X = torch.randn(2, 3, 67, 90, generator=torch.Generator().manual_seed(0))


@pytest.fixture(params=KINDS)
def twins(request):
    """A backbone as it is built by default, and the same one with fusing off."""
    torch.manual_seed(1)  # With seed 0, one ReLU's input rounds to either side of zero.
    model = randomise_norms(KINDS[request.param]()).eval()
    plain = KINDS[request.param](fused=False).eval()
    plain.load_state_dict(model.state_dict())
    return model, plain


@pytest.mark.parametrize("speed_up", [optimize, accelerate])
@pytest.mark.parametrize("name", ["conv1", "attn", "bn2", "conv2"])
def test_a_pre_hook_that_returns_its_input_changes_nothing(name, speed_up):
    model = speed_up(randomise_norms(KINDS["fca"]()).eval())
    expected = model(X)
    for block in model.layer2:
        getattr(block, name).register_forward_pre_hook(lambda _, inputs: inputs[0])
    assert_all_close(model(X), expected, 1e-4)


@pytest.mark.parametrize("speed_up", [optimize, accelerate, lambda model: model])
@pytest.mark.parametrize("everywhere", [False, True])
def test_hooks_see_each_module_called_with_one_tensor(everywhere, speed_up, twins):
    def calls(model):
        names, seen = {module: name for name, module in model.named_modules()}, []

        def note(module, inputs, output):
            if isinstance(output, torch.Tensor):
                (x,) = inputs
                seen.append((names[module], type(module), x, output))

        if everywhere:
            with register_module_forward_hook(note):
                model(X)
        else:
            for module in names:
                module.register_forward_hook(note)
            model(X)
        return seen

    ours, plain = calls(speed_up(twins[0])), calls(twins[1])
    assert [call[:2] for call in ours] == [call[:2] for call in plain]
    assert_all_close(*([x for c in seen for x in c[2:]] for seen in (ours, plain)), 1e-4)


def test_flop_counters_count_the_plain_layers(twins):
    from mmengine.analysis import FlopAnalyzer

    def counts(model):
        with FlopCounterMode(display=False) as counter:
            model(X)
        return counter.get_total_flops(), FlopAnalyzer(model, X).total()

    assert counts(accelerate(twins[0])) == counts(twins[1])


def test_outputs_and_gradients(twins):
    ours, plain = (
        outputs_and_gradients(lambda x, m=m: m(x)[-1], X, parameters=list(m.parameters()))
        for m in twins
    )
    assert_all_close(ours, plain, 2e-3)


def test_double_backward(twins):
    def penalty_gradients(model):
        x = X.clone().requires_grad_()
        (slope,) = torch.autograd.grad(model(x)[-1].square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), list(model.parameters()))

    assert_all_close(*map(penalty_gradients, twins), 2e-3)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_maps_come_back_in_the_layout_that_was_given(layout, twins):
    x = X.contiguous(memory_format=layout)
    with torch.no_grad():
        maps = twins[0](x)
    assert all(y.is_contiguous(memory_format=layout) for y in maps) and torch.equal(x, X)
    assert_all_close(maps, twins[1](X), 1e-4)


def traced(model):
    torch.jit.save(torch.jit.trace(model, X), file := io.BytesIO())
    return torch.jit.load(io.BytesIO(file.getvalue()))


def exported(model):
    program = torch.export.export(model, (X,))
    return program.module()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("capture", [torch.fx.symbolic_trace, traced, exported])
def test_captured_graphs(capture, twins):
    assert_all_close(capture(twins[0])(X), twins[1](X), 1e-5)


@pytest.mark.filterwarnings("ignore")
def test_quantisation(twins):
    from torch.ao import quantization
    from torch.ao.quantization import quantize_fx

    def static(model):
        settings = quantization.QConfigMapping().set_global(quantization.default_qconfig)
        watching = quantize_fx.prepare_fx(copy.deepcopy(model), settings, (X,))
        watching(X)
        return quantize_fx.convert_fx(watching)

    for quantise in static, lambda model: quantization.quantize_dynamic(model, {nn.Linear}):
        assert_all_close(*(quantise(model)(X) for model in twins), 1e-4)


@torch.no_grad()
def test_changed_weights_take_effect(twins):
    from torch.nn.utils import parametrizations, prune

    changes = [
        lambda model: model.layer2[0].conv1.weight.data.mul_(2),
        lambda model: model.layer3[1].bn1.running_mean.add_(0.3),
        lambda model: prune.l1_unstructured(model.layer1[0].conv2, "weight", 0.5),
        lambda model: prune.remove(model.layer1[0].conv2, "weight"),
        lambda model: parametrizations.weight_norm(model.layer4[0].conv2),
        lambda model: setattr(model.layer2[1], "bn1", nn.Identity()),
    ]
    for change in changes:
        for model in twins:
            change(model)
        assert_all_close(twins[0](X), twins[1](X), 1e-4)


def test_as_loaded_it_fuses_and_leaves_the_process_alone():
    code = """
import ctypes, torch
opened = ctypes.CDLL.__getattr__
ctypes.CDLL.__getattr__ = lambda library, name: print("calls", name) or opened(library, name)
from mmengine.registry import MODELS
from mmortho.backbones import steps
usual = steps.fused_conv
steps.fused_conv = lambda *arguments: print("fuses") or usual(*arguments)
MODELS.build(dict(type="mmortho.OrthoNet", depth=18)).eval()(torch.rand(1, 3, 64, 64))
"""
    output = fresh_process("-c", code)
    assert output.count("fuses") == 20 and "calls mallopt" not in output


def test_maps_large_enough_for_huge_pages(monkeypatch):
    monkeypatch.setattr("mmortho.kernels.pages.memory_is_kept", False)
    model, x = randomise_norms(OrthoNet(50, num_stages=1)).eval(), torch.randn(1, 3, 270, 262)
    ours = [*outputs_and_gradients(lambda x: model(x)[0], x), torch.no_grad()(model)(x)[0]]
    plain = outputs_and_gradients(lambda x: model.layer1(model.forward_stem(x, PLAIN)), x)
    assert_all_close([ours[0], ours[2]], [plain[0]] * 2, 1e-4)
    # Among a million ReLUs, rounding flips a few.
    assert ours[0].is_contiguous() and (ours[1] - plain[1]).norm() < 5e-3 * plain[1].norm()
