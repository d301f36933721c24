"""One trial, in a process of its own."""

import json
import math
import multiprocessing
import os
import sys
import threading
import traceback
from contextlib import redirect_stdout, suppress
from multiprocessing.connection import Connection

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..data.sharing import shared_reads
from ..engine.launch import launched
from ..errors import Stopped, UserError, some_of
from ..files import claim
from ..settings import configure
from .conditions import changes, conditions_of
from .trials import Trial


class _LatestScores(Hook):
    metrics: dict[str, float]
    step = -1

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self.metrics, self.step = dict(metrics or {}), runner.iter


def _require_the_same_conditions(trial: Trial) -> None:
    """Its turn may come hours after the command, and it reads the files as they are now."""
    now = conditions_of({trial.variant: configure(trial.options)})[trial.variant]
    if changed := changes(trial.conditions, now):
        raise UserError(f"Since the comparison began, there is a change in {some_of(changed)}.")


@shared_reads()
def _train(trial: Trial) -> None:
    output = claim(trial.result_file, "comparison")
    _require_the_same_conditions(trial)
    with launched(trial.training_options()) as runner:
        runner.register_hook(latest := _LatestScores())
        runner.train()
        if latest.step != runner.iter:  # The run was killed after its last scores, or owes them.
            runner.val_loop.run()
    best = runner.cfg.default_hooks.checkpoint.get("save_best")
    metric = (
        best if isinstance(best, str) and best in latest.metrics else next(iter(latest.metrics), "")
    )
    if not math.isfinite(score := float(latest.metrics.get(metric, math.nan))):
        raise UserError("Its last validation gave no score.")
    output.write(json.dumps({"metric": metric, "score": score}))
    with suppress(UserError):  # An earlier try's traceback goes, but no file of the user's.
        claim(trial.error_file, "comparison").path.unlink(missing_ok=True)


def _end_with_the_parent() -> None:
    """Or a killed comparison would train on unseen, and keep its folder locked."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def work(trial: Trial, threads: int, failure: Connection) -> None:
    """Leaves the trial's result in its folder, or sends the reason why there is none."""
    if hasattr(os, "setpgrp"):  # Leaves Ctrl-C to the parent, which passes it on.
        os.setpgrp()
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    torch.set_num_threads(threads)
    multiprocessing.set_start_method(None, force=True)  # Its loaders start as those of `train` do.
    try:
        with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
            _train(trial)
    except Stopped as stop:
        sys.exit(stop.exit_status)
    except Exception as error:  # The user's layer may raise anything.
        reason = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        with suppress(UserError, OSError):  # A full disk must not hide the reason.
            claim(trial.error_file, "comparison").write(traceback.format_exc())
        failure.send(reason[:2000])
