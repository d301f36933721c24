"""Reading a file of labels or results."""

import gc
import json
import os
from collections.abc import Callable, Iterator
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


def read_bytes(path: str | Path) -> bytes:
    if not os.path.isfile(path):
        raise UserError(f"There is no file at {path}.")
    if os.path.getsize(path) > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB. Split it.")
    with open(path, "rb") as file:
        return file.read()


def _not_unicode(path: str | Path, error: UnicodeDecodeError) -> UserError:
    line = error.object[: error.start].count(b"\n") + 1
    return UserError(f"{path}, line {line} is not Unicode text in UTF-8. Save it as UTF-8.")


def read_lines(path: str | Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers."""
    try:
        lines = read_bytes(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise _not_unicode(path, error) from None
    return [(number, line) for number, line in enumerate(map(str.strip, lines), start=1) if line]


@collector_paused()
def read_json(path: str | Path) -> Any:
    contents = read_bytes(path)
    try:
        return json.loads(contents)
    except UnicodeDecodeError as error:
        raise _not_unicode(path, error) from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to hold labels.") from None
    except ValueError as error:
        raise UserError(f"{path} is truncated or not valid JSON: {error}.") from None


def each_entry(
    path: str | Path, section: str, entries: object, read: Callable[[dict], None]
) -> None:
    """Call ``read`` on each entry, and turn what it raises into a message that says where."""
    if not isinstance(entries, list):
        raise UserError(f'{path} is not a COCO file: it has no list of "{section}".')
    for index, entry in enumerate(entries):
        try:
            if not isinstance(entry, dict):
                raise TypeError(f"it is {entry!r:.60}, not an object")
            read(entry)
        except KeyError as error:
            raise UserError(f'{path}: {section}[{index}] has no "{error.args[0]}".') from None
        except (TypeError, ValueError, OverflowError) as error:
            raise UserError(f"{path}: {section}[{index}]: {error}.") from None
