"""A second process that gets ready to draw, and draws each finding, while this one trains.

Drawing is Python, which a thread could not run beside tracing, and which at the end of a run would
leave every other core idle. The painter imports no JAX, so it starts quickly and can fork.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from jaxera.storage.forks import allow_forks
from jaxera.storage.machine import cores

if TYPE_CHECKING:
    from jaxera.claims.study import Finding


class Painter:
    """Give it each finding and then the study's folder, or just a sweep's. Close it in any case."""

    def __init__(self) -> None:
        # BLAS's threads would spin on the cores that are training.
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # if it fails, the caller draws, and meets the error itself
            env=os.environ | own,
        )
        self._sender = ThreadPoolExecutor(1)  # the pipe takes nothing while a finding is drawn

    def send(self, message: Finding | Path) -> None:
        self._sender.submit(self._write, pickle.dumps(message))

    def _write(self, message: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(message)
        self._process.stdin.flush()

    def wrote_page(self) -> bool:
        return self._process.wait() == 0

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()
            self._sender.shutdown(cancel_futures=True)


@contextmanager
def painter_if_useful(distributed: bool) -> Iterator[Painter | None]:
    with closing(Painter()) if cores() > 1 and not distributed else nullcontext() as painter:
        yield painter


def _serve() -> None:
    gc.disable()  # it lives for seconds, and keeps nearly all that it makes
    import scipy.special  # noqa: F401, which a table's intervals would wait for

    from jaxera.claims import SMALL_CLAIMS
    from jaxera.claims.pages import page_of, section_of
    from jaxera.report.page import Picture, pictures_of, warm_up, write_page
    from jaxera.report.sweeps import saved_sweep_page
    from jaxera.storage.files import lock

    allow_forks()
    warm_up()
    sections = []
    pictures: dict[str, Picture] = {}
    while not isinstance(message := pickle.load(sys.stdin.buffer), Path):
        sections.append(section_of(message, SMALL_CLAIMS))
        pictures |= pictures_of(sections[-1])
    if sections:  # the run still holds the lock
        write_page(page_of(sections), message, pictures)
    else:
        with lock(message):
            write_page(saved_sweep_page(message), message)
    os._exit(0)  # the run is waiting, and freeing every figure takes a while


if __name__ == "__main__":
    _serve()
