"""A training loop whose every step can be replayed, so a resumed run equals an unbroken one."""

import multiprocessing
import os
import random
import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch.utils.data import BatchSampler, DataLoader, Dataset


def _seed_everything(*key: object) -> int:
    seed = zlib.crc32(repr(key).encode())
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    return seed


def _exit_when_the_trainer_says() -> None:
    while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
        pass
    os._exit(0)


def start_worker(then: Callable[[int], None] | None, worker: int) -> None:
    """Leave stopping to the trainer, which saves first. A dead worker would crash it."""
    if hasattr(os, "setpgrp"):  # Ctrl-C goes to the whole process group.
        os.setpgrp()
    if hasattr(signal, "sigwaitinfo"):  # Slurm and systemd send SIGTERM to every process.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        threading.Thread(target=_exit_when_the_trainer_says, daemon=True).start()
    if then is not None:
        then(worker)


class _SeededSamples(Dataset):
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __getitem__(self, key: tuple) -> Any:
        _seed_everything(*key)
        return self.dataset[key[0]]


class _RemainingBatches:
    """The batches of this epoch that are not done, each index paired with what seeds it."""

    def __init__(self, loop: "ResumableLoop") -> None:
        self.loop = loop

    def __iter__(self) -> Iterator[list[tuple]]:
        loop = self.loop
        run = (loop.runner.seed, loop.runner.rank, loop.epoch)
        for step, batch in islice(enumerate(loop.dataloader.batch_sampler), loop.steps_done, None):
            yield [(index, *run, step, place) for place, index in enumerate(batch)]


@LOOPS.register_module()
class ResumableLoop(EpochBasedTrainLoop):
    """Seeds each sample and each step from its place in the run, and can start mid-epoch."""

    _epoch: int

    def __init__(self, runner: Runner, dataloader: Any, max_epochs: int, **options: Any) -> None:
        if isinstance(dataloader, dict):
            by_rank = runner._randomness_cfg.get("diff_rank_seed", False)
            dataloader = runner.build_dataloader(dataloader, runner.seed, by_rank)
        batches: Any = dataloader.batch_sampler
        if type(batches) is BatchSampler and len(batches) > 1:
            # BatchNorm cannot train on a last batch of one image.
            batches.drop_last |= len(dataloader.sampler) % batches.batch_size == 1
        super().__init__(runner, dataloader, max_epochs, **options)

    @property
    def steps_done(self) -> int:
        return max(self.iter - self.epoch * len(self.dataloader), 0)

    @cached_property
    def _batches(self) -> DataLoader:
        given = self.dataloader
        # Forking is cheap, and fresh workers see what hooks have changed in the data set.
        persist = given.persistent_workers and multiprocessing.get_start_method() != "fork"
        return DataLoader(
            _SeededSamples(given.dataset),
            batch_sampler=_RemainingBatches(self),
            collate_fn=given.collate_fn,
            num_workers=given.num_workers,
            worker_init_fn=given.worker_init_fn,
            multiprocessing_context=given.multiprocessing_context,
            pin_memory=given.pin_memory and torch.cuda.is_available(),
            prefetch_factor=given.prefetch_factor,
            persistent_workers=persist,
            timeout=given.timeout,
        )

    def _validates_now(self) -> bool:
        due = self._epoch % self.val_interval == 0 or self._epoch == self.max_epochs
        return self.runner.val_loop is not None and self._epoch >= self.val_begin and due

    def run(self) -> torch.nn.Module:
        self.runner.call_hook("before_train")
        # A run that stopped between an epoch's checkpoint and its scores owes that validation.
        scored = self.runner.message_hub.get_info("scored_at")
        if self.iter and not self.steps_done and scored != self.iter and self._validates_now():
            self.runner.val_loop.run()
        while self._epoch < self.max_epochs and not self.stop_training:
            self.run_epoch()
            self._decide_current_val_interval()
            if self._validates_now():
                self.runner.val_loop.run()
        self.runner.call_hook("after_train")
        return self.runner.model

    def run_epoch(self) -> None:
        self.runner.call_hook("before_train_epoch")
        self.runner.model.train()
        for step, batch in enumerate(self._batches, start=self.steps_done):
            torch.cuda.manual_seed(_seed_everything(self.runner.seed, self.runner.rank, self.iter))
            self.run_iter(step, batch)
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1
