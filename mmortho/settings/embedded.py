"""The config that travels in a checkpoint: a model and its test pipeline, and nothing else.

mmengine would execute its text. Here it is parsed as data, and held to :mod:`.trust`'s rule.
"""

import ast
import copy
import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from mmengine.config import Config, ConfigDict

from ..catalog import config_path
from ..errors import UserError
from ..weights import Checkpoint
from .config_files import RunConfig, read_config
from .parts import (
    LOCATION,
    OUR_DATASETS,
    dataset_cfg,
    is_classifier,
    loads_files,
    metrics,
    nested_dicts,
    preprocessor_cfg,
    scored_kinds,
    type_name,
    without_initial_weights,
)
from .trust import distrust

_RUNTIMES = {"mmdet": "_base_/coco_1x", "mmpretrain": "_base_/classification"}
_HOST_DATASETS = ("CIFAR10", "CIFAR100", "CustomDataset", "ImageNet")
_NEVER_NEEDED = ("_scope_", "init_cfg", "backend_args", "file_client_args")
_ADVICE = "Name its config before the checkpoint."


class _DictCallsToLiterals(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        if getattr(node.func, "id", None) != "dict" or len(node.args) > 1:
            return node
        self.generic_visit(node)
        keys: list[ast.expr | None] = [ast.Constant(keyword.arg) for keyword in node.keywords]
        return node.args[0] if node.args else ast.Dict(keys, [k.value for k in node.keywords])


def plain_settings(text: object) -> ConfigDict:
    """The top-level settings of a config's text that are plain data. Nothing is executed."""
    settings = {}
    with suppress(SyntaxError, ValueError, RecursionError):
        for line in ast.parse(str(text)).body:
            if isinstance(line, ast.Assign) and isinstance(name := line.targets[0], ast.Name):
                with suppress(ValueError, TypeError):
                    settings[name.id] = ast.literal_eval(_DictCallsToLiterals().visit(line.value))
    return ConfigDict(settings)


def portable_config(source: Config | ConfigDict) -> RunConfig:
    """Our standard runtime, with ``source``'s model and test pipeline, and no path of anyone's."""
    cfg = read_config(config_path(_RUNTIMES[source.get("default_scope") or "mmdet"]))
    object.__setattr__(cfg, "_filename", None)
    for key in ("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler"):
        cfg.pop(key, None)
    for key in ("model", "data_preprocessor"):
        if source.get(key):
            cfg[key] = copy.deepcopy(source[key])
    without_initial_weights(cfg.model)

    given = dataset_cfg(source, "test")
    kind = "mmortho.ClassFolderDataset" if is_classifier(cfg) else "mmortho.CocoFormatDataset"
    if type_name(given) in _HOST_DATASETS and is_classifier(cfg):
        kind = type_name(given)
    elif given and not loads_files(given) and is_classifier(cfg):
        preprocessor_cfg(cfg).to_rgb = True
    pipeline = copy.deepcopy(given.get("pipeline") or [])
    cfg.test_dataloader.dataset = dict(type=kind, test_mode=True, pipeline=pipeline)
    for key, most in ("batch_size", 1024), ("num_workers", os.cpu_count() or 1):
        if isinstance(number := (source.get("test_dataloader") or {}).get(key), int):
            cfg.test_dataloader[key] = min(number, most)

    if not is_classifier(cfg):
        cfg.test_evaluator.metric = scored_kinds(source, "test")
    for metric in metrics(source, "test", "Accuracy", "CocoScores"):
        cfg.test_evaluator.update({k: metric[k] for k in ("topk", "max_dets") if k in metric})

    for part in nested_dicts([cfg.model, cfg.get("data_preprocessor"), cfg.test_dataloader]):
        for key, value in list(part.items()):
            if key in _NEVER_NEEDED:
                del part[key]
            elif isinstance(value, str) and PureWindowsPath(value).root:
                part[key] = PureWindowsPath(value).name
    cfg.val_dataloader, cfg.val_evaluator = copy.deepcopy((cfg.test_dataloader, cfg.test_evaluator))
    return cfg


def _data_location(checkpoint: Checkpoint, saved: ConfigDict) -> dict[str, object]:
    """A checkpoint may not send us to a file. The config that its run left beside it may."""
    dataset = dataset_cfg(saved, "test")
    known = type_name(dataset) in (*OUR_DATASETS, *_HOST_DATASETS, "CocoDataset")
    if known and "://" not in checkpoint.source:
        for path in Path(checkpoint.source).expanduser().parent.glob("*.py"):
            beside = plain_settings(path.read_text(encoding="utf-8", errors="replace"))
            if beside.get("test_dataloader") == saved.test_dataloader:
                keys = (*LOCATION, "holdout", "split", "indices")
                return {key: dataset[key] for key in keys if key in dataset}
    return {}


def embedded_config(checkpoint: Checkpoint) -> RunConfig:
    saved = plain_settings(checkpoint.meta.get("cfg"))
    try:
        cfg = portable_config(saved) if isinstance(saved.get("model"), dict) else None
    except (AttributeError, KeyError, TypeError):  # The file may hold anything.
        cfg = None
    if cfg is None:
        raise UserError(f"{checkpoint.source} holds no config that is plain data. {_ADVICE}")
    if reason := distrust(cfg):
        raise UserError(
            f"The config in {checkpoint.source} uses {reason}, which a checkpoint is not trusted "
            f"to name. {_ADVICE}"
        )
    location = _data_location(checkpoint, saved)
    for split in ("val", "test"):
        dataset_cfg(cfg, split).update(location)
    return cfg


def stands_alone(cfg: Config) -> bool:
    """Whether a checkpoint of this config will open by itself, in a process of its own."""
    saved = plain_settings(cfg.pretty_text)
    if "model" not in saved or (saved.get("default_scope") or "mmdet") not in _RUNTIMES:
        return False
    return not distrust(portable_config(saved), users_layers=False)
