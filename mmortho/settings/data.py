"""Pointing a config at a data set, and sizing its model to the classes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mmengine.config import Config, ConfigDict

from ..data.datasets import source_of
from ..data.fingerprint import shares_images
from ..data.layouts import Layout, find_layout
from ..data.records import Split, class_name
from ..data.sources import Source
from ..data.summary import all_classes, describe, summarise
from ..errors import UserError, some_of
from . import families
from .parts import (
    LOCATION,
    OUR_DATASETS,
    SPLITS,
    dataset_cfg,
    is_classifier,
    loads_files,
    metrics,
    nested_dicts,
    preprocessor_cfg,
    type_name,
)
from .run import Run

_COCO_ADVICE = (
    "Download train2017.zip, val2017.zip and annotations_trainval2017.zip from "
    "https://cocodataset.org/#download and unpack them in data/coco"
)


def _splits_read(run: Run) -> tuple[str, ...]:
    return {"train": ("train", "val"), "test": ("test",), "model": ()}[run.options.job]


def _our_datasets(cfg: Config) -> dict[str, ConfigDict]:
    found = {split: dataset_cfg(cfg, split) for split in SPLITS}
    return {split: data for split, data in found.items() if type_name(data) in OUR_DATASETS}


def _scored_source(run: Run, layout: Layout) -> Source:
    """A single split is scored whole, unless the checkpoint was trained on the rest of it."""
    whole, checkpoint = replace(layout.val, holdout=None), run.options.checkpoint
    if checkpoint is None or not layout.val.holdout:
        return layout.val
    known = checkpoint.meta.get("data") or {}
    if run.options.all_images or not known.get("held_out"):
        return whole
    paths = (sample.path for sample in whole.read().samples)
    return layout.val if "train" not in known or shares_images(known["train"], paths) else whole


def _point(cfg: Config, dataset: ConfigDict, source: Source, root: str, test_mode: bool) -> None:
    if dataset.get("datasets"):  # Of several data sets in one, the first lends its pipeline.
        dataset.pipeline = next(d.pipeline for d in nested_dicts(dataset) if "pipeline" in d)
    if not loads_files(dataset):
        preprocessor_cfg(cfg).to_rgb = True
    kept = {key: dataset[key] for key in ("check_images", "indices", "pipeline") if key in dataset}
    dataset.clear()
    dataset.update(
        type="mmortho.ClassFolderDataset" if is_classifier(cfg) else "mmortho.CocoFormatDataset",
        data_root=root,
        ann_file=source.annotations and os.path.relpath(source.annotations, root),
        data_prefix=dict(img=os.path.relpath(source.images, root)),
        holdout=source.holdout,
        test_mode=test_mode,
        **kept,
    )
    if is_classifier(cfg):
        dataset.data_prefix = dataset.data_prefix.img


def use_our_metric(cfg: Config, split: str) -> None:
    """Score the kinds that the config does, by ``CocoScores``."""
    if is_classifier(cfg) or metrics(cfg, split, "CocoScores"):
        return
    asked = str([metric.get("metric") for metric in nested_dicts(cfg.get(f"{split}_evaluator"))])
    kinds = [kind for kind in ("bbox", "segm") if kind in asked] or ["bbox"]
    cfg[f"{split}_evaluator"] = dict(type="mmortho.CocoScores", metric=kinds)


def _use_folder(run: Run, folder: str) -> None:
    cfg = run.cfg
    layout = find_layout(folder, "classification" if is_classifier(cfg) else "detection")
    if run.options.job == "train" and layout.train is None:
        raise UserError(f"{folder} has no training split, only {layout.val.images}.")
    run.layout = layout.name
    scored = _scored_source(run, layout)
    for split in SPLITS if run.options.job == "train" else ("val", "test"):
        if not (dataset := dataset_cfg(cfg, split)):
            continue
        families.require_plain_inputs(cfg, split)
        source = (layout.train if split == "train" else None) or scored
        files = (f"{split}_dataloader.dataset.{key}" for key in ("ann_file", "data_prefix"))
        if split != "train" and run.is_overridden(*files):  # Other data has nothing to hold out.
            source = replace(source, holdout=None)
        _point(cfg, dataset, source, str(layout.root), test_mode=split != "train")
        if split != "train":
            use_our_metric(cfg, split)


def score_the_loaded_file(run: Run, split: str) -> None:
    """The validation file is named in the data set; a metric's own copy of the name follows it."""
    dataset = dataset_cfg(run.preview(), split)
    loaded = source_of(dataset).annotations
    if not (loaded and loaded.lower().endswith(".json")):
        return
    for metric in metrics(run.cfg, split, "CocoScores", "CocoMetric"):
        if type_name(metric) == "CocoScores" and type_name(dataset) in OUR_DATASETS:
            metric.pop("ann_file", None)
        elif type_name(metric) == "CocoScores" or metric.get("ann_file"):
            metric.ann_file = loaded


