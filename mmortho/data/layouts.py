"""Recognising how a data set's folder is arranged."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UserError
from .class_folders import subfolders
from .images import is_junk, walk_images
from .json_file import read_json
from .sources import Source

_ROLES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_ROLES |= dict.fromkeys(("val", "valid", "validation"), "val")


@dataclass(frozen=True)
class Layout:
    name: str
    root: Path
    train: Source | None
    val: Source


def split_role(name: str) -> str | None:
    """The split that a file's or a folder's name speaks of: "train", "val" or "test"."""
    roles = {_ROLES.get(word) for word in re.findall("[a-z]+", name.lower())} - {None}
    return roles.pop() if len(roles) == 1 else None


def _pair(name: str, root: Path, found: list[tuple[str | None, Source]]) -> Layout:
    """Choose the training and validation splits, or name the two readings and stop."""

    def only(*roles: str | None) -> Source | None:
        sources = [source for role, source in found if role in roles]
        if len(sources) > 1:
            first, second = (source.annotations or source.images for source in sources[:2])
            raise UserError(
                f"Either {first} or {second} could be the {roles[0]} split. Move one away, or name "
                "them so that one says train and the other val."
            )
        return sources[0] if sources else None

    train, val = only("train", None), only("val") or only("test")
    if train and not val:
        return Layout(name, root, replace(train, holdout="train"), replace(train, holdout="val"))
    assert val is not None
    return Layout(name, root, train, val)


def _annotation_files(root: Path, expected: bool) -> list[Path]:
    folders = [f for f in subfolders(root) if f.name.lower() == "annotations" or split_role(f.name)]
    files = [
        path
        for folder in (root, *folders)
        for path in sorted(folder.glob("*.[jJ][sS][oO][nN]"))
        if not is_junk(path.name)
    ]
    # COCO's own folder also holds captions and keypoints.
    files = [path for path in files if path.name.startswith("instances_")] or files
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


def _class_folders(root: Path) -> Layout:
    named = {f: _ROLES[f.name.lower()] for f in subfolders(root) if f.name.lower() in _ROLES}
    # A class may be called "train", so it takes class folders inside one of these to make splits.
    labelled = [f for f in named if any(any(walk_images(inner)) for inner in subfolders(f))]
    if not labelled and len(named) == len(subfolders(root)):
        raise UserError(f"{root} has neither a COCO-format annotation file nor a folder per class.")
    if not labelled:
        return _pair("a folder per class", root, [(None, Source(str(root)))])
    # A test folder often has no labels, and is then passed over.
    splits = [f for f in named if f in labelled or named[f] != "test"]
    return _pair("a folder per class", root, [(named[f], Source(str(f))) for f in splits])


def _unwrapped(root: Path) -> Path:
    """An archive often unpacks to a folder that holds nothing but the data set's own."""
    inside = [path for path in root.iterdir() if not is_junk(path.name)]
    if len(inside) != 1 or not inside[0].is_dir() or inside[0].name.lower() in _ROLES:
        return root
    return inside[0] if subfolders(inside[0]) or any(inside[0].glob("*.json")) else root


def find_layout(folder: str | Path, task: str | None = None) -> Layout:
    """Find the splits of ``"detection"`` or ``"classification"`` data; by default, of either."""
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        raise UserError(f"There is no folder at {folder}. Give the data set's unpacked folder.")
    root = _unwrapped(root)
    files = _annotation_files(root, task == "detection") if task != "classification" else []
    if not files and task == "detection":
        raise UserError(
            f"{folder} has no COCO-format annotation file: looked for *.json there, in "
            "annotations/, and in train/ and valid/. Give the folder that holds both the images "
            "and the labels, exported as COCO JSON."
        )
    if not files:
        if any(root.glob("annotations/*.json")) or any(root.glob("*/_annotations.coco.json")):
            raise UserError(f"{folder} holds detection data. Use a Faster or Mask R-CNN config.")
        return _class_folders(root)
    found = [(_file_role(root, p), Source(str(_image_folder(root, p)), str(p))) for p in files]
    return _pair(_tool_name(root, files[0]), root, found)
