"""The registered data sets, on the same readers as ``mmortho check-data``."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mmengine.dataset import BaseDataset, Compose
from mmengine.dist import get_dist_info
from mmengine.registry import DATASETS

from ..errors import UserError, some_of
from .images import PixelRange, check_images, read_image
from .label_files import collector_paused
from .layouts import find_layout
from .objects import mask_or_box
from .orientation import Turn
from .records import Sample, Split, class_name
from .sources import Source

Results = dict[str, Any]  # What the steps of a pipeline hand on
Step = Mapping[str, Any] | Callable[[Results], Results]


def source_of(cfg: Mapping[str, Any]) -> Source:
    """Where the config of either data set points."""
    root, prefix = cfg.get("data_root") or "", cfg.get("data_prefix") or ""
    if isinstance(prefix, Mapping):
        prefix = prefix.get("img") or prefix.get("img_path") or ""
    annotations = os.path.join(root, cfg["ann_file"]) if cfg.get("ann_file") else None
    return Source(
        str(Path(root, prefix)),
        annotations,
        cfg.get("subset"),
        "coco" if annotations else cfg.get("label_format") or "class_folders",
        cfg.get("holdout"),
        tuple(cfg.get("leave_out") or ()),
        bool(cfg.get("split_copies")),
    )


@dataclass
class LoadImage:
    """``LoadImageFromFile``, by the same reader as ``predict``."""

    pixel_range: PixelRange | None
    to_float32: bool

    def __call__(self, results: Results) -> Results:
        image = read_image(results["img_path"], self.pixel_range)
        image = image.astype("float32") if self.to_float32 else image
        shape = image.shape[:2]
        return {**results, "img": image, "img_shape": shape, "ori_shape": shape}


def turn_labels_upright(results: Results) -> Results:
    height, width = results["img"].shape[:2]
    labelled = (results["width"], results["height"]) if "width" in results else None
    if not (turn := Turn.needed(results["img_path"], labelled, (width, height))):
        return results
    for instance in results["instances"]:
        x1, y1, x2, y2 = turn.points(instance["bbox"])
        instance["bbox"] = [min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)]
        instance["mask"] = turn.mask(instance["mask"])
    return {**results, "width": width, "height": height}


def _with_our_loading(steps: Sequence[Callable], pixel_range: PixelRange | None) -> list[Callable]:
    """A pipeline that loads no files, as CIFAR's does not, gets the step too."""
    first = steps[0] if steps else None
    if type(first).__name__ != "LoadImageFromFile":
        is_transform = hasattr(first, "transform") and "Load" not in type(first).__name__
        loading: list[Callable] = (
            [LoadImage(pixel_range, False), turn_labels_upright] if is_transform else []
        )
        return [*loading, *steps]
    settings = vars(first)
    if settings["color_type"] == "color" and not settings["backend_args"]:
        first = LoadImage(pixel_range, settings["to_float32"])
    return [first, turn_labels_upright, *steps[1:]]  # type: ignore[list-item]


