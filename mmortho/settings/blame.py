"""Telling the hosts' complaints about a config from faults of our own."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import UserError

_COMPLAINTS = (
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    SyntaxError,
    TypeError,
    ValueError,
)
_HOSTS = ("mmengine", "mmcv", "mmdet", "mmpretrain", "mmseg", "mmpose")
# These answer our own code's look-ups too, so their caller decides.
_LOOK_UPS = ("__getattr__", "__getitem__", "__missing__")


def _is_about_the_config(error: Exception) -> bool:
    """The innermost frame that is a host's or ours decides."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        function = frame.f_code.co_name
        if package in _HOSTS and function not in _LOOK_UPS:
            return True
        if package == "mmortho":  # A constructor may have been given a wrong argument.
            return function == "__init__" and isinstance(error, TypeError)
    return False


@contextmanager
def blaming_the_config(what: str) -> Iterator[None]:
    try:
        yield
    except _COMPLAINTS as error:
        if isinstance(error, UserError) or not _is_about_the_config(error):
            raise
        reason = str(error).partition(" Please check whether")[0]
        raise UserError(f"{what}: {type(error).__name__}: {reason}") from error
