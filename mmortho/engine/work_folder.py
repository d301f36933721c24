"""A run's folder: one run at a time, and only that run's files are replaced."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..files import Output, adopt, claim
from ..weights import read_checkpoint

INTERRUPTED = "interrupted.pth"
POINTER = "last_checkpoint"
_RESUMABLE = ("epoch_*.pth", "iter_*.pth", INTERRUPTED)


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


def latest_checkpoint(work_dir: str | Path, home: Path | None = None) -> Path | None:
    """The checkpoint to resume from. It lies in ``home``, which by default is the work folder.

    Of the pointer only the file's name counts, since the folder may have moved or been copied.
    """
    home, pointer = home or Path(work_dir), Path(work_dir, POINTER)
    name = Path(pointer.read_text(errors="replace").strip()).name if pointer.is_file() else ""
    if name.endswith(".pth") and (home / name).is_file():
        return home / name
    saved = [path for pattern in _RESUMABLE for path in home.glob(pattern)]
    return max(saved, key=lambda path: path.stat().st_mtime, default=None)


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
    for path in (path for pattern in (*_RESUMABLE, "best_*.pth") for path in home.glob(pattern)):
        try:
            claim(path, "run")
        except UserError:
            theirs = read_checkpoint(path).meta
            if any(theirs.get(key) != meta.get(key) for key in ("seed", "dataset_meta")):
                raise
            adopt([path], "run")
