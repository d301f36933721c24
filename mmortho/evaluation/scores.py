"""COCO's average precision, computed by ultrafast-pycocotools on renumbered data."""

import io
import math
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from ultrafast_pycocotools import COCO, COCOeval

from ..data.label_files import collector_paused
from ..data.objects import mask_or_box
from ..data.records import Sample, id_key
from ..errors import UserError
from .detections import Detections

DEFAULT_MAX_DETS = 100


def _ground_truth(samples: Sequence[Sample], classes: Sequence[str], kind: str) -> COCO:
    labels = {name: label for label, name in enumerate(classes)}
    images: list[dict] = []
    annotations: list[dict] = []
    for number, sample in enumerate(samples):
        if sample.size is None and kind == "segm":
            raise UserError(f"Scoring masks needs the width and height of {sample.file_name}.")
        width, height = sample.size or (0, 0)
        images.append({"id": number, "width": width, "height": height})
        # Sorted, so that equal overlaps do not resolve by the file's order.
        for item in sorted(sample.objects, key=lambda item: item[:4]):
            if item.name in labels:
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": number,
                        "category_id": labels[item.name],
                        "bbox": list(item.box),
                        "area": item.area,
                        "iscrowd": int(item.crowd),
                        **({"segmentation": mask_or_box(item)} if kind == "segm" else {}),
                    }
                )
    categories = [{"id": label, "name": name} for name, label in labels.items()]
    document = {"images": images, "annotations": annotations, "categories": categories}
    return COCO(document, verbose=False)


def _results(numbered: Sequence[tuple[int, Detections]], kind: str) -> Any:
    if kind == "bbox":
        rows = [
            np.column_stack([np.full(len(d.scores), number), d.boxes, d.scores, d.labels])
            for number, d in numbered
        ]
        return np.concatenate(rows) if rows else []
    entries = []
    for number, found in numbered:
        if found.masks is None:
            raise UserError(f"The detections for image {found.image_id} have no masks to score.")
        scores = found.scores if found.mask_scores is None else found.mask_scores
        entries += [
            {"image_id": number, "category_id": label, "score": score, "segmentation": mask}
            for label, score, mask in zip(
                found.labels.tolist(), scores.tolist(), found.masks, strict=True
            )
        ]
    return entries


def _mean(values: np.ndarray) -> float:
    """The mean over classes, the last axis, of those with objects; -1 if there are none."""
    per_class = [float(column.mean()) for column in np.moveaxis(values, -1, 0) if column.max() > -1]
    # An exact sum does not depend on the order of the classes.
    return math.fsum(per_class) / len(per_class) if per_class else -1.0


def _best_threshold(scores: np.ndarray, hits: np.ndarray, objects: int) -> dict[str, Any]:
    """Precision, recall and F1 at the score threshold that gives the highest F1."""
    if not hits.any():
        return {"precision": 0.0, "recall": 0.0, "F1": 0.0, "threshold": None}
    order = np.argsort(-scores)
    scores, found = scores[order], hits[order].cumsum()
    cuts = np.flatnonzero(np.append(scores[1:] < scores[:-1], True))  # A cut cannot split a tie.
    best = cuts[np.argmax(found[cuts] / (cuts + 1 + objects))]
    return {
        "precision": float(found[best] / (best + 1)),
        "recall": float(found[best] / objects),
        "F1": float(2 * found[best] / (best + 1 + objects)),
        "threshold": float(scores[best]),
    }


def _class_table(evaluator: COCOeval, classes: Sequence[str]) -> dict[str, dict[str, Any]]:
    found, truth = evaluator.per_instance(iou_thr=0.5)
    objects = np.bincount(truth["category_id"][~truth["ignore"]], minlength=len(classes))
    counted = np.flatnonzero(~found["ignore"])
    counted = counted[np.argsort(found["category_id"][counted], kind="stable")]
    edges = np.searchsorted(found["category_id"][counted], np.arange(len(classes) + 1))
    precision = evaluator.eval["precision"][:, :, :, 0, -1]
    table = {}
    for label in np.flatnonzero(objects).tolist():
        own, count = counted[edges[label] : edges[label + 1]], int(objects[label])
        table[classes[label]] = {
            "objects": count,
            "AP": _mean(precision[..., label, None]),
            "AP50": _mean(precision[0, :, label, None]),
            **_best_threshold(found["score"][own], found["gt_id"][own] >= 0, count),
        }
    return table


@collector_paused()
def score(
    samples: Sequence[Sample],
    detections: Sequence[Detections],
    classes: Sequence[str],
    kind: str = "bbox",
    max_dets: int = DEFAULT_MAX_DETS,
) -> tuple[dict[str, float], dict[str, dict[str, Any]]]:
    """Return COCO's twelve numbers, and a row for each class that has objects.

    Args:
        classes: The names that the detections' labels index. Other objects are not scored.
        kind: ``"bbox"`` or ``"segm"``.
        max_dets: How many detections count, for each class in each image.
    """
    if max_dets <= 10:
        raise UserError(f"The limit on detections must be above 10, got {max_dets}.")
    # Tied scores rank in image order. Names keep that apart from the ids; on COCO, both agree.
    samples = sorted(samples, key=lambda sample: (len(sample.file_name), sample.file_name))
    numbers = {id_key(sample.id): number for number, sample in enumerate(samples)}
    numbered = [(numbers[id_key(d.image_id)], d) for d in detections if len(d.scores)]
    truth = _ground_truth(samples, classes, kind)
    with redirect_stdout(io.StringIO()):
        evaluator = COCOeval(truth, truth.loadRes(_results(numbered, kind)), kind)
        evaluator.params.maxDets = [1, 10, max_dets]
        evaluator.evaluate()
        evaluator.accumulate()

    precision, recall = evaluator.eval["precision"][..., -1], evaluator.eval["recall"]
    sizes = tuple(enumerate("sml", start=1))
    scores = {
        "mAP": _mean(precision[..., 0]),
        "mAP_50": _mean(precision[0, ..., 0]),
        "mAP_75": _mean(precision[5, ..., 0]),
        **{f"mAP_{size}": _mean(precision[..., area]) for area, size in sizes},
        **{f"AR_{n}": _mean(recall[..., 0, i]) for i, n in enumerate(evaluator.params.maxDets)},
        **{f"AR_{size}": _mean(recall[..., area, -1]) for area, size in sizes},
    }
    named = {f"{kind}_{name}": value for name, value in scores.items()}
    return named, _class_table(evaluator, classes)
