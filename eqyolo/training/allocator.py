"""Keeping a step's memory for the next step.

glibc hands freed memory back to the system, so every step would fetch hundreds of megabytes again, page by page.
"""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
KEPT_BYTES = 1 << 30
LARGEST_KEPT_BLOCK = 32 << 20  # the most that glibc allows


def keep_freed_memory() -> None:
    """This holds for the whole process until it ends, so only commands call it, and no library function."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK)
