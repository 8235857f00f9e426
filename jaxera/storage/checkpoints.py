"""What both training loops do to checkpoint: when to save, and how a state becomes arrays."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import jax
import numpy as np

SAVE_SECONDS = 30.0
TRAINING_PER_SAVE = 20  # so that a slow disk takes at most a twentieth of the time


class SaveTimer:
    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = SAVE_SECONDS if seconds is None else seconds
        self._next_save = time.monotonic() + self.seconds

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_save

    @contextmanager
    def saving(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        now = time.monotonic()
        self._next_save = now + max(self.seconds, TRAINING_PER_SAVE * (now - began))


def pack_state(state: object, name: str) -> dict[str, np.ndarray]:
    """The leaves of any pytree, as `name/0`, `name/1` and so on."""
    leaves = map(np.asarray, jax.tree.leaves(state))
    return {
        # As bytes where NumPy's files lack the type, as they do bfloat16.
        f"{name}/{index}": leaf if leaf.dtype.isbuiltin == 1 else _bytes_of(leaf)
        for index, leaf in enumerate(leaves)
    }


def unpack_state[State](arrays: Mapping[str, np.ndarray], name: str, fresh: State) -> State | None:
    """The saved state with the tree, shapes and types of `fresh`, or None if it does not fit."""
    leaves, structure = jax.tree.flatten(fresh)
    count = sum(key.startswith(f"{name}/") for key in arrays)
    saved = [_bytes_of(arrays[f"{name}/{index}"]) for index in range(count)]
    if [raw.nbytes for raw in saved] != [leaf.nbytes for leaf in leaves]:
        return None
    restored = [raw.view(x.dtype).reshape(x.shape) for raw, x in zip(saved, leaves, strict=True)]
    return jax.tree.unflatten(structure, restored)


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.ravel().view(np.uint8)
