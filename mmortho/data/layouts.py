"""Recognising a data set's folder: its format, and its splits."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import UserError, some_of
from .folders import ROLES, files_in, subfolders
from .formats import FORMATS, coco
from .formats.coco_folders import is_certain
from .formats.yolo_settings import settings_of
from .listing import Listing
from .records import Found, Split
from .separation import leaked
from .sources import Source

_PER_IMAGE = ("yolo", "voc", "labelme")


@dataclass(frozen=True)
class Layout:
    name: str
    root: Path
    train: Source | None
    val: Source
    test: Source | None = None

    def scored(self, split: str | None) -> Source:
        if split == "test" and self.test is None:
            raise UserError(f"{self.root} has no test split with labels.")
        return self.test if split == "test" and self.test else self.val

    def without_leaks(self) -> "Layout":
        """Leave out of training the files that are scored too, unless those are all there is."""
        if self.train is None:
            return self
        training, scored = self.train.read().samples, list(self.val.read().samples)
        with suppress(UserError):  # A faulty test split is no reason not to train.
            scored += self.test.read().samples if self.test else []
        names = tuple(sample.file_name for sample in leaked(training, scored))
        if len(names) == len(training):
            self.train.read().notes["images that are scored too, which are all"] = len(names)
            return self
        return replace(self, train=replace(self.train, leave_out=names))


def require_shared_classes(train: Split, val: Split) -> None:
    if val.classes and set(train.classes).isdisjoint(val.classes):
        raise UserError(
            f"No class of {val.source} ({some_of(val.classes)}) is in the training data "
            f"({some_of(train.classes)}). Label it with those, or move it away so that some "
            "training images are held out."
        )


def _layout(root: Path, label_format: str, found: Found) -> Layout:
    """Choose the splits, or name the two readings and stop."""

    def sources(*roles: str | None) -> list[Source]:
        places = [place for role, place in found.places if role in roles]
        return [Source(p.images, p.annotations, p.subset, label_format) for p in places]

    def only(*roles: str | None) -> Source | None:
        if len(rivals := sources(*roles)) > 1:
            raise UserError(
                f"Either {rivals[0]} or {rivals[1]} could be the {roles[0]} split. Move one away, "
                "or name them so that one says train and the other val."
            )
        return rivals[0] if rivals else None

    train, val, tests = only("train", None), only("val") or only("test"), sources("test")
    if train and not val:
        train, val = replace(train, holdout="train"), replace(train, holdout="val")
    assert val is not None
    return Layout(found.name, root, train, val, tests[0] if len(tests) == 1 else None)


def _unwrapped(root: Path) -> Path:
    """An archive often unpacks to a folder that holds nothing but the data set's own."""
    inside = subfolders(root)
    if files_in(root) or len(inside) != 1 or inside[0].name.lower() in ROLES:
        return root
    has_settings = any(inside[0].glob("*.json")) or any(inside[0].glob("*.yaml"))
    return inside[0] if subfolders(inside[0]) or has_settings else root


def _detection_labels(listing: Listing, expected: bool) -> tuple[str, Found] | None:
    """A COCO file or a YOLO settings file speaks for the folder. Other formats must be alone."""
    in_coco = coco.find(listing, expected)
    if in_coco and is_certain(in_coco):
        return "coco", in_coco
    formats = ("yolo",) if settings_of(listing) and listing.labels(".txt") else _PER_IMAGE
    readings = [(name, found) for name in formats if (found := FORMATS[name].find(listing))]
    if len(readings) > 1:
        first, second = (found.name for _, found in readings[:2])
        raise UserError(f"{listing.root} has both {first} and {second} labels. Move one kind away.")
    return readings[0] if readings else in_coco and ("coco", in_coco)


def find_layout(folder: str | Path, task: str | None = None) -> Layout:
    """Find the splits of ``"detection"`` or ``"classification"`` data; by default, of either."""
    root = Path(folder).expanduser().absolute()
    if not root.is_dir():
        raise UserError(f"There is no folder at {folder}. Give the data set's unpacked folder.")
    listing = Listing.of(root := _unwrapped(root))
    if task != "classification" and (labels := _detection_labels(listing, task == "detection")):
        return _layout(root, *labels)
    if task != "detection":
        # Asking the formats would walk all of an ImageNet.
        signs = ("annotations/*.json", "*/_annotations.coco.json", "Annotations/*.xml")
        if any(any(root.glob(sign)) for sign in (*signs, "labels/**/*.txt", "*/labels/*.txt")):
            if task:
                raise UserError(f"{folder} holds detection data, which needs a detector.")
        elif found := FORMATS["class_folders"].find(listing):
            return _layout(root, "class_folders", found)
    if task == "classification":
        raise UserError(f"{folder} must hold a folder of images for each class, and has none.")
    raise UserError(
        f"{folder} has no COCO-format annotation file, and no YOLO, VOC or LabelMe files named as "
        f"its images are{'' if task else ', nor a folder per class'}. Give the folder that holds "
        "both the images and the labels."
    )
