"""Reading a checkpoint without running code from it."""

import json
import pickle
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from ..errors import UserError, some_of
from ..hosts.safe_loader import load_safely
from .conventions import Convention
from .migration import migrated
from .sources import fetch
from .writer import FORMAT_VERSION, checksum


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint in mmengine's shape, whatever shape its file had."""

    source: str
    contents: dict[str, Any]
    convention: Convention = field(default_factory=Convention)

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


def _require_whole_zip(path: Path) -> None:
    """torch writes a CRC for each tensor, unless told not to, but never checks it."""
    with zipfile.ZipFile(path) as archive:
        if any(entry.CRC for entry in archive.infolist()) and archive.testzip():
            raise zipfile.BadZipFile("a CRC fails")


def _parse(path: Path) -> object:
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"PK\x03\x04"):
        _require_whole_zip(path)
    elif start[8:] == b"{":
        with safetensors.safe_open(path, "pt") as archive:
            meta = json.loads((archive.metadata() or {}).get("mmortho", "{}"))
        tensors = safetensors.torch.load_file(path)
        if "checksum" in meta and meta.pop("checksum") != checksum(tensors):
            raise ValueError("the checksum fails")
        return {"state_dict": tensors, "meta": meta}
    return load_safely(path)


def _load(source: str | Path, again: bool = False) -> object:
    path = fetch(source, again)
    try:
        return _parse(path)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # A damaged file can fail anywhere in the unpickler.
        named = re.search(r"GLOBAL ([\w.]+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and named:
            raise UserError(
                f"{source} was refused: it refers to {named[1]}, so loading it could run code. "
                "Save its state_dict() alone."
            ) from error
        if "://" in str(source) and not again:  # The download may have been cut off.
            return _load(source, again=True)
        raise UserError(f"{source} is truncated, damaged or not a checkpoint.") from error


def read_checkpoint(source: str | Path) -> Checkpoint:
    """Read a torch or safetensors file from a path, a URL or ``hf://``."""
    if str(source).lower().endswith(".onnx"):
        raise UserError(f"Only predict and test take an .onnx file. Give {source}'s checkpoint.")
    contents = _load(source)
    contents = dict(contents) if isinstance(contents, Mapping) else {}
    nested = [key for key in ("state_dict", "model") if isinstance(contents.get(key), Mapping)]
    if not nested:
        contents, nested = {"state_dict": contents}, ["state_dict"]
    tensors = {str(k): v for k, v in contents.pop(nested[0]).items() if isinstance(v, Tensor)}
    if not tensors:
        raise UserError(f"{source} holds no weights.")
    if spoilt := [
        key for key, value in tensors.items() if value.is_floating_point() and value.isnan().any()
    ]:
        raise UserError(f"{source} is damaged: {some_of(spoilt, 2)} holds NaN.")
    meta = dict(contents["meta"]) if isinstance(contents.get("meta"), Mapping) else {}
    if meta.get("mmortho_format", 0) > FORMAT_VERSION:
        raise UserError(f"{source} was written by a newer mmortho. Upgrade to read it.")
    # MMDetection 2.x's key. mmengine would execute its text when it resumes.
    config = meta.pop("config", None) or meta.get("cfg") or ""
    convention = Convention.of_file(str(source), str(config))
    contents = {**contents, "state_dict": tensors, "meta": migrated(meta)}
    return Checkpoint(str(source), contents, convention)
