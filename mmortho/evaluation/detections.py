"""A model's detections, and COCO's results format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from pycocotools import mask as rle

from ..data.objects import as_rle
from ..data.orientation import Turn
from ..data.records import Id, Sample
from ..errors import UserError

Entry = dict[str, Any]  # One item of a results file


def require_finite(*arrays: np.ndarray) -> None:
    if not all(np.isfinite(values).all() for values in arrays):
        raise UserError(
            "The model's outputs are NaN or infinite. Its weights are damaged or have diverged, "
            "or half precision has overflowed."
        )


def _encoded(masks: Any) -> list[dict]:
    """From a tensor, unless the model has made run lengths itself."""
    if isinstance(masks, list) or not len(masks):
        return list(masks)
    # Transposed on the device, the masks are already in the column order of an RLE.
    columns = masks.byte().transpose(1, 2).contiguous().cpu().numpy()
    return rle.encode(columns.transpose(2, 1, 0))


@dataclass
class Detections:
    """What was found in one image. ``labels`` index a list of class names."""

    image_id: Id | None
    boxes: np.ndarray  # (n, 4): x, y, width, height
    scores: np.ndarray
    labels: np.ndarray
    masks: Sequence[dict] | None = None  # Compressed RLEs.
    mask_scores: np.ndarray | None = None

    @classmethod
    def from_corners(
        cls, image_id: Id, corners: np.ndarray, scores: np.ndarray, labels: np.ndarray
    ) -> "Detections":
        require_finite(corners, scores)
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        return cls(image_id, boxes, scores.astype(float), labels.astype(int))

    @classmethod
    def from_prediction(cls, image_id: Id, instances: Any) -> "Detections":
        """From mmdet's ``pred_instances``, as an object or as a dict."""

        def array(key: str) -> np.ndarray:
            return instances[key].cpu().double().numpy()

        found = cls.from_corners(image_id, array("bboxes"), array("scores"), array("labels"))
        if "masks" in instances:
            found.set_masks(encoded := _encoded(instances["masks"]))
            if encoded and not found.boxes.any():  # SOLO predicts no boxes.
                found.boxes = rle.toBbox(encoded)
            found.mask_scores = array("mask_scores") if "mask_scores" in instances else None
        return found

    def set_masks(self, encoded: Sequence[dict]) -> None:
        self.masks = [{**mask, "counts": mask["counts"].decode()} for mask in encoded]

    def below(self, label: int) -> "Detections":
        kept = self.labels < label
        masks = self.masks and list(compress(self.masks, kept))
        return Detections(
            self.image_id, self.boxes[kept], self.scores[kept], self.labels[kept], masks
        )

    def in_frame_of(self, sample: Sample, path: str, seen: tuple[int, int]) -> "Detections":
        """The model saw the image upright, at the size ``seen``; its labels may follow the file."""
        if not (upright := Turn.needed(path, sample.size, seen)):
            return self
        turn = upright.back
        boxes = np.array([turn.box(box) for box in self.boxes.tolist()]).reshape(-1, 4)
        masks = self.masks and [as_rle(turn.mask(mask), turn.size[::-1]) for mask in self.masks]
        return replace(self, boxes=boxes, masks=masks)

    def as_results(self, category_ids: Sequence[Id | None]) -> list[Entry]:
        """Entries of a COCO results file. Classes whose id is None are left out."""
        columns = zip(self.labels.tolist(), self.boxes.tolist(), self.scores.tolist(), strict=True)
        return [
            {
                "image_id": self.image_id,
                "category_id": category_ids[label],
                "bbox": box,
                "score": score,
            }
            | ({} if self.masks is None else {"segmentation": self.masks[index]})
            for index, (label, box, score) in enumerate(columns)
            if category_ids[label] is not None
        ]
