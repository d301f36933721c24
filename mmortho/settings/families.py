"""What differs from one family of detectors to the next."""

import math
from importlib import import_module
from importlib.util import find_spec

from mmengine.config import Config, ConfigDict

from ..errors import UserError
from ..hosts.ext_finder import has_compiled_ext
from ..hosts.ext_stand_in import unavailable
from .parts import SPLITS, dataset_cfg, metrics, nested_dicts, type_name

_USUAL_LIMIT = 100
# What some parts import only once training is under way
_PACKAGES = {
    "BoxInstDataPreprocessor": ("skimage", "scikit-image"),
    "PAAHead": ("sklearn", "scikit-learn"),
    "LADHead": ("sklearn", "scikit-learn"),
    "Albu": ("albumentations", "albumentations"),
    "InstaBoost": ("instaboostfast", "instaboostfast"),
}


def set_class_count(cfg: Config, count: int) -> None:
    """Size every head. An RPN knows no classes, and a semantic head has its own."""
    apart = [cfg.model.get("rpn_head"), (cfg.model.get("roi_head") or {}).get("semantic_head")]
    skipped = {id(part) for part in nested_dicts(apart)}
    for part in nested_dicts([cfg.model, cfg.get("data_preprocessor")]):
        if id(part) in skipped:
            continue
        if "num_classes" in part:
            part.num_classes = count
        if "num_things_classes" in part and not part.get("num_stuff_classes"):  # Mask2Former
            part.num_things_classes = count
            if weights := (part.get("loss_cls") or {}).get("class_weight"):
                part.loss_cls.class_weight = [weights[0]] * count + [weights[-1]]
    accuracies = [metric for split in SPLITS for metric in metrics(cfg, split, "Accuracy")]
    for part in [*accuracies, *nested_dicts(cfg.model.get("head"))]:
        if isinstance(part.get("topk"), list | tuple):
            part.topk = tuple(k for k in part.topk if k <= count)


def class_count(cfg: Config) -> int:
    keys = ("num_classes", "num_things_classes")
    heads = {name: part for name, part in cfg.model.items() if name != "rpn_head"}
    counts = (part.get(key) for part in nested_dicts(heads) for key in keys)
    return next(filter(None, counts), 1)


def box_limits(cfg: Config) -> ConfigDict:
    test_cfg = cfg.model.get("test_cfg") or ConfigDict()
    return test_cfg.get("rcnn") or test_cfg


def has_usual_limit(cfg: Config) -> bool:
    """A detector without NMS can return no more boxes than it has queries."""
    limits = box_limits(cfg)
    return limits.get("max_per_img") == _USUAL_LIMIT and "nms" in limits


def set_detection_limit(cfg: Config, limit: int) -> None:
    box_limits(cfg).max_per_img = limit
    proposals = cfg.model.test_cfg.get("rpn") or {}
    for key in {"nms_pre", "max_per_img"} & proposals.keys():
        proposals[key] = max(proposals[key], 2 * limit)


def smallest_input(cfg: Config) -> int:
    """DINO and its kin pick their queries from the cells of the maps, and fail on too few."""
    if not cfg.model.get("as_two_stage"):
        return 0
    return math.ceil(8 * math.sqrt(1.2 * cfg.model.get("num_queries", 0)) / 32) * 32


def needs_masks(cfg: Config) -> bool:
    steps = nested_dicts(cfg.get("train_dataloader") or cfg.get("test_dataloader"))
    return any(step.get("with_mask") for step in steps)


def require_plain_inputs(cfg: Config, split: str) -> None:
    """Our data and ``predict`` give a model images, boxes and masks, and nothing else."""
    for step in nested_dicts(dataset_cfg(cfg, split).get("pipeline")):
        name = type_name(step)
        needs = {
            "panoptic labels": "Panoptic" in name,
            "semantic segmentation maps": step.get("with_seg") and split == "train",
            "precomputed proposals": name == "LoadProposals",
            "video or text": name in ("LoadTrackAnnotations", "LoadTextAnnotations"),
        }
        for missing in filter(needs.get, needs):
            raise UserError(
                f"{type_name(cfg.model)} needs {missing} ({name}), and mmortho gives it only "
                "images, boxes and masks. Choose another config."
            )


def require_what_training_needs(cfg: Config) -> None:
    """These would otherwise fail in a step, or in the first validation."""
    for part in nested_dicts([cfg.model, cfg.get("train_dataloader")]):
        name = type_name(part)
        if name in _PACKAGES and not find_spec(_PACKAGES[name][0]):
            raise UserError(f"This config's {name} needs: pip install {_PACKAGES[name][1]}")
        if name in ("GARPNHead", "GARetinaHead") and not has_compiled_ext(import_module("mmcv")):
            unavailable("masked_im2col_forward")
        if name == "MultiInstanceBBoxHead" and part.get("num_classes", 1) > 1:
            raise UserError(
                f"CrowdDet detects only one class, and the data has {part.num_classes}."
            )
