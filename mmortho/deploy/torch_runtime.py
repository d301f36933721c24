"""Running a checkpoint in PyTorch."""

import threading
import warnings
from collections.abc import Sequence

import numpy as np
from mmengine.dataset import pseudo_collate

from ..evaluation.entries import Prediction, prediction_of
from ..hosts.devices import choose_device
from ..speed import optimize
from ..speed.masks import predict_run_lengths
from .host_pipeline import Preparer
from .runtime import Prepared
from .trained import Trained


class TorchRuntime:
    def __init__(self, trained: Trained, precision: str, device: str | None) -> None:
        self.classes: Sequence[str] = trained.classes
        self.category_ids: Sequence = trained.category_ids
        self.classifies, self.pixel_range = trained.classifies, trained.run.pixel_range
        self._prepare = Preparer(trained.cfg)
        choice = choose_device(device, detects=not self.classifies)
        if choice.is_fallback:
            warnings.warn(choice.remark, stacklevel=4)
        self.device = str(choice)
        self.batch_size = 32 if self.classifies else 1 if choice.device.type == "cpu" else 4
        self.model = optimize(trained.model.to(choice.device), precision)
        predict_run_lengths(self.model)
        self._turn = threading.Lock()  # Some heads keep state on themselves during a pass.

    def prepare(self, bgr: np.ndarray) -> Prepared:
        data = self._prepare(bgr)
        return Prepared(tuple(data["inputs"].shape), data)

    def run(self, batch: Sequence[Prepared]) -> list[Prediction]:
        with self._turn:
            samples = self.model.test_step(pseudo_collate([item.contents for item in batch]))  # type: ignore[operator]
        return list(map(prediction_of, samples))
