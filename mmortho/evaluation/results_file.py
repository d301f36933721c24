"""Reading a COCO results file against its ground truth."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
from pycocotools import mask as rle

from ..data.images import QUARTER_TURNS
from ..data.label_files import collector_paused, each_entry, read_json
from ..data.objects import as_rle, mask_box, read_box, read_mask, require_whole_runs
from ..data.orientation import Turn
from ..data.records import Sample, Split, class_name, id_key
from ..errors import UserError, some_of
from .detections import Detections, Entry
from .image_names import match_names

_IMAGES_CHECKED_FOR_A_SHIFT = 200
_FEW_OBJECTS = 2


def _by_stem(samples: Sequence[Sample]) -> dict[str, Sample]:
    """Ultralytics writes a file's stem as its id; as a number, if it is one."""
    stems = [PureWindowsPath(sample.file_name).stem for sample in samples]
    keys = [str(int(stem)) if stem.isdecimal() else stem for stem in stems]
    counts = Counter(keys)
    return {key: sample for key, sample in zip(keys, samples, strict=True) if counts[key] == 1}


def _image_finder(
    entries: list[Entry], truth: Split, copies: Mapping[str, int] | None
) -> Callable[[Entry], Sample | None]:
    """One reading serves the whole file: by names, by ids, or else by stems."""
    named = all(sample.file_name for sample in truth.samples)
    if named and all("file_name" in entry for entry in entries):
        matches = match_names((str(entry["file_name"]) for entry in entries), truth, copies)
        return lambda entry: matches[str(entry["file_name"])]
    known = {id_key(sample.id): sample for sample in truth.samples}
    used = {str(entry.get("image_id")) for entry in entries}
    if not used <= known.keys() and used <= (by_stem := _by_stem(truth.samples)).keys():
        known = by_stem

    def find(entry: Entry) -> Sample:
        if (sample := known.get(id_key(entry["image_id"]))) is None:
            raise ValueError(f"its image_id {entry['image_id']!r} is not in {truth.source}")
        return sample

    return find


def _turn_back(entry: Entry, sample: Sample) -> Turn | None:
    """``predict`` sees each image upright, and notes where that is not how it is stored."""
    if entry.get("orientation") not in QUARTER_TURNS or sample.size is None:
        return None
    upright = tuple(entry["image_size"])
    follows_storage = sample.size != upright and sample.size == upright[::-1]
    return Turn(entry["orientation"], sample.size).back if follows_storage else None


def _require_unshifted(
    path: Path, found: Sequence[Detections], names: Sequence[str], used: set[str], truth: Split
) -> None:
    """Tools disagree on whether classes count from 0, and a background class hides the slip."""
    present = {item.name for sample in truth.samples for item in sample.objects}
    ids = {name: int(key) for key, name in truth.category_names.items() if key.isdecimal()}
    if not ids.keys() >= {*used, *present}:
        return
    samples = {id_key(sample.id): sample for sample in truth.samples}
    shifts: Counter[int] = Counter()
    for image in found[:_IMAGES_CHECKED_FOR_A_SHIFT]:
        if objects := samples[id_key(image.image_id)].objects:
            overlaps = rle.iou(image.boxes, [list(o.box) for o in objects], [0] * len(objects))
            for item, covers in zip(objects, (overlaps >= 0.5).T, strict=True):
                if covers.any():
                    label = image.labels[covers][image.scores[covers].argmax()]
                    shifts[ids[names[label]] - ids[item.name]] += 1
    for shift in (-1, 1):
        # A few objects may be a model's own mistakes, unless it names a class that has none.
        if shifts[shift] > max(0.9 * shifts.total(), _FEW_OBJECTS if used <= present else 0):
            raise UserError(
                f"The classes in {path} seem shifted by one: {shifts[shift]} of {shifts.total()} "
                f"found objects have a category_id that is {shift:+} from the one in "
                f"{truth.source}. Check whether its ids count from 0 or from 1."
            )


def _require_known_names(path: Path, unknown: Counter[str], used: set[str], truth: Split) -> None:
    """As in ``test``, a class that the file lacks is not scored. But it may be one misspelt."""
    present = dict.fromkeys(item.name for sample in truth.samples for item in sample.objects)
    if unknown and (missed := [name for name in present if name not in used]):
        raise UserError(
            f"{path} names {some_of(unknown)}, which {truth.source} does not, and never names its "
            f"{some_of(missed)}. If these are the same classes, give them the same names."
        )
    if unknown:
        note = f"detections left out, as the annotations have no {some_of(unknown)}"
        truth.notes[note] = unknown.total()


@collector_paused()
def read_results(
    path: str | Path, truth: Split, copies: Mapping[str, int] | None = None
) -> list[Detections]:
    """The labels index ``truth.classes``. What is left out is counted in ``truth.notes``.

    An entry's ``file_name`` and ``category_name``, as ``mmortho predict`` writes them, take the
    place of its ids.
    """
    entries = read_json(path := Path(path))
    if not isinstance(entries, list):
        raise UserError(f"{path} is not a COCO results file, which is a list of detections.")
    image_of = _image_finder([entry for entry in entries if isinstance(entry, dict)], truth, copies)
    # A category that was dropped for having no objects may be what shows a shift.
    names = tuple(dict.fromkeys([*truth.classes, *truth.category_names.values()]))
    labels = {name: label for label, name in enumerate(names)}
    rows: dict[str, list[tuple]] = defaultdict(list)
    unknown: Counter[str] = Counter()

    def read(entry: Entry) -> None:
        if (sample := image_of(entry)) is None:
            truth.notes["detections in another split's images left out"] += 1
            return
        if "category_name" in entry:
            name = class_name(entry["category_name"])
        elif not (name := truth.category_names.get(id_key(entry["category_id"]), "")):
            raise ValueError(
                f"its category_id {entry['category_id']!r} is not in {truth.source}; the "
                "classes may be shifted by one"
            )
        if not math.isfinite(score := float(entry["score"])):
            raise ValueError(f"its score is {score}")
        turn = _turn_back(entry, sample)
        mask = read_mask(entry.get("segmentation"), turn.size if turn else sample.size)
        if id_key(sample.id) not in rows:  # Checking every mask would double the time.
            require_whole_runs(mask)
        box = mask_box(mask) if mask and not entry.get("bbox") else read_box(entry["bbox"])
        if turn:
            box, mask = turn.box(box), mask and turn.mask(mask)
        if isinstance(mask, list):
            mask = as_rle(mask, sample.size) if sample.size else None
        if name in labels:
            rows[id_key(sample.id)].append((box, score, labels[name], mask))
        else:
            unknown[name] += 1

    each_entry(path, "results", entries, read)
    found = []
    for key, image_rows in rows.items():
        boxes, scores, image_labels, masks = zip(*image_rows, strict=True)
        arrays = np.array(boxes), np.array(scores), np.array(image_labels)
        found.append(Detections(key, *arrays, masks if all(masks) else None))
    used = {names[label] for image in found for label in set(image.labels.tolist())}
    _require_known_names(path, unknown, used, truth)
    if not any("category_name" in entry for entry in entries):
        _require_unshifted(path, found, names, used, truth)
        if not truth.has_ids:
            ids = some_of([f"{key} is {name}" for key, name in truth.category_names.items()], 12)
            truth.notes[f"detections with no category_name, for which {ids}"] = len(entries)
    return (
        [image.below(len(truth.classes)) for image in found] if used - {*truth.classes} else found
    )
