"""The inputs of a prediction, each with a name and an id: files, arrays and Pillow images."""

import io
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..data.folders import walk_images
from ..data.images import QUARTER_TURNS, image_orientation, read_image
from ..data.pixel_range import PixelRange
from ..data.records import Id
from ..errors import UserError
from ..evaluation.detections import Entry

Picture = str | Path | np.ndarray | Image.Image
Pictures = Picture | Iterable[Picture]
_DECODING = threading.Lock()


@dataclass
class Frame:
    image_id: Id
    about: Entry  # What each of its results says of it
    source: Path | np.ndarray | Image.Image  # An array is RGB.

    def pixels(self, pixel_range: PixelRange | None) -> np.ndarray:
        """Upright BGR."""
        if isinstance(self.source, np.ndarray):
            return cv2.cvtColor(self.source, cv2.COLOR_RGB2BGR)
        pixels = read_image(self.source, pixel_range, strict=True)
        if (
            isinstance(self.source, Path)
            and (turn := image_orientation(self.source)) in QUARTER_TURNS
        ):
            self.about |= {"orientation": turn, "image_size": list(pixels.shape[1::-1])}
        return pixels


def _loaded(picture: Image.Image) -> Image.Image:
    try:
        with _DECODING:  # Pillow decodes an opened file on first use, which threads cannot share.
            return picture.copy()
    except (OSError, ValueError, AssertionError, AttributeError) as error:
        raise UserError(f"This Pillow image is damaged, or its file is closed: {error}") from None


def _checked(picture: object, may_change: bool) -> Path | np.ndarray | Image.Image:
    if isinstance(picture, str | os.PathLike):
        return Path(picture).absolute()
    if isinstance(picture, Image.Image) and min(picture.size):
        return _loaded(picture)
    if isinstance(picture, np.ndarray):
        if picture.dtype == np.uint8 and picture.shape[2:] == (3,) and picture.size:
            return picture.copy() if may_change else picture
        got = f"{picture.dtype} of shape {picture.shape}. Give several in a list"
        raise UserError(f"An array must be RGB, as uint8 of shape (height, width, 3); got {got}.")
    raise UserError(f"An image is a path, an RGB array or a Pillow image; got {picture!r:.60}.")


def sources_of(pictures: Pictures) -> list[Path | np.ndarray | Image.Image]:
    """A generator may fill one buffer again and again, so what it yields is copied."""
    is_one = hasattr(pictures, "shape") or isinstance(pictures, str | bytes | io.IOBase)
    if is_one or not isinstance(pictures, Iterable):
        return [_checked(pictures, False)]
    return [_checked(picture, not isinstance(pictures, Sequence)) for picture in pictures]


def _image_ids(names: Sequence[str]) -> Sequence[int]:
    """The numbers that name the files, as in COCO, or else 1, 2, 3, ..."""
    numbers = [int(stem) for name in names if (stem := Path(name).stem).isdecimal()]
    return numbers if len(set(numbers)) == len(names) else range(1, len(names) + 1)


def frames_of(sources: Sequence[Path | np.ndarray | Image.Image]) -> list[Frame]:
    """A file is named by its path below the folder that holds them all; pixels, by their place."""
    paths = [source for source in sources if isinstance(source, Path)]
    root = os.path.commonpath([p if p.is_dir() else p.parent for p in paths]) if paths else ""
    named: dict[str, Path | np.ndarray | Image.Image] = {}
    for place, source in enumerate(sources, start=1):
        if not isinstance(source, Path):
            named[f"image-{place}"] = source
            continue
        for path in map(Path, walk_images(source)) if source.is_dir() else [source]:
            named[path.relative_to(root).as_posix()] = path
    if not named:
        places = ", ".join(map(str, paths)) or "an empty list"
        raise UserError(f"There are no images in {places}. A video is named by itself.")
    numbered = zip(_image_ids(list(named)), named.items(), strict=True)
    return [Frame(number, {"file_name": name}, source) for number, (name, source) in numbered]
