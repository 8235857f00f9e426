"""Spreads Python's work over the cores, in copies of a process that has already imported all."""

import multiprocessing
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from jaxera.storage.machine import cores

_MOST_FORKS = 8
_allowed = False


def allow_forks() -> None:
    """For jaxera's own processes. A user's may hold locks and threads that no fork survives."""
    global _allowed
    _allowed = sys.platform == "linux"


def map_on_cores[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Only the results are pickled. JAX's threads rule forks out."""
    count = min(cores(), len(items) // 2, _MOST_FORKS)
    if not _allowed or "jax" in sys.modules or count < 2:
        return list(map(function, items))
    results: list[Any] = [None] * len(items)
    pipes = {first: _fork(function, items[first::count]) for first in range(1, count)}
    results[::count] = list(map(function, items[::count]))
    for first, pipe in pipes.items():
        with pipe:
            try:
                results[first::count] = pipe.recv()
            except EOFError:  # it failed, and so this process meets the error itself
                results[first::count] = list(map(function, items[first::count]))
    return results


def _fork(function: Callable[[Any], Any], items: Sequence[Any]) -> Connection:
    """A pool's workers would wait for ever if this process were killed. These end by themselves."""
    ours, theirs = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        ours.close()
        with suppress(BaseException):
            theirs.send(list(map(function, items)))

    with theirs:
        multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
    return ours
