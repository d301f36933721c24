"""All that decides a run's score, in a form that shows when it has changed."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from mmengine.registry import DATASETS, DefaultScope

from ..backbones.attention import attention_class
from ..engine.resumption import dataset_fingerprint
from ..errors import UserError
from ..settings import Run
from ..settings.blame import blaming_the_config
from ..weights import plain_data

Conditions = dict[str, object]

# These leave a score as it is. The data is known by its contents, wherever it lies.
_IMMATERIAL = {
    *("work_dir", "randomness", "log_level", "log_processor", "logger", "env_cfg", "visualizer"),
    *("num_workers", "persistent_workers", "pin_memory", "custom_imports", "max_keep_ckpts"),
    *("data_root", "ann_file", "data_prefix", "test_dataloader", "test_evaluator"),
}
_WEIGHTS = ("load_from", "init_cfg.checkpoint")


def _file_hash(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _leaves(node: object, key: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(node, list | tuple) and any(isinstance(item, dict) for item in node):
        node = dict(enumerate(node))
    if isinstance(node, dict):
        for name in node.keys() - _IMMATERIAL:
            yield from _leaves(node[name], f"{key}.{name}".lstrip("."))
    elif key.endswith(_WEIGHTS) and os.path.isfile(str(node)):
        yield key, _file_hash(str(node))
    elif key != "default_hooks.checkpoint.interval":
        yield key, plain_data(node)


def _data_of(run: Run) -> Conditions:
    if not run.cfg.get("val_dataloader"):
        raise UserError("This config has no validation data, so its runs have no score to compare.")
    loaders = {"training": run.cfg.train_dataloader, "validation": run.cfg.val_dataloader}
    with blaming_the_config("Could not build the data set"):
        return {
            f"the {name} data": dataset_fingerprint(DATASETS.build(loader.dataset), outlines=True)
            for name, loader in loaders.items()
        }


def layer_of(run: Run) -> type | None:
    """The class that ``--attention`` has put in the slot by its name, if any."""
    slot = run.cfg.model.backbone.get("attention")
    with DefaultScope.overwrite_default_scope(run.cfg.get("default_scope") or "mmdet"):
        return attention_class(slot["kind"]) if slot else None


def conditions_of(runs: Mapping[str, Run]) -> dict[str, Conditions]:
    """By variant, as JSON would give them back."""
    first = next(iter(runs.values()))
    with DefaultScope.overwrite_default_scope(first.cfg.get("default_scope") or "mmdet"):
        data = _data_of(first)
    conditions = {name: {**data, **dict(_leaves(run.cfg.to_dict()))} for name, run in runs.items()}
    for name, run in runs.items():
        if (layer := layer_of(run)) and not layer.__module__.startswith("mmortho."):
            conditions[name][f"the file that defines {name}"] = _file_hash(inspect.getfile(layer))
    return json.loads(json.dumps(conditions, default=repr, sort_keys=True))


def changes(before: Conditions, now: Conditions) -> list[str]:
    """The plainest first, since one option moves many settings."""
    keys = [key for key in {**now, **before} if now.get(key) != before.get(key)]
    return sorted(keys, key=lambda key: key.count("."))
