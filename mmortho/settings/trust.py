"""The rule for what a checkpoint's own config may build.

1. Each ``type`` is a class that is registered already: a part of a model, or a step of a pipeline.
   mmengine would import any other name.
2. That class is a host's or ours, from a module that loads nothing; or it is an attention layer
   that the user has imported.
3. Every other string is one word, so it is no path, address or code, and no setting names a file.
"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from mmengine.config import Config
from mmengine.registry import Registry
from torch import nn

from .. import backbones  # noqa: F401 (registers them)
from ..backbones.attention import KINDS, attention_class
from .parts import dataset_cfg

_SCOPES = ("mmdet", "mmpretrain", "mmcv", "mmengine", "mmortho")
_MODEL_PARTS = (
    "mmdet.models",
    "mmpretrain.models",
    "mmcv.cnn",
    "mmcv.ops",
    "mmengine.model",
    "mmengine.utils.dl_utils.parrots_wrapper",  # SyncBN
    "mmortho.backbones",
    "mmortho.layers",
    "torch.nn",
)
_PIPELINE_STEPS = ("mmdet.datasets.transforms", "mmpretrain.datasets.transforms", "mmcv.transforms")
_LOADS = re.compile(
    r"from_pretrained\(|create_model\(|\.fromfile\(|list_from_file\(|\bload\(|(?<![\w.])open\("
    r"|nltk|detectron2\.|import transformers|from transformers"
)
_WORD = re.compile(r"[\w+-]*(\.\d)?", re.ASCII)  # The ending is for wavelets such as bior2.2.
_FILE_KEYS = re.compile(
    r"file|(?<!drop_)path(?!s$)|dir$|root|url|ckpt|checkpoint|pretrained|_config$|^config$"
)
# In these places a type is no registered class. mmcv evaluates the first as code.
_CHOICES = {
    "nms|dqs_cfg": ("nms", "soft_nms"),
    "adapt_cfg": ("dilation", "offset"),
    r"\w+_trans": ("conv", "interpolation_conv", "last_conv"),
}


@cache
def _loads_something(module: str) -> bool:
    lines = Path(inspect.getfile(import_module(module))).read_text(encoding="utf-8").splitlines()
    return any(_LOADS.search(line) for line in lines if not line.lstrip().startswith((">>>", "#")))


def _registered(name: str, registries: tuple[str, ...], scope: str) -> list[type]:
    """Every class that the name could mean. Only the hosts' own models are imported."""
    prefix, _, bare = name.rpartition(".")
    if prefix and prefix not in _SCOPES:
        return []
    if bare in KINDS.values():
        return [attention_class(bare)]
    host = import_module(f"{prefix if prefix in ('mmdet', 'mmpretrain') else scope}.registry")
    found = []
    for kind in registries:
        registry: Registry | None = getattr(host, kind, None)
        while registry is not None:
            registry.import_from_location()
            if bare in registry.module_dict:
                found.append(registry.module_dict[bare])
                break
            registry = registry.parent
    return found


def _is_harmless(kind: object, homes: tuple[str, ...]) -> bool:
    if not (isinstance(kind, type) and kind.__module__.startswith(homes)):
        return False
    modules = {base.__module__ for base in kind.__mro__}
    return not any(_loads_something(m) for m in modules if m.startswith(("mmdet", "mmpretrain")))


@dataclass(frozen=True)
class _Rule:
    scope: str
    in_model: bool  # Or else in the pipeline
    users_layers: bool = False

    def allows(self, name: str, place: str) -> bool:
        for places, choices in _CHOICES.items():
            if re.fullmatch(places, place):
                return name in choices
        if place == "roi_layer":
            found = vars(import_module("mmcv.ops")).get(name)
            return isinstance(found, type) and issubclass(found, nn.Module)
        if not self.in_model:
            kinds = _registered(name, ("TRANSFORMS",), self.scope)
            return bool(kinds) and "Load" not in name and _is_harmless(kinds[0], _PIPELINE_STEPS)
        kinds = _registered(name, ("MODELS", "TASK_UTILS", "BATCH_AUGMENTS"), self.scope)
        if place == "attention" and kinds and not kinds[0].__module__.startswith(_SCOPES):
            return self.users_layers
        return bool(kinds) and all(_is_harmless(kind, _MODEL_PARTS) for kind in kinds)

    def faults(self, node: object, place: str = "") -> Iterator[str]:
        if isinstance(node, dict):
            for key, value in node.items():
                if key == "type" or (key, place) == ("kind", "attention"):
                    name = KINDS.get(str(value), str(value)) if place == "attention" else str(value)
                    if not self.allows(name, place):
                        yield name
                elif value and _FILE_KEYS.search(str(key)):
                    yield f"{key}={value!r}"
                else:
                    yield from self.faults(value, str(key))
        elif isinstance(node, list | tuple | set):
            for item in node:
                yield from self.faults(item, place)
        elif isinstance(node, str) and place == "attention":
            yield from self.faults({"type": node}, place)
        elif isinstance(node, bytes) or (isinstance(node, str) and not _WORD.fullmatch(node)):
            yield f"{place}={node!r}"


def distrust(cfg: Config, users_layers: bool = True) -> str | None:
    """The first thing in the model or the test pipeline that breaks the rule, if any does."""
    scope = cfg.default_scope
    faults = list(
        _Rule(scope, True, users_layers).faults([cfg.model, cfg.get("data_preprocessor")])
    )
    for number, step in enumerate(dataset_cfg(cfg, "test").pipeline):
        if not isinstance(step, dict):
            return repr(step)
        # These two read only the user's images and labels.
        name = str(step.get("type")).removeprefix(f"{scope}.")
        reads = name == "LoadImageFromFile" and number == 0
        reads |= name == "LoadAnnotations" and not step.get("with_seg")
        rest = {key: value for key, value in step.items() if key != "type" or not reads}
        faults += _Rule(scope, False).faults(rest)
    return faults[0] if faults else None
