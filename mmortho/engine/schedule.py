"""Turning a schedule into steps, once the length of an epoch is known."""

from collections.abc import Sequence

from mmengine.config import ConfigDict

from ..settings.epochs import LISTS_OF_MOMENTS, MOMENTS, is_warm_up


def _has_fractions(scheduler: ConfigDict) -> bool:
    moments = [scheduler.get(key) for key in MOMENTS]
    moments += [moment for key in LISTS_OF_MOMENTS for moment in scheduler.get(key, ())]
    return scheduler.get("by_epoch", True) and any(isinstance(m, float) for m in moments)


def _in_steps(scheduler: ConfigDict, epoch_length: int) -> ConfigDict:
    def steps(epochs: float) -> int:
        return max(round(epochs * epoch_length), 1) if epochs else 0

    stepped = ConfigDict(scheduler, by_epoch=False)
    stepped.pop("convert_to_iter_based", None)
    for key in scheduler.keys() & MOMENTS:
        stepped[key] = steps(scheduler[key])
    for key in scheduler.keys() & LISTS_OF_MOMENTS:
        stepped[key] = [steps(epochs) for epochs in scheduler[key]]
    return stepped


def cuts_warm_up(scheduler: ConfigDict, longest: float | None, steps: int) -> bool:
    return longest is not None and is_warm_up(scheduler) and scheduler["end"] > steps * longest


def schedule_in_steps(
    schedulers: Sequence[ConfigDict], epoch_length: int, steps: int, longest_warm_up: float | None
) -> list[ConfigDict]:
    """Round fractions of an epoch to the nearest step, and cut a warm-up to the longest share."""
    fitted = []
    for given in schedulers:
        if _has_fractions(given):
            scheduler = _in_steps(given, epoch_length)
        elif longest_warm_up and cuts_warm_up(given, longest_warm_up, steps):
            scheduler = ConfigDict(given, end=int(steps * longest_warm_up))
        else:
            fitted.append(given)
            continue
        # mmengine's ramp never leaves its first value if it has fewer than two steps.
        scheduler["end"] = max(scheduler.get("end", steps), scheduler.get("begin", 0) + 2)
        fitted.append(scheduler)
    return fitted