def _require_data(cfg: Config, split: str) -> None:
    dataset = dataset_cfg(cfg, split)
    if not dataset and split == "val":
        return
    if not dataset.get("datasets") and not any(dataset.get(key) for key in LOCATION):
        raise UserError(f"Nothing says where the {split} data is. Pass --data DIR, or a CONFIG.")
    source = source_of(dataset)
    is_local = type_name(dataset) in (*OUR_DATASETS, "CocoDataset")
    if is_local and not dataset.get("backend_args") and not source.exists():
        at_coco = str(dataset.get("data_root")).rstrip("/") == "data/coco"
        advice = _COCO_ADVICE if at_coco else "Put the data set there"
        raise UserError(
            f"There is no data at {source.annotations or source.images}. {advice}; or pass "
            "--data DIR to use your own; or run `mmortho demo`, which needs none."
        )


def point_at_data(run: Run) -> None:
    if run.options.data:
        _use_folder(run, run.options.data)
    for split in ("val", "test"):
        score_the_loaded_file(run, split)
    if not isinstance(run.options.config, Config):  # A host's script does not say what it will run.
        for split in _splits_read(run):
            _require_data(run.preview(), split)


def _use_classes(cfg: Config, classes: Sequence[str]) -> None:
    for dataset in _our_datasets(cfg).values():
        dataset.metainfo = {**(dataset.get("metainfo") or {}), "classes": tuple(classes)}
    families.set_class_count(cfg, len(classes))


def _named_classes(run: Run) -> tuple[str, ...] | None:
    """The overrides' names; failing that the checkpoint's, or the config's."""
    named, given = [], set()
    for split, dataset in _our_datasets(run.preview()).items():
        if names := (dataset.get("metainfo") or {}).get("classes"):
            named.append(tuple(map(class_name, [names] if isinstance(names, str) else names)))
            if any(k.startswith(split) and k.endswith("metainfo.classes") for k in run.overrides):
                given.add(named[-1])
    if len(given) > 1:
        raise UserError("--cfg-options gives the splits different classes. Name them once.")
    trained = run.options.checkpoint and run.options.checkpoint.classes
    return next(iter(given), None) or trained or next(iter(named), None)


def _require_labels(cfg: Config, splits: Mapping[str, Split], classes: Sequence[str]) -> None:
    if is_classifier(cfg) and len(classes) < 2:
        raise UserError(f"A classifier needs two classes or more, and found only {classes[0]}.")
    if is_classifier(cfg):
        return
    for name, split in splits.items():
        has_objects = any(sample.objects for sample in split.samples)
        if name == "train" and not has_objects:
            raise UserError(f"{split.source} has no objects to train on.")
        if has_objects and families.needs_masks(cfg) and not split.has_masks:
            raise UserError(
                f"{split.source} has boxes but no masks, which this model needs. Use a "
                "Faster R-CNN config, such as faster_rcnn_orthonet_mod50_fpn_1x_coco."
            )


def _allow_for_dense_scenes(run: Run, splits: Sequence[Split]) -> None:
    """At the usual limit, a fuller image could never be scored well."""
    most = max((len(sample.objects) for split in splits for sample in split.samples), default=0)
    run.detection_limit = run.recorded("detection_limit")
    chosen = run.is_overridden("model.test_cfg.max_per_img", "model.test_cfg.rcnn.max_per_img")
    if families.has_usual_limit(run.cfg) and not chosen:
        if most > 100 and not run.detection_limit:
            run.detection_limit = 2 * most
            run.notes.append(
                f"An image has {most} objects, so up to {2 * most} are detected and scored."
            )
        if run.detection_limit:
            families.set_detection_limit(run.cfg, run.detection_limit)
    limits = families.box_limits(run.preview())
    counted = limits.get("max_per_img", 0) if "nms" in limits or most > 100 else 0
    for metric in (m for split in SPLITS for m in metrics(run.cfg, split, "CocoScores")):
        metric.setdefault("max_dets", max(counted, 100))


def fit_to_data(run: Run) -> None:
    """Take the classes from the data, unless something names them, and check the labels."""
    wanted = run.preview()
    sources = {split: source_of(dataset) for split, dataset in _our_datasets(wanted).items()}
    splits = {
        "train" if split == "train" else "val": sources[split].read()
        for split in _splits_read(run)
        if split in sources and sources[split].exists()
    }
    in_data = all_classes(splits.values())
    if classes := _named_classes(run) or in_data:
        _use_classes(run.cfg, classes)
    if splits:
        _require_labels(wanted, splits, classes)
        run.notes.append(f"Data\n{describe(summarise(run.layout, splits))}")
    if unknown := [name for name in in_data if name not in classes]:
        run.notes.append(f"Left out, as they are not the model's classes: {some_of(unknown, 5)}")
    filters = dataset_cfg(wanted, "train").get("filter_cfg") or {}
    if "train" in splits and filters.get("filter_empty_gt"):
        run.notes.append("This config's filter_cfg leaves images with no objects out of training.")
    if not is_classifier(wanted):
        _allow_for_dense_scenes(run, list(splits.values()))
