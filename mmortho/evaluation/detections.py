"""A model's detections, and COCO's results format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from pycocotools import mask as rle

from ..data.objects import as_rle
from ..data.orientation import Turn
from ..data.records import Id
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
    def from_prediction(cls, image_id: Id, instances: Any) -> "Detections":
        """From mmdet's ``pred_instances``, as an object or as a dict."""

        def array(key: str) -> np.ndarray:
            return instances[key].cpu().double().numpy()

        boxes = array("bboxes")
        boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        found = cls(image_id, boxes, array("scores"), array("labels").astype(int))
        require_finite(found.boxes, found.scores)
        if "masks" in instances:
            encoded = _encoded(instances["masks"])
            found.masks = [{**mask, "counts": mask["counts"].decode()} for mask in encoded]
            if encoded and not found.boxes.any():  # SOLO predicts no boxes.
                found.boxes = rle.toBbox(encoded)
            found.mask_scores = array("mask_scores") if "mask_scores" in instances else None
        return found

    def below(self, label: int) -> "Detections":
        kept = self.labels < label
        masks = self.masks and list(compress(self.masks, kept))
        return Detections(
            self.image_id, self.boxes[kept], self.scores[kept], self.labels[kept], masks
        )

    def turned(self, turn: Turn) -> "Detections":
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
