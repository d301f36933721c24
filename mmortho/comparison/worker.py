"""One trial, in a process of its own."""

import json
import math
import multiprocessing
import os
import sys
import threading
import traceback
from contextlib import redirect_stdout
from multiprocessing.connection import Connection

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..engine.launch import launched
from ..errors import Stopped, UserError
from ..files import claim
from .plan import Trial


class _LatestScores(Hook):
    metrics: dict[str, float]
    step = -1

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        self.metrics, self.step = dict(metrics or {}), runner.iter


def _train(trial: Trial) -> None:
    output = claim(trial.result_file, "comparison")
    with launched(trial.options) as runner:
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


def _end_with_the_parent() -> None:
    """Or a killed comparison would train on unseen, and keep its folder locked."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def work(trial: Trial, threads: int, failure: Connection) -> None:
    """Leaves the trial's result in its folder, or sends the reason why there is none."""
    if hasattr(os, "setpgrp"):  # The parent passes a Ctrl-C on, and a second one would not save.
        os.setpgrp()
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    torch.set_num_threads(threads)
    multiprocessing.set_start_method(None, force=True)  # Its loaders start as those of `train` do.
    try:
        with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
            _train(trial)
    except Stopped as stop:
        sys.exit(stop.exit_status)
    except (UserError, OSError) as error:
        failure.send(str(error)[:2000])
    except Exception as error:  # The user's layer may raise anything.
        traceback.print_exc()
        failure.send(f"{type(error).__name__}: {error}"[:2000])
