"""LabelMe: a JSON file for each image."""

import math
from collections import Counter

from ...errors import UserError
from ..images import Size
from ..label_files import each_entry, read_json
from ..listing import Listing
from ..objects import make_object, mask_box, read_mask
from ..records import Found, Object, Place, Split, class_name
from .per_image import found, labelled_subsets, read_subset, size_of

_NO_AREA = ("point", "points", "line", "linestrip")
_CIRCLE = [(math.cos(n * math.pi / 16), math.sin(n * math.pi / 16)) for n in range(32)]


def find(listing: Listing) -> Found | None:
    first = next(iter(listing.labels(".json").values()), None)
    page = first and read_json(first)
    if not isinstance(page, dict) or "shapes" not in page:
        return None
    return found("LabelMe", listing, labelled_subsets(listing, ".json"))


def _outline(kind: str, points: list[tuple[float, float]]) -> list[float]:
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        points = [(x + radius * cos, y + radius * sin) for cos, sin in _CIRCLE]
    elif kind in ("rectangle", "mask"):
        xs, ys = zip(*points, strict=True)
        points = [(min(xs), min(ys)), (max(xs), min(ys)), (max(xs), max(ys)), (min(xs), max(ys))]
    elif kind not in ("polygon", "rotation", "oriented_rectangle"):
        raise ValueError(f"its shape_type {kind!r} is unknown")
    return [value for point in points for value in point]


def _read_file(path: str, image: str, notes: Counter[str]) -> tuple[Size, list[Object]]:
    page = read_json(path)
    if not isinstance(page, dict) or not isinstance(page.get("shapes"), list):
        raise UserError(f'{path} is not a LabelMe file: it has no list of "shapes".')
    try:
        size = size_of(image, page.get("imageWidth"), page.get("imageHeight"))
    except UserError:
        raise
    except (ValueError, OverflowError):
        raise UserError(f"{path}: imageWidth and imageHeight must be numbers.") from None
    # Shapes with one label and one group_id are the parts of one object.
    parts: dict[tuple[str, object], list[tuple[str, list[float]]]] = {}

    def add(shape: dict) -> None:
        kind, name = shape.get("shape_type") or "polygon", class_name(shape["label"] or "")
        if not name:
            raise ValueError("its label is empty")
        points = [(float(x), float(y)) for x, y in shape["points"]]
        if kind in _NO_AREA or len(points) < 2 + (kind == "polygon"):
            notes["points and lines skipped"] += 1
            return
        if name in ("__ignore__", "_background_"):
            notes["shapes labelled __ignore__ or _background_ skipped"] += 1
            return
        read_mask(outline := _outline(kind, points), size)
        group = object() if shape.get("group_id") is None else shape["group_id"]
        parts.setdefault((name, group), []).append((kind, outline))

    each_entry(path, "shapes", page["shapes"], add)
    objects = []
    for (name, _), shapes in parts.items():
        drawn = [outline for kind, outline in shapes if kind not in ("rectangle", "mask")]
        outlines = drawn or [outline for _, outline in shapes]
        objects.append(make_object(name, mask_box(outlines), drawn or None, size, notes))
    return size, objects


def read(place: Place) -> Split:
    subsets = labelled_subsets(Listing.of(place.images), ".json")
    return read_subset(place, subsets, ".json", _read_file)
