import json
import socket
import sys

import pytest
import torch
from helpers import ROOT, fresh_process, mmortho, scores_of, small_config, weights_of

# Each rank saves its weights at the end, so that they can be compared.
SPY = """
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class Spy(Hook):
    def after_train(self, runner):
        torch.save(dict(state_dict=runner.model.module.state_dict()), f"rank{runner.rank}.pt")
"""
HOOKS = """
custom_imports = dict(imports=["spy"])
custom_hooks = [dict(type="Spy"), dict(type="mmortho.FilterLearningHook", schedule="finetuned-30")]
randomness = dict(seed=1, diff_rank_seed=True)
model["backbone"].update(with_cp=True, frozen_stages=1, norm_eval=True, learn_filters=True)
"""


def launch(script, *arguments, cwd, **environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    environment.update(PORT=port, PYTHON=sys.executable, PYTHONPATH=str(cwd))
    return fresh_process(
        ROOT / "tools" / script, *arguments, program="bash", cwd=cwd, **environment
    )


def test_two_ranks_with_different_seeds_train_one_model(tmp_path, shapes):
    (tmp_path / "spy.py").write_text(SPY)
    config = small_config(tmp_path, "faster")
    config.write_text(config.read_text() + HOOKS)
    options = ["--data", shapes, "--epochs", 2, "--image-size", 64, "--work-dir", "run"]
    output = launch("dist_train.sh", config, 2, *options, cwd=tmp_path)
    assert output.count("Epoch(train) [2][2/2]") == 1 and "val_loss" in output
    assert "strides do not match" not in output
    first, second = (weights_of(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert all(torch.equal(first[key], second[key]) for key in first)
    key = "backbone.layer4.0.bn2.weight"
    assert not torch.equal(weights_of(tmp_path / "run/epoch_1.pth")[key], first[key])


def test_two_ranks_count_each_of_five_images_once(tmp_path, shapes, detector):
    options = ["--data", shapes, "--work-dir"]
    launch("dist_test.sh", *detector, 2, *options, "two", "--out", "two.json", cwd=tmp_path)
    mmortho("test", *detector, *options, tmp_path / "one", "--out", tmp_path / "one.json")
    one, two = (
        {k: v for k, v in scores_of(tmp_path / n).items() if "coco" in k} for n in ("one", "two")
    )
    assert one["coco/bbox_mAP_50"] > 0 and two == pytest.approx(one, abs=1e-6)
    counts = [len(json.loads((tmp_path / f"{name}.json").read_text())) for name in ("one", "two")]
    assert counts[0] == counts[1]


def test_slurm_starts_one_torchrun_on_each_machine(tmp_path):
    fakes = {
        "srun": 'while [ "$1" != bash ]; do echo "$1"; shift; done;'
        ' SLURM_NODEID=1 SLURM_STEP_NODELIST=n "$@"',
        "scontrol": "echo first; echo second",
        "python": 'printf "%s\\n" "$@"',
    }
    for name, script in fakes.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    arguments = [ROOT / "tools/slurm_train.sh", "gpu", "job", "my config.py", "$(out)", "--amp"]
    environment = dict(
        PATH=f"{tmp_path}:/usr/bin:/bin", GPUS="8", GPUS_PER_NODE="4", PYTHON="python"
    )
    words = fresh_process(*arguments, program="bash", **environment).splitlines()
    assert {"--nodes=2", "--gres=gpu:4", "--nnodes=2", "--node_rank=1", "--nproc_per_node=4"} < set(
        words
    )
    assert "--master_addr=first" in words
    assert words[-6:] == ["my config.py", "--work-dir", "$(out)", "--amp", "--launcher", "pytorch"]
