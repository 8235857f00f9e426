"""A setting of the whole process, which the library therefore leaves to the command line."""

import ctypes
import platform

M_TOP_PAD, M_MMAP_THRESHOLD = -2, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """Stop glibc from unmapping XLA's scratch memory after each step, only to map it again.

    Those page faults take a quarter of a small BERT's training step on a CPU.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(M_TOP_PAD, 64 << 20)
