"""Running a case's contenders by turns, and summarising their times."""

import multiprocessing
import os
import platform
import statistics
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from ..errors import UserError
from ..speed import best_half_precision
from .plan import Case, Contender, Job


def _peak_megabytes(device: str) -> float:
    if device != "cpu":
        return torch.cuda.max_memory_allocated(device) / 2**20
    status = Path("/proc/self/status")  # Unlike getrusage, it does not inherit the parent's peak.
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0.0)


def _serve(work: str, job: Job, pipe: Any) -> None:
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        module, function = work.split(".")
        make_step = getattr(import_module(f".{module}", __package__), function)
        after_imports = _peak_megabytes(job.device)
        step = make_step(job)
        pipe.send(None)
        for number in iter(pipe.recv, None):
            start = time.perf_counter()
            result = step(number)
            if job.device != "cpu":
                torch.cuda.synchronize(job.device)
            seconds = time.perf_counter() - start
            pipe.send((seconds, _peak_megabytes(job.device) - after_imports, result))


def _race(work: str, jobs: list[Job], rounds: int) -> list[list[tuple]]:
    context = multiprocessing.get_context("spawn")
    pipes, processes = [], []
    try:
        for job in jobs:
            ours, theirs = context.Pipe()
            processes.append(context.Process(target=_serve, args=(work, job, theirs), daemon=True))
            processes[-1].start()
            theirs.close()
            pipes.append(ours)
            ours.recv()  # One at a time, since setting up may need more memory than running.
        samples: list[list[tuple]] = [[] for _ in jobs]
        for number in range(rounds):
            for pipe, own in list(zip(pipes, samples, strict=True))[:: -1 if number % 2 else 1]:
                pipe.send(number)
                own.append(pipe.recv())
                time.sleep(0.02)  # OpenMP's threads spin for a moment after a step.
        for pipe, process in zip(pipes, processes, strict=True):
            pipe.send(None)
            process.join()
        return samples
    except (EOFError, ConnectionError):
        raise UserError("A contender stopped. If memory ran out, raise --shrink.") from None
    finally:
        for process in processes:
            process.kill()


def run_case(
    case: Case, model: str, device: str, rounds: int | None, shrink: int, compile: bool
) -> list[dict[str, Any]]:
    """One row for each contender. No round is discarded, so ``total`` counts warming up."""
    half = best_half_precision(device := case.device or device)
    contenders = [c for c in case.contenders if not c.half or half != "fp32"]
    jobs = [Job(c, model, device, half if c.half else "fp32", shrink, compile) for c in contenders]
    samples = dict(zip(contenders, _race(case.work, jobs, rounds or case.rounds), strict=True))
    times = {contender: [sample[0] for sample in own] for contender, own in samples.items()}

    def ratio(slower: Contender, faster: Contender) -> float:
        return statistics.median(a / b for a, b in zip(times[slower], times[faster], strict=True))

    rows = []
    for contender, own in samples.items():
        plain, result = Contender("plain", contender.half), own[0][2]
        comparable = contender.code == "ours" and plain in samples
        rows.append(
            {
                "contender": str(contender).replace("half", half),
                "median_ms": 1000 * statistics.median(times[contender]),
                "ratio": ratio(contenders[0], contender),
                "total_ratio": sum(times[contenders[0]]) / sum(times[contender]),
                "peak_mb": own[-1][1],
                "attention_cost_%": 100 * (ratio(contender, plain) - 1) if comparable else None,
                "scores": result if isinstance(result, list) else None,
            }
        )
    return rows


def describe_hardware(device: str) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    parts = [next(names, platform.processor()), f"{torch.get_num_threads()} threads"]
    parts += [flag for flag in ("avx512f", "amx_bf16") if any(flag in line for line in lines)]
    if device != "cpu":
        parts.append(torch.cuda.get_device_name(device))
    return ", ".join([*parts, f"torch {torch.__version__}", f"Python {sys.version.split()[0]}"])
