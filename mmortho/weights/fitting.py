"""Loading a checkpoint into a model: all of it fits, or it is an error and nothing changes."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import UserError, some_of
from ..layers import FcaAttention, WaveletAttention
from .layouts import as_whole_model, below, with_our_names
from .reading import Checkpoint, read_checkpoint
from .warm_start import neutralise_attention, undo_wavelet_gain


def _require_fit(
    model: nn.Module,
    tensors: Mapping[str, Tensor],
    source: str,
    may_lack: Callable[[str], bool] = lambda key: False,
) -> None:
    own = model.state_dict()
    absent = [k for k in own if k not in tensors and not k.endswith("num_batches_tracked")]
    faults = {
        "it lacks": [key for key in absent if not may_lack(key)],
        "the model has no": [key for key in tensors if key not in own],
        "shapes differ at": [
            f"{key} ({list(value.shape)} in the file, {list(own[key].shape)} in the model)"
            for key, value in tensors.items()
            if key in own and value.shape != own[key].shape
        ],
    }
    if not any(faults.values()):
        # These filters follow from the config, so other values mean another model.
        faults["other frequencies or another wavelet at"] = [
            key
            for name, module in model.named_modules()
            if isinstance(module, FcaAttention | WaveletAttention)
            and (key := f"{name}.filters") in tensors
            and not torch.allclose(tensors[key].float(), module.filters.float().cpu(), atol=2e-3)
        ]
    if found := [f"{fault} {some_of(keys, 2)}" for fault, keys in faults.items() if keys]:
        raise UserError(
            f"{source} does not fit this {type(model).__name__}: {'; '.join(found)}. "
            "Check that the depth, the variant and the classes are the checkpoint's."
        )


def _fit_backbone(backbone: Any, tensors: Mapping[str, Tensor], source: str) -> str:
    def is_cut_off(key: str) -> bool:
        stage = re.match(r"layer(\d+)\.", key)
        return stage is not None and int(stage[1]) > backbone.num_stages

    tensors = {key: value for key, value in tensors.items() if not is_cut_off(key)}
    blocks = [module for module in backbone.modules() if hasattr(module, "attended_step")]
    # A residual network can start from one that has none of its gates, or none of its WA blocks.
    new = [
        part for part in (".attn.", ".wavelet.") if blocks and not any(part in k for k in tensors)
    ]
    _require_fit(
        backbone, tensors, source, lambda k: backbone.is_addition(k) or any(p in k for p in new)
    )
    backbone.load_state_dict(tensors, strict=False)

    notes = [f"Loaded {len(tensors)} tensors from {source}."]
    if gated := [block for block in blocks if ".attn." in new and block.attn is not None]:
        for block in gated:
            neutralise_attention(block)
        notes.append(f"{len(gated)} new gates start neutral, so the features are the ResNet's.")
    if smoothed := [block for block in blocks if ".wavelet." in new and block.wavelet is not None]:
        for block in smoothed:
            undo_wavelet_gain(block)
        notes.append("The wavelet blocks are new: their gain is corrected, but it is not exact.")
    return " ".join(notes)


def load_backbone(backbone: nn.Module, source: str | Path, prefix: str | None = None) -> str:
    """Load one of our backbones from any layout that we know. Returns a line for the log."""
    tensors = with_our_names(read_checkpoint(source).tensors)
    if prefix and not below(prefix, tensors):
        raise UserError(f"{source} has no tensors below the prefix {prefix!r}.")
    tensors = below(prefix, tensors) if prefix else below("backbone", as_whole_model(tensors))
    return _fit_backbone(backbone, tensors, str(source))


def load_model(model: Any, checkpoint: Checkpoint, fine_tune: bool = False) -> str:
    """Load a whole detector or classifier. Returns a line for the log.

    To ``fine_tune``, only the backbone must fit; other tensors load where their shapes agree.
    """
    tensors = with_our_names(checkpoint.tensors)
    if not hasattr(model, "backbone"):
        fine_tune = False
    else:
        tensors = as_whole_model(tensors)
    if not fine_tune:
        _require_fit(model, tensors, checkpoint.source)
        model.load_state_dict(tensors, strict=False)
        return f"Loaded {len(tensors)} tensors from {checkpoint.source}."

    trunk = below("backbone", tensors)
    if hasattr(model.backbone, "is_addition"):
        note = _fit_backbone(model.backbone, trunk, checkpoint.source)
    else:
        note = load_model(model.backbone, Checkpoint(checkpoint.source, {"state_dict": trunk}))
    rest = {k: v for k, v in model.state_dict().items() if not k.startswith("backbone.")}
    usable = {k: tensors[k] for k in rest if k in tensors and tensors[k].shape == rest[k].shape}
    model.load_state_dict(usable, strict=False)
    fresh = [key for key in rest if key not in usable]
    note += f" Beyond the backbone, {len(usable)} of {len(rest)} tensors were loaded."
    return f"{note} These start anew: {some_of(fresh, 6)}." if fresh else note
