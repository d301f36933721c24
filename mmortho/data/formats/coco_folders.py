"""Finding a folder's COCO files, and the images of each."""

import os
from pathlib import Path

from ..folders import files_in, split_role, subfolders
from ..label_files import read_json
from ..listing import Listing, stem
from ..records import Found, Place
from . import labelme

_MANY = 3


def _annotation_files(listing: Listing, expected: bool) -> list[Path]:
    root = listing.root
    folders = [f for f in subfolders(root) if f.name.lower() == "annotations" or split_role(f.name)]
    files = [
        p for folder in (root, *folders) for p in files_in(folder) if p.suffix.lower() == ".json"
    ]
    # COCO's own folder also holds captions and keypoints.
    files = [path for path in files if path.name.startswith("instances_")] or files
    if len(files) > _MANY and labelme.find(listing):
        files = [path for path in files if stem(str(path)) not in listing.images_by_stem]
    roles = [_file_role(root, path) or "train" for path in files]
    # Opening a file is slow, so do it only where it may be some tool's results or settings.
    return [
        path
        for path, role in zip(files, roles, strict=True)
        if (roles.count(role) == 1 and path.parent != root)
        or (expected and len(files) == 1)
        or _is_coco(path)
    ]


def _is_coco(path: Path) -> bool:
    document = read_json(path)
    return isinstance(document, dict) and "images" in document and "categories" in document


def _in_split_folder(root: Path, path: Path) -> bool:
    return path.parent != root and split_role(path.parent.name) is not None


def _file_role(root: Path, path: Path) -> str | None:
    return split_role(path.parent.name if _in_split_folder(root, path) else path.stem)


def _image_folder(root: Path, path: Path) -> Path:
    if _in_split_folder(root, path):
        return path.parent
    subset, role = path.stem.removeprefix("instances_"), split_role(path.stem)
    parents = [parent for parent in (root, root / "images") if parent.is_dir()]
    folders = [folder for parent in parents for folder in subfolders(parent)]
    named = [folder for folder in folders if folder.name == subset]
    named += [folder for folder in folders if role and split_role(folder.name) == role]
    # The root serves for images/ too: names may or may not start with it, and both are found.
    return named[0] if named else root


def _tool_name(root: Path, path: Path) -> str:
    if path.name == "_annotations.coco.json":
        return "Roboflow"
    if path.name == "result.json":
        return "Label Studio"
    if path.parent.name == "annotations" and path.name.startswith("instances_"):
        return "CVAT" if (root / "images").is_dir() else "COCO 2017"
    return "COCO format"


def find(listing: Listing, expected: bool = False) -> Found | None:
    """If COCO data is ``expected``, a lone JSON file is taken, so that its faults are named."""
    root = listing.root
    if not (files := _annotation_files(listing, expected)):
        return None
    places = [(_file_role(root, p), Place(str(_image_folder(root, p)), str(p))) for p in files]
    return Found(_tool_name(root, files[0]), places)


def is_certain(found: Found) -> bool:
    """A stray JSON file in a split's folder may have been taken unopened."""
    files = [Path(str(place.annotations)) for _, place in found.places]
    return found.name != "COCO format" or any(map(_is_coco, sorted(files, key=os.path.getsize)))
