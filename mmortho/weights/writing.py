"""The checkpoints that we write: tensors and plain data, which load safely anywhere."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ..files import written_aside

FORMAT_VERSION = 1


def plain_data(value: Any) -> Any:
    """Rebuild ``value`` from built-in containers, numbers, strings and tensors."""
    if isinstance(value, Mapping):
        return {plain_data(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain_data(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def save_weights(path: Path, tensors: Mapping[str, Tensor], meta: Mapping[str, Any]) -> None:
    """Write weights with no optimiser state, as safetensors if the name ends so."""
    tensors = {key: tensor.contiguous() for key, tensor in tensors.items()}
    meta = plain_data({**meta, "mmortho_format": FORMAT_VERSION})
    with written_aside(path) as scratch:
        if path.suffix == ".safetensors":
            scratch.write_bytes(safetensors.torch.save(tensors, {"mmortho": json.dumps(meta)}))
        else:
            torch.save({"state_dict": tensors, "meta": meta}, scratch)
