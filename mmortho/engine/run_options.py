"""The command-line options that reshape a config, other than its data."""

import copy
import os
from typing import Any

from mmengine.config import Config
from mmengine.device import get_device

from ..errors import UserError
from ..speed import best_half_precision
from ..weights.sources import imagenet_resnet
from .configuring import dataset_cfg, is_classifier, nested_dicts, type_name


def _pipeline_steps(cfg: Config) -> list[Any]:
    loaders = [cfg.get(f"{split}_dataloader") for split in ("train", "val", "test")]
    return list({id(step): step for step in nested_dicts(loaders)}.values())


def set_image_size(cfg: Config, size: int) -> None:
    """A detector's longer side, or a classifier's crop."""
    cfg.image_size = size
    steps = _pipeline_steps(cfg)
    if not is_classifier(cfg):
        for step in steps:
            if type_name(step) == "Resize":
                step.scale = (size, size)
            elif type_name(step) in ("RandomResize", "RandomChoiceResize"):
                raise UserError(f"--image-size cannot rescale {type_name(step)}; edit the config.")
        return
    # CIFAR's test pipeline only resizes.
    sides = [step.get(key) for key in ("crop_size", "scale") for step in steps]
    crop = next((side for side in sides if isinstance(side, int)), None)
    if crop is None:
        raise UserError("--image-size finds no square crop or resize in the config's pipelines.")
    for step in steps:
        for key in ("scale", "crop_size", "padding"):
            if isinstance(step.get(key), int):
                step[key] = round(step[key] * size / crop)


def set_epochs(cfg: Config, epochs: int) -> None:
    """The runner stretches the schedule once it knows the length of an epoch."""
    if "max_epochs" not in cfg.train_cfg:
        raise UserError("--epochs needs a config that counts epochs; this one counts iterations.")
    cfg.setdefault("schedule_epochs", cfg.train_cfg.max_epochs)
    cfg.train_cfg.max_epochs = epochs


def set_batch_size(cfg: Config, size: int) -> None:
    """Scale the rate linearly, outside the range of total batches that the config is meant for."""
    loader, scaling = cfg.train_dataloader, cfg.get("auto_scale_lr") or {}
    if not scaling.get("enable"):
        total = size * int(os.environ.get("WORLD_SIZE") or os.environ.get("SLURM_NTASKS") or 1)
        largest = max(scaling.get("base_batch_size", 0), loader.batch_size)
        cfg.optim_wrapper.optimizer.lr *= total / min(max(total, loader.batch_size), largest)
    loader.batch_size = size
    if is_classifier(cfg) and cfg.get("val_dataloader"):
        cfg.val_dataloader.batch_size = min(cfg.val_dataloader.batch_size, size)


def set_pretrained(cfg: Config, source: str | None) -> None:
    """Start the backbone from ``source``; by default, from the plain ResNet of its depth."""
    backbone = cfg.model.backbone
    if source is None:
        if type_name(backbone).startswith("Cifar") or "depth" not in backbone:
            raise UserError(f"{type_name(backbone)} has no ImageNet weights; give a checkpoint.")
        source = imagenet_resnet(backbone.depth)
    backbone.init_cfg = dict(type="Pretrained", checkpoint=source)


def set_mixed_precision(cfg: Config) -> str:
    """Use the device's best half precision, in training and in ``test``. Returns what to log."""
    precision = best_half_precision(get_device())
    if precision == "fp32":
        return "This device has no native bfloat16, so --amp stays in float32."
    if cfg.get("optim_wrapper"):
        wrappers = {"bf16": "mmortho.BFloat16OptimWrapper", "fp16": "AmpOptimWrapper"}
        cfg.optim_wrapper.type = wrappers[precision]
        if precision == "bf16":
            for key in ("loss_scale", "dtype"):
                cfg.optim_wrapper.pop(key, None)
    else:
        cfg.test_precision = precision
    return f"Mixed precision: {precision}."


def set_test_time_flips(cfg: Config) -> None:
    """Use the config's own test-time augmentation, or else merge each image with its mirror."""
    dataset: Any = dataset_cfg(cfg, "test")
    *steps, pack = copy.deepcopy(dataset.pipeline)
    merge: dict[str, Any] = dict(type="AverageClsScoreTTA")
    if not is_classifier(cfg):
        if "tta_model" not in cfg and any(
            part.get("mask_head") for part in nested_dicts(cfg.model)
        ):
            raise UserError("MMDetection's test-time augmentation does not merge masks.")
        most = cfg.get("detection_limit", 100)
        limits = dict(nms=dict(type="nms", iou_threshold=0.5), max_per_img=most)
        merge = dict(type="DetTTAModel", tta_cfg=limits)
        pack = dict(type="PackDetInputs")
    flips = [dict(type="RandomFlip", prob=prob) for prob in (1.0, 0.0)]
    flipping = [*steps, dict(type="TestTimeAug", transforms=[flips, [pack]])]
    dataset.pipeline = cfg.get("tta_pipeline", flipping)
    cfg.test_dataloader.collate_fn = dict(type="pseudo_collate")
    cfg.tta_wrapper = cfg.get("tta_model", merge)
