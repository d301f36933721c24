"""Other machines, simulated where this one lacks the hardware; and the hosts' own tools."""

import os
import pkgutil
import sys
import sysconfig
from pathlib import Path

import mmdet
import pytest
import torch
from helpers import (
    BRIEF,
    ROOT,
    assert_all_close,
    fresh_process,
    mmortho,
    outputs_and_gradients,
    refusal,
    small_config,
)
from mmengine import Config
from mmengine.registry import VISUALIZERS, DefaultScope

from mmortho.backbones import OrthoNet
from mmortho.hosts.ext_finder import has_compiled_ext

TOOLS = Path(mmdet.__file__).parent / ".mim/tools"
COMPILED = has_compiled_ext(sys.modules["mmcv"])


@pytest.fixture
def train(here, shapes):
    return ["train", small_config(here, "faster"), "--data", shapes, "--work-dir", "run", *BRIEF]


def test_a_run_starts_without_what_python_3_14_removed(train, monkeypatch):
    monkeypatch.delattr(pkgutil, "find_loader", raising=False)
    mmortho(*train)
    assert Path("run/epoch_1.pth").exists()


def test_the_hosts_hear_the_truth_about_compiled_ops():
    import mmcv.ops  # noqa: F401 (puts the stand-in in place)
    from mmcv.utils.ext_loader import check_ops_exist
    from mmengine.utils.dl_utils import mmcv_full_available

    assert mmcv_full_available() == check_ops_exist() == COMPILED


def test_dcns_offsets_still_get_their_own_rate():
    from mmengine.optim import build_optim_wrapper

    model = OrthoNet(50, base_channels=8, dcn=dict(type="DCN"), stage_with_dcn=[0, 0, 0, 1])
    settings = dict(optimizer=dict(type="SGD", lr=1), paramwise_cfg=dict(dcn_offset_lr_mult=0.1))
    rates = [group["lr"] for group in build_optim_wrapper(model, settings).optimizer.param_groups]
    assert rates.count(0.1) == 6  # A weight and a bias in each of three blocks


def test_a_run_names_its_device(train, capsys):
    mmortho(*train, "--device", "cpu")
    assert "Device: cpu" in capsys.readouterr().out


@pytest.mark.parametrize("device", ["cuda:7", "gpu"])
def test_a_device_that_is_not_there_is_refused(device, train, detector, shapes):
    assert device in refusal(*train, "--device", device)
    assert device in refusal("predict", detector[1], shapes, "--device", device)


def test_a_device_that_mmdetection_cannot_index_with_is_left_for_the_cpu(
    train, monkeypatch, capsys
):
    # Like Apple's mps, the meta device makes tensors whose type InstanceData refuses.
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "meta")
    mmortho(*train)
    assert "left unused: MMDetection cannot run on it" in capsys.readouterr().out
    assert torch.load("run/epoch_1.pth", weights_only=True)["meta"]["iter"] == 4


def test_a_gpu_on_which_no_kernel_runs_is_left_for_the_cpu(train, monkeypatch, capsys):
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "cuda")
    mmortho(*train)
    assert "cuda device is left unused, as torch fails on it" in capsys.readouterr().out


def test_a_gpu_that_torch_does_not_see_is_named_by_a_run_and_by_doctor(train, monkeypatch, capsys):
    assert not torch.cuda.is_available()  # torch reads the variable only once.
    monkeypatch.setattr("mmortho.hosts.devices._GPU_DRIVERS", [__file__])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    mmortho(*train)
    assert "has a GPU that torch" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        mmortho("doctor")
    assert "To fix: This machine has a GPU that torch" in capsys.readouterr().out


def test_doctor_finds_what_only_a_training_step_shows(monkeypatch, capsys):
    monkeypatch.setattr(torch.optim.SGD, "step", lambda *_: 1 / 0)
    with pytest.raises(SystemExit):
        mmortho("doctor")
    assert "To fix: ZeroDivisionError" in capsys.readouterr().out


def test_windows_without_visual_studio(train, monkeypatch):
    from distutils import ccompiler

    # Python has no compiler on record there, and setuptools' search for one raises.
    usual, microsofts = sysconfig.get_config_var, ccompiler.new_compiler(compiler="msvc")
    monkeypatch.setattr(sysconfig, "get_config_var", lambda n: None if n == "CC" else usual(n))
    monkeypatch.setattr(ccompiler, "new_compiler", lambda: microsofts)
    mmortho(*train)
    assert Path("run/epoch_1.pth").exists()


def test_one_ranks_error_does_not_wait_for_the_others(train, monkeypatch):
    import torch.distributed as dist

    waits, leave = [], dist.destroy_process_group  # With NCCL, it waits for every rank.
    for name, value in dict(RANK=0, WORLD_SIZE=1, MASTER_ADDR="127.0.0.1", MASTER_PORT=0).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(dist, "destroy_process_group", lambda: waits.append(True))
    try:
        assert "no checkpoint" in refusal(
            *train, "--launcher", "pytorch", "--load-from", "absent.pth"
        )
    finally:
        leave()
    assert not waits


