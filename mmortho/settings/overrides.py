"""``--cfg-options``: the user's own settings, which have the last word."""

import copy
import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from importlib import import_module

from mmengine.config import Config, DictAction
from mmengine.runner import Runner

from ..errors import UserError
from .parts import dataset_cfg

# What the runners read from a config, other than by an argument of the same name.
_OTHER_KEYS = """
    accelerate activation_checkpointing attention_lr_mult compile custom_imports
    efficient_conv_bn_eval find_unused_parameters longest_warm_up model_wrapper_cfg repeatable
    runner_type schedule_epochs sync_bn test_precision tta_model tta_pipeline
""".split()  # noqa: SIM905
_NUMBERS = (
    *("batch_size", "max_epochs", "num_workers", "depth", "max_per_img"),
    *("lr", "attention_lr_mult"),
)
_SECTIONS = re.compile(r"model(\.backbone)?|optim_wrapper(\.optimizer)?|\w+_dataloader(\.dataset)?")


def _with_spaces(value: object) -> object:
    if isinstance(value, list | tuple):
        return type(value)(map(_with_spaces, value))
    return value.replace("\0", " ") if isinstance(value, str) else value


def parse_overrides(pairs: Sequence[str]) -> dict[str, object]:
    """As MMDetection's tools do, but for the spaces inside a name or a path, which they drop."""
    overrides = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if re.search(r"\bdict\(|\{\s*['\"]\w+['\"]\s*:", text):
            raise UserError(
                f"--cfg-options takes no dict, as in {pair}. Give each entry by itself: "
                f"{key}.a=1 {key}.b=2. A dict in a list goes by its place: {key}.0.a=1."
            )
        kept = re.sub(r"(?<=[^\s,(\[]) +(?=[^\s,)\]])", lambda gap: "\0" * len(gap[0]), text)
        try:
            if not equals:
                raise ValueError
            overrides[key] = _with_spaces(DictAction._parse_iterable(kept))
        except (ValueError, AssertionError, RecursionError):
            raise UserError(
                f'--cfg-options takes KEY=VALUE pairs, such as a.b=1 c="[2,3]"; got {pair}.'
            ) from None
    return overrides


def import_custom_modules(overrides: Mapping[str, object]) -> None:
    """mmengine imports a config's own ``custom_imports`` as it reads the file, so too early."""
    if "" not in sys.path:
        sys.path.append("")  # A console script does not look in the current folder by itself.
    names = overrides.get("custom_imports.imports") or ()
    for name in names if isinstance(names, list | tuple) else [names]:
        try:
            import_module(str(name))
        except ModuleNotFoundError as error:
            raise UserError(f"Could not import {name}: {error}.") from error


def with_test_following_val(cfg: Config, overrides: Mapping[str, object]) -> dict[str, object]:
    """Where a config tests on its validation data, what is said of that data holds for both."""
    same = dataset_cfg(cfg, "val") == dataset_cfg(cfg, "test")
    if not same or any(key.startswith("test_dataloader.dataset") for key in overrides):
        return dict(overrides)
    followers = {
        key.replace("val", "test", 1): value
        for key, value in overrides.items()
        if key.startswith("val_dataloader.dataset.")
    }
    return {**overrides, **followers}


def _require_sense(cfg: Config, key: str, value: object) -> None:
    """mmengine would add a mistyped key without a word, and the setting would have no effect."""
    known = {*cfg.keys(), *inspect.signature(Runner).parameters, *_OTHER_KEYS}
    if (top := key.partition(".")[0]) not in known:
        close = get_close_matches(top, known, n=1)
        close = ["optim_wrapper.optimizer"] if top == "optimizer" else close
        hint = f" Did you mean {close[0]}?" if close else ""
        raise UserError(f"The config has no setting {top}, so {key} would do nothing.{hint}")
    if key.rpartition(".")[2] in _NUMBERS and not isinstance(value, int | float):
        raise UserError(f"{key} must be a number, got {value!r}.")
    if _SECTIONS.fullmatch(key) and not isinstance(value, Mapping | None):
        raise UserError(f"{key} is a group of settings. Set one of them, such as {key}.type.")


def _require_a_limit(cfg: Config, key: str) -> None:
    """A model's ``test_cfg`` takes any key, and reads only those that it knows."""
    *path, name = key.split(".")
    node = cfg.model
    for step in path[1:]:
        node = node.get(step) if isinstance(node, dict) else None
    if not isinstance(node, dict) or name in node:
        return
    known = {**{k: f"rcnn.{k}" for k in node.get("rcnn") or ()}, **{k: k for k in node}}
    if close := get_close_matches(name, known, n=1, cutoff=0.7):
        raise UserError(f"{key} would do nothing. Did you mean {'.'.join(path)}.{known[close[0]]}?")


def _assign(node: object, path: list[str], value: object, key: str) -> object:
    """Returns ``node`` with the value in place. Unlike mmengine's merge, it fills in for a None."""
    if not path:
        return copy.deepcopy(value)
    step, *rest = path
    if isinstance(node, list | tuple):
        if not step.isdecimal() or int(step) >= len(node):
            raise UserError(f"{key}: {step} is not a place in that list of {len(node)}.")
        items = list(node)
        items[int(step)] = _assign(items[int(step)], rest, value, key)
        return type(node)(items)
    if not isinstance(node, dict | None):
        raise UserError(f"{key}: {node!r} has no setting {step}.")
    # A copy, since one dict may stand in several places of a config.
    return {**(node or {}), step: _assign((node or {}).get(step), rest, value, key)}


def apply_overrides(cfg: Config, overrides: Mapping[str, object]) -> None:
    # As in mmengine, a._delete_=True empties a before the others fill it.
    for key, value in sorted(overrides.items(), key=lambda item: not item[0].endswith("_delete_")):
        _require_sense(cfg, key, value)
        if key.startswith("model.test_cfg."):
            _require_a_limit(cfg, key)
        if isinstance(value, Mapping):
            cfg.merge_from_dict({key: copy.deepcopy(value)})
            continue
        top, *path = key.split(".")
        if path[-1:] != ["_delete_"]:
            cfg[top] = _assign(cfg.get(top), path, value, key)
        elif value:
            cfg[top] = _assign(cfg.get(top), path[:-1], {}, key)
