"""Keeping freed CPU memory for reuse, as torch's CUDA allocator does.

glibc returns each large tensor to the kernel and faults it in again on the next step, which can
take a third of the step.
"""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc" and os.environ.get("MMORTHO_KEEP_MEMORY") != "0":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
