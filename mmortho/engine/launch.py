"""Building a runner for a command, and cleaning up after it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch.distributed
from mmengine.registry import RUNNERS
from mmengine.runner import Runner

from ..data.sharing import shared_reads
from ..errors import Stopped
from ..hosts.devices import make_current, restoring_the_device
from ..settings import Options, Run, configure
from ..settings.blame import blaming_the_config
from .runner import SafeRunner, config_to_build


def _build(run: Run) -> Runner:
    kind = run.cfg.runner_type
    kind = RUNNERS.get(kind) if isinstance(kind, str) else kind
    if isinstance(kind, type) and issubclass(kind, SafeRunner):
        return kind.from_run(run)
    make_current(run.device)
    cfg, resume = config_to_build(run), run.options.resume
    if resume:
        cfg.resume, cfg.load_from = True, None if resume is True else resume
    runner = RUNNERS.build(cfg)
    for note in run.notes:
        runner.logger.info(note)
    return runner


def _leave_the_group(run: Run) -> None:
    if run.cfg.launcher != "none" and torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


@contextmanager
def launched(options: Options) -> Iterator[Runner]:
    """Yield the config's runner, which is ours unless it names another."""
    with shared_reads(), restoring_the_device():
        run = configure(options)
        with blaming_the_config("Could not build the run"):
            runner = _build(run)
        # Leaving waits for the other ranks. After an error they never come, and the job would hang.
        try:
            yield runner
        except Stopped:
            _leave_the_group(run)
            raise
        _leave_the_group(run)
