"""Settings of the whole process, which the library therefore leaves to the command line."""

import atexit
import ctypes
import gc
import io
import os
import platform
import signal
import sys
import tempfile
from contextlib import suppress

from jaxera.storage.forks import allow_forks
from jaxera.storage.machine import cache_folder

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -2, -3, -4, -8


def write_utf8() -> None:
    """On Windows, a pipe or file would get a code page that has no β or ∇."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def set_up_process() -> None:
    _use_compile_cache()
    _keep_freed_memory()
    allow_forks()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    # Importing and tracing make millions of lasting objects, which the collector would search
    # again and again, and once more on the way out.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _use_compile_cache() -> None:
    """JAX reads these when it is imported. A user's own values win."""
    with suppress(OSError):  # on a GPU, a cache that cannot be written stops the compiler
        (folder := cache_folder("compiled")).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _keep_freed_memory() -> None:
    """Stop glibc from unmapping XLA's scratch memory after each step, only to map it again.

    Those page faults take a quarter of a small BERT's training step on a CPU.
    """
    _tune_malloc({M_MMAP_THRESHOLD: 32 << 20, M_TOP_PAD: 64 << 20})  # 32 MiB is the most it allows


def keep_all_freed_memory() -> None:
    """The same for larger scratch memory, whose page faults take a third of MiniLM's step.

    Only the main arena can hold such blocks, so call this before XLA starts its threads. They then
    share that arena's lock, which is why only the commands that train an encoder ask for it.
    """
    _tune_malloc({M_ARENA_MAX: 1, M_MMAP_MAX: 0, M_TRIM_THRESHOLD: -1})


def _tune_malloc(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
