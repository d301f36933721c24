"""An exported model in int8, in ONNX's QDQ form, by ONNX Runtime's quantiser."""

import logging
import random
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from ..data.images import read_image
from ..data.layouts import Layout
from ..errors import UserError
from .onnx_runtime import OnnxRuntime
from .onnx_scores import Report, score_runtime, scored_split

_CALIBRATION_IMAGES = {"detection": 16, "classification": 128}
_MOST_LOST = 0.01
# A gate's sums and a head's last layer need their digits.
_ALWAYS_FLOAT = r"/(attn|wavelet|rpn_cls|rpn_reg|fc_cls|fc_reg|conv_logits|fc)(_\d+)?/"
# Each further step keeps more in float32, the cheapest first.
_KEPT = {
    "": "$^",
    "the heads": r"head(_\d+)?/|/backbone/(conv1|stem)",
    "the heads and the neck": r"(head|neck)(_\d+)?/|/backbone/(conv1|stem)",
    "all but the backbone's last two stages": r"^(?!.*layer[34])",
    "all but the backbone's last stage": r"^(?!.*layer4)",
}


class _Images(quantization.CalibrationDataReader):
    def __init__(self, images: Sequence[np.ndarray]) -> None:
        self.images: Iterator[np.ndarray] = iter(images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"image": image[None]} for image in self.images), None)


def _nodes_to_quantise(model: onnx.ModelProto, kept: str) -> list[str]:
    """The convolutions and products, and what joins them so that a map can stay in int8."""
    chosen = []
    outputs: set[str] = set()
    for node in model.graph.node:
        if re.search(f"{_ALWAYS_FLOAT}|{kept}", node.name):
            continue
        joins = node.op_type in ("Relu", "MaxPool") or (
            node.op_type == "Add" and "layer" in node.name
        )
        if node.op_type in ("Conv", "Gemm") or (joins and outputs.intersection(node.input)):
            chosen.append(node.name)
            outputs.update(node.output)
    return chosen


def quantise(model: bytes, images: Sequence[np.ndarray], kept: str = "") -> bytes:
    """``images`` are normalised (3, H, W) inputs, on which the ranges are measured."""
    graph = onnx.load_from_string(model)
    logging.disable(logging.WARNING)  # It advises a step that cannot handle free sizes.
    try:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model.onnx")).write_bytes(model)
            quantization.quantize_static(
                path,
                path,
                _Images(images),
                quantization.QuantFormat.QDQ,
                ["Conv", "Gemm", "Add", "Relu", "MaxPool"],
                per_channel=True,
                reduce_range=True,  # With full weights, CPUs that lack VNNI overflow.
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                nodes_to_quantize=_nodes_to_quantise(graph, _KEPT[kept]),
            )
            quantised = onnx.load(path)
    finally:
        logging.disable(logging.NOTSET)
    onnx.helper.set_model_props(quantised, {item.key: item.value for item in graph.metadata_props})
    return quantised.SerializeToString()


def _summary(report: Report) -> str:
    return ", ".join(f"{name} {value:.4f}" for name, value in report.main.items())


def quantise_and_check(model: bytes, layout: Layout, say: Callable[[str], None]) -> bytes:
    """Calibrate on training images, and keep the first form that scores as float32 does."""
    exact = OnnxRuntime(model, "cpu")
    if layout.train is None:
        raise UserError(f"{layout.root} has no training split to calibrate on.")
    samples, truth = layout.train.read().samples, scored_split(exact, layout)
    chosen = random.Random(0).sample(
        samples, min(len(samples), _CALIBRATION_IMAGES[exact.meta["task"]])
    )
    images = [exact.preprocessing(read_image(s.path, exact.pixel_range)) for s in chosen]
    wanted = score_runtime(exact, truth)
    say(f"float32, on {len(truth.samples)} validation images: {_summary(wanted)}")
    graph, tried = onnx.load_from_string(model), {0}  # No nodes would mean all to the quantiser.
    for kept in _KEPT:
        if (count := len(_nodes_to_quantise(graph, _KEPT[kept]))) in tried:
            continue
        tried.add(count)
        found = score_runtime(OnnxRuntime(smaller := quantise(model, images, kept), "cpu"), truth)
        say(f"int8{kept and f', with {kept} in float32'}: {_summary(found)}")
        if all(round(wanted.main[k] - found.main[k], 9) <= _MOST_LOST for k in wanted.main):
            return smaller
    raise UserError(
        f"Every int8 form loses more than {_MOST_LOST} on this data, so nothing was written. Few "
        "validation images make the scores noisy; or export without --int8."
    )
