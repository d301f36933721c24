"""What each variant costs: parameters, FLOPs and latency, on one image of the test size."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import nn

from ..deploy.complexity import counted_size, measure, random_prediction
from ..hosts.devices import make_current
from ..settings import Run, build_model
from ..speed import optimize

_LEAST_ROUNDS, _MOST_ROUNDS, _SECONDS_FOR_EACH = 5, 200, 2


@dataclass(frozen=True)
class Cost:
    parameters: int
    flops: int
    latency_ms: float


def _latencies(
    models: Mapping[str, nn.Module], size: tuple[int, int], device: torch.device
) -> dict[str, float]:
    """The median of each. They take turns, so that a busy moment slows all alike."""
    steps = {
        name: random_prediction(optimize(model.to(device)), *size) for name, model in models.items()
    }
    times: dict[str, list[float]] = {name: [] for name in models}
    end = time.monotonic() + _SECONDS_FOR_EACH * len(models)
    for number in range(_MOST_ROUNDS):
        if number > _LEAST_ROUNDS and time.monotonic() > end:
            break
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            if device.type != "cpu":
                getattr(torch, device.type).synchronize()
            times[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(own[1:]) for name, own in times.items()}


def measure_costs(runs: Mapping[str, Run]) -> dict[str, Cost]:
    """Untrained models serve, so a comparison's checkpoints may be removed to save space."""
    if not runs:
        return {}
    first, models = next(iter(runs.values())), {}
    size = counted_size(first.cfg)
    for name, run in runs.items():
        torch.manual_seed(0)  # The same heads propose as many boxes.
        models[name] = build_model(run.cfg)
    counts = {name: measure(model, *size) for name, model in models.items()}
    make_current(first.device)
    return {
        name: Cost(counts[name]["parameters"], counts[name]["flops"], latency)
        for name, latency in _latencies(models, size, first.device).items()
    }
