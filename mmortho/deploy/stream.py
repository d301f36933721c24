"""Frames through a runtime, in batches, while threads read the next ones."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ..errors import UserError
from ..evaluation.entries import Prediction
from .frames import Frame
from .runtime import Prepared, Runtime


class Seen(NamedTuple):
    frame: Frame
    pixels: np.ndarray
    found: Prediction


def stream(
    runtime: Runtime,
    frames: Iterable[Frame],
    count: int,
    batch_size: int | None = None,
    faults: list[str] | None = None,
) -> Iterator[Seen]:
    """Unreadable files are noted in ``faults``, if it is given. ``count`` sizes the bar."""
    batch_size = batch_size or runtime.batch_size

    def load(frame: Frame) -> tuple[Frame, np.ndarray, Prepared]:
        return frame, (pixels := frame.pixels(runtime.pixel_range)), runtime.prepare(pixels)

    def loaded(pool: ThreadPoolExecutor) -> Iterator[tuple[Frame, np.ndarray, Prepared]]:
        jobs = (pool.submit(load, frame) for frame in frames)
        pending = deque(islice(jobs, batch_size))
        with tqdm(total=count or None, unit="image", disable=None, leave=False, delay=1) as bar:
            while pending:
                pending.extend(islice(jobs, 1))
                try:
                    yield pending.popleft().result()
                except UserError as error:
                    if faults is None:
                        raise
                    faults.append(str(error))
                bar.update()

    with ThreadPoolExecutor(2) as pool:
        for _, group in groupby(loaded(pool), key=lambda item: item[2].shape):
            while batch := list(islice(group, batch_size)):
                own_frames, pixels, prepared = zip(*batch, strict=True)
                yield from map(Seen, own_frames, pixels, runtime.run(prepared))
