"""Pasting a box's small mask into its image as run lengths, without ever making the whole image."""

import math

import numpy as np
from pycocotools import mask as rle

_PIXELS_AT_ONCE = 2**22


def _stretch(start: float, end: float, side: int, cells: int) -> tuple[int, np.ndarray]:
    """The first pixel that the box reaches, and each pixel's bilinear weights on the cells."""
    first = max(math.floor(start) - 1, 0)
    pixels = np.arange(first, min(math.ceil(end) + 1, side)) + 0.5
    places = (pixels - start) / max(end - start, 1e-6) * cells - 0.5
    return first, (1 - abs(places[:, None] - np.arange(cells))).clip(min=0).astype(np.float32)


def paste_mask(
    chances: np.ndarray, box: list[float], height: int, width: int, threshold: float
) -> dict:
    """The compressed RLE of ``chances``, stretched over the box (x1, y1, x2, y2)."""
    left, across = _stretch(box[0], box[2], width, chances.shape[1])
    top, down = _stretch(box[1], box[3], height, chances.shape[0])
    stretched = (down @ chances).T
    step = max(_PIXELS_AT_ONCE // max(len(down), 1), 1)
    edges = [np.empty(0, np.int64)]
    for start in range(0, len(across), step):
        inside = across[start : start + step] @ stretched >= threshold
        columns, rows = np.diff(inside, prepend=False, append=False).nonzero()
        edges.append((left + start + columns) * height + top + rows)
    # A run that ends one column and starts the next is a single run.
    places, repeats = np.unique(np.concatenate(edges), return_counts=True)
    counts = np.diff([0, *places[(repeats == 1) & (places < height * width)], height * width])
    return rle.frPyObjects({"size": [height, width], "counts": counts.tolist()}, height, width)
