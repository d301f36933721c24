"""The registered metrics."""

import json
import pickle
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS

from ..data.formats.coco import read_coco
from ..data.objects import fit_to_image
from ..data.records import Split, id_key
from ..data.sources import Source
from ..errors import UserError
from ..files import claim
from .detections import Detections
from .entries import results_for
from .report import format_scores
from .scores import DEFAULT_MAX_DETS, score


@METRICS.register_module()
class CocoScores(BaseMetric):
    """COCO's scores for the images that were predicted, with classes matched by name.

    Args:
        ann_file: The ground truth; by default, the labels that our data set loaded.
        metric: ``"bbox"``, ``"segm"`` or both.
        max_dets: How many detections count, for each class in each image.
        classwise: Log the per-class table.
        outfile_prefix: Write the detections to ``<prefix>.json``, in COCO's results format.
        format_only: Write them without scoring, as for COCO's test-dev.
    """

    default_prefix = "coco"

    def __init__(
        self,
        ann_file: str | None = None,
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
        self.output = claim(f"{outfile_prefix}.json", "results") if outfile_prefix else None
        self.format_only = format_only

    @cached_property
    def truth(self) -> Split:
        if not (self.ann_file or "source" in self.dataset_meta):
            raise UserError("CocoScores needs an ann_file, unless the data set is one of ours.")
        if path := self.ann_file or self.dataset_meta["source"]["annotations"]:
            return read_coco(path)
        return Source(**self.dataset_meta["source"]).read()

    def process(self, data_batch: object, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            found = Detections.from_prediction(sample["img_id"], sample["pred_instances"])
            self.results.append((found, tuple(sample["ori_shape"][1::-1]), sample.get("img_path")))

    def compute_metrics(self, results: list) -> dict[str, float]:
        classes = self.dataset_meta["classes"]
        # Keyed by image, so that one which pads a distributed batch counts once.
        seen = {id_key(result[0].image_id): result for result in results}
        samples = [sample for sample in self.truth.samples if id_key(sample.id) in seen]
        highest = max(found.labels.max(initial=0) for found, _, _ in results)
        if len(samples) < len(seen) or highest >= len(classes):
            raise UserError(
                f"The predicted images or classes are not those of {self.truth.source}."
            )
        detections = []
        for sample in samples:
            found, size, path = seen[id_key(sample.id)]
            if sample.size is None:
                sample.size = size
                fit_to_image(sample, Counter())
            detections.append(found.in_frame_of(sample, path, size))

        if self.output:
            self.output.write(json.dumps(results_for(self.truth, samples, detections, classes)))
        metrics: dict[str, float] = {}
        for kind in [] if self.format_only else self.kinds:
            scores, table = score(samples, detections, classes, kind, self.max_dets)
            print_log(f"\n{format_scores(scores, table if self.classwise else {})}", "current")
            metrics |= scores
        return metrics


@METRICS.register_module()
class PickledSamples(BaseMetric):
    """Writes the file of a host's ``dumper`` metric, without replacing one of the user's."""

    default_prefix = "dump"

    def __init__(self, path: str, dumper: str) -> None:
        super().__init__()
        self.output = claim(path, "results")
        self.dumper = METRICS.build({"type": dumper, "out_file_path": path})
        self.dumper.results = self.results

    def process(self, data_batch: object, data_samples: Sequence[dict]) -> None:
        self.dumper.process(data_batch, data_samples)

    def compute_metrics(self, results: list) -> dict[str, float]:
        self.output.write(pickle.dumps(results))
        return {}
