"""Scoring an ``.onnx`` file on a data set's folder, without torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..data.images import check_images
from ..data.layouts import Layout
from ..data.records import Sample, Split
from ..errors import UserError, some_of
from ..evaluation.detections import Detections, Entry
from ..evaluation.entries import results_for
from ..evaluation.report import format_scores
from ..evaluation.scores import score
from .frames import Frame
from .onnx_runtime import OnnxRuntime
from .stream import Seen, stream


@dataclass
class Report:
    main: dict[str, float]  # As shares, from 0 to 1
    text: str
    results: list[Entry] = field(default_factory=list)


def scored_split(
    runtime: OnnxRuntime, layout: Layout, split: str | None = None, all_images: bool = False
) -> Split:
    source, known = layout.scored(split), runtime.meta["data"] or {}
    if source.holdout and (all_images or not source.was_trained_on(known)):
        source = replace(source, holdout=None)
    truth = replace(source, split_copies=bool(known.get("split_copies"))).read()
    if set(runtime.classes).isdisjoint(truth.classes):
        raise UserError(
            f"The model's classes ({some_of(runtime.classes)}) are not those of {truth.source} "
            f"({some_of(truth.classes)})."
        )
    if unknown := [name for name in truth.classes if name not in runtime.classes]:
        known_images = [s for s in truth.samples if s.label not in unknown]
        truth = replace(
            truth, samples=known_images, source=f"{truth.source}, without {some_of(unknown)}"
        )
    check_images([(sample.path, sample.size) for sample in truth.samples])
    return truth


def _accuracy(runtime: OnnxRuntime, samples: Sequence[Sample], chances: list) -> Report:
    labels = {name: label for label, name in enumerate(runtime.classes)}
    pairs = zip(samples, chances, strict=True)
    ranks = np.array([(row > row[labels[str(s.label)]]).sum() for s, row in pairs])
    shares = {f"top{k}": float((ranks < k).mean()) for k in (1, 5) if k <= len(labels)}
    text = "  ".join(f"accuracy/{name}: {100 * share:.2f}" for name, share in shares.items())
    return Report({"top1": shares["top1"]}, text)


def score_runtime(runtime: OnnxRuntime, truth: Split, batch_size: int | None = None) -> Report:
    def of_sample(sample: Sample, seen: Seen) -> object:
        if not isinstance(seen.found, Detections):
            return seen.found
        found = replace(seen.found, image_id=sample.id)
        return found.in_frame_of(sample, sample.path, seen.pixels.shape[1::-1])

    samples, classes = truth.samples, runtime.classes
    frames = (Frame(0, {}, Path(sample.path)) for sample in samples)
    found: list = list(map(of_sample, samples, stream(runtime, frames, len(samples), batch_size)))
    if runtime.classifies:
        return _accuracy(runtime, samples, found)
    report = Report({}, "", results_for(truth, samples, found, classes))
    for kind in ("bbox", "segm") if found[0].masks is not None and truth.has_masks else ("bbox",):
        scores, table = score(
            samples, found, classes, kind, max(runtime.meta["max_detections"], 100)
        )
        report.main[f"{kind}_mAP"] = scores[f"{kind}_mAP"]
        report.text += f"\n{format_scores(scores, table)}\n"
    return report
