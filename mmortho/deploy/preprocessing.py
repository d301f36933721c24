"""How an image becomes a model's input, as plain data that needs neither torch nor a host."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

INTERPOLATIONS: dict[str, dict[str, int]] = {
    "cv2": dict(bilinear=cv2.INTER_LINEAR, bicubic=cv2.INTER_CUBIC, area=cv2.INTER_AREA),
    "pillow": dict(bilinear=Image.Resampling.BILINEAR, bicubic=Image.Resampling.BICUBIC),
}


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre, order the channels, and normalise. Sizes are (width, height)."""

    channels: str
    mean: Sequence[float]
    std: Sequence[float]
    scale: Sequence[int] | None = None
    keep_ratio: bool = False  # If so, ``scale`` limits the longer and the shorter side.
    short_side: int | None = None  # In the place of ``scale``
    crop: Sequence[int] | None = None
    library: str = "cv2"
    interpolation: str = "bilinear"

    def _size(self, width: int, height: int) -> tuple[int, int]:
        if side := self.short_side:
            longer = int(side * max(width, height) / min(width, height))
            return (side, longer) if width < height else (longer, side)
        if not self.scale:
            return width, height
        if not self.keep_ratio:
            return self.scale[0], self.scale[1]
        zoom = min(max(self.scale) / max(width, height), min(self.scale) / min(width, height))
        return max(int(width * zoom + 0.5), 1), max(int(height * zoom + 0.5), 1)

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        return self.normalised(self.resized(bgr))

    def resized(self, pixels: np.ndarray) -> np.ndarray:
        size, method = (
            self._size(*pixels.shape[1::-1]),
            INTERPOLATIONS[self.library][self.interpolation],
        )
        if self.library == "pillow":
            pixels = np.array(Image.fromarray(pixels).resize(size, method))
        else:
            pixels = cv2.resize(pixels, size, interpolation=method)
        if not self.crop:
            return pixels
        left, top = (
            round(max(side - kept, 0) / 2) for side, kept in zip(size, self.crop, strict=True)
        )
        return pixels[top : top + self.crop[1], left : left + self.crop[0]]

    def normalised(self, bgr: np.ndarray) -> np.ndarray:
        """(3, H, W) floats, from resized bytes."""
        planes = cv2.split(bgr)[:: -1 if self.channels == "RGB" else 1]
        result = np.empty((3, *bgr.shape[:2]), np.float32)
        for target, plane, mean, std in zip(result, planes, self.mean, self.std, strict=True):
            cv2.LUT(plane, (np.arange(256, dtype=np.float32) - mean) / std, target)
        return result
