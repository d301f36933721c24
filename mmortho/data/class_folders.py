"""Reading classification data: a folder for each class."""

import os
from pathlib import Path

from ..errors import UserError
from .images import is_image_name, is_junk, walk_files
from .records import Sample, Split, class_name, name_from_disk


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(e.path) for e in entries if e.is_dir() and not is_junk(e.name))


def read_class_folders(folder: str | Path) -> Split:
    split = Split(str(folder), (), [])
    start = len(os.path.join(Path(folder), ""))
    for path in walk_files(Path(folder)):
        relative = name_from_disk(path[start:]).replace(os.sep, "/")
        label, _, name = relative.partition("/")
        if not is_image_name(os.path.basename(path)):
            split.notes["files that are not images skipped"] += 1
        elif not name:
            split.notes["images outside any class folder skipped"] += 1
        else:
            split.samples.append(Sample(relative, path, label=class_name(label)))
    if not split.samples:
        raise UserError(f"{folder} must hold a folder of images for each class, and has none.")
    split.classes = tuple(sorted({str(sample.label) for sample in split.samples}))
    return split
