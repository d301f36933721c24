import errno
import multiprocessing
import os
import shutil
import signal
import subprocess

import pytest
import torch
from helpers import assert_same_weights, mmortho, refusal, small_config, weights_of
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

from mmortho.weights.latest import latest_checkpoint


@HOOKS.register_module(force=True)
class Mishap(Hook):
    """Calls what a test has planned for a step, once."""

    planned = {}  # noqa: RUF012

    def after_train_iter(self, runner, **_):
        self.planned.pop(runner.iter + 1, lambda _: None)(runner)


@pytest.fixture
def command(tmp_path, shapes):
    """Three epochs of four steps."""
    config = small_config(tmp_path, "faster")
    config.write_text(config.read_text() + "custom_hooks = [dict(type='Mishap')]")
    Mishap.planned.clear()

    def command(name, *options):
        run = ["--work-dir", tmp_path / name, "--epochs", 3, "--image-size", 64]
        return ["train", config, "--data", shapes, *run, *options]

    return command


def history(path):
    return torch.load(path, weights_only=True)["message_hub"]["runtime_info"]["history"]


def test_resumed_runs_end_on_the_same_weights(command, tmp_path):
    mmortho(*command("whole", "--seed", 5))
    final = tmp_path / "whole/epoch_3.pth"
    assert not torch.equal(
        *(weights_of(p)["backbone.conv1.weight"] for p in (final, final.with_name("epoch_2.pth")))
    )

    # The seed comes from the checkpoint, and the number of workers does not matter.
    workers = ["--cfg-options", "train_dataloader.num_workers=2"]
    mmortho(*command("later", "--resume", tmp_path / "whole/epoch_1.pth", *workers))
    assert_same_weights(tmp_path / "later/epoch_3.pth", final)
    assert list((tmp_path / "whole").glob("best_*"))

    Mishap.planned.update(
        {
            2: lambda _: signal.raise_signal(signal.SIGINT),
            8: lambda _: signal.raise_signal(signal.SIGTERM),
        }
    )
    for status in (130, 143):
        with pytest.raises(SystemExit) as stop:
            mmortho(*command("broken", "--seed", 5, "--resume"))
        assert stop.value.code == status and (tmp_path / "broken/curves.png").exists()
    (tmp_path / "broken").rename(tmp_path / "moved")
    mmortho(*command("moved", "--resume"))
    assert_same_weights(tmp_path / "moved/epoch_3.pth", final)
    assert history(tmp_path / "moved/epoch_3.pth")["train_loss"] == history(final)["train_loss"]
    assert [epoch for epoch, _ in history(tmp_path / "moved/epoch_3.pth")["val_loss"]][:2] == [1, 2]
    assert len(list((tmp_path / "moved").glob("best_*"))) == 1
    assert not (tmp_path / "moved/interrupted.pth").exists()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("number,saves", [(signal.SIGTERM, True), (signal.SIGINT, False)])
def test_only_a_second_ctrl_c_stops_without_saving(number, saves, command, tmp_path):
    Mishap.planned[1] = lambda _: [signal.raise_signal(number) for _ in range(2)]
    with pytest.raises(SystemExit) as stop:
        mmortho(*command("run"))
    assert stop.value.code == 128 + number
    assert (tmp_path / "run/interrupted.pth").exists() == saves


def test_a_stop_at_the_last_step_leaves_nothing_behind_once_resumed(command, tmp_path):
    Mishap.planned[4] = lambda _: signal.raise_signal(signal.SIGTERM)
    with pytest.raises(SystemExit):
        mmortho(*command("run", "--epochs", 1))
    assert (tmp_path / "run/interrupted.pth").exists()
    mmortho(*command("run", "--epochs", 1, "--resume"))
    assert not (tmp_path / "run/interrupted.pth").exists()
    assert (tmp_path / "run/last_checkpoint").read_text().endswith("epoch_1.pth")


def test_more_epochs_on_resume_follow_the_longer_schedule(command, tmp_path):
    mmortho(*command("run", "--epochs", 1))
    mmortho(*command("run", "--resume"))
    rates = [rate for _, rate in history(tmp_path / "run/epoch_3.pth")["lr"]]
    assert rates[4:] == pytest.approx([0.01] * 4 + [0.001] * 3 + [0.0001])


