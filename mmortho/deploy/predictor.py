"""Pixels in, results out; and the files that may lie on either side."""

import json
import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data.pictures import Mark, claim_pictures, draw, save_picture
from ..errors import UserError
from ..evaluation.detections import Entry
from ..evaluation.entries import entries_of, marks_of
from ..files import Output, claim
from .frames import Frame, Pictures, frames_of, sources_of
from .runtime import open_runtime
from .stream import Seen, stream
from .video import Video, is_video, video_writer

Painter = Callable[[Seen, Sequence[Mark]], None]
# Calls that write to one folder take turns.
_WRITING: dict[Path, threading.Lock] = defaultdict(threading.Lock)


@dataclass
class Predictions:
    """``results`` are in COCO's results format, plus ``file_name`` and ``category_name``.

    Those of a video also have ``frame``. If they are written to a file, they are only counted.
    """

    results: list[Entry] = field(default_factory=list)
    images: int = 0
    unreadable: list[str] = field(default_factory=list)
    count: int = 0


@contextmanager
def _results_file(output: Output) -> Iterator[Callable[[Sequence[Entry]], None]]:
    with output.scratch() as scratch, scratch.open("w") as file:

        def add(entries: Sequence[Entry]) -> None:
            if entries:
                file.write(", " * (file.tell() > 1) + json.dumps(entries)[1:-1])

        file.write("[")
        yield add
        file.write("]")


def _picture_painter(frames: Sequence[Frame], folder: Path) -> Painter:
    paths = {f.about["file_name"]: f.source if isinstance(f.source, Path) else "" for f in frames}
    if any(folder in path.resolve().parents for path in paths.values() if isinstance(path, Path)):
        raise UserError(f"The pictures could overwrite the images in {folder}; write elsewhere.")
    outputs = claim_pictures(paths, folder)
    return lambda seen, marks: save_picture(
        draw(seen.pixels, marks), outputs[seen.frame.about["file_name"]]
    )


def _video_painter(video: Video, folder: Path, files: ExitStack) -> Painter:
    output = claim(folder / f"{video.path.stem}.mp4", "picture", [video.path])
    add = files.enter_context(video_writer(output, video.rate))
    return lambda seen, marks: add(draw(seen.pixels, marks, max(seen.pixels.shape[:2])))


class _NothingRead(Exception):
    """Leaves the outputs unwritten."""


class Predictor:
    """A trained detector or classifier, loaded once. Several threads may share it.

    Args:
        checkpoint: A path, a URL or ``hf://owner/repo/file``; or an ``.onnx`` file of ours.
        config: Needed only if the checkpoint holds no config.
        precision: ``"fp32"``, ``"bf16"`` or ``"fp16"``, as in :func:`mmortho.optimize`.
        device: By default the GPU, if there is one that runs the model.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        config: str | Path | None = None,
        *,
        precision: str = "fp32",
        device: str | None = None,
        image_size: int | None = None,
        cfg_options: Mapping[str, object] | None = None,
    ) -> None:
        self.runtime = open_runtime(checkpoint, config, precision, device, image_size, cfg_options)
        self.classes = self.runtime.classes

    def __call__(
        self,
        images: Pictures,
        out_dir: str | Path | None = None,
        *,
        batch_size: int | None = None,
        pictures: bool = True,
        score_threshold: float = 0.3,
    ) -> Predictions:
        """Predict on paths, folders, RGB arrays or Pillow images; or on one video.

        With ``out_dir``, also write ``results.json``, and a picture for each image or a drawn
        video. ``score_threshold`` only decides what is drawn.
        """
        if not isinstance(out_dir, str | os.PathLike | None):
            raise UserError("The second argument is a folder to write to. Give images in a list.")
        if not 0 <= score_threshold <= 1:
            raise UserError(f"The threshold must be from 0 to 1, got {score_threshold:g}.")
        sources, done = sources_of(images), Predictions()
        if len(sources) > 1 and any(map(is_video, sources)):
            raise UserError("Give a video by itself, since it gets a results file of its own.")
        video = Video(Path(str(sources[0]))) if sources and is_video(sources[0]) else None
        listed = [] if video else frames_of(sources)
        frames: Iterable[Frame] = video.frames() if video else listed
        length = video.length if video else len(listed)
        with suppress(_NothingRead), ExitStack() as files:
            keep: list[Callable] = [] if video and out_dir is not None else [done.results.extend]
            paint = None
            if out_dir is not None:
                files.enter_context(_WRITING[folder := Path(out_dir).resolve()])
                results = claim(folder / "results.json", "results")
                if pictures:
                    paint = (
                        _video_painter(video, folder, files)
                        if video
                        else _picture_painter(listed, folder)
                    )
                keep.append(files.enter_context(_results_file(results)))
            seen = stream(self.runtime, frames, length, batch_size, done.unreadable)
            self._hand_out(seen, keep, paint, score_threshold, done)
            if not done.images:
                raise _NothingRead
        if video and video.read < 0.99 * video.length - 1:
            done.unreadable.append(
                f"the end of {video.path}: {video.read} of {video.length} frames were read"
            )
        return done

    def _hand_out(
        self,
        all_seen: Iterable[Seen],
        keep: Sequence[Callable],
        paint: Painter | None,
        threshold: float,
        done: Predictions,
    ) -> None:
        with ThreadPoolExecutor(1) as pool:  # One thread, so that a video's frames stay in order.
            painting: deque[Future] = deque()
            for seen in all_seen:
                frame = seen.frame
                entries = entries_of(
                    seen.found, frame.image_id, self.classes, self.runtime.category_ids
                )
                for add in keep:
                    add([entry | frame.about for entry in entries])
                done.images, done.count = done.images + 1, done.count + len(entries)
                if paint:
                    painting.append(
                        pool.submit(paint, seen, marks_of(entries, self.classes, threshold))
                    )
                while len(painting) > self.runtime.batch_size:
                    painting.popleft().result()
            for picture in painting:
                picture.result()


def predict(
    checkpoint: str | Path, images: Pictures, out_dir: str | Path | None = None, **options: Any
) -> Predictions:
    """Load a model and run it once. ``options`` are those of :class:`Predictor`."""
    return Predictor(checkpoint, **options)(images, out_dir)
