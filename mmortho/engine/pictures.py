"""``test --show`` and ``--show-dir``: the labels beside the predictions, as the model saw them."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from mmengine.dist import barrier
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmengine.structures import BaseDataElement
from PIL import Image

from ..data.images import read_image
from ..data.pictures import Mark, claim_pictures, draw, save_picture
from ..evaluation.entries import entries_of, marks_of, prediction_of

_DRAWN_FROM = 0.3


def _true_marks(sample: BaseDataElement, classes: Sequence[str]) -> list[Mark]:
    if "gt_label" in sample:
        return [Mark(label, classes[label]) for label in sample.gt_label.tolist()]
    if "bboxes" not in sample.get("gt_instances", ()):
        return []
    corners = sample.gt_instances.bboxes
    boxes = zip(
        sample.gt_instances.labels.tolist(),
        getattr(corners, "tensor", corners).tolist(),
        strict=True,
    )
    return [Mark(n, classes[n], (x, y, x2 - x, y2 - y)) for n, (x, y, x2, y2) in boxes]


@HOOKS.register_module()
class PictureHook(Hook):
    """Saves to ``folder``, and shows each picture for ``wait_time`` seconds, if these are given."""

    def __init__(self, folder: str | None = None, wait_time: float | None = None) -> None:
        self.folder, self.wait_time = folder, wait_time

    def before_test(self, runner: Runner) -> None:
        self.dataset = runner.test_dataloader.dataset
        infos = map(self.dataset.get_data_info, range(len(self.dataset)))
        paths = [info.get("img_path") or str(index) for index, info in enumerate(infos)]
        root = os.path.commonpath([Path(path).absolute().parent for path in paths])
        self.names = {p: Path(p).absolute().relative_to(root).as_posix() for p in paths}
        if self.folder:
            images = {name: path for path, name in self.names.items()}
            self.outputs = claim_pictures(images, Path(self.folder))
            barrier()

    def after_test_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: object = None,
        outputs: Sequence[BaseDataElement] = (),
    ) -> None:
        classes = self.dataset.metainfo["classes"]
        for sample in outputs:
            if path := sample.get("img_path"):
                pixels = read_image(path, getattr(self.dataset, "pixel_range", ()))
            else:  # CIFAR's archive
                path = str(sample.sample_idx)
                pixels = self.dataset.get_data_info(sample.sample_idx)["img"][..., ::-1]
            entries = entries_of(prediction_of(sample), 0, classes, range(len(classes)))
            sides = _true_marks(sample, classes), marks_of(entries, classes, _DRAWN_FROM)
            picture = np.hstack([np.asarray(draw(pixels, marks)) for marks in sides])
            if self.folder:
                save_picture(Image.fromarray(picture), self.outputs[self.names[path]])
            if self.wait_time is not None:
                runner.visualizer.show(picture, self.names[path], self.wait_time)
