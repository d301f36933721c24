"""A YOLO data set's class names and splits: from its YAML, or from its lists and folders.

Nothing else of the YAML is used, so its ``download`` script never runs.
"""

import os
import re
from pathlib import Path

import yaml

from ...errors import UserError
from ..folders import ROLES, is_image_name
from ..image_paths import ImageFinder
from ..label_files import read_bytes, read_lines
from ..listing import Listing
from ..records import class_name, name_on_disk
from ..sharing import shared
from .per_image import Subsets, subsets_by_folder

_NAME_FILES = (f"{os.sep}classes.txt", ".names", "_darknet.labels")


def _read_yaml(path: str) -> dict:
    try:
        # This loader builds only strings, so a class called "no" or "010" keeps its name.
        settings = yaml.load(read_bytes(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise UserError(f"{path} is not valid YAML: {reason}") from None
    return settings if isinstance(settings, dict) else {}


def settings_of(listing: Listing) -> tuple[str, dict] | None:
    """The YAML file that names the classes, and what it says."""
    files = [p for p in listing.ending_in(".yaml", ".yml") if os.sep not in listing.relative(p)]
    usual = [path for path in files if Path(path).stem.lower() in ("data", "dataset")]
    found = [(path, s) for path in usual or files if "names" in (s := _read_yaml(path))]
    if len(found) > 1 and found[0][1] != found[1][1]:
        raise UserError(f"Either {found[0][0]} or {found[1][0]} could be meant. Move one away.")
    return found[0] if found else None


def _names_in_yaml(path: str, names: object) -> list[str]:
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (isinstance(names, list) and all(n and isinstance(n, str) for n in names)):
        raise UserError(f"{path}: names must be a list, or a map from 0, 1, 2, ... to a name.")
    return names


def class_names(listing: Listing) -> list[str]:
    if settings := settings_of(listing):
        return list(map(class_name, _names_in_yaml(settings[0], settings[1]["names"])))
    lists = {
        tuple(class_name(line) for _, line in read_lines(path)): path
        for path in listing.ending_in(*_NAME_FILES)
    }
    if len(lists) > 1:
        raise UserError("{} and {} name different classes. Keep one.".format(*lists.values()))
    return list(next(iter(lists), ()))


def _listed(listing: Listing, path: str | Path) -> list[str]:
    finder = shared(("finder", listing.root), lambda: ImageFinder(str(listing.root)))
    images = []
    for number, line in read_lines(path):
        if not (image := is_image_name(os.path.basename(line)) and finder.search(line)):
            raise UserError(f"{path}, line {number}: there is no image {line} in {listing.root}.")
        images.append(image)
    return images


def _named(listing: Listing, entry: str) -> list[str] | None:
    """The images of a folder or a list. The path may be another machine's: an ending serves."""
    parts = [
        part for part in re.split(r"[\\/]", name_on_disk(entry)) if part not in ("", ".", "..")
    ]
    endings = [parts[start:] for start in range(len(parts))]
    # "val/images" must not shrink to another split's "images".
    roles = [part for part in parts if part.lower() in ROLES][-1:]
    endings = [e for e in endings if {*roles} <= {*e} or [listing.root.name] == roles]
    for ending in endings or [[]]:
        path = listing.root.joinpath(*ending)
        if path.is_file():
            return _listed(listing, path)
        if path.is_dir():
            start = os.path.join(path, "")
            return [image for image in listing.images if image.startswith(start)]
    return None


def _in_yaml(listing: Listing, path: str, settings: dict) -> Subsets:
    subsets: dict[str | None, list[str]] = {}
    for key in settings.keys() & ROLES.keys():
        entries = settings[key] if isinstance(settings[key], list) else [settings[key]]
        for entry in (e for e in entries if isinstance(e, str) and e not in ("", "null", "~")):
            if images := _named(listing, entry):
                subsets.setdefault(ROLES[key], []).extend(images)
            elif ROLES[key] == "train" or _has_split(listing, ROLES[key]):
                raise UserError(
                    f"{path} gives {key}: {entry}, but {listing.root} has no such images."
                )
    return subsets


def _has_split(listing: Listing, role: str) -> bool:
    """Roboflow names all three splits, even those that the export lacks."""
    return any(listing.role(image) == role for image in listing.labels(".txt"))


def _subsets(listing: Listing) -> Subsets:
    labels = listing.labels(".txt")
    subsets = dict(_in_yaml(listing, *settings) if (settings := settings_of(listing)) else {})
    if not subsets:
        texts = {listing.relative(path).lower()[:-4]: path for path in listing.ending_in(".txt")}
        lists = {ROLES.get(name.removeprefix("autosplit_")): path for name, path in texts.items()}
        subsets = {role: _listed(listing, path) for role, path in lists.items() if role}
    if not subsets:  # Beside labelled images, one without a label file shows no objects.
        folders = set(map(os.path.dirname, labels))
        beside = (image for image in listing.images if os.path.dirname(image) in folders)
        subsets = dict(subsets_by_folder(listing, beside))
    subsets = {role: sorted(set(images)) for role, images in subsets.items()}
    for role in {"val", "test"} & subsets.keys():
        is_unlabelled = labels.keys().isdisjoint(subsets[role])
        if is_unlabelled and role == "val":
            raise UserError(f"No validation image has a label file, such as {subsets[role][0]}.")
        if is_unlabelled or subsets[role] == subsets.get("train"):
            del subsets[role]
    return subsets


def subsets_of(listing: Listing) -> Subsets:
    return shared(("yolo", listing.root), lambda: _subsets(listing))
