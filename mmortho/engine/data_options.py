"""Pointing a config at a data set, and sizing its model to the classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmengine.config import Config, ConfigDict

from ..data.datasets import source_of
from ..data.layouts import find_layout
from ..data.records import Split
from ..data.summary import all_classes, describe, summarise
from ..errors import UserError, some_of
from .configuring import dataset_cfg, is_classifier, nested_dicts, type_name

_SPLITS = ("train", "val", "test")
_DOWNLOADS = {
    "data/coco": (
        "Download train2017.zip, val2017.zip and annotations_trainval2017.zip from "
        "https://cocodataset.org/#download and unpack them in data/coco"
    )
}


def _our_datasets(cfg: Config) -> dict[str, ConfigDict]:
    found = {split: dataset_cfg(cfg, split) or {} for split in _SPLITS}
    ours = ("CocoFormatDataset", "ClassFolderDataset")
    return {split: dataset for split, dataset in found.items() if type_name(dataset) in ours}


def _metrics(cfg: Config, *names: str) -> list[ConfigDict]:
    evaluators = [cfg.get("val_evaluator"), cfg.get("test_evaluator")]
    return [metric for metric in nested_dicts(evaluators) if type_name(metric) in names]


def use_data(cfg: Config, folder: str, all_images: bool = False) -> None:
    """Replace every split by the one in ``folder``, keeping the pipelines."""
    classifies = is_classifier(cfg)
    layout = find_layout(folder, "classification" if classifies else "detection")
    cfg.data_layout = layout.name
    for split in _SPLITS:
        if not (dataset := dataset_cfg(cfg, split)):
            continue
        source = layout.train if split == "train" else layout.val
        if source is None:
            raise UserError(f"{folder} has no training split, only {layout.val.images}.")
        source = replace(source, holdout=None) if all_images else source
        kept = {key: dataset[key] for key in ("check_images", "indices") if key in dataset}
        pipeline = list(dataset.get("pipeline", ()))
        if classifies and not any(type_name(step) == "LoadImageFromFile" for step in pipeline):
            # CIFAR's archives give RGB arrays; files are read as BGR.
            pipeline.insert(0, ConfigDict(type="LoadImageFromFile"))
            (cfg.model.get("data_preprocessor") or cfg.data_preprocessor).to_rgb = True
        dataset.clear()
        dataset.update(
            type="mmortho.ClassFolderDataset" if classifies else "mmortho.CocoFormatDataset",
            ann_file=source.annotations,
            data_prefix=source.images,
            holdout=source.holdout,
            test_mode=split != "train",
            pipeline=pipeline,
            **kept,
        )
    for metric in _metrics(cfg, "CocoScores", "CocoMetric"):
        if type_name(metric) == "CocoMetric":
            kinds = metric.get("metric", "bbox")
            metric.clear()
            metric.update(type="mmortho.CocoScores", metric=kinds)
        metric.ann_file = layout.val.annotations


def use_classes(cfg: Config, classes: Sequence[str]) -> None:
    """Give our data sets these classes, and size every head to them."""
    for dataset in _our_datasets(cfg).values():
        dataset.metainfo = {**(dataset.get("metainfo") or {}), "classes": tuple(classes)}
    for part in nested_dicts([cfg.model, cfg.get("data_preprocessor")]):
        if "num_classes" in part and part is not cfg.model.get("rpn_head"):
            part.num_classes = len(classes)
    for part in [*_metrics(cfg, "Accuracy"), *nested_dicts(cfg.model.get("head"))]:
        if isinstance(part.get("topk"), list | tuple):
            part.topk = tuple(k for k in part.topk if k <= len(classes))


def require_data(cfg: Config) -> None:
    for dataset in _our_datasets(cfg).values():
        if not (source := source_of(dataset)).exists():
            default = "Put the data set there, with a folder for each class"
            advice = _DOWNLOADS.get(str(dataset.get("data_root")).rstrip("/"), default)
            raise UserError(
                f"There is no data at {source.annotations or source.images}. {advice}; or pass "
                "--data DIR to use your own; or run `mmortho demo`, which needs none."
            )


def _box_limits(cfg: Config) -> Any:
    test_cfg = cfg.model.get("test_cfg") or {}
    return test_cfg.get("rcnn") or test_cfg


def raise_detection_limit(cfg: Config, limit: int) -> bool:
    """Replace the usual limit of 100 detections an image. One that the user chose stays."""
    if _box_limits(cfg).get("max_per_img") != 100:
        return False
    cfg.detection_limit = _box_limits(cfg).max_per_img = limit
    if proposals := cfg.model.test_cfg.get("rpn"):
        for key in ("nms_pre", "max_per_img"):
            proposals[key] = max(proposals[key], 2 * limit)
    return True


def _allow_for_dense_scenes(cfg: Config, splits: Sequence[Split]) -> list[str]:
    """At the usual limit, a fuller image could never be scored well."""
    most = max(len(sample.objects) for split in splits for sample in split.samples)
    notes = []
    if most > 100 and raise_detection_limit(cfg, 2 * most):
        notes.append(f"An image has {most} objects, so up to {2 * most} are detected and scored.")
    for metric in _metrics(cfg, "CocoScores"):
        metric.setdefault("max_dets", max(_box_limits(cfg).get("max_per_img", 0), 100))
    return notes


def fit_to_data(cfg: Config) -> str:
    """Take the classes from the data, unless the config names them. Returns the data's summary."""
    datasets = _our_datasets(cfg)
    sources = {split: source_of(dataset) for split, dataset in datasets.items()}
    if "val" not in sources and "test" in sources:
        sources["val"] = sources["test"]
    splits: dict[str, Split] = {
        s: sources[s].read() for s in ("train", "val") if s in sources and sources[s].exists()
    }
    if not splits:
        return ""
    named = (dataset.get("metainfo") or {} for dataset in datasets.values())
    in_data = all_classes(splits.values())
    classes = next((meta["classes"] for meta in named if meta.get("classes")), in_data)
    classes = (classes,) if isinstance(classes, str) else classes
    use_classes(cfg, classes)

    lines = [describe(summarise(cfg.get("data_layout", "as configured"), splits))]
    if unknown := [name for name in in_data if name not in classes]:
        lines.append(f"Left out, as they are not the model's classes: {some_of(unknown, 5)}")
    if (datasets.get("train", {}).get("filter_cfg") or {}).get("filter_empty_gt"):
        lines.append("This config's filter_cfg leaves images with no objects out of training.")
    if is_classifier(cfg):
        if len(classes) < 2:
            raise UserError(f"A classifier needs two classes or more, and found only {classes[0]}.")
        return "\n".join(lines)
    if "train" in splits and not any(sample.objects for sample in splits["train"].samples):
        raise UserError(f"{splits['train'].source} has no objects to train on.")
    if any(part.get("mask_head") for part in nested_dicts(cfg.model)):
        for split in splits.values():
            if not split.has_masks and any(sample.objects for sample in split.samples):
                raise UserError(
                    f"{split.source} has boxes but no masks, which this model needs. Use a "
                    "Faster R-CNN config, such as faster_rcnn_orthonet_mod50_fpn_1x_coco."
                )
    return "\n".join(lines + _allow_for_dense_scenes(cfg, list(splits.values())))
