"""Finding the checkpoint that a work folder's run goes on from."""

from pathlib import Path

INTERRUPTED = "interrupted.pth"
POINTER = "last_checkpoint"
_RESUMABLE = ("epoch_*.pth", "iter_*.pth", INTERRUPTED)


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
