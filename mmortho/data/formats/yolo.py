"""YOLO: a text file for each image, with a class and a box or a polygon on each line."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import UserError
from ..images import Size, image_size
from ..label_files import read_bytes, read_lines
from ..listing import Listing
from ..objects import make_object
from ..records import Found, Object, Place, Split
from .per_image import found, read_subset
from .yolo_settings import class_names, settings_of, subsets_of

_FARTHEST = 1.5  # A box may stick out of its image, but a larger value is no share of it.


def find(listing: Listing) -> Found | None:
    if not (labels := listing.labels(".txt")):
        return None
    if not class_names(listing):
        first = next(filter(None, map(read_bytes, labels.values())), b"")
        if not re.match(rb"\W*\d+(\s+[-\d.e]+){4}", first):  # Captions, for example
            return None
        raise UserError(
            f"{listing.root} has YOLO labels, but nothing names their classes. Add a classes.txt "
            "with one name on each line, or a data.yaml."
        )
    return found("YOLO", listing, subsets_of(listing))


@dataclass
class _Reader:
    names: Sequence[str]
    has_keypoints: bool

    def _object(self, line: str, size: Size, notes: Counter[str]) -> Object:
        try:
            index, *values = map(float, line.split())
        except ValueError:
            raise ValueError(f"expected numbers with spaces between, got {line[:60]!r}") from None
        if not (index.is_integer() and 0 <= index < len(self.names)):
            raise ValueError(
                f"its class is {index:g}, but those named are 0 to {len(self.names) - 1}"
            )
        values = values[:4] if self.has_keypoints else values
        if len(values) < 4 or len(values) % 2:
            raise ValueError(
                f"expected a class, then a box or a polygon, got {len(values) + 1} numbers"
            )
        if not math.isfinite(sum(values)) or max(map(abs, values)) > _FARTHEST:
            raise ValueError(
                f"its values must be from 0 to 1, not pixels, nor keypoints that no kpt_shape "
                f"announces; got {line[:60]!r}"
            )
        # Rounding takes away the noise that would tip a box over the limit of a size class.
        pixels = [round(value * size[place % 2], 3) for place, value in enumerate(values)]
        if len(pixels) > 4:
            return make_object(self.names[int(index)], None, [pixels], size, notes)
        x, y, width, height = pixels
        box = x - width / 2, y - height / 2, width, height
        return make_object(self.names[int(index)], box, None, size, notes)

    def __call__(self, path: str, image: str, notes: Counter[str]) -> tuple[Size, list[Object]]:
        size, objects = image_size(image), []
        for number, line in read_lines(path):
            try:
                objects.append(self._object(line, size, notes))
            except ValueError as error:
                raise UserError(f"{path}, line {number}: {error}.") from None
        return size, objects


def read(place: Place) -> Split:
    listing = Listing.of(place.images)
    names, settings = class_names(listing), settings_of(listing)
    reader = _Reader(names, settings is not None and "kpt_shape" in settings[1])
    return read_subset(place, subsets_of(listing), ".txt", reader, names)
