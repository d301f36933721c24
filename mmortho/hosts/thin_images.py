"""Answers OpenCV's error for a very thin image, whose short side mmcv rounds down to nothing."""

from functools import wraps
from types import ModuleType


def keep_a_pixel(geometry: ModuleType) -> None:
    scale_size = geometry._scale_size

    @wraps(scale_size)
    def at_least_one(size: tuple[int, int], scale: float | tuple[float, float]) -> tuple[int, ...]:
        return tuple(max(side, 1) for side in scale_size(size, scale))

    geometry._scale_size = at_least_one  # type: ignore[attr-defined]
