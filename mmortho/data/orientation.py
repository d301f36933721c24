"""Labels that follow an image's stored orientation, where a model always sees it upright."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pycocotools import mask as rle

from .images import QUARTER_TURNS, Size, image_orientation
from .records import Box, Mask


@dataclass(frozen=True)
class Turn:
    """Swaps the axes of a frame of ``size``, then mirrors them as EXIF's ``orientation`` says."""

    orientation: int
    size: Size

    @classmethod
    def needed(cls, path: str | Path, labelled: Size | None, upright: Size) -> "Turn | None":
        """From the labels' frame to the upright one. Only unequal sizes tell the two apart."""
        if labelled is None or labelled == upright or labelled != upright[::-1]:
            return None
        orientation = image_orientation(path)
        return cls(orientation, labelled) if orientation in QUARTER_TURNS else None

    @property
    def back(self) -> "Turn":
        return Turn({6: 8, 8: 6}.get(self.orientation, self.orientation), self.size[::-1])

    def points(self, flat: Sequence[float]) -> list[float]:
        ys, xs = np.asarray(flat, float).reshape(-1, 2).T
        if self.orientation in (6, 7):
            xs = self.size[1] - xs
        if self.orientation in (7, 8):
            ys = self.size[0] - ys
        return np.column_stack([xs, ys]).ravel().tolist()

    def box(self, box: Sequence[float]) -> Box:
        x, y, width, height = box
        x1, y1, x2, y2 = self.points([x, y, x + width, y + height])
        return min(x1, x2), min(y1, y2), height, width

    def mask(self, mask: Mask) -> Mask:
        if not isinstance(mask, dict):
            return [self.points(polygon) for polygon in mask]
        pixels = rle.decode(mask).T
        if self.orientation in (6, 7):
            pixels = pixels[:, ::-1]
        if self.orientation in (7, 8):
            pixels = pixels[::-1]
        turned = rle.encode(np.asfortranarray(pixels))
        return {**turned, "counts": turned["counts"].decode()}