def test_deformable_convolutions_never_get_channels_last_maps(monkeypatch):
    from mmcv.ops import DeformConv2dPack

    layouts, usual = [], DeformConv2dPack.forward
    monkeypatch.setattr(
        DeformConv2dPack, "forward", lambda m, x: layouts.append(x.is_contiguous()) or usual(m, x)
    )
    model = OrthoNet(50, base_channels=8, dcn=dict(type="DCN"), stage_with_dcn=[0, 1, 0, 0]).eval()
    x = torch.randn(2, 3, 64, 64)
    assert_all_close(__import__("mmortho").optimize(model)(x), model(x), 1e-4)
    assert layouts == [True] * 8


@pytest.mark.skipif(COMPILED, reason="the compiled op has no CPU kernel")
def test_deformable_attention_runs_through_the_op_that_cuda_takes():
    from mmcv.ops import multi_scale_deform_attn as op

    shapes, starts = torch.tensor([[4, 5], [2, 3]]), torch.tensor([0, 20])
    inputs = torch.rand(2, 26, 2, 4), torch.rand(2, 3, 2, 2, 4, 2), torch.rand(2, 3, 2, 2, 4)

    def compiled(value, *rest):
        return op.MultiScaleDeformableAttnFunction.apply(value, shapes, starts, *rest, 64)

    def plain(value, *rest):
        return op.multi_scale_deformable_attn_pytorch(value, shapes, *rest)

    assert_all_close(*(outputs_and_gradients(f, *inputs) for f in (compiled, plain)), 1e-6)


def test_a_seed_makes_a_gpus_kernels_deterministic_for_that_run(train, monkeypatch):
    modes, usual = [], torch.optim.SGD.step

    class Cuda(str):  # Equals "cuda", yet torch reads it as the CPU.
        __hash__ = str.__hash__

        def __eq__(self, other):
            return other == "cuda"

    def step(*arguments):
        modes.append((torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark))
        return usual(*arguments)

    monkeypatch.setattr("mmortho.engine.runner.get_device", lambda: Cuda("cpu"))
    monkeypatch.setattr(torch.optim.SGD, "step", step)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    mmortho(*train, "--seed", 0)
    assert set(modes) == {(True, False)} and not torch.are_deterministic_algorithms_enabled()


def test_the_meta_device():
    with torch.device("meta"):
        assert OrthoNet(18)(torch.empty(2, 3, 64, 96))[-1].shape == (2, 512, 2, 3)


def test_mmdetections_flop_counter(train, shapes, here, capsys, monkeypatch):
    mmortho(*train, "--cfg-options", "val_dataloader.num_workers=1")
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.setattr("sys.path", list(sys.path))
    mmortho("run", TOOLS / "analysis_tools/get_flops.py", "run/small_faster.py", "--num-images", 1)
    assert "Flops: " in capsys.readouterr().out


def test_the_work_folders_config_builds_its_visualiser(detector):
    cfg = Config.fromfile(detector[1].with_name("small_mask.py"))
    with DefaultScope.overwrite_default_scope("mmdet"):
        assert VISUALIZERS.build(cfg.visualizer).instance_name == "visualizer"


@pytest.mark.parametrize("depth", [50, 101, 152])
def test_layers_lie_as_deep_as_in_mmpretrains_resnet(depth):
    from mmpretrain.models import ResNet

    ours, theirs = OrthoNet(depth, base_channels=4), ResNet(depth, base_channels=4)
    for name in [*(f"backbone.{name}" for name, _ in ours.named_parameters()), "head.fc.bias"]:
        assert ours.get_layer_depth(name, "backbone.") == theirs.get_layer_depth(name, "backbone.")


def test_a_hosts_script_runs_by_itself_as_mim_starts_it(detector, here):
    config = detector[1].with_name("small_mask.py")
    assert "coco/bbox_mAP" in fresh_process(
        TOOLS / "test.py", config, detector[1], "--work-dir", "w"
    )


def test_mim_finds_our_tools_and_configs_in_any_install(here):
    Path("mim/utils").mkdir(parents=True)  # As much of mim as decides where it looks
    Path("mim/utils/__init__.py").write_text("from .utils import get_installed_path")
    Path("mim/utils/utils.py").write_text("get_installed_path = 'site-packages/{}'.format")
    code = (
        "from mim.utils import get_installed_path as f; print(f('mmdet'), f('mmortho'), sep='\\n')"
    )
    other, ours = fresh_process("-c", code).splitlines()
    assert other == "site-packages/mmdet"
    assert Path(ours, ".mim/tools/train.py").read_text() == (ROOT / "tools/train.py").read_text()
    assert Path(ours, ".mim/configs/_base_/runtime.py").exists()
