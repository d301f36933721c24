"""Keeping a learning-rate schedule in proportion to a run of another length."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UserError
from .configuring import type_name

_STRETCHABLE = ("Constant", "Cosine", "Linear", "MultiStep", "Poly", "Step")
_LONGEST_WARM_UP = 0.2


def _in_steps(scheduler: Mapping[str, Any], steps_per_epoch: float) -> dict[str, Any]:
    if not type_name(scheduler).startswith(_STRETCHABLE):
        raise UserError(f"--epochs cannot stretch {type_name(scheduler)}; edit param_scheduler.")

    def steps(epochs: float) -> int:
        return max(round(epochs * steps_per_epoch), 1) if epochs else 0

    stretched = {**scheduler, "by_epoch": False}
    stretched.pop("convert_to_iter_based", None)
    for key, value in scheduler.items():
        if key in ("begin", "end", "T_max", "step_size"):
            stretched[key] = steps(value)
        elif key in ("milestones", "periods"):
            stretched[key] = [steps(epochs) for epochs in value]
    return stretched


def _is_warm_up(scheduler: Mapping[str, Any]) -> bool:
    counts_steps = not scheduler.get("by_epoch", True) and "end" in scheduler
    return counts_steps and type_name(scheduler) == "LinearLR" and not scheduler.get("begin")


def cuts_warm_up(schedulers: Sequence[Mapping[str, Any]], steps: int) -> bool:
    """Whether :func:`fit_schedule` shortens the warm-up in a run of this many steps."""
    return any(_is_warm_up(s) and s["end"] > steps * _LONGEST_WARM_UP for s in schedulers)


def fit_schedule(
    schedulers: Sequence[Mapping[str, Any]], written_for: int, epochs: int, epoch_length: int
) -> list[dict[str, Any]]:
    """Stretch what counts epochs from ``written_for`` to ``epochs``, to the nearest step.

    A warm-up that counts steps keeps its length, up to a fifth of the run.
    """
    fitted = []
    for scheduler in map(dict, schedulers):
        if scheduler.get("by_epoch", True):
            if epochs == written_for:
                fitted.append(scheduler)
                continue
            scheduler = _in_steps(scheduler, epoch_length * epochs / written_for)
        elif _is_warm_up(scheduler):
            scheduler["end"] = min(scheduler["end"], int(epochs * epoch_length * _LONGEST_WARM_UP))
        # mmengine's ramp never leaves its first value if it has fewer than two steps.
        begin = scheduler.get("begin", 0)
        scheduler["end"] = max(scheduler.get("end", epochs * epoch_length), begin + 2)
        fitted.append(scheduler)
    return fitted
