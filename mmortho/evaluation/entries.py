"""A prediction for one image, as entries of a results file and as marks on a picture."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.pictures import Mark
from ..data.records import Id, Sample, Split
from ..errors import UserError
from .detections import Detections, Entry, require_finite

_TOP_CLASSES = 5

Prediction = Detections | np.ndarray  # The objects, or a score for each class


def prediction_of(sample: Any) -> Prediction:
    """From a host's data sample."""
    if "pred_score" in sample:
        return sample.pred_score.float().cpu().numpy()
    if "pred_instances" not in sample:
        raise UserError("This model predicts neither classes nor objects.")
    return Detections.from_prediction(0, sample.pred_instances)


def entries_of(
    found: Prediction, image_id: Id, classes: Sequence[str], category_ids: Sequence[Id]
) -> list[Entry]:
    """COCO's results format plus ``category_name``; for a classifier, its five best classes."""
    if isinstance(found, Detections):
        entries, labels = replace(found, image_id=image_id).as_results(category_ids), found.labels
    else:
        require_finite(found)
        labels = np.argsort(-found, kind="stable")[:_TOP_CLASSES]
        entries = [
            {"image_id": image_id, "category_id": category_ids[label], "score": float(found[label])}
            for label in labels
        ]
    pairs = zip(entries, labels.tolist(), strict=True)
    return [{**entry, "category_name": classes[label]} for entry, label in pairs]


def results_for(
    truth: Split, samples: Sequence[Sample], found: Sequence[Detections], classes: Sequence[str]
) -> list[Entry]:
    """Under the labels' own ids; and by name too, if their format has no ids."""
    ids, entries = truth.category_ids(classes), []
    names = dict(zip(ids, classes, strict=True))
    for sample, detections in zip(samples, found, strict=True):
        for entry in detections.as_results(ids):
            named = {"file_name": sample.file_name, "category_name": names[entry["category_id"]]}
            entries.append(entry if truth.has_ids else entry | named)
    return entries


def marks_of(entries: Sequence[Entry], classes: Sequence[str], threshold: float) -> list[Mark]:
    """The objects that reach ``threshold``, or a classifier's best class."""
    objects = [entry for entry in entries if "bbox" in entry]
    shown = [e for e in objects if e["score"] >= threshold] if objects else entries[:1]
    return [
        Mark(
            classes.index(entry["category_name"]),
            f"{entry['category_name']} {entry['score']:.2f}",
            entry.get("bbox"),
            entry.get("segmentation"),
        )
        for entry in shown
    ]
