"""The checkpoints that we write: tensors and plain data, which load safely anywhere."""

import io
import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ..files import Output

FORMAT_VERSION = 2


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


def checksum(tensors: Mapping[str, Tensor]) -> int:
    """For safetensors, which unlike torch's zip files have none of their own."""
    total = 0
    for key in sorted(tensors):
        total = zlib.crc32(tensors[key].reshape(-1).view(torch.uint8).numpy().data, total)
    return total


def save_weights(output: Output, tensors: Mapping[str, Tensor], meta: Mapping[str, Any]) -> None:
    """Write weights with no optimiser state, as safetensors if the name ends so."""
    # Copies, since safetensors refuses tied weights.
    tensors = {k: v.clone(memory_format=torch.contiguous_format) for k, v in tensors.items()}
    meta = plain_data({**meta, "mmortho_format": FORMAT_VERSION})
    if output.path.suffix == ".safetensors":
        text = json.dumps({**meta, "checksum": checksum(tensors)})
        output.write(safetensors.torch.save(tensors, {"mmortho": text}))
    else:
        # In memory first: torch reports a full disk as a fault of its zip writer.
        torch.save({"state_dict": tensors, "meta": meta}, contents := io.BytesIO())
        output.write(contents.getvalue())
