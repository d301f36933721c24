"""Running the trials that are not finished, one on each GPU."""

import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import torch

from ..engine.signals import handling_stop_signals
from ..errors import Stopped
from .trials import Trial
from .worker import work


def devices_for_jobs(device: torch.device, jobs: int | None) -> list[str]:
    """The device of each run that goes at one time. Being named, none falls back to the CPU."""
    count = torch.cuda.device_count() if device.type == "cuda" and device.index is None else 1
    devices = [f"cuda:{index}" for index in range(count)] if count > 1 else [str(device)]
    return [devices[number % count] for number in range(jobs or count)]


@dataclass
class _Running:
    trial: Trial
    device: str
    process: BaseProcess
    failure: Connection

    @classmethod
    def start(cls, trial: Trial, device: str, threads: int) -> "_Running":
        context = multiprocessing.get_context("spawn")  # A forked process cannot use CUDA.
        ours, theirs = context.Pipe(duplex=False)
        placed = replace(trial, options=replace(trial.options, device=device))
        process = context.Process(target=work, args=(placed, threads, theirs))
        process.start()
        theirs.close()
        return cls(trial, device, process, ours)

    def reason(self) -> str:
        with suppress(EOFError, OSError):
            if self.failure.poll():
                return self.failure.recv()
        if (code := self.process.exitcode or 0) >= 0:
            return f"Its process ended with status {code}."
        return f"Its process ended on signal {-code}{', as when memory runs out' * (code == -9)}."


def _stop(number: int) -> None:
    raise Stopped("Stopped. The same command goes on from here.", number)


def run_trials(
    trials: Sequence[Trial], devices: Sequence[str], say: Callable[[str], None]
) -> dict[tuple[str, int], str]:
    """Returns why each failed trial failed, by its variant and seed."""
    waiting = [trial for trial in trials if not trial.result()]
    if done := len(trials) - len(waiting):
        say(f"{done} of {len(trials)} runs are finished already.")
    # Sums round by the number of threads, so every run gets as many, however few are left.
    threads = max(torch.get_num_threads() // len(devices), 1)
    free, failures = list(devices), {}
    running: dict[int, _Running] = {}
    try:
        with handling_stop_signals(_stop):
            while waiting or running:
                while waiting and free:
                    verb = "Resuming" if waiting[0].has_checkpoint else "Training"
                    job = _Running.start(waiting.pop(0), free.pop(0), threads)
                    running[job.process.sentinel] = job
                    say(f"{verb} {job.trial}; its log is in {job.trial.folder}")
                # A loader's workers inherit the sentinel, and may outlive a killed run.
                wait(list(running), timeout=1)
                for key in [key for key, job in running.items() if not job.process.is_alive()]:
                    job, done = running.pop(key), done + 1
                    free.append(job.device)
                    if result := job.trial.result():
                        outcome = f"{result[0]} {result[1]:.4f}"
                    else:
                        failures[job.trial.variant, job.trial.seed] = (reason := job.reason())
                        outcome = f"FAILED. {reason}"
                    say(f"[{done}/{len(trials)}] {job.trial}: {outcome}")
    finally:
        for job in running.values():
            job.process.terminate()
        if running:
            say("Stopping. Each run saves at its next step.")
        for job in running.values():
            job.process.join()
    return failures
