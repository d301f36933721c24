"""The error that commands print without a traceback."""

from collections.abc import Collection
from itertools import islice


class UserError(ValueError):
    """A mistake in the user's files or arguments. The message says how to put it right."""


def some_of(items: Collection[object], limit: int = 3, separator: str = ", ") -> str:
    """List the first few items for a message, and count the rest."""
    shown = [str(item) for item in islice(items, limit)]
    if len(items) > limit:
        shown.append(f"and {len(items) - limit} more")
    return separator.join(shown)


class Stopped(BaseException):
    """A run ended on a signal. Like KeyboardInterrupt, it passes through ``except Exception``."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number
