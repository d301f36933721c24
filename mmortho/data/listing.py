"""A folder's files, and which label file belongs to which image."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ..errors import UserError
from .folders import ROLES, is_image_name, walk_files
from .records import class_name, name_from_disk
from .sharing import shared

# Words that say what a folder holds, but not which part of the data
_PHOTOS = {"images", "image", "imgs", "img", "jpegimages", "photos"}
_KINDS = _PHOTOS | {"labels", "label", "annotations", "xml", "xmls", "json", "txt"}


@cache
def _role_of_name(folder: str) -> str | None:
    """So "train2017" and "obj_train_data" are splits, but "test_tube" is not."""
    words = set(re.findall("[a-z]+", folder.lower())) - _KINDS - {"obj", "data", "set", "split"}
    return ROLES.get(words.pop()) if len(words) == 1 else None


def stem(path: str) -> str:
    return class_name(path.rpartition(os.sep)[2].rpartition(".")[0])


def _grouped(paths: Iterable[str], key: Callable[[str], Any]) -> dict[Any, list[str]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return dict(groups)


class Listing:
    """The folder is walked once, when first asked."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._start = len(os.path.join(root, ""))
        self._pairs: dict[str, dict[str, str]] = {}

    @staticmethod
    def of(root: str | Path) -> "Listing":
        return shared(("listing", str(root)), lambda: Listing(Path(root).absolute()))

    @cached_property
    def files(self) -> list[str]:
        return list(walk_files(self.root))

    def ending_in(self, *endings: str) -> list[str]:
        return [path for path in self.files if path.lower().endswith(endings)]

    @cached_property
    def images(self) -> list[str]:
        return [path for path in self.files if is_image_name(os.path.basename(path))]

    @cached_property
    def images_by_stem(self) -> dict[str, list[str]]:
        return _grouped(self.images, stem)

    def relative(self, path: str) -> str:
        return path[self._start :]

    def name(self, path: str) -> str:
        """As an annotation file would give it."""
        return name_from_disk(self.relative(path)).replace(os.sep, "/")

    def _folders(self, path: str) -> list[str]:
        return self.relative(path).split(os.sep)[:-1]

    def role(self, path: str) -> str | None:
        return next(filter(None, map(_role_of_name, reversed(self._folders(path)))), None)

    def _closeness(self, label: str, image: str) -> tuple[bool, int, int] | None:
        """A photo comes before a mask of its name; then folders in common count. None if apart."""
        roles = self.role(label), self.role(image)
        if all(roles) and roles[0] != roles[1]:
            return None
        ours, theirs = ({name.lower() for name in self._folders(path)} for path in (label, image))
        return bool(theirs & _PHOTOS), len(ours & theirs), -len(ours ^ theirs)

    def _closest(self, labels: Iterable[str], images: Sequence[str]) -> dict[str, str]:
        pairs = {}
        options = [(c, a, b) for a in labels for b in images if (c := self._closeness(a, b))]
        while options:
            best, label, image = max(options)
            for closeness, other_label, other_image in options:
                if closeness == best and (other_label == label) != (other_image == image):
                    raise UserError(
                        f"Either {label} goes with {image}, or {other_label} with {other_image}. "
                        "Rename one, or move it away."
                    )
            pairs[image] = label
            options = [each for each in options if each[1] != label and each[2] != image]
        return pairs

    def _place(self, path: str) -> tuple[str, ...]:
        return (*(name for name in self._folders(path) if name.lower() not in _KINDS), stem(path))

    def _pair(self, suffix: str) -> dict[str, str]:
        """Most files pair by their place. Only the rest are looked for by their stem alone."""
        pairs: dict[str, str] = {}
        labels = self.ending_in(suffix)
        for key in (self._place, stem):
            if not labels:
                break
            images = _grouped((image for image in self.images if image not in pairs), key)
            for name, own in _grouped(labels, key).items():
                rivals = images.get(name, [])
                is_plain = len(own) == len(rivals) == 1 and key is not stem
                pairs |= {rivals[0]: own[0]} if is_plain else self._closest(own, rivals)
            labels = sorted({*labels} - {*pairs.values()})
        return dict(sorted(pairs.items()))

    def labels(self, suffix: str) -> dict[str, str]:
        """By image: the label file of its stem, in whichever folder is most like the image's."""
        if suffix not in self._pairs:
            self._pairs[suffix] = self._pair(suffix)
        return self._pairs[suffix]
