"""A data set's split, as every reader returns it."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Box = tuple[float, float, float, float]  # x, y, width, height
Mask = list[list[float]] | dict[str, Any]  # Polygons, or a compressed RLE
Id = int | float | str


class Object(NamedTuple):
    name: str
    box: Box
    area: float
    crowd: bool
    mask: Mask | None


@dataclass(slots=True)
class Sample:
    """An image, with its objects (detection) or its class name (classification)."""

    file_name: str
    path: str = ""
    id: Id | None = None
    size: tuple[int, int] | None = None
    objects: Sequence[Object] = ()
    label: str | None = None


@dataclass(frozen=True)
class Place:
    """Where a split lies: its images, and an annotation file or else the name of a subset."""

    images: str
    annotations: str | None = None
    subset: str | None = None

    def __str__(self) -> str:
        return self.annotations or (f"{self.images}: {self.subset}" if self.subset else self.images)


class Found(NamedTuple):
    """A format's answer to "is this folder mine?". A place with no role may be split further."""

    name: str
    places: list[tuple[str | None, Place]]


@dataclass
class Split:
    source: str
    classes: tuple[str, ...]
    samples: list[Sample]
    # What was dropped or mended, and how often.
    notes: Counter[str] = field(default_factory=Counter)
    # The file's category ids, by id_key.
    category_names: dict[str, str] = field(default_factory=dict)
    # Whether this is one part of data that has no validation split.
    held_out: bool = False
    role: str | None = None
    has_ids: bool = True  # Or else we have numbered its images and classes

    @property
    def has_masks(self) -> bool:
        return any(item.mask for sample in self.samples for item in sample.objects)

    def category_ids(self, classes: Sequence[str]) -> list[Id | None]:
        """The id that the annotation file gives to each class, or None."""
        ids: dict[str, Id] = {
            name: int(key) if key.isdecimal() else key for key, name in self.category_names.items()
        }
        return [ids.get(name) for name in classes]


def class_name(text: object) -> str:
    """macOS stores accents decomposed, so equal-looking names may differ until normalised."""
    return unicodedata.normalize("NFC", str(text)).strip()


def name_on_disk(text: str) -> str:
    """Data sets name their files in UTF-8, whatever encoding the locale gives Python."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


def name_from_disk(name: str) -> str:
    return os.fsencode(name).decode(errors="surrogateescape")


def id_key(value: object) -> str:
    """Ids match whether a tool wrote 7, 7.0 or "7"."""
    if value is None or isinstance(value, list | dict):
        raise TypeError(f"{value!r} is not an id")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
