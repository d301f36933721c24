"""Building a runner for a command, and cleaning up after it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch.distributed
from mmengine.config import Config
from mmengine.registry import RUNNERS

from ..data.sources import shared_reads
from .configuring import blaming_the_config


@contextmanager
def launched(cfg: Config, notes: Sequence[str] = ()) -> Iterator[Any]:
    """Yield the config's runner, which is ours unless it names another."""
    cfg.setdefault("runner_type", "mmortho.SafeRunner")
    try:
        with shared_reads():
            with blaming_the_config("Could not build the run"):
                runner = RUNNERS.build(cfg)
            for note in notes:
                runner.logger.info(note)
            yield runner
    finally:
        if cfg.get("launcher", "none") != "none" and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
