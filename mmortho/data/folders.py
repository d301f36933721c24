"""What a data set's folder holds, without what systems, editors and our own commands left there."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..files import LEDGER, our_outputs

_IMAGE_SUFFIXES = ".jpg .jpeg .jfif .png .bmp .tif .tiff .webp .ppm .pgm .gif"
_IMAGE_ENDINGS = tuple(_IMAGE_SUFFIXES.split())
ROLES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
ROLES |= dict.fromkeys(("val", "valid", "validation"), "val")


def split_role(name: str) -> str | None:
    """The split that a file's or a folder's name speaks of: "train", "val" or "test"."""
    roles = {ROLES.get(word) for word in re.findall("[a-z]+", name.lower())} - {None}
    return roles.pop() if len(roles) == 1 else None


def is_junk(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "__pycache__", "work_dirs")


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_IMAGE_ENDINGS) and not is_junk(name)


def _is_work_folder(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, "last_checkpoint"))


def _holds_only_outputs(folder: Path) -> bool:
    return (folder / LEDGER).exists() and not any(walk_files(folder))


def files_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        names = {entry.name for entry in entries if entry.is_file() and not is_junk(entry.name)}
    return [folder / name for name in sorted(names - our_outputs(folder, names))]


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        found = [Path(e.path) for e in entries if e.is_dir() and not is_junk(e.name)]
    return sorted(f for f in found if not _is_work_folder(str(f)) and not _holds_only_outputs(f))


def walk_files(folder: str | Path) -> Iterator[str]:
    """Yield the user's files below ``folder``, sorted, following each link once."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        start = os.path.join(parent, "")
        folders[:] = sorted(f for f in folders if not is_junk(f) and not _is_work_folder(start + f))
        ours = our_outputs(Path(parent), names) if LEDGER in names else ()
        yield from (start + n for n in sorted(names) if not is_junk(n) and n not in ours)


def walk_images(folder: str | Path) -> Iterator[str]:
    return (path for path in walk_files(folder) if path.lower().endswith(_IMAGE_ENDINGS))
