"""Where a split lies, and reading it once for all who need it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..errors import UserError
from .class_folders import read_class_folders
from .coco import read_coco
from .image_paths import locate_images
from .images import check_images, image_size
from .objects import fit_to_image
from .records import Split, hold_out

_shared: list[dict["Source", Split]] = []


@contextmanager
def shared_reads() -> Iterator[None]:
    """Inside this block each source is read once. COCO's training file takes half a minute."""
    _shared.append(_shared[-1] if _shared else {})
    try:
        yield
    finally:
        _shared.pop()


def forget_shared_reads() -> None:
    """Release the memory once the data sets are built."""
    for cache in _shared:
        cache.clear()


@dataclass(frozen=True)
class Source:
    """A folder of images, with an annotation file or else with a folder for each class.

    ``holdout`` takes only the ``"train"`` or the ``"val"`` part; see :func:`hold_out`.
    """

    images: str
    annotations: str | None = None
    holdout: str | None = None

    def exists(self) -> bool:
        return os.path.exists(self.annotations or self.images)

    def _read_whole(self) -> Split:
        if not self.exists():
            raise UserError(f"There is no data at {self.annotations or self.images}.")
        if self.annotations is None:
            return read_class_folders(self.images)
        split = read_coco(self.annotations)
        if not split.samples or not split.classes:
            raise UserError(f"{self.annotations} lists no images, or no categories.")
        locate_images(split, self.images)
        unsized = [sample for sample in split.samples if sample.size is None]
        check_images([(sample.path, None) for sample in unsized])
        for sample in unsized:
            sample.size = image_size(sample.path)
            split.notes["image sizes filled in"] += 1
            fit_to_image(sample, split.notes)
        return split

    def read(self) -> Split:
        cache = _shared[-1] if _shared else {}
        whole = replace(self, holdout=None)
        if whole not in cache:
            cache[whole] = self._read_whole()
        split = cache[whole]
        if not self.holdout:
            return split
        return replace(split, samples=hold_out(split.samples, self.holdout), held_out=True)
