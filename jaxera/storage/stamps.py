"""Tells when work that is already on the disk would only be done again, to the same end."""

import hashlib
import json
import os
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from jaxera.storage.files import write_text

_SETTING = re.compile("JAX(?!.*CACHE)")  # variables of the environment that may change a result
_STAMP = ".finished"
_LIBRARIES = ("jax", "flax", "optax", "llvmlite", "numpy", "matplotlib")


def digest_of_work(asked: object) -> str:
    """Of JSON that says what is asked for, and of the code that would do it."""
    return hashlib.sha256(json.dumps([asked, _code()]).encode()).hexdigest()[:16]


@cache
def _code() -> list[str]:
    paths = sorted(Path(__file__).parents[1].rglob("*.*"))
    sources = [
        path.read_bytes() for path in paths if path.suffix in (".py", ".html", ".css", ".js")
    ]
    return [hashlib.sha256(b"".join(sources)).hexdigest(), *map(version, _LIBRARIES)]


def stamp(folder: Path, asked: object) -> None:
    """Note that the folder, just as it is now, is the whole answer to what was asked."""
    write_text(folder / _STAMP, _state_of(folder, asked))


def is_stamped(folder: Path, asked: object) -> bool:
    with suppress(OSError):
        return (folder / _STAMP).read_bytes() == _state_of(folder, asked).encode()
    return False


def _state_of(folder: Path, asked: object) -> str:
    found = {path.relative_to(folder): path.stat() for path in sorted(folder.rglob("[!.]*.*"))}
    files = [[str(path), status.st_size, status.st_mtime_ns] for path, status in found.items()]
    settings = sorted(x for x in os.environ.items() if _SETTING.match(x[0]))
    return digest_of_work([asked, files, settings])
