"""A run's folder: one run at a time, and only that run's files are replaced."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..files import Output, adopt, claim
from ..weights import read_checkpoint
from ..weights.latest import POINTER

_SAVED_NAME = re.compile(r"((best_.*_)?(epoch|iter)_[1-9]\d*|interrupted)\.pth")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """SQLite's lock works on every system, ends with its process, and is not a forked worker's."""
    with closing(sqlite3.connect(folder / ".mmortho-lock", timeout=0)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if "locked" in str(error):  # Any other error is a file system without locks.
                raise UserError(
                    f"Another run is using {folder}. Wait for it, or choose another --work-dir."
                ) from None
        yield


def claim_a_name(path: Path, keep: str | None = None) -> Output:
    """``path``, or ``NAME.2.SUFFIX`` and so on if that file is the user's, or to ``keep``."""
    for number in count(1):
        candidate = path if number == 1 else path.with_suffix(f".{number}{path.suffix}")
        try:
            return claim(candidate, "run", [keep] if keep else [])
        except UserError:
            if not candidate.exists():
                raise
    raise AssertionError("unreachable")


def adopt_resumed_run(work_dir: Path, home: Path, meta: Mapping[str, object]) -> None:
    """Take over the files of the run that ``meta`` is from, if the ledger lacks them.

    A copy of the folder may have left the ledger behind, and format 1 kept none.
    """
    names = [POINTER, "curves.png"] if meta.get("mmortho_format") == 1 else [POINTER]
    adopt([work_dir / name for name in names if (work_dir / name).is_file()], "run")
    for path in (path for path in home.glob("*.pth") if _SAVED_NAME.fullmatch(path.name)):
        try:
            claim(path, "run")
        except UserError:
            theirs = read_checkpoint(path).meta
            if any(theirs.get(key) != meta.get(key) for key in ("seed", "dataset_meta")):
                raise
            adopt([path], "run")
