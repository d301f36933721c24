"""What runs a model: PyTorch for a checkpoint, ONNX Runtime for an ``.onnx`` file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..data.pixel_range import PixelRange
from ..data.records import Id
from ..errors import UserError
from ..evaluation.entries import Prediction


class Prepared(NamedTuple):
    shape: tuple[int, ...]  # A gate would see padding, so only inputs of one shape share a batch.
    contents: Any


class Runtime(Protocol):
    """Both methods may be called from several threads."""

    classes: Sequence[str]
    category_ids: Sequence[Id]
    classifies: bool
    pixel_range: PixelRange | None
    device: str
    batch_size: int

    def prepare(self, bgr: np.ndarray) -> Prepared: ...

    def run(self, batch: Sequence[Prepared]) -> list[Prediction]: ...


def is_onnx(model: str | Path) -> bool:
    return str(model).lower().endswith(".onnx")


def refuse_for_onnx(options: Mapping[str, object]) -> None:
    if given := [name for name, value in options.items() if value]:
        raise UserError(f"An .onnx file is fixed at its export, so it takes no {given[0]}.")


def open_runtime(
    model: str | Path,
    config: str | Path | None,
    precision: str,
    device: str | None,
    image_size: int | None,
    overrides: Mapping[str, object] | None,
) -> Runtime:
    if not is_onnx(model):
        from .torch_runtime import TorchRuntime
        from .trained import Trained

        return TorchRuntime(Trained.load(model, config, image_size, overrides), precision, device)
    from .onnx_runtime import OnnxRuntime

    refuse_for_onnx({"config": config, "settings": overrides, "precision": precision != "fp32"})
    return OnnxRuntime(Path(model), device, image_size)
