"""Keeping freed CPU memory for reuse, as torch's CUDA allocator does.

glibc returns each large tensor to the kernel and faults it in again, 4 KiB at a time, on the next
step. That can take a third of the step.
"""

import ctypes
import mmap
import os
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@cache
def keep_freed_memory() -> None:
    """For the whole process, and only with glibc. ``MMORTHO_KEEP_MEMORY=0`` turns it off."""
    if platform.libc_ver()[0] != "glibc" or os.environ.get("MMORTHO_KEEP_MEMORY") == "0":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    # Grow the heap now and mark it for huge pages. Only what is later touched takes memory.
    size = min(os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 4, 8 * 2**30)
    libc.valloc.restype = ctypes.c_void_p
    if address := libc.valloc(ctypes.c_size_t(size)):
        libc.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(address))
