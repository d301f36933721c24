"""Reading a JSON file of annotations or results."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import UserError

MAX_BYTES = 4 * 2**30


@contextmanager
def collector_paused() -> Iterator[None]:
    """While millions of objects are made, the garbage collector would rescan them repeatedly."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def read_json(path: Path) -> Any:
    if not path.is_file():
        raise UserError(f"There is no file at {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB. Split it.")
    try:
        return json.loads(path.read_bytes())
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not Unicode text (byte {error.start}). Save it as UTF-8."
        ) from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to be a COCO file.") from None
    except ValueError as error:
        raise UserError(f"{path} is truncated or not valid JSON: {error}.") from None
