"""The values that become black and white, in images of more than 8 bits a channel."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

# Empty is by the type: integers run to 65535, and floats to 255. None is each image's own.
PixelRange = Sequence[float]


def _ends(values: np.ndarray) -> tuple[float, float]:
    """Without a value far from all others: -9999 for missing data, or a few hot pixels."""
    low, high = float(values.min()), float(values.max())
    if (between := values[(values > low) & (values < high)]).size:
        least, most = float(between.min()), float(between.max())
        if low < 0 and least - low > 10 * (high - least):
            low = least
        if (values == high).mean() < 0.01 and high - most > 10 * (most - low):
            high = most
    return low, high


def range_of(images: Iterable[np.ndarray]) -> tuple[float, float] | None:
    """The smallest usual range that holds these images' values."""
    ends, whole = [], True
    for image in images:
        if (values := image[np.isfinite(image)]).size:
            ends.append(_ends(values))
            whole = whole and bool((values % 1 == 0).all())
    if not ends:
        return None
    low, high = min(end[0] for end in ends), max(end[1] for end in ends)
    if high / 2 < low < high:  # Far from zero, as temperatures in kelvin are
        return low, high
    low, high = min(low, 0), max(high, 0)
    if high <= 1 or not whole:
        return low, max(high, 1.0)
    return low, 2 ** max(2 * math.ceil(math.log2(high + 1) / 2), 8)  # Sensors' bits are even.


def lies_outside(values: np.ndarray, pixel_range: PixelRange) -> bool:
    """Whether scaling by this range would leave next to nothing of the picture."""
    low, high = pixel_range
    is_unit_scaled = high >= 256 and 0 < values.max() <= 1 and (values % 1 != 0).any()
    return bool(is_unit_scaled or ((values > high) | ((values < low) & (low > 0))).mean() > 0.9)


def as_bytes(values: np.ndarray, pixel_range: PixelRange | None) -> np.ndarray:
    pixel_range = range_of([values]) if pixel_range is None else pixel_range
    low, high = pixel_range or (0, 256 if values.dtype.kind == "f" else 2**16)
    scaled = (np.nan_to_num(values.astype(np.float64), nan=low).clip(low, high) - low) / (
        high - low
    )
    return (256 * scaled).clip(0, 255).astype(np.uint8)
