"""Starting a model from a checkpoint that knows other classes."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import torch
from mmengine.config import Config
from torch import nn

from ..settings import build_model
from ..settings.families import set_class_count
from ..weights import Checkpoint, start_model
from ..weights.class_layers import for_other_classes, positions
from ..weights.layouts import as_whole_model, with_our_names


def _class_rows(model: nn.Module, cfg: Config, classes: int) -> dict[str, int]:
    """Which tensors depend on the classes shows when the model is built with one more."""
    cfg = copy.deepcopy(cfg)
    set_class_count(cfg, classes + 1)
    with torch.random.fork_rng([]):
        larger = build_model(cfg).state_dict()
    return {
        key: len(larger[key]) - len(value) if larger[key].shape[1:] == value.shape[1:] else 0
        for key, value in model.state_dict().items()
        if larger[key].shape != value.shape
    }


def fine_tune_from(
    checkpoint: Checkpoint, model: nn.Module, cfg: Config, classes: Sequence[str]
) -> str:
    """Load what fits. Class layers follow the classes' names. Returns a line for the log."""
    known = checkpoint.classes
    if not (known and classes) or known == tuple(classes):
        return start_model(model, checkpoint)
    places = positions(classes, known)
    tensors = as_whole_model(with_our_names(checkpoint.tensors))
    tensors = for_other_classes(tensors, _class_rows(model, cfg, len(classes)), len(known), places)
    matched = replace(checkpoint, contents={**checkpoint.contents, "state_dict": tensors})
    note = "Its classes are others." if places is None else "Its classes are matched by name."
    return f"{start_model(model, matched)} {note}"
