"""What ``evaluate`` scores against: a COCO file, or a split of a folder in any format."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..data.formats.coco import read_coco
from ..data.layouts import find_layout
from ..data.listing import Listing
from ..data.records import Split, class_name, id_key, name_from_disk
from ..data.sharing import shared_reads
from ..errors import UserError
from .detections import Detections
from .results_file import read_results


def _with_objects(truth: Split) -> Split:
    if not any(sample.objects for sample in truth.samples):
        raise UserError(f"{truth.source} has no objects to score against.")
    return truth


def read_truth_and_results(
    labels: str, results: str, split: str | None = None
) -> tuple[Split, list[Detections]]:
    if not Path(labels).is_dir():
        if split:
            raise UserError(f"--split needs a data set's folder, and {labels} is none.")
        truth = _with_objects(read_coco(labels))
        return truth, read_results(results, truth)
    with shared_reads():
        layout = find_layout(labels, "detection")
        source = layout.scored(split)
        truth, part = _with_objects(replace(source, holdout=None).read()), source.read()
        images = Listing.of(layout.root).images
    found = read_results(
        results, truth, Counter(class_name(name_from_disk(Path(p).name)) for p in images)
    )
    # Results of `test` cover only what training held out.
    if source.holdout and {d.image_id for d in found} <= {id_key(s.id) for s in part.samples}:
        part.notes["images that training holds out, which alone are scored"] = len(part.samples)
        return part, found
    return truth, found
