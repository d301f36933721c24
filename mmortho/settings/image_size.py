"""The size of a model's input, which stands in the config's pipelines."""

import math
from collections.abc import Callable, Sequence

from mmengine.config import Config, ConfigDict

from ..errors import UserError
from . import families
from .parts import SPLITS, dataset_cfg, is_classifier, nested_dicts, preprocessor_cfg, type_name
from .run import Run

_PADDED_TO = 32


def both_sides(size: int | Sequence[int]) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def resize_step(cfg: Config) -> ConfigDict | None:
    """The step of the test pipeline that decides the input's size."""
    steps = list(nested_dicts(dataset_cfg(cfg, "test").get("pipeline")))
    for key in ("crop_size", "scale") if is_classifier(cfg) else ("scale",):
        if found := [step for step in steps if step.get(key)]:
            return found[0]
    return None


def input_size(cfg: Config) -> tuple[int, int] | None:
    """The shorter and the longer side: a detector's limits, or a classifier's crop."""
    if (step := resize_step(cfg)) is None:
        return None
    sides = both_sides(step.get("crop_size") or step.scale)
    return min(sides), max(sides)


def _steps(cfg: Config) -> list[ConfigDict]:
    places = [cfg.get(f"{split}_dataloader") for split in SPLITS]
    places += [cfg.get("custom_hooks"), cfg.get("tta_pipeline")]
    places.append(preprocessor_cfg(cfg).get("batch_augments"))
    return list({id(step): step for step in nested_dicts(places) if "type" in step}.values())


def _rescale_classifier(step: ConfigDict, zoom: float) -> None:
    for key in step.keys() & {"scale", "crop_size", "padding"}:
        if isinstance(step[key], int):
            step[key] = round(step[key] * zoom)
        elif step[key] and all(isinstance(side, int) for side in step[key]):
            step[key] = tuple(round(side * zoom) if side > 0 else side for side in step[key])


def _rescale_detector(step: ConfigDict, size: int, short: int, long: int) -> None:
    """The test size becomes (size, size), and every other size keeps its proportion to it."""

    def limits(given: int | Sequence[int]) -> tuple[int, ...]:
        sides = both_sides(given)
        return tuple(round(s * size / (long if s == max(sides) else short)) for s in sides)

    def padded(given: Sequence[int]) -> tuple[int, ...]:
        return tuple(math.ceil(side / _PADDED_TO) * _PADDED_TO for side in limits(given))

    def lengths(given: Sequence[int]) -> tuple[int, ...]:
        return tuple(round(side * size / short) for side in given)

    is_range = step.get("crop_type") == "absolute_range" and len(set(step.crop_size)) > 1
    rules: dict[str, Callable] = {
        "scale": limits,
        "scales": limits,
        "img_scale": limits,
        "size": padded,
        "random_size_range": padded,
        "border": lengths,
        "crop_size": lengths if is_range else limits,
    }
    if "relative" in step.get("crop_type", ""):
        del rules["crop_size"]
    for key, rule in rules.items():
        value = step.get(key)
        if isinstance(value, list | tuple) and isinstance(value[0], list | tuple):
            step[key] = [rule(each) for each in value]
        elif isinstance(value, list | tuple) or (key == "scale" and isinstance(value, int)):
            step[key] = rule(value)


def set_image_size(run: Run) -> None:
    """A detector's longer side, or a classifier's crop."""
    cfg, options = run.cfg, run.options
    run.image_size = options.image_size or run.image_size or run.recorded("image_size")
    # The checkpoint's own config has that size already.
    if not (size := run.image_size if options.config else options.image_size):
        return
    if (now := input_size(cfg)) is None:
        raise UserError("--image-size finds no resize or crop in the config's test pipeline.")
    for step in _steps(cfg):
        if is_classifier(cfg):
            _rescale_classifier(step, size / now[0])
        else:
            _rescale_detector(step, size, *now)
    if side := families.smallest_input(cfg):
        for split in SPLITS:
            steps = dataset_cfg(cfg, split).get("pipeline") or []
            steps[:] = [step for step in steps if type_name(step) != "Pad"]
            steps.insert(-1, ConfigDict(type="Pad", size=(side, side)))