def test_the_validation_loss_changes_nothing_else(command, tmp_path):
    options = ["--seed", 1, "--epochs", 2]
    mmortho(*command("with", *options))
    mmortho(*command("without", *options, "--cfg-options", "val_cfg.type=ValLoop"))
    first, second = (tmp_path / name / "epoch_2.pth" for name in ("with", "without"))
    assert_same_weights(first, second)
    assert history(first)["coco/bbox_mAP_50"][0] == history(second)["coco/bbox_mAP_50"][0]
    assert 0.3 < history(first)["val_loss"][0][1] / history(first)["train_loss"][3][1] < 3


def test_a_full_disk_leaves_the_previous_checkpoint(command, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Mishap.planned[6] = lambda _: monkeypatch.setattr(os, "fsync", fail)
    keep_one = ["--cfg-options", "default_hooks.checkpoint.max_keep_ckpts=1"]
    assert "No space left" in refusal(*command("run", *keep_one))
    monkeypatch.undo()
    assert latest_checkpoint(tmp_path / "run").name == "epoch_1.pth"
    assert not list((tmp_path / "run").glob(".*.partial"))
    (tmp_path / "run/last_checkpoint").write_text("")  # As a kill while it is written leaves it
    mmortho(*command("run", "--resume", *keep_one))
    assert [path.name for path in (tmp_path / "run").glob("epoch_*")] == ["epoch_3.pth"]


def test_a_used_work_folder_is_not_overwritten(command, tmp_path, detector):
    (tmp_path / "run").mkdir()
    shutil.copy(detector[1], tmp_path / "run/epoch_1.pth")
    assert "--resume" in refusal(*command("run"))
    assert (tmp_path / "run/epoch_1.pth").read_bytes() == detector[1].read_bytes()


@pytest.mark.parametrize(
    "step,named", [(5, "loss is NaN or infinite at step 6"), (8, "weights are NaN")]
)
def test_nan_stops_the_run_and_is_never_saved(step, named, command, tmp_path):
    Mishap.planned[step] = lambda runner: runner.model.neck.fpn_convs[0].conv.weight.data.fill_(
        torch.nan
    )
    message = refusal(*command("run"))
    assert named in message and "Lower the learning rate" in message
    assert latest_checkpoint(tmp_path / "run").name == "epoch_1.pth"


def test_a_skipped_loss_scaler_step_is_not_divergence():
    from types import SimpleNamespace

    from mmortho import UserError
    from mmortho.engine.guards import DivergenceHook

    scaler = SimpleNamespace(is_enabled=lambda: True)
    runner, hook = (
        SimpleNamespace(iter=0, optim_wrapper=SimpleNamespace(loss_scaler=scaler)),
        DivergenceHook(),
    )
    for loss in [torch.inf] * 3 + [1.0] + [torch.nan] * 10:
        hook.after_train_iter(runner, 0, outputs={"loss": torch.tensor(loss)})
    with pytest.raises(UserError):
        hook.after_train_iter(runner, 0, outputs={"loss": torch.tensor(torch.nan)})


def test_sigterm_to_every_process_of_a_job_still_saves(command, tmp_path):
    def as_slurm_does(_):
        workers = multiprocessing.active_children()
        assert len(workers) == 2
        pids = " ".join(map(str, [os.getpid(), *(worker.pid for worker in workers)]))
        subprocess.run(["sh", "-c", f"kill -TERM {pids}; sleep 0.3"], check=True)

    Mishap.planned[2] = as_slurm_does
    with pytest.raises(SystemExit) as stop:
        mmortho(*command("run", "--cfg-options", "train_dataloader.num_workers=2"))
    assert stop.value.code == 143 and (tmp_path / "run/interrupted.pth").exists()


def test_a_lower_rate_on_resume_takes_effect(command, tmp_path):
    mmortho(*command("run"))
    lower = ["--cfg-options", "optim_wrapper.optimizer.lr=0.001"]
    mmortho(*command("lower", "--resume", tmp_path / "run/epoch_1.pth", *lower))
    old, new = (history(tmp_path / name / "epoch_3.pth")["lr"][4:] for name in ("run", "lower"))
    assert [rate for _, rate in new] == pytest.approx([rate / 10 for _, rate in old])

    resume = ["--resume", tmp_path / "run/epoch_1.pth"]
    assert "already holds" in refusal(*command("lower", *resume))
    unsized = [word for word in command("other", *resume) if word not in ("--image-size", 64)]
    assert "--image-size 64" in refusal(*unsized)


def test_a_config_in_the_work_folder_is_left_alone(command, tmp_path):
    before = (tmp_path / "small_faster.py").read_text()
    mmortho(*command(".", "--epochs", 1))
    assert (tmp_path / "small_faster.py").read_text() == before
