"""Keeping freed CPU memory for reuse, as torch's CUDA allocator does.

glibc returns each large tensor to the kernel and faults it in again, 4 KiB at a time, on the next
step. That can take a third of the step.
"""

import ctypes
import mmap
import os
import platform
from functools import cache
from pathlib import Path

from ..kernels.modes import is_capturing

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_MOST_GROWTH = 1.5


@cache
def keep_freed_memory() -> bool:
    """For the whole process, and only with glibc. ``MMORTHO_KEEP_MEMORY=0`` turns it off."""
    if platform.libc_ver()[0] != "glibc" or os.environ.get("MMORTHO_KEEP_MEMORY") == "0":
        return False
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    # Grow the heap now and mark it for huge pages. Only what is later touched takes memory.
    size = min(os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 4, 8 * 2**30)
    libc.valloc.restype = ctypes.c_void_p
    if address := libc.valloc(ctypes.c_size_t(size)):
        libc.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(address))
    return True


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE


class GrowthLimit:
    """A forward pre-hook that hands the free pages back once they far exceed a step's needs.

    Small objects that outlive a step, such as results, split the free blocks, so the kept memory
    would otherwise grow with every image.
    """

    def __init__(self) -> None:
        self.needed = 0
        self.measuring = False

    def __call__(self, *_: object) -> None:
        if is_capturing() or not keep_freed_memory():
            return
        if self.measuring:  # One step has run since the pages were handed back.
            self.needed, self.measuring = max(self.needed, resident_bytes()), False
        elif resident_bytes() > _MOST_GROWTH * self.needed:
            ctypes.CDLL(None).malloc_trim(ctypes.c_size_t(0))
            self.measuring = True
