"""Running an exported file in ONNX Runtime. Neither torch nor any mm package is imported."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from ..data.mask_pasting import paste_mask
from ..errors import UserError
from ..evaluation.detections import Detections
from ..evaluation.entries import Prediction
from .preprocessing import Preprocessing
from .runtime import Prepared

ONNX_FORMAT = 1
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def _providers(device: str | None) -> list:
    kind, _, index = (device or "").partition(":")
    has_gpu = _CUDA in onnxruntime.get_available_providers()
    if kind not in ("", "cpu", "cuda") or not (index or "0").isdecimal():
        raise UserError(f"An .onnx file runs on cpu, cuda or cuda:N, got {device!r}.")
    if kind == "cuda" and not has_gpu:
        raise UserError("This ONNX Runtime has no GPU provider; install onnxruntime-gpu.")
    return [(_CUDA, {"device_id": int(index or 0)}), _CPU] if has_gpu and kind != "cpu" else [_CPU]


def open_session(model: Path | bytes, device: str | None) -> onnxruntime.InferenceSession:
    if isinstance(model, Path) and not model.is_file():
        raise UserError(f"There is no file at {model}. An .onnx model must be a local file.")
    options, providers = onnxruntime.SessionOptions(), _providers(device)
    options.log_severity_level = 3
    # Spinning threads would take the cores from the resizing and drawing between two runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        # As bytes, so that the file cannot name others for its weights to be read from.
        contents = model.read_bytes() if isinstance(model, Path) else model
        return onnxruntime.InferenceSession(contents, options, providers)
    except OSError:
        raise
    except Exception as error:  # Its errors share no narrower base.
        raise UserError(
            f"{model!s:.300} is truncated, damaged or not a whole ONNX model."
        ) from error


def _metadata(session: onnxruntime.InferenceSession, name: object) -> dict[str, Any]:
    meta = {}
    for key, text in session.get_modelmeta().custom_metadata_map.items():
        with suppress(ValueError):
            meta[key] = json.loads(text)
    again = "Write it again with `mmortho export CHECKPOINT model.onnx`."
    if "mmortho" not in meta:
        earlier = meta.keys() >= {"classes", "mean", "std", "image_size"}
        maker = (
            "by mmortho 0.1.0, which left out its input's size" if earlier else "by another tool"
        )
        raise UserError(f"{name} was exported {maker}. {again}")
    if meta["mmortho"] != ONNX_FORMAT:
        raise UserError(f"{name} was written by a newer mmortho. Upgrade to read it.")
    if meta["task"] == "features":
        raise UserError(f"{name} is a backbone alone, which predicts nothing. {again}")
    if "channels" not in meta:
        raise UserError(
            f"{name}'s model prepares its images by steps that only its checkpoint runs."
        )
    return meta


class OnnxRuntime:
    def __init__(
        self, model: Path | bytes, device: str | None = None, image_size: int | None = None
    ) -> None:
        self.session = open_session(model, device)
        self.meta = meta = _metadata(self.session, model)
        self.classes: Sequence[str] = tuple(meta["classes"])
        self.category_ids = meta["category_ids"]
        self.classifies, self.pixel_range = meta["task"] == "classification", meta["pixel_range"]
        self.preprocessing = Preprocessing(**{f.name: meta[f.name] for f in fields(Preprocessing)})
        if image_size and self.classifies:
            raise UserError("An .onnx classifier's crop is fixed; give export the --image-size.")
        if image_size:
            self.preprocessing = replace(self.preprocessing, scale=(image_size, image_size))
        on_gpu = _CUDA in self.session.get_providers()
        self.device = f"{'cuda' if on_gpu else 'cpu'} (ONNX Runtime)."
        if not on_gpu and device != "cpu" and _CUDA in onnxruntime.get_available_providers():
            self.device += " The GPU is left unused, as ONNX Runtime could not start on it."
        self.batch_size = 32 if self.classifies else 1

    def prepare(self, bgr: np.ndarray) -> Prepared:
        image = self.preprocessing(bgr)
        return Prepared(image.shape, (image, bgr.shape[:2]))

    def _detect(self, image: np.ndarray, size: tuple[int, int]) -> Detections:
        corners, scores, labels, *chances = self.session.run(None, {"image": image[None]})
        corners = corners / np.tile(np.divide(image.shape[:0:-1], size[::-1]), 2)
        found = Detections.from_corners(0, corners, scores, labels)
        if chances:
            pairs = zip(chances[0], corners.tolist(), strict=True)
            found.set_masks(
                [paste_mask(*pair, *size, self.meta["mask_threshold"]) for pair in pairs]
            )
        return found

    def run(self, batch: Sequence[Prepared]) -> list[Prediction]:
        if not self.classifies:
            return [self._detect(*item.contents) for item in batch]
        (logits,) = self.session.run(
            None, {"image": np.stack([item.contents[0] for item in batch])}
        )
        if self.meta["activation"] == "sigmoid":
            return list(1 / (1 + np.exp(-logits)))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return list(odds / odds.sum(1, keepdims=True))
