"""The states of a block under way, in its sweep's folder."""

from typing import Any

import jax
import numpy as np

from jaxera.engine.results.dataset import Record
from jaxera.engine.results.store import Store
from jaxera.models.trees import rows_of
from jaxera.storage.archives import read_arrays, write_arrays
from jaxera.storage.checkpoints import pack_state, unpack_state


def write_checkpoint(
    store: Store, name: str, history: Record, states: Any, last: bool = False
) -> None:
    """A block's `last` one outlives the run, so that the run can be given more steps."""
    if store.folder:
        path = store.folder / ("states" if last else "checkpoints") / f"{name}.npz"
        own = rows_of(states, slice(len(history["seed"])))
        write_arrays(path, history | pack_state(own, "state"))


def read_checkpoint(
    store: Store, name: str, members: Record, fresh: Any
) -> tuple[Record, Any] | None:
    """The saved history and states, if they are those of a block with these same members."""
    if not store.folder or not (path := store.folder / "checkpoints" / f"{name}.npz").exists():
        return None
    saved, count = read_arrays(path), len(members["seed"])
    own = unpack_state(saved, "state", rows_of(fresh, slice(count)))
    states = own or unpack_state(saved, "state", fresh)  # format 1 saved the padding too
    same_members = all(np.array_equal(saved.get(key, ()), members[key]) for key in members)
    if states is None or not same_members:
        return None
    history = {key: array for key, array in saved.items() if not key.startswith("state/")}
    return history, rows_of(states, np.arange(jax.tree.leaves(fresh)[0].shape[0]) % count)
