"""Running a trained model on image files."""

import json
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.device import get_device
from tqdm import tqdm

from ..data.drawing import Mark, draw
from ..data.images import read_image, walk_images
from ..errors import UserError
from ..evaluation.detections import Detections
from ..files import written_aside
from ..speed import optimize
from .inputs import Preparer
from .trained import Trained

Images = str | Path | Iterable[str | Path]
_TOP_CLASSES = 5


@dataclass
class Predictions:
    """``results`` are in COCO's results format, plus ``file_name`` and ``category_name``."""

    results: list[dict[str, Any]] = field(default_factory=list)
    images: int = 0
    unreadable: list[str] = field(default_factory=list)


class _Input(NamedTuple):
    image_id: int
    name: str
    pixels: np.ndarray
    data: dict[str, Any]


def _list_images(images: Images, out_dir: Path | None) -> dict[str, Path]:
    """Each image, by its path below the folder that holds them all."""
    given = [Path(p).absolute() for p in ([images] if isinstance(images, str | Path) else images)]
    paths = []
    for path in given:
        # Pictures drawn earlier may lie inside the folder.
        inside = out_dir is not None and path.resolve() in out_dir.parents
        found = map(Path, walk_images(path)) if path.is_dir() else [path]
        paths += [p for p in found if not (inside and out_dir in p.resolve().parents)]
    if not paths:
        raise UserError(f"There are no images in {', '.join(map(str, given))}.")
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in given])
    if out_dir is not None and any(out_dir in path.resolve().parents for path in paths):
        raise UserError(f"The pictures could overwrite the images in {out_dir}; write elsewhere.")
    return {path.relative_to(root).as_posix(): path for path in paths}


def _image_ids(names: Sequence[str]) -> Sequence[int]:
    """The numbers that name the files, as in COCO, or else 1, 2, 3, ..."""
    numbers = [int(stem) for name in names if (stem := Path(name).stem).isdecimal()]
    return numbers if len(set(numbers)) == len(names) else range(1, len(names) + 1)


class Predictor:
    """A trained detector or classifier, loaded once and called on image files or folders.

    Args:
        checkpoint: A path, a URL or ``hf://owner/repo/file``.
        config: Needed only if the checkpoint holds no config.
        precision: ``"fp32"``, ``"bf16"`` or ``"fp16"``, as in :func:`mmortho.optimize`.
        device: By default the GPU, if there is one.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        config: str | Path | None = None,
        *,
        precision: str = "fp32",
        device: str | None = None,
        image_size: int | None = None,
        cfg_options: Mapping[str, Any] | None = None,
    ) -> None:
        trained = Trained.load(checkpoint, config, image_size, cfg_options)
        self.classes, self.category_ids = trained.classes, trained.category_ids
        self.classifies = trained.classifies
        self.prepare = Preparer(trained.cfg)
        try:
            model = trained.model.to(torch.empty(0, device=device or get_device()).device)
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"Cannot use the device {device!r}: {str(error).splitlines()[0]}"
            ) from error
        self.model: Any = optimize(model, precision)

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
        paths = _list_images(images, folder if pictures else None)
        on_cpu = next(self.model.parameters()).is_cpu
        batch_size = batch_size or (32 if self.classifies else 1 if on_cpu else 4)
        done = Predictions()
        with ThreadPoolExecutor(2) as pool:
            inputs = self._inputs(paths, pool, batch_size, done.unreadable)
            saving: deque[Future] = deque()
            for item, sample in self._predictions(inputs, batch_size):
                entries = self._entries(item, sample)
                done.results += entries
                done.images += 1
                if folder and pictures:
                    saving.append(pool.submit(self._save, item, entries, folder, score_threshold))
                while len(saving) > batch_size:
                    saving.popleft().result()
            for picture in saving:
                picture.result()
        if folder and done.images:
            with written_aside(folder / "results.json") as scratch:
                scratch.write_text(json.dumps(done.results))
        return done

    def _inputs(
        self, paths: Mapping[str, Path], pool: ThreadPoolExecutor, ahead: int, faults: list[str]
    ) -> Iterator[_Input]:
        def load(image_id: int, name: str) -> _Input:
            pixels = read_image(paths[name])
            return _Input(image_id, name, pixels, self.prepare(pixels))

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
    ) -> Iterator[tuple[_Input, Any]]:
        # A gate would see the padding, so only images of one size share a batch.
        for _, group in groupby(inputs, key=lambda item: item.data["inputs"].shape):
            while batch := list(islice(group, batch_size)):
                samples = self.model.test_step(pseudo_collate([item.data for item in batch]))
                yield from zip(batch, samples, strict=True)

    def _entries(self, item: _Input, sample: Any) -> list[dict[str, Any]]:
        if self.classifies:
            scores, labels = sample.pred_score.topk(min(_TOP_CLASSES, len(self.classes)))
            entries = [
                {"image_id": item.image_id, "category_id": self.category_ids[label], "score": score}
                for label, score in zip(labels.tolist(), scores.tolist(), strict=True)
            ]
        else:
            found = Detections.from_prediction(item.image_id, sample.pred_instances)
            entries, labels = found.as_results(self.category_ids), found.labels
        return [
            {**entry, "file_name": item.name, "category_name": self.classes[label]}
            for entry, label in zip(entries, labels.tolist(), strict=True)
        ]

    def _save(self, item: _Input, entries: list[dict], folder: Path, threshold: float) -> None:
        shown = entries[:1] if self.classifies else [e for e in entries if e["score"] >= threshold]
        marks = [
            Mark(
                self.classes.index(entry["category_name"]),
                f"{entry['category_name']} {entry['score']:.2f}",
                entry.get("bbox"),
                entry.get("segmentation"),
            )
            for entry in shown
        ]
        path = folder / (item.name if item.name.endswith(".jpg") else f"{item.name}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        draw(item.pixels, marks).save(path, quality=92)


def predict(
    checkpoint: str | Path, images: Images, out_dir: str | Path | None = None, **options: Any
) -> Predictions:
    """Load a checkpoint and run it on an image, a folder or a list of them.

    ``options`` are those of :class:`Predictor`.
    """
    return Predictor(checkpoint, **options)(images, out_dir)
