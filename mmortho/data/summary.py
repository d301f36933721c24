"""What a data set holds, for people and for programs."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import some_of
from .images import PixelRange
from .records import Split
from .separation import HELD_OUT_SHARE


def all_classes(splits: Iterable[Split]) -> tuple[str, ...]:
    """The first split's classes in its order, then those that only the others have."""
    return tuple(dict.fromkeys(name for split in splits for name in split.classes))


def _counts(split: Split) -> dict[str, Any]:
    objects = [item for sample in split.samples for item in sample.objects]
    labels = [sample.label for sample in split.samples if sample.label]
    notes = Counter(split.notes)
    if not labels:
        notes["images with no objects"] = sum(not sample.objects for sample in split.samples)
        notes["crowd regions and difficult objects, which are ignored"] = sum(
            item.crowd for item in objects
        )
        thin = sum(min(item.box[2:]) < 1 for item in objects)
        notes["boxes under a pixel wide, which are scored but not trained on"] = thin
    if split.has_masks:
        notes["objects whose box stands in for a missing mask"] = sum(not o.mask for o in objects)
    return {
        "source": split.source,
        "images": len(split.samples),
        "objects": len(labels or objects),
        "per_class": dict(Counter(labels or [item.name for item in objects])),
        "notes": dict(+notes),
    }


def summarise(
    layout: str, splits: Mapping[str, Split], pixel_range: PixelRange | None
) -> dict[str, Any]:
    summary: dict[str, Any] = {name: _counts(split) for name, split in splits.items()}
    held_out = any(split.held_out for split in splits.values())
    if (
        held_out and {"train", "val"} <= splits.keys()
    ):  # The reader's notes on the one file are given once.
        for note in splits["val"].notes:
            summary["val"]["notes"].pop(note, None)
    classes = list(
        all_classes(s for name, s in splits.items() if name != "test" or len(splits) == 1)
    )
    summary.update(held_out=held_out, pixel_range=pixel_range)
    return {"layout": layout, "classes": classes, **summary}


def _nearly_equal(names: Sequence[str]) -> list[str]:
    """Where a tool has labels typed each time, "Dog" and "dog." creep in."""
    keys = [unicodedata.normalize("NFKC", name).casefold().strip(" .,") for name in names]
    counts = Counter(keys)
    return [name for name, key in zip(names, keys, strict=True) if counts[key] > 1]


def describe(summary: Mapping[str, Any]) -> str:
    classes = summary["classes"]
    lines = [f"Layout: {summary['layout']}", f"Classes ({len(classes)}): {some_of(classes, 12)}"]
    if alike := _nearly_equal(classes):
        lines.append(f"These count as different classes, though spelt alike: {some_of(alike, 8)}")
    if summary["held_out"]:
        lines.append(
            f"No validation split: a fixed {HELD_OUT_SHARE:.0%} of the images is held out."
            + ("" if "train" in summary else " Only that is scored; --all-images scores all.")
        )
    if summary["pixel_range"]:
        low, high = summary["pixel_range"]
        lines.append(f"Images of more than 8 bits are scaled from {low:g} (black) to {high:g}.")
    for name in ("train", "val", "test"):
        if counts := summary.get(name):
            objects = (
                "" if counts["objects"] == counts["images"] else f", {counts['objects']} objects"
            )
            lines.append(f"{name}: {counts['images']} images{objects} ({counts['source']})")
            lines += [f"  {note}: {count}" for note, count in counts["notes"].items()]
            if absent := [label for label in classes if label not in counts["per_class"]]:
                lines.append(f"  classes with no example: {some_of(absent, 5)}")
    return "\n".join(lines)
