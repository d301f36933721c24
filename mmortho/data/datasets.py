"""The registered data sets, on the same readers as ``mmortho check-data``."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mmengine.dataset import BaseDataset
from mmengine.dist import get_dist_info
from mmengine.registry import DATASETS

from ..errors import UserError, some_of
from .images import check_images, read_image
from .json_file import collector_paused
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
    return Source(os.path.join(root, prefix) or ".", annotations, cfg.get("holdout"))


def load_image(results: Results) -> Results:
    """``LoadImageFromFile``, by the same reader as ``predict``."""
    image = read_image(results["img_path"])
    return {**results, "img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}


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


def _with_our_loading(pipeline: Sequence[Step]) -> list[Step]:
    """A pipeline that loads no files, as CIFAR's does not, gets the step too."""
    first = pipeline[0] if pipeline and isinstance(pipeline[0], Mapping) else {}
    if not str(first.get("type")).endswith("LoadImageFromFile"):
        loads_itself = not first or "Load" in str(first.get("type"))
        return [*pipeline] if loads_itself else [load_image, turn_labels_upright, *pipeline]
    has_options = any(value for key, value in first.items() if key not in ("type", "_scope_"))
    return [first if has_options else load_image, turn_labels_upright, *pipeline[1:]]


class _SourceDataset(BaseDataset):
    """Takes the usual arguments of the hosts' data sets, and:

    Args:
        metainfo: ``dict(classes=...)`` picks and orders the classes, by name. By default they are
            the file's; with ``test_mode``, those of the training split in ``data_root``, if any.
        holdout: ``"train"`` or ``"val"`` takes that part of data that has no validation split.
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
        **base: Any,
    ) -> None:
        if backend_args:
            raise UserError(f"{type(self).__name__} reads local files; got {backend_args=}.")
        self.source = source_of(
            dict(data_root=data_root, ann_file=ann_file, data_prefix=data_prefix, holdout=holdout)
        )
        self.check_images = check_images
        steps = _with_our_loading(pipeline)
        super().__init__(ann_file, data_root=data_root, data_prefix={}, pipeline=steps, **base)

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
        if not set(classes) & set(split.classes):
            raise UserError(
                f"The model's classes ({some_of(classes)}) are not those of {split.source} "
                f"({some_of(split.classes)})."
            )
        self._metainfo["classes"] = classes
        if split.category_names:  # They travel in the checkpoint, for results files.
            self._metainfo["category_ids"] = split.category_ids(classes)
        if self.source.annotations:  # The metric scores against it.
            self._metainfo["annotations"] = self.source.annotations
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
    """Detection data in COCO's format, as labelling tools really export it."""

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
