"""A work folder holds one run, and ``--resume`` goes on with that run alone."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import BRIEF, mmortho, refusal, small_config

from mmortho.data.shapes import draw_shapes

# Says when it has saved an epoch, and then waits to be killed.
WAITING = """
import sys, time
import mmortho.cli
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class Wait(Hook):
    def before_train_epoch(self, runner):
        if runner.epoch == 1:
            print("waiting", flush=True)
            time.sleep(300)

mmortho.cli.main(sys.argv[1:])
"""


@pytest.fixture
def train(here, shapes):
    shutil.copytree(shapes, "data")
    config = small_config(here, "faster")

    def train(*options, data="data", folder="run"):
        return ["train", config, "--data", data, "--work-dir", folder, *BRIEF, *options]

    return train


def test_a_second_run_is_refused_until_the_first_is_killed(train, here):
    (here / "waiting.py").write_text(
        "_base_ = 'small_faster.py'\ncustom_hooks = [dict(type='Wait')]"
    )
    words = ["train", "waiting.py", *train("--epochs", 2)[2:]]
    command = [sys.executable, "-c", WAITING, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        try:
            assert "waiting\n" in first.stdout
            assert "Another run" in refusal(*train("--epochs", 2, "--resume"))
        finally:
            os.kill(first.pid, signal.SIGKILL)
    mmortho(*train("--epochs", 2, "--resume"))
    assert Path("run/epoch_2.pth").exists()


@pytest.mark.parametrize("sizes", [(8, 4, 96), (6, 5, 96), (8, 5, 80)])
def test_resuming_on_other_data_is_refused(sizes, train):
    mmortho(*train())
    draw_shapes(Path("other"), *sizes)
    assert "load_from" in refusal(*train("--epochs", 2, "--resume", data="other"))
    assert not Path("run/epoch_2.pth").exists()


def test_data_that_only_moved_resumes(train):
    mmortho(*train())
    Path("data").rename("moved")
    Path("run/best_backup.pth").write_text("The user's own")
    mmortho(*train("--epochs", 2, "--resume", data="moved"))
    assert torch.load("run/epoch_2.pth", weights_only=True)["meta"]["iter"] == 8


def test_resuming_with_another_optimiser_gets_a_message(train, here):
    mmortho(*train())
    adam = "optim_wrapper = dict(optimizer=dict(_delete_=True, type='AdamW', lr=1e-4))"
    config = here / "small_faster.py"
    config.write_text(config.read_text() + adam)
    assert "SGD, not AdamW" in refusal(*train("--epochs", 2, "--resume"))


def test_a_copied_folder_resumes_its_own_files(train, capsys):
    mmortho(*train("--epochs", 2))
    shutil.copytree("run", "copy", ignore=shutil.ignore_patterns(".*", "epoch_2.pth"))
    assert "run/epoch_2.pth" in Path("copy/last_checkpoint").read_text()
    capsys.readouterr()
    mmortho(*train("--epochs", 3, "--resume", folder="copy"))
    assert "copy/epoch_1.pth at epoch 1" in capsys.readouterr().out
    assert Path("copy/epoch_3.pth").exists() and not Path("run/epoch_3.pth").exists()
    assert list(Path("run").glob("best_*"))
