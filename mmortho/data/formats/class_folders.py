"""Classification data: a folder for each class."""

import os
from pathlib import Path

from ...errors import UserError
from ..folders import ROLES, is_image_name, subfolders, walk_files, walk_images
from ..listing import Listing
from ..records import Found, Place, Sample, Split, class_name, name_from_disk

_NAME = "a folder per class"


def find(listing: Listing) -> Found | None:
    root = listing.root
    named = {f: ROLES[f.name.lower()] for f in subfolders(root) if f.name.lower() in ROLES}
    # A class may be called "train", so it takes class folders inside one of these to make splits.
    labelled = [f for f in named if any(any(walk_images(inner)) for inner in subfolders(f))]
    if not labelled:
        return (
            Found(_NAME, [(None, Place(str(root)))]) if len(named) < len(subfolders(root)) else None
        )
    # A test folder often has no labels, and is then passed over.
    splits = [f for f in named if f in labelled or named[f] != "test"]
    return Found(_NAME, [(named[folder], Place(str(folder))) for folder in splits])


def read(place: Place) -> Split:
    folder = place.images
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
