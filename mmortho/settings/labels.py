"""Fitting a config to what its data holds: the classes, the crowding and the pixels' range."""

from collections.abc import Mapping, Sequence

from mmengine.config import Config

from ..data.datasets import source_of
from ..data.images import measure_pixel_range, require_scale
from ..data.layouts import require_shared_classes
from ..data.records import Split, class_name
from ..data.summary import all_classes, describe, summarise
from ..errors import UserError, some_of
from . import families
from .data import our_datasets, splits_read
from .parts import (
    SPLITS,
    dataset_cfg,
    is_classifier,
    metrics,
)
from .run import Run


def _use_classes(cfg: Config, classes: Sequence[str]) -> None:
    for dataset in our_datasets(cfg).values():
        dataset.metainfo = {**(dataset.get("metainfo") or {}), "classes": tuple(classes)}
    families.set_class_count(cfg, len(classes))


def _named_classes(run: Run) -> tuple[str, ...] | None:
    """The overrides' names; failing that the checkpoint's, or the config's."""
    named, given = [], set()
    for split, dataset in our_datasets(run.preview()).items():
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


def _fit_pixel_range(run: Run, splits: Mapping[str, Split]) -> None:
    """The overrides' or the config's; failing that the model's own, or the data's."""
    model = run.model
    known = [dataset.get("pixel_range") for dataset in our_datasets(run.preview()).values()]
    known.append(model.meta.get("pixel_range") if model else None)
    run.pixel_range = next((each for each in known if each is not None), None)
    if run.pixel_range is None and "train" in splits:
        run.pixel_range = measure_pixel_range(sample.path for sample in splits["train"].samples)
    for split in splits.values():
        require_scale((sample.path for sample in split.samples), run.pixel_range)
    for dataset in our_datasets(run.cfg).values():
        dataset.pixel_range = run.pixel_range and tuple(run.pixel_range)


def fit_to_data(run: Run) -> None:
    """Take the classes from the data, unless something names them, and check the labels."""
    wanted = run.preview()
    sources = {split: source_of(dataset) for split, dataset in our_datasets(wanted).items()}
    splits = {
        "train" if split == "train" else run.options.split or "val": sources[split].read()
        for split in splits_read(run)
        if split in sources and sources[split].exists()
    }
    in_data = all_classes(splits.values())
    if {"train", "val"} <= splits.keys():
        require_shared_classes(splits["train"], splits["val"])
    # A resumed run may have a class that is dropped today for having no objects.
    if (earlier := run.resumed and run.resumed.classes) and in_data and {*in_data} < {*earlier}:
        in_data = earlier
    run.train_split = splits.get("train")
    _fit_pixel_range(run, splits)
    if classes := _named_classes(run) or in_data:
        _use_classes(run.cfg, classes)
    if splits:
        _require_labels(wanted, splits, classes)
        run.notes.append(f"Data\n{describe(summarise(run.layout, splits, run.pixel_range))}")
    if unknown := [name for name in in_data if name not in classes]:
        run.notes.append(f"Left out, as they are not the model's classes: {some_of(unknown, 5)}")
    filters = dataset_cfg(wanted, "train").get("filter_cfg") or {}
    if "train" in splits and filters.get("filter_empty_gt"):
        run.notes.append("This config's filter_cfg leaves images with no objects out of training.")
    if not is_classifier(wanted):
        _allow_for_dense_scenes(run, list(splits.values()))
