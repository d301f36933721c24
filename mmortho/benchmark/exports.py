"""Prediction by an exported detector, in ONNX Runtime or in OpenVINO."""

import io
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from ..catalog import CUSTOM_CONFIG, HEADLINE_CONFIG
from ..deploy.onnx_export import trace_detector
from ..deploy.onnx_runtime import open_session
from ..deploy.preprocessing import Preprocessing
from ..deploy.quantisation import quantise
from .models import Step, build, detection_batch, detector_prediction
from .plan import Job


def _runner(model: bytes, job: Job) -> Callable[[np.ndarray], object]:
    if job.contender.runtime == "OpenVINO":
        import openvino

        core, exact = openvino.Core(), {"INFERENCE_PRECISION_HINT": "f32"}
        return core.compile_model(core.read_model(io.BytesIO(model)), "CPU", exact)
    session = open_session(model, "cpu")
    return lambda image: session.run(None, {"image": image})


def prediction(job: Job) -> Step:
    if job.stock:
        return detector_prediction(job)
    model, cfg = build(job, CUSTOM_CONFIG if job.contender.custom else HEADLINE_CONFIG)
    for name, module in model.backbone.named_modules():  # As after the warm start
        if (
            isinstance(module, nn.Linear)
            and name.endswith("fc2")
            and not module.weight.requires_grad
        ):
            nn.init.zeros_(module.weight)
    for name, parameter in model.named_parameters():
        if name.endswith(
            "bias"
        ):  # The exporter would merge equal ones, which no trained model has.
            parameter.data += 1e-3 * torch.randn_like(parameter)
    pixels = Preprocessing("RGB", cfg.model.data_preprocessor.mean, cfg.model.data_preprocessor.std)

    def image(number: int, shrink: int) -> np.ndarray:
        bgr = detection_batch(number, 1, shrink)["inputs"][0].permute(1, 2, 0)
        return pixels.normalised(bgr.contiguous().numpy())

    file = trace_detector(model.eval()).SerializeToString()
    run = _runner(quantise(file, [image(0, 4)]) if job.contender.int8 else file, job)

    def step(number: int) -> None:
        run(image(number, job.shrink)[None])

    return step
