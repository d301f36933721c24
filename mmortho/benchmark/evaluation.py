"""COCO evaluation of synthetic detections, through the metric that testing uses."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from mmdet.evaluation import CocoMetric

from ..evaluation.metric import CocoScores
from .plan import Job

_CLASSES = [f"class {number}" for number in range(80)]


def synthetic_results(images: int) -> tuple[dict, list[dict]]:
    """Ground truth with seven objects an image, as in COCO, and 100 predictions for each image."""
    rng = np.random.default_rng(0)
    annotations: list[dict] = []
    samples = []
    for image in range(1, images + 1):
        boxes = np.hstack([rng.uniform(0, 300, (7, 2)), rng.uniform(3, 13, (7, 2)) ** 2])
        labels = rng.integers(80, size=7)
        for box, label in zip(boxes.tolist(), labels.tolist(), strict=True):
            entry = {"image_id": image, "category_id": label + 1, "bbox": box, "iscrowd": 0}
            annotations.append({**entry, "id": len(annotations) + 1, "area": box[2] * box[3]})
        source, error = rng.integers(7, size=100), rng.uniform(0, 0.5, (100, 1))
        found = boxes[source] + np.tile(boxes[source, 2:], 2) * error * rng.uniform(-1, 1, (100, 4))
        found[:, 2:] += found[:, :2]
        right = rng.random(100) < 0.3
        instances = {
            "bboxes": torch.tensor(found).float(),
            "scores": torch.tensor(
                rng.random(100) * (1 - error[:, 0]) * (0.3 + 0.7 * right)
            ).float(),
            "labels": torch.tensor(np.where(right, labels[source], rng.integers(80, size=100))),
        }
        samples.append({"img_id": image, "ori_shape": (480, 640), "pred_instances": instances})
    truth = {
        "info": {},
        "images": [{"id": s["img_id"], "width": 640, "height": 480} for s in samples],
        "categories": [{"id": n, "name": name} for n, name in enumerate(_CLASSES, start=1)],
        "annotations": annotations,
    }
    return truth, samples


def evaluation(job: Job) -> Callable[[int], list[float]]:
    truth, samples = synthetic_results(5000 // job.shrink**2)
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "truth.json").write_text(json.dumps(truth))

    def step(_: int) -> list[float]:
        metric = (CocoMetric if job.stock else CocoScores)(str(Path(folder.name, "truth.json")))
        metric.dataset_meta = {"classes": _CLASSES}
        for sample in samples:
            metric.process({}, [sample])
        scores = metric.evaluate(len(samples))
        return [round(value, 3) for name, value in scores.items() if "mAP" in name]

    return step
