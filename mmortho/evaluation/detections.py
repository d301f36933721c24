"""A model's detections, and COCO's results format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from ..data.coco import each_entry
from ..data.json_file import collector_paused, read_json
from ..data.objects import as_rle, mask_box, read_box, read_mask
from ..data.records import Split, id_key
from ..errors import UserError


@dataclass
class Detections:
    """What was found in one image. ``labels`` index a list of class names."""

    image_id: Any
    boxes: np.ndarray  # (n, 4): x, y, width, height
    scores: np.ndarray
    labels: np.ndarray
    masks: Sequence[dict] | None = None  # Compressed RLEs.
    mask_scores: np.ndarray | None = None

    @classmethod
    def from_prediction(cls, image_id: Any, instances: Any) -> "Detections":
        """From mmdet's ``pred_instances``, as an object or as a dict."""

        def array(key: str) -> np.ndarray:
            return instances[key].cpu().double().numpy()

        boxes = array("bboxes")
        boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        found = cls(image_id, boxes, array("scores"), array("labels").astype(int))
        if "masks" in instances:
            # Transposed on the device, the masks are already in the column order of an RLE.
            columns = instances["masks"].byte().transpose(1, 2).contiguous().cpu().numpy()
            encoded = rle.encode(columns.transpose(2, 1, 0)) if len(columns) else []
            found.masks = [{**mask, "counts": mask["counts"].decode()} for mask in encoded]
            found.mask_scores = array("mask_scores") if "mask_scores" in instances else None
        return found

    def as_results(self, category_ids: Sequence[Any]) -> list[dict[str, Any]]:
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


@collector_paused()
def read_results(path: str | Path, truth: Split) -> list[Detections]:
    """Read a COCO results file. Its labels index ``truth.classes``.

    An entry's ``file_name`` and ``category_name``, as ``mmortho predict`` writes them, take the
    place of its ids.
    """
    by_id = {id_key(sample.id): sample for sample in truth.samples}
    by_name: dict[str, Any] = {}
    for sample in truth.samples:
        name = sample.file_name.replace("\\", "/")
        for ending in {name, name.rpartition("/")[2]}:
            by_name[ending] = None if ending in by_name else sample
    labels = {name: label for label, name in enumerate(truth.classes)}
    rows: dict[str, list[tuple]] = {}

    def read(entry: dict) -> None:
        if "file_name" in entry and "category_name" in entry:
            name, file_name = entry["category_name"], str(entry["file_name"])
            sample = by_name.get(file_name) or by_name.get(file_name.rpartition("/")[2])
            if sample is None:
                raise ValueError(f"{file_name} is not the name of one image in {truth.source}")
        else:
            name = truth.category_names.get(id_key(entry["category_id"]))
            sample = by_id.get(id_key(entry["image_id"]))
            if sample is None or name is None:
                field = "image_id" if sample is None else "category_id"
                raise ValueError(f"its {field} {entry[field]!r} is not in {truth.source}")
        score = float(entry["score"])
        if not math.isfinite(score):
            raise ValueError(f"its score is {score}")
        mask = read_mask(entry.get("segmentation"), sample.size)
        box = mask_box(mask) if mask and not entry.get("bbox") else read_box(entry["bbox"])
        if name in labels:
            mask = (
                mask and sample.size and as_rle(mask, sample.size)
                if isinstance(mask, list)
                else mask
            )
            rows.setdefault(id_key(sample.id), []).append((box, score, labels[name], mask))

    entries = read_json(Path(path))
    if not isinstance(entries, list):
        raise UserError(f"{path} is not a COCO results file, which is a list of detections.")
    each_entry(Path(path), "results", entries, read)
    found = []
    for key, image_rows in rows.items():
        boxes, scores, image_labels, masks = zip(*image_rows, strict=True)
        arrays = np.array(boxes), np.array(scores), np.array(image_labels)
        found.append(Detections(by_id[key].id, *arrays, masks if all(masks) else None))
    return found
