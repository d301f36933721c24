"""Reading data once for all who need it. COCO's training file takes half a minute."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
_caches: list[dict[Hashable, Any]] = []


@contextmanager
def shared_reads() -> Iterator[None]:
    _caches.append(_caches[-1] if _caches else {})
    try:
        yield
    finally:
        _caches.pop()


def shared(key: Hashable, read: Callable[[], T]) -> T:
    """Inside :func:`shared_reads`, ``read`` is called once for each key."""
    cache = _caches[-1] if _caches else {}
    if key not in cache:
        cache[key] = read()
    return cache[key]


def forget_shared_reads() -> None:
    """Release the memory once the data sets are built."""
    for cache in _caches:
        cache.clear()
