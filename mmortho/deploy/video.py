"""Reading and writing a video, a frame at a time, with OpenCV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..errors import UserError
from ..files import Output
from .frames import Frame

_SUFFIXES = ".mp4 .m4v .mov .avi .mkv .webm .mpg .mpeg .wmv .ts .mts .m2ts .flv .3gp .ogv"


def is_video(source: object) -> bool:
    return (
        isinstance(source, Path)
        and source.suffix.lower() in _SUFFIXES.split()
        and not source.is_dir()
    )


class Video:
    def __init__(self, path: Path) -> None:
        self.path, self.read = path, 0
        self._capture = cv2.VideoCapture(str(path))
        if not path.is_file() or not self._capture.grab():
            raise UserError(f"{path} is missing, damaged, or not a video that OpenCV reads.")
        self.length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)  # As its header says
        self.rate = self._capture.get(cv2.CAP_PROP_FPS) or 25

    def frames(self) -> Iterator[Frame]:
        """Their ids count from 0."""
        try:
            is_whole, bgr = self._capture.retrieve()
            while is_whole:
                about = {"file_name": self.path.name, "frame": self.read}
                yield Frame(self.read, about, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
                self.read += 1
                is_whole, bgr = self._capture.read()
        finally:
            self._capture.release()


@contextmanager
def video_writer(output: Output, rate: float) -> Iterator[Callable[[Image.Image], None]]:
    """Yields the function that adds a frame."""
    writer, count = cv2.VideoWriter(), 0

    def add(picture: Image.Image) -> None:
        nonlocal count
        # The codec would cut an odd side short.
        picture = picture.crop(
            (0, 0, picture.width + picture.width % 2, picture.height + picture.height % 2)
        )
        if not count and not writer.open(str(scratch), writer.fourcc(*"mp4v"), rate, picture.size):
            raise UserError(f"OpenCV cannot write {output.path} at {rate:g} frames a second.")
        writer.write(cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR))
        count += 1

    with output.scratch(keep_suffix=True) as scratch:
        try:
            yield add
        finally:
            writer.release()
        # OpenCV reports no error, not even a full disk.
        if cv2.VideoCapture(str(scratch)).get(cv2.CAP_PROP_FRAME_COUNT) != count:
            raise UserError(f"{output.path} could not be written whole. Is the disk full?")
