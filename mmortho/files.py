"""The one way in which mmortho writes a file: whole or not at all, and never over the user's.

A hidden ledger in each folder lists what we wrote there, and for what purpose. A file may be
replaced only if the ledger has it, as it is now and for the same purpose.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from .errors import UserError

LEDGER = ".mmortho-outputs"
_SAMPLED_BYTES = 2**22

Purpose = Literal[
    "run", "model", "results", "picture", "sheet", "explanation", "comparison", "demo data"
]


def _name_key(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12].encode()


def _entry(name: str, purpose: Purpose, contents: Path) -> bytes:
    """A line of the ledger. Of a large file, only the size and the two ends are hashed."""
    size = contents.stat().st_size
    digest = hashlib.sha256(f"{size}/".encode())
    with contents.open("rb") as file:
        digest.update(file.read(_SAMPLED_BYTES))
        file.seek(max(size - _SAMPLED_BYTES, file.tell()))
        digest.update(file.read())
    return _name_key(name) + f" {digest.hexdigest()[:24]} {purpose}".encode()


def _entries(folder: Path) -> set[bytes]:
    ledger = folder / LEDGER
    return set(ledger.read_bytes().splitlines()) if ledger.is_file() else set()


def _enter(path: Path, purpose: Purpose, contents: Path) -> None:
    with path.with_name(LEDGER).open("ab") as ledger:
        ledger.write(_entry(path.name, purpose, contents) + b"\n")


@dataclass(frozen=True)
class Output:
    """A path that :func:`claim` found safe to write."""

    path: Path
    purpose: Purpose

    @contextmanager
    def scratch(self, keep_suffix: bool = False) -> Iterator[Path]:
        """Yield a path that takes the output's place once the block has succeeded."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        scratch = self.path.with_name(f".{self.path.name}.partial{self.path.suffix * keep_suffix}")
        scratch.unlink(missing_ok=True)
        try:
            yield scratch
            if self.purpose not in ("picture", "demo data"):  # These are many, and cheap to redo.
                with scratch.open("rb+") as file:
                    os.fsync(file.fileno())
            _enter(self.path, self.purpose, scratch)
            scratch.replace(self.path)
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        finally:
            scratch.unlink(missing_ok=True)

    def write(self, contents: bytes | str) -> None:
        with self.scratch() as scratch:
            scratch.write_bytes(contents.encode() if isinstance(contents, str) else contents)


def _require_room(given: Path, path: Path) -> None:
    nearest = next(parent for parent in path.parents if parent.exists())
    if not nearest.is_dir():
        raise UserError(f"Cannot write {given}: {nearest} is a file, not a folder.")
    if not os.access(nearest, os.W_OK):
        raise UserError(f"Cannot write {given}: {nearest} is read-only.")


def claim_all(
    paths: Iterable[str | Path], purpose: Purpose, inputs: Iterable[str | Path] = ()
) -> list[Output]:
    """Check, before any work, that writing these paths would lose nothing. Links are followed."""
    outputs, entries, checked = [], cache(_entries), set()
    real_inputs: set[str] | None = None
    for given in map(Path, paths):
        path = Path(os.path.realpath(given))
        if path.exists():
            if real_inputs is None:
                real_inputs = set(map(os.path.realpath, inputs))
            if str(path) in real_inputs:
                raise UserError(f"{given} is an input, and would be lost. Write elsewhere.")
            if not path.is_file() or _entry(path.name, purpose, path) not in entries(path.parent):
                raise UserError(
                    f"{given} exists, and is not this command's earlier output, so it would be "
                    "lost. Write elsewhere, or remove it first."
                )
        if path.parent not in checked:
            checked.add(path.parent)
            _require_room(given, path)
        outputs.append(Output(path, purpose))
    return outputs


def claim(path: str | Path, purpose: Purpose, inputs: Iterable[str | Path] = ()) -> Output:
    return claim_all([path], purpose, inputs)[0]


def our_outputs(folder: Path, names: Iterable[str]) -> set[str]:
    """Those of a folder's files that are a command's output, and so no data."""
    lines = [entry.split()[:2] for entry in _entries(folder) if not entry.endswith(b"demo data")]
    listed, keys = set(map(tuple, lines)), {line[0] for line in lines if line}
    files = (folder / name for name in names if keys and _name_key(name) in keys)
    return {
        p.name
        for p in files
        if p.is_file() and tuple(_entry(p.name, "run", p).split()[:2]) in listed
    }


def adopt(paths: Iterable[Path], purpose: Purpose) -> None:
    """Enter files that are known to be ours, although no ledger has them."""
    for path in paths:
        _enter(path, purpose, path)
