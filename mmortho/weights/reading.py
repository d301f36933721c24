"""Reading a checkpoint without running code from it."""

import json
import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from ..errors import UserError
from ..hosts.safe_loading import load_safely
from .sources import fetch
from .writing import FORMAT_VERSION


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint in mmengine's shape, whatever shape its file had."""

    source: str
    contents: dict[str, Any]

    @property
    def tensors(self) -> dict[str, Tensor]:
        return self.contents["state_dict"]

    @property
    def meta(self) -> dict[str, Any]:
        return self.contents["meta"]

    @property
    def classes(self) -> tuple[str, ...] | None:
        names = (self.meta.get("dataset_meta") or {}).get("classes") or self.meta.get("CLASSES")
        return tuple(names) if names else None


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    if not is_safetensors:
        return load_safely(path)
    with safetensors.safe_open(path, "pt") as archive:
        meta = json.loads((archive.metadata() or {}).get("mmortho", "{}"))
    return {"state_dict": safetensors.torch.load_file(path), "meta": meta}


def read_checkpoint(source: str | Path) -> Checkpoint:
    """Read a torch or safetensors file from a path, a URL or ``hf://``."""
    path = fetch(source)
    try:
        contents = _load(path)
    except PermissionError:
        raise
    except Exception as error:  # A damaged file can fail anywhere in the unpickler.
        named = re.search(r"GLOBAL ([\w.]+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and named:
            raise UserError(
                f"{source} was refused: it refers to {named[1]}, so loading it could run code. "
                "Save its state_dict() alone."
            ) from error
        raise UserError(f"{source} is truncated, damaged or not a checkpoint.") from error

    contents = dict(contents) if isinstance(contents, Mapping) else {}
    nested = [key for key in ("state_dict", "model") if isinstance(contents.get(key), Mapping)]
    if not nested:
        contents, nested = {"state_dict": contents}, ["state_dict"]
    tensors = {str(k): v for k, v in contents.pop(nested[0]).items() if isinstance(v, Tensor)}
    if not tensors:
        raise UserError(f"{source} holds no weights.")
    meta = dict(contents["meta"]) if isinstance(contents.get("meta"), Mapping) else {}
    if meta.get("mmortho_format", 0) > FORMAT_VERSION:
        raise UserError(f"{source} was written by a newer mmortho. Upgrade to read it.")
    meta.pop("config", None)  # mmengine executes this text when it resumes.
    return Checkpoint(str(source), {**contents, "state_dict": tensors, "meta": meta})
