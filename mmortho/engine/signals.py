"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handling_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Passes each signal's number to ``handle``. Python allows that only in the main thread."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda received, _: handle(received))
        for number in (signal.SIGINT, signal.SIGTERM)
        if in_main_thread
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
