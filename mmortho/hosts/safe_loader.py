"""Answers ``Weights only load failed``: mmengine's checkpoints hold a few harmless objects.

torch 2.6 refuses them by default. The usual cure, ``weights_only=False``, runs code from the file.
"""

import pickle
import tarfile
import zipfile
from collections import Counter, OrderedDict
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

# Older versions have no allow-list by name, and their weights_only can be bypassed.
_TORCH_LOADS_SAFELY = torch.__version__ >= (2, 6)  # type: ignore[operator]


def _history_statistic(owner: object, name: str) -> Any:
    """Stands in for ``getattr``, which would hand a file the whole interpreter."""
    is_history = isinstance(owner, type) and owner.__name__ == "HistoryBuffer"
    if not is_history or name not in ("min", "max", "current", "mean"):
        raise pickle.UnpicklingError("Unsupported GLOBAL builtins.getattr")
    return getattr(owner, name)


@cache
def _harmless() -> dict[str, Any]:
    allowed = {
        "builtins.getattr": _history_statistic,
        "numpy.ndarray": np.ndarray,
        "numpy.dtype": np.dtype,
    }
    for core in ("numpy.core", "numpy._core"):  # NumPy 1 and 2
        allowed[f"{core}.multiarray._reconstruct"] = np.zeros(0).__reduce__()[0]
        allowed[f"{core}.multiarray.scalar"] = np.float64(0).__reduce__()[0]
    for code in "?bBhilqefd":
        kind = type(np.dtype(code))
        allowed[f"{kind.__module__}.{kind.__name__}"] = kind
    if find_spec("mmengine"):
        module = import_module("mmengine.logging.history_buffer")
        allowed[f"{module.__name__}.HistoryBuffer"] = module.HistoryBuffer
    return allowed


def allow_mmengine_checkpoints() -> None:
    if _TORCH_LOADS_SAFELY:
        torch.serialization.add_safe_globals([(item, name) for name, item in _harmless().items()])


class _ListedOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"
        allowed = {
            **_harmless(),
            "builtins.set": set,
            "collections.Counter": Counter,
            "collections.OrderedDict": OrderedDict,
            "_codecs.encode": str.encode,
            "torch.Size": torch.Size,
            "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
            "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
        }
        if path not in allowed:
            raise pickle.UnpicklingError(f"Unsupported GLOBAL {path}")
        return allowed[path]


def _load_on_old_torch(path: Path) -> Any:
    # torch.load hands these two formats to readers that no allow-list covers.
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):
                raise pickle.UnpicklingError("a TorchScript archive")
    elif tarfile.is_tarfile(path):
        raise pickle.UnpicklingError("a tar archive")
    listed_only = SimpleNamespace(
        __name__="pickle",
        Unpickler=_ListedOnly,
        load=lambda file, **options: _ListedOnly(file, **options).load(),
    )
    return torch.load(path, "cpu", pickle_module=listed_only, weights_only=False)


def load_safely(path: Path) -> Any:
    """``torch.load`` to the CPU, building only tensors, plain data and mmengine's log history."""
    if not _TORCH_LOADS_SAFELY:
        return _load_on_old_torch(path)
    allow_mmengine_checkpoints()
    with path.open("rb") as file:
        return torch.load(file, "cpu", weights_only=True)
