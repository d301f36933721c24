"""Work on whole models. Each function takes a job and returns its step, given the round."""

import zlib
from collections.abc import Callable
from typing import Any

import mmdet.models  # noqa: F401 (before the clock starts)
import torch
from mmdet.structures import DetDataSample
from mmengine.config import Config
from mmengine.model import BaseModel
from mmengine.optim import build_optim_wrapper
from mmengine.structures import InstanceData
from mmpretrain.structures import DataSample
from torch import Tensor, nn

from .. import backbones, engine  # noqa: F401 (before the clock starts)
from ..catalog import CUSTOM_CONFIG, HEADLINE_CONFIG
from ..settings import Options, build_model, configure
from ..speed import accelerate, detection, optimize
from ..speed.accelerate import to_float32
from ..speed.compilation import compile_trunk
from ..speed.precision import DTYPES
from .baseline import add_attention
from .plan import MODELS, Job, image_size

Step = Callable[[int], Any]


def _seed_weights(model: BaseModel) -> None:
    """The same weights for every contender, since the proposals decide what RoIAlign costs."""
    for name, part in model.named_children():
        torch.manual_seed(0)
        if name != "backbone" and hasattr(part, "init_weights"):
            part.init_weights()
    for name, module in model.backbone.named_modules():
        torch.manual_seed(zlib.crc32(name.encode()))
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight)
        elif isinstance(module, nn.BatchNorm2d) and "bn3" in name:
            nn.init.constant_(module.weight, 0.1)


def build(job: Job, config: str) -> tuple[BaseModel, Config]:
    cfg = configure(Options(config)).cfg
    backbone = cfg.model.backbone
    del backbone["variant"]
    if job.stock:
        backbone.type = "ResNet"
        if "roi_head" in cfg.model:
            cfg.model.roi_head.bbox_roi_extractor.roi_layer.use_torchvision = True
    else:
        plain = {"type": "mmortho.AttentionResNet"}
        backbone.update(plain if job.contender.code == "plain" else MODELS[job.model])
    model: BaseModel = build_model(cfg)
    _seed_weights(model)
    if job.stock:
        add_attention(model.backbone, job.model)
    return model.to(job.device), cfg


def _training_step(job: Job, config: str, batch: Callable[[int], dict]) -> Step:
    model, cfg = build(job, config)
    if not job.stock:
        accelerate(model)
        if job.compile:
            compile_trunk(model, dynamic=True)
    cfg.optim_wrapper.optimizer.lr = 1e-5
    wrappers = {"fp32": "OptimWrapper", "bf16": "mmortho.BFloat16OptimWrapper"}
    cfg.optim_wrapper.type = wrappers.get(job.precision, "AmpOptimWrapper")
    optimiser = build_optim_wrapper(model.train(), cfg.optim_wrapper)
    return lambda number: float(model.train_step(batch(number), optimiser)["loss"].detach())


def _pixels(*shape: int) -> Tensor:
    return torch.randint(256, shape, dtype=torch.uint8)


def detection_batch(number: int, images: int, shrink: int) -> dict:
    torch.manual_seed(number)
    size = image_size(number, shrink)
    samples = []
    for _ in range(images):
        corner, extent = torch.rand(2, 7, 2) * torch.tensor(size[::-1]) / 2
        sample = DetDataSample(metainfo=dict(img_shape=size, ori_shape=size, scale_factor=(1, 1)))
        boxes = torch.cat([corner, corner + extent + 4], 1)
        sample.gt_instances = InstanceData(bboxes=boxes, labels=torch.randint(80, (7,)))
        samples.append(sample)
    return {"inputs": list(_pixels(images, 3, *size)), "data_samples": samples}


def detector_step(job: Job) -> Step:
    return _training_step(job, HEADLINE_CONFIG, lambda n: detection_batch(n, 2, job.shrink))


def classifier_step(job: Job) -> Step:
    def batch(number: int) -> dict:
        count, side = max(32 // job.shrink, 2), max(256 // job.shrink, 64)
        samples = [DataSample().set_gt_label(label) for label in range(count)]
        return {"inputs": _pixels(count, 3, side, side), "data_samples": samples}

    return _training_step(job, "orthonet_mod50_in1k", batch)


def _inference(job: Job, part: Callable[[Any], Any], call: Callable[[Any, int], Any]) -> Step:
    """``optimize`` runs inside the first step, so that its cost is counted."""
    model = part(build(job, CUSTOM_CONFIG if job.contender.custom else HEADLINE_CONFIG)[0].eval())
    if job.contender.channels_last:
        model.to(memory_format=torch.channels_last)
    autocasts = job.stock and job.contender.half
    for head in (
        detection.heads(model) if autocasts else ()
    ):  # The host cannot decode half precision.
        head.register_forward_hook(to_float32)
    if autocasts:
        model.roi_head.bbox_roi_extractor.register_forward_pre_hook(
            lambda m, x: to_float32(m, (), x)
        )

    @torch.no_grad()
    def step(number: int) -> None:
        nonlocal model
        if number == 0 and not job.stock and not job.contender.as_loaded:
            model = optimize(model, job.precision, job.compile)
        with torch.autocast(job.device, DTYPES[job.precision] if autocasts else None, autocasts):
            call(model, number)

    return step


def detector_prediction(job: Job) -> Step:
    return _inference(
        job,
        lambda model: model,
        lambda model, n: model.test_step(detection_batch(n, 1, job.shrink)),
    )


def backbone_inference(job: Job) -> Step:
    noise = torch.randn(3 * 1344 * 1344, device=job.device)

    def call(backbone: nn.Module, number: int) -> None:
        height, width = image_size(number, job.shrink)
        backbone(noise[: 3 * height * width].view(1, 3, height, width))

    return _inference(job, lambda model: model.backbone, call)


def backbone_step(job: Job) -> Step:
    """Forward and backward with frozen norms, as another project's training would run it."""
    backbone = build(job, HEADLINE_CONFIG)[0].backbone
    backbone.train()

    def step(number: int) -> None:
        images = torch.randn(2, 3, *image_size(number, job.shrink), device=job.device)
        backbone.zero_grad()
        maps = backbone(images)[1:]  # The first stage is frozen.
        torch.autograd.backward(maps, [y.detach() for y in maps])

    return step
