"""A host's prediction for one image, as entries of a results file and as marks on a picture."""

from collections.abc import Sequence
from typing import Any

from ..data.pictures import Mark
from ..data.records import Id
from ..errors import UserError
from .detections import Detections, Entry, require_finite

_TOP_CLASSES = 5


def entries_of(
    sample: Any, image_id: Id, classes: Sequence[str], category_ids: Sequence[Id]
) -> list[Entry]:
    """COCO's results format plus ``category_name``; for a classifier, its five best classes."""
    if "pred_score" in sample:
        require_finite(sample.pred_score.float().cpu().numpy())
        scores, labels = sample.pred_score.topk(min(_TOP_CLASSES, len(classes)))
        entries = [
            {"image_id": image_id, "category_id": category_ids[label], "score": score}
            for label, score in zip(labels.tolist(), scores.tolist(), strict=True)
        ]
    elif "pred_instances" in sample:
        found = Detections.from_prediction(image_id, sample.pred_instances)
        entries, labels = found.as_results(category_ids), found.labels
    else:
        raise UserError("This model predicts neither classes nor objects.")
    pairs = zip(entries, labels.tolist(), strict=True)
    return [{**entry, "category_name": classes[label]} for entry, label in pairs]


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
