"""Compilers run on other cores, while the caller traces its next program."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


def in_background[Result](compile: Callable[[], Result]) -> Future[Result]:
    """Lowering stays with the caller: it runs Triton's compiler, which can crash in threads."""
    thread = ThreadPoolExecutor(1)
    compiled = thread.submit(compile)
    thread.shutdown(wait=False)
    return compiled
