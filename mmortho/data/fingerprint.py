"""Recognising a data set later, wherever it has moved, from a few hashes that give nothing away."""

import hashlib
import heapq
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

_SAMPLED_IMAGES = 32


class Fingerprint(TypedDict):
    labels: str  # Of every image's name and labels, in any order
    images: list[str]  # "name:contents" of the images whose names hash lowest


def _hash(contents: bytes) -> str:
    return hashlib.blake2b(contents, digest_size=8).hexdigest()


def _name_hash(path: str) -> str:
    return _hash(os.fsencode(os.path.basename(path)))


def _image_hash(path: str) -> str:
    contents = Path(path).read_bytes() if os.path.isfile(path) else b""
    return f"{_name_hash(path)}:{_hash(contents)}"


def fingerprint(images: Iterable[tuple[str, object]]) -> Fingerprint:
    """From each image's path and its labels."""
    total, named = 0, []
    for path, labels in images:
        total += int(key := _hash(ascii((os.path.basename(path), labels)).encode()), 16)
        named.append((_name_hash(path), key, path))
    sampled = heapq.nsmallest(_SAMPLED_IMAGES, named)
    return {"labels": f"{total:x}", "images": sorted(_image_hash(path) for *_, path in sampled)}


def shares_images(known: Fingerprint, paths: Iterable[str]) -> bool:
    names = {entry.partition(":")[0] for entry in known["images"]}
    return any(_image_hash(p) in known["images"] for p in paths if _name_hash(p) in names)
