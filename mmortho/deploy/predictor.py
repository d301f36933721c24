"""Running a trained model on image files."""

import json
import os
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mmengine.dataset import pseudo_collate
from mmengine.model import BaseModel
from mmengine.structures import BaseDataElement
from tqdm import tqdm

from ..data.folders import walk_images
from ..data.images import QUARTER_TURNS, image_orientation, read_image
from ..data.pictures import Mark, claim_pictures, draw, save_picture
from ..errors import UserError
from ..evaluation.detections import Entry
from ..evaluation.entries import entries_of, marks_of
from ..files import Output, claim
from ..hosts.devices import choose_device
from ..speed import optimize
from ..speed.masks import predict_run_lengths
from .inputs import Preparer
from .trained import Trained

Images = str | Path | Iterable[str | Path]


@dataclass
class Predictions:
    """``results`` are in COCO's results format, plus ``file_name`` and ``category_name``."""

    results: list[Entry] = field(default_factory=list)
    images: int = 0
    unreadable: list[str] = field(default_factory=list)


class _Input(NamedTuple):
    image_id: int
    about: Entry  # What each of its results says of the file
    pixels: np.ndarray
    data: dict[str, Any]


def _list_images(images: Images) -> dict[str, Path]:
    """Each image, by its path below the folder that holds them all."""
    given = [Path(p).absolute() for p in ([images] if isinstance(images, str | Path) else images)]
    paths: list[Path] = []
    for path in given:
        paths += map(Path, walk_images(path)) if path.is_dir() else [path]
    if not paths:
        raise UserError(f"There are no images in {', '.join(map(str, given))}.")
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in given])
    return {path.relative_to(root).as_posix(): path for path in paths}


def _claim_pictures(paths: Mapping[str, Path], folder: Path) -> dict[str, Output]:
    if any(folder in path.resolve().parents for path in paths.values()):
        raise UserError(f"The pictures could overwrite the images in {folder}; write elsewhere.")
    return claim_pictures(paths, folder)


def _image_ids(names: Sequence[str]) -> Sequence[int]:
    """The numbers that name the files, as in COCO, or else 1, 2, 3, ..."""
    numbers = [int(stem) for name in names if (stem := Path(name).stem).isdecimal()]
    return numbers if len(set(numbers)) == len(names) else range(1, len(names) + 1)


def _save(pixels: np.ndarray, marks: Sequence[Mark], output: Output) -> None:
    save_picture(draw(pixels, marks), output)


class Predictor:
    """A trained detector or classifier, loaded once and called on image files or folders.

    Args:
        checkpoint: A path, a URL or ``hf://owner/repo/file``.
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
        trained = Trained.load(checkpoint, config, image_size, cfg_options)
        self.classes, self.category_ids = trained.classes, trained.category_ids
        self.classifies, self.pixel_range = trained.classifies, trained.run.pixel_range
        self.prepare = Preparer(trained.cfg)
        self.device = choose_device(device, detects=not self.classifies)
        if self.device.is_fallback:
            warnings.warn(self.device.remark, stacklevel=2)
        self.model: BaseModel = optimize(trained.model.to(self.device.device), precision)
        predict_run_lengths(self.model)

    def __call__(
        self,
        images: Images,
        out_dir: str | Path | None = None,
        *,
        batch_size: int | None = None,
        pictures: bool = True,
        score_threshold: float = 0.3,
    ) -> Predictions:
        """Predict; with ``out_dir``, also write ``results.json`` and a picture for each image.

        ``score_threshold`` only decides what is drawn.
        """
        folder = None if out_dir is None else Path(out_dir).resolve()
        paths = _list_images(images)
        drawn = _claim_pictures(paths, folder) if folder and pictures else {}
        results = claim(folder / "results.json", "results") if folder else None
        on_cpu = self.device.device.type == "cpu"
        batch_size = batch_size or (32 if self.classifies else 1 if on_cpu else 4)
        done = Predictions()
        with ThreadPoolExecutor(2) as pool:
            inputs = self._inputs(paths, pool, batch_size, done.unreadable)
            saving: deque[Future] = deque()
            for item, sample in self._predictions(inputs, batch_size):
                entries = entries_of(sample, item.image_id, self.classes, self.category_ids)
                done.results += [entry | item.about for entry in entries]
                done.images += 1
                if output := drawn.get(item.about["file_name"]):
                    marks = marks_of(entries, self.classes, score_threshold)
                    saving.append(pool.submit(_save, item.pixels, marks, output))
                while len(saving) > batch_size:
                    saving.popleft().result()
            for picture in saving:
                picture.result()
        if results and done.images:
            results.write(json.dumps(done.results))
        return done

    def _inputs(
        self, paths: Mapping[str, Path], pool: ThreadPoolExecutor, ahead: int, faults: list[str]
    ) -> Iterator[_Input]:
        def load(image_id: int, name: str) -> _Input:
            pixels = read_image(paths[name], self.pixel_range)
            about: Entry = {"file_name": name}
            if (orientation := image_orientation(paths[name])) in QUARTER_TURNS:
                about |= {"orientation": orientation, "image_size": list(pixels.shape[1::-1])}
            return _Input(image_id, about, pixels, self.prepare(pixels))

        jobs = (pool.submit(load, *job) for job in zip(_image_ids(list(paths)), paths, strict=True))
        pending = deque(islice(jobs, ahead))
        for _ in tqdm(paths, unit="image", disable=None, leave=False):
            pending.extend(islice(jobs, 1))
            try:
                yield pending.popleft().result()
            except UserError as error:
                faults.append(str(error))

    def _predictions(
        self, inputs: Iterator[_Input], batch_size: int
    ) -> Iterator[tuple[_Input, BaseDataElement]]:
        # A gate would see the padding, so only images of one size share a batch.
        for _, group in groupby(inputs, key=lambda item: item.data["inputs"].shape):
            while batch := list(islice(group, batch_size)):
                samples = self.model.test_step(pseudo_collate([item.data for item in batch]))
                yield from zip(batch, samples, strict=True)


def predict(
    checkpoint: str | Path, images: Images, out_dir: str | Path | None = None, **options: Any
) -> Predictions:
    """Load a checkpoint and run it on an image, a folder or a list of them.

    ``options`` are those of :class:`Predictor`.
    """
    return Predictor(checkpoint, **options)(images, out_dir)
