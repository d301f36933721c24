"""Pointing a config at a data set."""

import os

from mmengine.config import Config, ConfigDict

from ..data.datasets import source_of
from ..data.layouts import find_layout
from ..data.sources import Source
from ..errors import UserError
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
    scored_kinds,
    type_name,
)
from .run import Run

_COCO_ADVICE = (
    "Download train2017.zip, val2017.zip and annotations_trainval2017.zip from "
    "https://cocodataset.org/#download and unpack them in data/coco"
)


def splits_read(run: Run) -> tuple[str, ...]:
    return {"train": ("train", "val"), "test": ("test",), "model": ()}[run.options.job]


def our_datasets(cfg: Config) -> dict[str, ConfigDict]:
    found = {split: dataset_cfg(cfg, split) for split in SPLITS}
    return {split: data for split, data in found.items() if type_name(data) in OUR_DATASETS}


def _settle_hold_out(run: Run) -> None:
    """A single split is scored whole, unless the model is trained on the rest of it."""
    checkpoint, wanted = run.options.checkpoint, our_datasets(run.preview())
    for split, dataset in our_datasets(run.cfg).items():
        if not dataset.get("holdout") or split not in wanted:
            continue
        source = source_of(wanted[split])
        if run.options.job == "test" and checkpoint and split == "test":
            whole = run.options.all_images or not source.was_trained_on(checkpoint.meta.get("data"))
        else:
            whole = "train" in wanted and str(source) != str(source_of(wanted["train"]))
        if whole:
            dataset.holdout = None
        if run.model and (run.model.meta.get("data") or {}).get("split_copies"):
            dataset.split_copies = True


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
    elif not source.annotations:
        dataset.update(label_format=source.label_format, subset=source.subset)
    if source.leave_out:
        dataset.leave_out = source.leave_out


def use_our_metric(cfg: Config, split: str) -> None:
    """Score the kinds that the config does, by ``CocoScores``."""
    if is_classifier(cfg) or metrics(cfg, split, "CocoScores"):
        return
    cfg[f"{split}_evaluator"] = dict(type="mmortho.CocoScores", metric=scored_kinds(cfg, split))


def _use_folder(run: Run, folder: str) -> None:
    cfg = run.cfg
    layout = find_layout(folder, "classification" if is_classifier(cfg) else "detection")
    if run.options.job == "train" and layout.train is None:
        raise UserError(f"{folder} has no training split, only {layout.val}.")
    if run.options.job == "train":
        layout = layout.without_leaks()
    run.layout = layout.name
    scored = layout.scored(run.options.split)
    for split in SPLITS if run.options.job == "train" else ("val", "test"):
        if not (dataset := dataset_cfg(cfg, split)):
            continue
        families.require_plain_inputs(cfg, split)
        source = (layout.train if split == "train" else None) or scored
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
            f"There is no data at {source}. {advice}; or pass "
            "--data DIR to use your own; or run `mmortho demo`, which needs none."
        )


def point_at_data(run: Run) -> None:
    folder = run.options.data
    if run.options.split == "test":
        folder = folder or dataset_cfg(run.preview(), "test").get("data_root")
        if not folder:
            raise UserError("--split needs --data DIR.")
    if folder:
        _use_folder(run, folder)
    for split in ("val", "test"):
        score_the_loaded_file(run, split)
    if not isinstance(run.options.config, Config):  # A host's script does not say what it will run.
        for split in splits_read(run):
            _require_data(run.preview(), split)
    _settle_hold_out(run)
