"""Finding the file behind each ``file_name`` of an annotation file."""

import os
import re
from collections import defaultdict
from functools import cached_property
from urllib.parse import unquote

from ..errors import UserError
from .folders import walk_files
from .records import Split, class_name, name_from_disk, name_on_disk


def _parts_from_end(path: str) -> list[str]:
    return re.split(r"[\\/=]", class_name(path).casefold())[::-1]


class ImageFinder:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], list[str]]:
        """Every file, under each ending of its path: name, folder/name, and so on."""
        index = defaultdict(list)
        for path in walk_files(self.folder):
            parts = _parts_from_end(name_from_disk(path[len(self.folder) :]))
            for length in range(1, len(parts) + 1):
                index[tuple(parts[:length])].append(path)
        return index

    def search(self, file_name: str) -> str | None:
        """The file whose path shares the longest ending with ``file_name``."""
        for name in (file_name, unquote(file_name)):
            parts = _parts_from_end(name)
            for length in range(len(parts), 0, -1):
                found = self._by_name.get(tuple(parts[:length]), [])
                if len(found) > 1:
                    raise UserError(
                        f"The image {file_name} could be {found[0]} or {found[1]}. "
                        "Put its folder in its file_name."
                    )
                if found:
                    return found[0]
        return None


def locate_images(split: Split, folder: str) -> None:
    """Set each sample's path. One that is not found keeps its literal path, to be reported."""
    finder, lost = ImageFinder(folder), []
    for sample in split.samples:
        if not sample.file_name:
            raise UserError(f'{split.source}: the image with id {sample.id} has no "file_name".')
        name = name_on_disk(sample.file_name.replace("\\", "/"))
        usual = [os.path.join(folder, name), os.path.join(folder, "images", name)]
        sample.path = next(filter(os.path.isfile, usual), "")
        if not sample.path:
            sample.path = usual[0]
            lost.append(sample)
    # A missing a/1.jpg must not borrow b/1.jpg, which has labels of its own.
    taken = {os.path.normpath(sample.path) for sample in split.samples} if lost else set()
    for sample in lost:
        path = finder.search(sample.file_name)
        if path and os.path.normpath(path) not in taken:
            sample.path = path
            taken.add(os.path.normpath(path))
            split.notes["images found under another path"] += 1
