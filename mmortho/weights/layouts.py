"""Renaming other projects' state-dict keys to ours: torchvision's, plus ``attn.*``."""

import re
from collections.abc import Mapping

from torch import Tensor

_RENAMES = (
    # The wrappers of DistributedDataParallel and torch.compile
    (r"^(module\.)+|_orig_mod\.", ""),
    # The OrthoNet authors' Sequentials
    (r"\._(pre)?process\.0\.", ".conv1."),
    (r"\._(pre)?process\.1\.", ".bn1."),
    (r"\._(pre)?process\.3\.", ".conv2."),
    (r"\._(pre)?process\.4\.", ".bn2."),
    (r"\.(_process\.6|_scale\.1)\.", ".conv3."),
    (r"\.(_process\.7|_scale\.2)\.", ".bn3."),
    # The gates of both authors
    (r"\.(_excitation|att\.fc)\.0\.", ".attn.fc1."),
    (r"\.(_excitation|att\.fc)\.2\.", ".attn.fc2."),
    (r"\.(F_C_A\.constant_filter|att\.dct_layer\.weight)$", ".attn.filters"),
)


def with_our_deep_stem(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """MMPretrain's is three modules. With ``avg_down``, its first shortcut has no pool."""
    if "stem.0.conv.weight" not in tensors:
        return dict(tensors)
    pooled = any("layer2.0.downsample.2." in key for key in tensors)

    def rename(key: str) -> str:
        key = re.sub(
            r"\bstem\.(\d)\.(conv|bn)\.",
            lambda part: f"stem.{3 * int(part[1]) + (part[2] == 'bn')}.",
            key,
        )
        return re.sub(r"(?<=layer1\.0\.downsample\.)\d", lambda n: str(int(n[0]) + pooled), key)

    return {rename(key): tensor for key, tensor in tensors.items()}


def with_our_names(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    renamed = {}
    for key, tensor in tensors.items():
        for pattern, replacement in _RENAMES:
            key = re.sub(pattern, replacement, key)
        renamed[key] = tensor
    if "conv1.0.weight" in renamed:  # timm's deep stem
        return {
            re.sub(r"^conv1\.", "stem.", re.sub(r"^bn1\.", "stem.7.", key)): tensor
            for key, tensor in renamed.items()
        }
    return renamed


def below(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors of one submodule, named relative to it."""
    prefix = prefix.rstrip(".") + "."
    return {key[len(prefix) :]: value for key, value in tensors.items() if key.startswith(prefix)}


def as_whole_model(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Name a bare ResNet's tensors as an mmpretrain classifier does; leave a whole model's."""
    if below("backbone", tensors):
        return dict(tensors)
    return {
        f"head.{key}" if key.startswith("fc.") else f"backbone.{key}": tensor
        for key, tensor in tensors.items()
    }