class _SourceDataset(BaseDataset):
    """Takes the usual arguments of the hosts' data sets, and:

    Args:
        metainfo: ``dict(classes=...)`` picks and orders the classes, by name. By default they are
            the file's; with ``test_mode``, those of the training split in ``data_root``, if any.
        label_format: Without an ``ann_file``: ``"yolo"``, ``"voc"`` or ``"labelme"``. Then
            ``subset`` is the split of ``data_root`` to take, if it has splits.
        leave_out: The names of images to skip.
        pixel_range: The values that become black and white, in images of more than 8 bits.
        holdout: ``"train"`` or ``"val"`` takes that part of data that has no validation split.
        split_copies: Let the hold-out part the copies of one photo.
        check_images: Open every image before training starts.
    """

    task: str

    def __init__(
        self,
        data_root: str | None = None,
        ann_file: str | None = None,
        data_prefix: str | Mapping[str, str] = "",
        holdout: str | None = None,
        check_images: bool = True,
        pipeline: Sequence[Step] = (),
        backend_args: None = None,
        label_format: str | None = None,
        subset: str | None = None,
        leave_out: Sequence[str] = (),
        split_copies: bool = False,
        pixel_range: PixelRange | None = (),
        **base: Any,
    ) -> None:
        if backend_args:
            raise UserError(f"{type(self).__name__} reads local files; got {backend_args=}.")
        place = dict(data_root=data_root, ann_file=ann_file, data_prefix=data_prefix, subset=subset)
        part = dict(label_format=label_format, holdout=holdout, leave_out=leave_out)
        self.source = source_of({**place, **part, "split_copies": split_copies})
        self.check_images, self.pixel_range = check_images, pixel_range
        super().__init__(ann_file, data_root=data_root, data_prefix={}, pipeline=pipeline, **base)

    @property
    def pipeline(self) -> Compose:
        return self._pipeline

    @pipeline.setter
    def pipeline(self, steps: Compose) -> None:
        """A hook may switch it late in a run, as RTMDet's does."""
        self._pipeline = Compose(_with_our_loading(steps.transforms, self.pixel_range))

    @classmethod
    def _load_metainfo(cls, metainfo: Mapping[str, Any] | None = None) -> dict[str, Any]:
        metainfo = dict(metainfo or {})
        if isinstance(metainfo.get("classes"), str):  # ("cat") is a common slip for ("cat",).
            metainfo["classes"] = (metainfo["classes"],)
        return super()._load_metainfo(metainfo)

    def _usual_classes(self, split: Split) -> tuple[str, ...]:
        if not (self.test_mode and self.data_root) or self.source.holdout:
            return split.classes
        try:
            training = find_layout(self.data_root, self.task).train
        except UserError as error:
            raise UserError(
                f"{split.source} must have the classes of training, so name them in "
                f"metainfo=dict(classes=...). The training split was not found: {error}"
            ) from None
        return training.read().classes if training else split.classes

    @collector_paused()
    def load_data_list(self) -> list[Results]:
        split = self.source.read()
        named = self._metainfo.get("classes")
        classes = tuple(map(class_name, named or self._usual_classes(split)))
        if split.classes and set(classes).isdisjoint(split.classes):
            raise UserError(
                f"The model's classes ({some_of(classes)}) are not those of {split.source} "
                f"({some_of(split.classes)})."
            )
        self._metainfo["classes"] = classes
        if split.category_names:  # They travel in the checkpoint, for results files.
            self._metainfo["category_ids"] = split.category_ids(classes)
        if self.task == "detection":  # The metric scores against it.
            self._metainfo["source"] = asdict(replace(self.source, holdout=None, leave_out=()))
        if self.check_images:
            rank, ranks = get_dist_info()
            check_images([(sample.path, sample.size) for sample in split.samples[rank::ranks]])
        labels = {name: label for label, name in enumerate(classes)}
        items = (self.describe(sample, labels) for sample in split.samples)
        return [item for item in items if item is not None]

    def describe(self, sample: Sample, labels: Mapping[str, int]) -> Results | None:
        """What the pipeline starts from, or None to leave the sample out."""
        raise NotImplementedError


@DATASETS.register_module()
class CocoFormatDataset(_SourceDataset):
    """Detection data as labelling tools really export it, in COCO's format or another."""

    task = "detection"

    def describe(self, sample: Sample, labels: Mapping[str, int]) -> Results | None:
        assert sample.size is not None
        instances = []
        for item in sample.objects:
            x, y, width, height = item.box
            # As in mmdet, a box under a pixel wide is not trained on.
            if item.name in labels and min(width, height) >= 1:
                instances.append(
                    {
                        "bbox": [x, y, x + width, y + height],
                        "bbox_label": labels[item.name],
                        "ignore_flag": int(item.crowd),
                        "mask": mask_or_box(item),
                    }
                )
        rules = {} if self.test_mode else self.filter_cfg or {}
        if min(sample.size) < rules.get("min_size", 0) or (
            rules.get("filter_empty_gt") and not instances
        ):
            return None
        return {
            "img_path": sample.path,
            "img_id": sample.id,
            "width": sample.size[0],
            "height": sample.size[1],
            "instances": instances,
        }

    def get_cat_ids(self, idx: int) -> list[int]:
        return [instance["bbox_label"] for instance in self.get_data_info(idx)["instances"]]


@DATASETS.register_module()
class ClassFolderDataset(_SourceDataset):
    """Classification data: ``data_root/data_prefix`` holds a folder for each class."""

    task = "classification"

    def describe(self, sample: Sample, labels: Mapping[str, int]) -> Results | None:
        if sample.label is None or sample.label not in labels:
            return None
        return {"img_path": sample.path, "gt_label": labels[sample.label]}

    def get_cat_ids(self, idx: int) -> list[int]:
        return [self.get_data_info(idx)["gt_label"]]
