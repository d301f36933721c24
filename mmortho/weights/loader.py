"""Loading a checkpoint into a model: all of it fits, or it is an error and nothing changes."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import UserError, some_of
from ..layers import FcaAttention, LowBand
from .conventions import Convention
from .layouts import as_whole_model, below, with_our_deep_stem, with_our_names
from .reader import Checkpoint, read_checkpoint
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
            if isinstance(module, FcaAttention | LowBand)
            and (key := f"{name}.filters") in tensors
            and not torch.allclose(tensors[key].float(), module.filters.float().cpu(), atol=2e-3)
        ]
    if found := [f"{fault} {some_of(keys, 2)}" for fault, keys in faults.items() if keys]:
        raise UserError(
            f"{source} does not fit this {type(model).__name__}: {'; '.join(found)}. "
            "Check that the depth, the attention, its variant and the classes are the checkpoint's."
        )


def _assign(model: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    # The model's own state dict carries its layers' versions. Without them, mmdet's and mmcv's
    # layers take the keys for those of an old release, and rename them.
    state = model.state_dict()
    state.update(tensors)
    model.load_state_dict(state, strict=False)


def _without_aliases(tensors: Mapping[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """A model may give a layer a second name as it runs, as DDQ does, and save it under both."""
    own = model.state_dict().keys()
    known = {key.partition(".")[2]: tensors[key] for key in own & tensors.keys()}

    def is_alias(key: str) -> bool:
        twin = known.get(key.partition(".")[2])
        return key not in own and twin is not None and torch.equal(twin, tensors[key])

    return {key: value for key, value in tensors.items() if not is_alias(key)}


def _our_names(checkpoint: Checkpoint, model: nn.Module) -> dict[str, Tensor]:
    tensors = with_our_names(checkpoint.tensors)
    if below("backbone.body", tensors):
        raise UserError(
            f"{checkpoint.source} is a torchvision detector. Its anchors, box coding and RoIAlign "
            "differ from MMDetection's, so it cannot be loaded exactly. Use an MMDetection one."
        )
    checkpoint.convention.require(Convention.of_model(model), checkpoint.source)
    return _without_aliases(tensors, model) if hasattr(model, "backbone") else tensors


def _start_attention(blocks: Sequence[nn.Module]) -> str:
    if all([neutralise_attention(block) for block in blocks]):
        return f"{len(blocks)} new gates start neutral, so the features are the ResNet's."
    return (
        f"{type(blocks[0].attn).__name__} has no start_neutral(), so it does NOT start neutral: it "
        "disturbs the pretrained features, which biases a comparison against it."
    )


def _fit_backbone(backbone: Any, tensors: Mapping[str, Tensor], source: str) -> str:
    def is_cut_off(key: str) -> bool:
        stage = re.match(r"layer(\d+)\.", key)
        return stage is not None and int(stage[1]) > backbone.num_stages

    tensors = {
        key: value for key, value in with_our_deep_stem(tensors).items() if not is_cut_off(key)
    }
    blocks = [module for module in backbone.modules() if hasattr(module, "attended_step")]
    # A residual network can start from one that has none of its gates, or none of its WA blocks.
    new = [
        part for part in (".attn.", ".wavelet.") if blocks and not any(part in k for k in tensors)
    ]
    _require_fit(
        backbone, tensors, source, lambda k: backbone.is_addition(k) or any(p in k for p in new)
    )
    _assign(backbone, tensors)

    notes = [f"Loaded {len(tensors)} tensors from {source}."]
    if gated := [block for block in blocks if ".attn." in new and block.attn is not None]:
        notes.append(_start_attention(gated))
    if smoothed := [block for block in blocks if ".wavelet." in new and block.wavelet is not None]:
        for block in smoothed:
            undo_wavelet_gain(block)
        notes.append("The wavelet blocks are new: their gain is corrected, but it is not exact.")
    return " ".join(notes)


def load_backbone(backbone: nn.Module, source: str | Path, prefix: str | None = None) -> str:
    """Load one of our backbones from any layout that we know. Returns a line for the log."""
    tensors = _our_names(read_checkpoint(source), backbone)
    if prefix and not below(prefix, tensors):
        raise UserError(f"{source} has no tensors below the prefix {prefix!r}.")
    tensors = below(prefix, tensors) if prefix else below("backbone", as_whole_model(tensors))
    return _fit_backbone(backbone, tensors, str(source))


def load_model(model: nn.Module, checkpoint: Checkpoint) -> str:
    """Load a whole detector or classifier, as it was saved. Returns a line for the log."""
    tensors = _our_names(checkpoint, model)
    tensors = as_whole_model(tensors) if hasattr(model, "backbone") else tensors
    _require_fit(model, tensors, checkpoint.source)
    _assign(model, tensors)
    return f"Loaded {len(tensors)} tensors from {checkpoint.source}."


def start_model(model: nn.Module, checkpoint: Checkpoint, whole: bool = False) -> str:
    """Load a model whose attention may be new. Returns a line for the log.

    Beyond the backbone, tensors load where their shapes agree, unless the ``whole`` must fit.
    """
    backbone = getattr(model, "backbone", None)
    if backbone is None:
        return load_model(model, checkpoint)
    tensors, source = as_whole_model(_our_names(checkpoint, model)), checkpoint.source
    trunk = below("backbone", tensors)
    given = {key: value for key, value in tensors.items() if not key.startswith("backbone.")}
    if whole:
        _require_fit(model, given, source, lambda key: key.startswith("backbone."))
    if hasattr(backbone, "is_addition"):
        note = _fit_backbone(backbone, trunk, source)
    else:
        note = load_model(backbone, Checkpoint(source, {"state_dict": trunk}))
    rest = {k: v for k, v in model.state_dict().items() if not k.startswith("backbone.")}
    usable = {k: given[k] for k in rest if k in given and given[k].shape == rest[k].shape}
    _assign(model, usable)
    fresh = [key for key in rest if key not in usable]
    note += f" Beyond the backbone, {len(usable)} of {len(rest)} tensors were loaded."
    return f"{note} These start anew: {some_of(fresh, 6)}." if fresh else note
