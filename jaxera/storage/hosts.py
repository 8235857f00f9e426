"""What changes when `jax.distributed` joins several hosts. On one host, none of it waits."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather

from jaxera.errors import InputError
from jaxera.storage.files import own_folder


def leads() -> bool:
    """One host owns the folder and writes the summaries."""
    return jax.process_index() == 0


@contextmanager
def together(identity: str = "") -> Iterator[None]:
    """The hosts leave this at once. All fail if one does, or if they differ in `identity`.

    It goes round what the leader does alone, for which the others would otherwise wait for ever,
    or not at all.
    """
    mine = np.frombuffer(hashlib.sha256(identity.encode()).digest(), np.uint8)
    try:
        yield
    except Exception:
        _from_each_host(np.zeros_like(mine))
        raise
    theirs = _from_each_host(mine)
    if failed := np.flatnonzero(~theirs.any(axis=1)).tolist():
        raise InputError(f"host {failed[0]} failed; see its message")
    if (theirs != mine).any():
        raise InputError("the hosts were given different data, settings or weights")


def _from_each_host(array: np.ndarray) -> np.ndarray:
    return process_allgather(array) if jax.process_count() > 1 else array[None]


@contextmanager
def lead_folder(
    folder: Path | None, kind: str, settings: Mapping[str, Any]
) -> Iterator[dict[str, Any] | None]:
    """Yield the folder's manifest on the host that owns it, and otherwise None."""
    with ExitStack() as stack:
        manifest = None
        with together():
            if folder and leads():
                manifest = stack.enter_context(own_folder(folder, kind, settings))
        yield manifest


def leaders_arrays[Tree](tree: Tree) -> Tree:
    """The leader's values for a pytree that has the same shapes on every host."""
    return broadcast_one_to_all(tree) if jax.process_count() > 1 else tree


def leaders_json(content: dict[str, Any]) -> dict[str, Any]:
    text = np.frombuffer(json.dumps(content).encode(), np.uint8)
    text = leaders_arrays(np.resize(text, int(leaders_arrays(len(text)))))
    return json.loads(text.astype(np.uint8).tobytes())
