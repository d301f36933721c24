"""Saving checkpoints so that a stop at any moment leaves a run that resumes."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import all_reduce, is_distributed, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ..errors import Stopped
from ..files import adopt, claim
from ..weights.latest import INTERRUPTED, POINTER


class _RemovingLater:
    """A file backend that only notes what it is asked to remove."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.doomed: list[str] = []
        self.remove = self.doomed.append

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """mmengine's hook, which removes old files only after the new one is whole.

    It also turns Ctrl-C and SIGTERM into a save at the next step. Ctrl-C after that stops at once.
    """

    file_backend: Any
    _signal = 0

    def home(self, work_dir: str) -> Path:
        """Where this run's checkpoints go, before ``before_train`` has settled it."""
        elsewhere = self.out_dir and self.out_dir != work_dir
        return Path(self.out_dir, Path(work_dir).name) if elsewhere else Path(work_dir)

    def before_train(self, runner: Runner) -> None:
        # A resumed best checkpoint counts as ours, to beat and remove, only if it is in our folder.
        info = runner.message_hub.runtime_info
        for key in [key for key in info if key.startswith("best_ckpt")]:
            if "://" in info[key]:
                continue
            info[key] = str(self.home(runner.work_dir) / Path(info[key]).name)
            if not Path(info[key]).is_file():
                del info[key], info[key.replace("best_ckpt", "best_score")]
        super().before_train(runner)

    def _save_checkpoint_with_step(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        super()._save_checkpoint_with_step(runner, *args, **kwargs)
        if is_main_process():
            adopt([Path(runner.work_dir, POINTER)], "run")  # mmengine has just written it.

    @contextmanager
    def _removing_last(self) -> Iterator[None]:
        backend, self.file_backend = self.file_backend, _RemovingLater(self.file_backend)
        try:
            yield
            doomed = self.file_backend.doomed
        finally:
            self.file_backend = backend
        for path in doomed:
            if path not in (self.last_ckpt, getattr(self, "best_ckpt_path", None)):
                backend.remove(path)

    def _save_checkpoint(self, runner: Runner) -> None:
        with self._removing_last():
            super()._save_checkpoint(runner)
        if is_main_process():
            Path(self.out_dir, INTERRUPTED).unlink(missing_ok=True)

    def _save_best_checkpoint(self, runner: Runner, metrics: dict) -> None:
        with self._removing_last():
            super()._save_best_checkpoint(runner, metrics)

    def after_train(self, runner: Runner) -> None:
        super().after_train(runner)
        # A run that was stopped in its last validation saves nothing more once it is resumed.
        name = self.filename_tmpl.format(runner.epoch if self.by_epoch else runner.iter)
        last, stopped = Path(self.out_dir, name), Path(self.out_dir, INTERRUPTED)
        superseded = runner.iter == runner.max_iters and last.is_file() and stopped.is_file()
        if superseded and is_main_process():
            claim(Path(runner.work_dir, POINTER), "run").write(os.fsencode(last))
            stopped.unlink()

    def note_signal(self, number: int) -> None:
        # A scheduler or a parent may repeat SIGTERM, and torchrun repeats Ctrl-C too.
        if self._signal and number == signal.SIGINT and not is_distributed():
            raise Stopped("Stopped without saving.", number)
        self._signal = number

    def _stop_if_asked(self, runner: Runner) -> None:
        number = self._signal
        if is_distributed():
            agreed = torch.tensor(number)
            all_reduce(agreed, "max")
            number = int(agreed)
        if not number:
            return
        place = {"epoch": runner.epoch, "iter": runner.iter}
        runner.save_checkpoint(self.out_dir, INTERRUPTED, meta=place)
        path = Path(self.out_dir, INTERRUPTED)
        if is_main_process():
            claim(Path(runner.work_dir, POINTER), "run").write(os.fsencode(path))
        if is_distributed():
            torch.distributed.barrier()  # torchrun kills the others as soon as one rank ends.
        raise Stopped(f"Stopped, and saved {path}. Add --resume to the command to go on.", number)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: object = None) -> None:
        # Accumulated gradients are not saved, so wait for the optimiser's step.
        if runner.iter % getattr(runner.optim_wrapper, "_accumulative_counts", 1) == 0:
            self._stop_if_asked(runner)

    def before_val_iter(self, runner: Runner, batch_idx: int, data_batch: object = None) -> None:
        # Under DDP ranks may have unequal numbers of batches; EMA has swapped the weights.
        if not is_distributed() and not any(hasattr(hook, "ema_model") for hook in runner.hooks):
            self._stop_if_asked(runner)
