"""Turning a label into a usable object."""

import math
from collections import Counter
from typing import Any

from pycocotools import mask as rle

from .records import Box, Mask, Object, Sample

# Rounding puts some of COCO's own boxes a hair past the edge; clipping those would move its scores.
_EDGE_TOLERANCE = 0.5


def read_box(values: object) -> Box:
    try:
        x, y, width, height = map(float, values if isinstance(values, list) else ())
    except (TypeError, ValueError):
        raise ValueError(f"bbox must be [x, y, width, height], got {values!r:.60}") from None
    if not math.isfinite(x + y + width + height):
        raise ValueError(f"bbox must be finite, got {values!r}")
    return x, y, width, height


def require_whole_runs(mask: Mask | None) -> None:
    """pycocotools trusts a compressed RLE to add up. Each count is 5-bit groups, low ones first."""
    if not isinstance(mask, dict):
        return
    counts: list[int] = []
    value = shift = 0
    for code in mask["counts"].encode():
        value |= (code - 48 & 31) << shift
        shift += 5
        if not code - 48 & 32:
            value -= (code - 48 & 16) << (shift - 4)  # The sign
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    height, width = mask["size"]
    if sum(counts) != height * width or min(counts, default=0) < 0:
        raise ValueError(f"its mask's counts do not add up to {width}x{height} pixels")


def read_mask(value: Any, size: tuple[int, int] | None) -> Mask | None:
    """Return valid polygons or a compressed RLE; None if there is no shape."""
    if not value:
        return None
    if isinstance(value, dict):
        height, width = map(int, value["size"])
        if size and size != (width, height):
            raise ValueError(
                "its mask is {}x{}, but its image is {}x{}".format(width, height, *size)
            )
        counts = value["counts"]
        if isinstance(counts, list):
            if sum(counts) != height * width or min(counts) < 0:
                raise ValueError(f"its mask's counts do not add up to {width}x{height} pixels")
            counts = rle.frPyObjects(value, height, width)["counts"].decode()
        if not isinstance(counts, str):
            raise ValueError("its mask's counts are neither a list nor a string")
        return {"size": [height, width], "counts": counts}
    if not isinstance(value, list):
        raise ValueError(f"segmentation must be polygons or an RLE, got {value!r:.60}")
    polygons = []
    for points in value if isinstance(value[0], list) else [value]:
        if len(points) % 2:
            raise ValueError("a polygon must be a flat list of x, y pairs")
        if len(points) >= 6:
            try:
                total = sum(points)
            except TypeError:
                total = sum(points := [float(point) for point in points])
            if not math.isfinite(total):
                raise ValueError("a polygon has a point that is not finite")
            polygons.append(points)
    return polygons or None


def as_rle(mask: Mask, size: tuple[int, int]) -> dict:
    return mask if isinstance(mask, dict) else rle.merge(rle.frPyObjects(mask, size[1], size[0]))


def mask_or_box(item: Object) -> Mask:
    x, y, width, height = item.box
    return item.mask or [[x, y, x + width, y, x + width, y + height, x, y + height]]


def mask_box(mask: Mask) -> Box:
    if isinstance(mask, dict):
        return read_box(rle.toBbox(mask).tolist())
    xs, ys = ([value for points in mask for value in points[axis::2]] for axis in (0, 1))
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def _enclosing(box: Box, degrees: float) -> Box:
    x, y, width, height = box
    cos, sin = (abs(round(part(math.radians(degrees)), 12)) for part in (math.cos, math.sin))
    wide, high = width * cos + height * sin, width * sin + height * cos
    return x + (width - wide) / 2, y + (height - high) / 2, wide, high


def make_object(
    name: str,
    box: Box | None,
    mask: Mask | None,
    size: tuple[int, int] | None,
    notes: Counter[str],
    crowd: bool = False,
    area: float = 0,
    rotation: float = 0,
) -> Object:
    """From a box, a mask or both, in any format. A box may turn, in degrees about its centre."""
    if box is None:
        assert mask is not None
        box = mask_box(mask)
    x, y, width, height = box
    if not math.isfinite(x + y + width + height + rotation):
        raise ValueError("its box is not finite")
    if width < 0 or height < 0:
        box = min(x, x + width), min(y, y + height), abs(width), abs(height)
        notes["boxes drawn backwards turned round"] += 1
    if rotation and not mask:
        box = _enclosing(box, rotation)
        notes["rotated boxes replaced by the box around them"] += 1
    if not area > 0 and mask and width and height and (size or isinstance(mask, dict)):
        area = float(rle.area(as_rle(mask, size or (0, 0))))
    return Object(name, box, area if area > 0 else box[2] * box[3], crowd, mask)


def fit_to_image(sample: Sample, notes: Counter[str]) -> None:
    """Clip the boxes to the image, if its size is known, and drop those with no area."""
    right, bottom = sample.size or (math.inf, math.inf)
    kept = []
    for item in sample.objects:
        x, y, width, height = item.box
        past_edge = max(-x, -y, x + width - right, y + height - bottom) > _EDGE_TOLERANCE
        if past_edge:
            width, height = min(x + width, right) - max(x, 0), min(y + height, bottom) - max(y, 0)
            box = (max(x, 0.0), max(y, 0.0), width, height)
            item = item._replace(box=box, area=min(item.area, width * height))
        if width <= 0 or height <= 0:
            notes["zero-size boxes dropped"] += 1
            continue
        if past_edge:
            notes["boxes clipped to the image"] += 1
        kept.append(item)
    sample.objects = kept
