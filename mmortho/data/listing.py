"""A folder's files, and which label file belongs to which image."""

import os
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

from ..errors import UserError
from .folders import is_image_name, split_role, walk_files
from .records import class_name, name_from_disk
from .sharing import shared

_MASK_FOLDERS = {"SegmentationClass", "SegmentationObject"}  # Pascal VOC's, named as the photos are
_role_of_name = cache(split_role)


def stem(path: str) -> str:
    return class_name(path.rpartition(os.sep)[2].rpartition(".")[0])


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
        images = filter(is_image_name, map(self.relative, self.files))
        start = os.path.join(self.root, "")
        return [start + name for name in images if _MASK_FOLDERS.isdisjoint(name.split(os.sep))]

    @cached_property
    def images_by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.images:
            found[stem(path)].append(path)
        return dict(found)

    def relative(self, path: str) -> str:
        return path[self._start :]

    def name(self, path: str) -> str:
        """As an annotation file would give it."""
        return name_from_disk(self.relative(path)).replace(os.sep, "/")

    def _folders(self, path: str) -> list[str]:
        return self.relative(path).split(os.sep)[:-1]

    def role(self, path: str) -> str | None:
        return next(filter(None, map(_role_of_name, reversed(self._folders(path)))), None)

    def _closeness(self, label: str, image: str) -> tuple[int, int] | None:
        """How many folders' names they share, and how few they do not. None across splits."""
        roles = self.role(label), self.role(image)
        if all(roles) and roles[0] != roles[1]:
            return None
        ours, theirs = set(self._folders(label)), set(self._folders(image))
        return len(ours & theirs), -len(ours ^ theirs)

    def _pair(self, suffix: str) -> dict[str, str]:
        labels_by_stem = defaultdict(list)
        for path in self.ending_in(suffix):
            labels_by_stem[stem(path)].append(path)
        pairs: dict[str, str] = {}
        for name, labels in labels_by_stem.items():
            images = self.images_by_stem.get(name, ())
            options = [(c, a, b) for a in labels for b in images if (c := self._closeness(a, b))]
            while options:
                best, label, image = max(options)
                for closeness, other_label, other_image in options:
                    if closeness == best and (other_label == label) != (other_image == image):
                        raise UserError(
                            f"Either {label} goes with {image}, or {other_label} with "
                            f"{other_image}. Rename one, or move it away."
                        )
                pairs[image] = label
                options = [each for each in options if each[1] != label and each[2] != image]
        return dict(sorted(pairs.items()))

    def labels(self, suffix: str) -> dict[str, str]:
        """By image: the label file of its stem, in whichever folder is most like the image's."""
        if suffix not in self._pairs:
            self._pairs[suffix] = self._pair(suffix)
        return self._pairs[suffix]
