"""The CUDA paths against the CPU ones. tools/check_gpu.sh runs these, then the benchmark."""

import copy

import pytest
import torch
from helpers import (
    assert_all_close,
    fresh_process,
    mmortho,
    outputs_and_gradients,
    randomise_norms,
    scores_of,
    small_config,
)

from mmortho import optimize
from mmortho.backbones import FcaNet, OrthoNet, WAResNet
from mmortho.layers import OrthoAttention

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs tools/check_gpu.sh")


@pytest.mark.parametrize("size", [(8, 8), (5, 6), (50, 37)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_gate_agrees_and_never_waits_for_the_host(size, layout):
    gate, x = (
        OrthoAttention(32).double(),
        torch.randn(2, 32, *size).double().to(memory_format=layout),
    )
    expected = outputs_and_gradients(gate, x)
    gate, x = gate.cuda(), x.cuda().requires_grad_()
    assert_all_close([y.cpu() for y in outputs_and_gradients(gate, x)], expected, 1e-9)
    torch.cuda.set_sync_debug_mode("error")
    try:
        gate(x).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("kind", [OrthoNet, FcaNet, WAResNet])
@pytest.mark.parametrize("precision,compile", [("fp32", False), ("fp16", False), ("bf16", True)])
def test_optimize(kind, precision, compile):
    model, x = randomise_norms(kind(18)).eval(), torch.randn(2, 3, 97, 130)
    fast = optimize(copy.deepcopy(model).cuda(), precision, compile)
    assert_all_close(
        [y.cpu() for y in fast(x.cuda())], model(x), 0.05 if precision == "bf16" else 0.01
    )


def test_a_detector_trains_and_scores_in_mixed_precision(tmp_path, shapes):
    options = ["--data", shapes, "--work-dir", tmp_path / "run", "--amp"]
    mmortho("train", small_config(tmp_path, "mask"), *options, "--epochs", 25, "--image-size", 96)
    mmortho("test", tmp_path / "run/epoch_25.pth", *options)
    assert scores_of(tmp_path / "run")["coco/bbox_mAP_50"] > 0


def test_seeded_runs_are_equal(tmp_path, shapes):
    from helpers import assert_same_weights

    command = [
        "-m",
        "mmortho",
        "train",
        small_config(tmp_path, "faster"),
        "--data",
        shapes,
        "--seed",
        0,
    ]
    command += ["--epochs", 1, "--image-size", 96]
    for name in "ab":
        fresh_process(*command, "--work-dir", tmp_path / name)
    assert_same_weights(tmp_path / "a/epoch_1.pth", tmp_path / "b/epoch_1.pth")
