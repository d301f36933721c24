"""Keeping what is scored apart from what is trained on."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from ..errors import UserError
from .records import Sample

HELD_OUT_SHARE = 0.2
_ROBOFLOW_COPY = re.compile(r"\.rf\.\w{32}")


def _photos(names: Sequence[str]) -> list[list[str]]:
    """Roboflow's augmented copies of each photo, together."""
    copies = defaultdict(list)
    for name in names:
        copies[_ROBOFLOW_COPY.sub("", name)].append(name)
    # Uploads that all had one name are no copies.
    return list(copies.values()) if len(copies) > 1 else [[name] for name in names]


def _lowest_hash(names: Sequence[str]) -> bytes:
    return min(hashlib.sha256(name.encode(errors="replace")).digest() for name in names)


def hold_out(samples: Sequence[Sample], part: str, split_copies: bool = False) -> list[Sample]:
    """The ``"train"`` or ``"val"`` part of data that has no validation split.

    A hash of the file name decides, so the parts do not depend on ids, order or the run's seed.
    Classification data is split class by class.
    """
    if part not in ("train", "val"):
        raise ValueError(f"holdout must be 'train', 'val' or None, got {part!r}")
    groups = defaultdict(list)
    for sample in samples:
        groups[sample.label].append(sample.file_name)
    held: set[str] = set()
    for names in groups.values():
        photos = sorted([[n] for n in names] if split_copies else _photos(names), key=_lowest_hash)
        held.update(*photos[: max(round(len(photos) * HELD_OUT_SHARE), len(photos) > 1)])
    if not held:
        raise UserError("There are too few images to hold some out for validation.")
    return [sample for sample in samples if (sample.file_name in held) == (part == "val")]


def _digest(path: str, most: int = -1) -> bytes:
    with open(path, "rb") as file:
        file.seek(0 if most < 0 else os.path.getsize(path) // 2)
        return hashlib.blake2b(file.read(most)).digest()


def _keyed(samples: Sequence[Sample], key: Callable[[str], object]) -> list[tuple[object, Sample]]:
    keyed = []
    for sample in samples:
        with suppress(OSError):  # Checking the images will report it.
            keyed.append((key(sample.path), sample))
    return keyed


def leaked(training: Sequence[Sample], scored: Sequence[Sample]) -> list[Sample]:
    """The training images whose very bytes are scored too. Few files are read whole."""
    for key in (os.path.getsize, lambda path: _digest(path, 4096), _digest):
        ours, theirs = _keyed(training, key), _keyed(scored, key)
        shared = {value for value, _ in ours} & {value for value, _ in theirs}
        training, scored = ([s for value, s in side if value in shared] for side in (ours, theirs))
    return list(training)
