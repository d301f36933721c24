"""One scale for all of a data set's images that have more than 8 bits a channel."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..errors import UserError
from .images import deep_values

_MAY_BE_DEEP = (".png", ".tif", ".tiff", ".pgm")
_OPENED, _DECODED = 512, 64


def measure_pixel_range(paths: Iterable[str | Path]) -> tuple[float, float] | None:
    """The smallest usual range that holds a spread of the images; None if none is deep."""
    candidates = sorted(path for path in map(str, paths) if path.lower().endswith(_MAY_BE_DEEP))
    chosen = np.random.default_rng(0).permutation(len(candidates))[:_OPENED]
    ends, whole = [], True
    for index in chosen:
        with suppress(UserError):  # Checking the images will report it.
            values = deep_values(candidates[index])
            if values is not None and (values := values[np.isfinite(values)]).size:
                ends.append((float(values.min()), float(values.max())))
                whole &= values.dtype.kind != "f"
        if len(ends) == _DECODED:
            break
    if not ends:
        return None
    low, high = min(min(end[0] for end in ends), 0), max(end[1] for end in ends)
    if not whole and high < 2:
        return low, max(high, 1.0)
    # Sensors have an even number of bits.
    return low, 2 ** max(2 * math.ceil(math.log2(max(high, 0) + 1) / 2), 8)
