"""The registered COCO metric."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS

from ..data.coco import read_coco
from ..data.objects import fit_to_image
from ..data.records import Split, id_key
from ..errors import UserError
from ..files import written_aside
from .detections import Detections
from .report import format_scores
from .scoring import DEFAULT_MAX_DETS, score


@METRICS.register_module()
class CocoScores(BaseMetric):
    """COCO's scores for the images that were predicted, with classes matched by name.

    Args:
        metric: ``"bbox"``, ``"segm"`` or both.
        max_dets: How many detections count, for each class in each image.
        classwise: Log the per-class table.
        outfile_prefix: Write the detections to ``<prefix>.json``, in COCO's results format.
        format_only: Write them without scoring, as for COCO's test-dev.
    """

    default_prefix = "coco"

    def __init__(
        self,
        ann_file: str,
        metric: str | Sequence[str] = "bbox",
        max_dets: int = DEFAULT_MAX_DETS,
        classwise: bool = True,
        outfile_prefix: str | None = None,
        format_only: bool = False,
        backend_args: None = None,
        **base: Any,
    ) -> None:
        super().__init__(**base)
        self.kinds = [metric] if isinstance(metric, str) else list(metric)
        if not set(self.kinds) <= {"bbox", "segm"}:
            raise UserError(f"metric must be 'bbox', 'segm' or both, got {metric!r}.")
        if backend_args:
            raise UserError(f"CocoScores reads local files; got {backend_args=}.")
        if format_only and not outfile_prefix:
            raise UserError("format_only needs an outfile_prefix to write to.")
        self.ann_file = ann_file
        self.max_dets = max_dets
        self.classwise = classwise
        self.outfile_prefix = outfile_prefix
        self.format_only = format_only

    @cached_property
    def truth(self) -> Split:
        return read_coco(self.ann_file)

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            found = Detections.from_prediction(sample["img_id"], sample["pred_instances"])
            self.results.append((found, tuple(sample["ori_shape"][1::-1])))

    def compute_metrics(self, results: list) -> dict[str, float]:
        classes = self.dataset_meta["classes"]
        # Keyed by image, so that one which pads a distributed batch counts once.
        seen = {id_key(found.image_id): (found, size) for found, size in results}
        detections = [found for found, _ in seen.values()]
        samples = [sample for sample in self.truth.samples if id_key(sample.id) in seen]
        if len(samples) < len(seen) or any(
            d.labels.max(initial=0) >= len(classes) for d in detections
        ):
            raise UserError(f"The predicted images or classes are not those of {self.ann_file}.")
        for sample in samples:
            if sample.size is None:
                sample.size = seen[id_key(sample.id)][1]
                fit_to_image(sample, Counter())

        if self.outfile_prefix:
            ids = self.truth.category_ids(classes)
            entries = [entry for found in detections for entry in found.as_results(ids)]
            with written_aside(f"{self.outfile_prefix}.json") as scratch:
                scratch.write_text(json.dumps(entries))
        metrics: dict[str, float] = {}
        for kind in [] if self.format_only else self.kinds:
            scores, table = score(samples, detections, classes, kind, self.max_dets)
            print_log(f"\n{format_scores(scores, table if self.classwise else {})}", "current")
            metrics |= scores
        return metrics
