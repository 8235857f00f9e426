"""Takes any pytree apart into what is trained, what is only carried, and what is no array."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

type PyTree = Any
type Variables = dict[str, PyTree]  # "params" is trained; the other collections are carried along


@jax.tree_util.register_static
@dataclass(frozen=True)
class Static:
    """What travels with the variables and holds no array, such as an activation function."""

    value: Any = field(hash=False)  # which may be unhashable


def is_array(leaf: object) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray | np.generic)


def is_weight(leaf: Any) -> bool:
    return is_array(leaf) and jnp.issubdtype(leaf.dtype, jnp.inexact)


def take_apart(tree: PyTree, trained: Callable[[Any], bool] = is_weight) -> Variables:
    """The "params" keep the tree's shape, so that an optimiser's masks and labels fit them."""
    leaves, structure = jax.tree.flatten(tree)
    params = jax.tree.unflatten(structure, [leaf if trained(leaf) else None for leaf in leaves])
    fixed, places = [], []
    for leaf in leaves:
        if trained(leaf):
            places.append("params")
        elif is_array(leaf):
            places.append("fixed")
            fixed.append(leaf)
        else:
            places.append(Static(leaf))  # type: ignore[arg-type]
    return {"params": params, "fixed": fixed, "static": Static((structure, places))}


def put_together(variables: Variables) -> PyTree:
    structure, places = variables["static"].value
    arrays = {name: iter(jax.tree.leaves(variables[name])) for name in ("params", "fixed")}
    return structure.unflatten(
        [place.value if isinstance(place, Static) else next(arrays[place]) for place in places]
    )


def named_leaves(tree: PyTree) -> list[tuple[tuple[str, ...], Any]]:
    """Each leaf with the keys, indices or attributes that lead to it."""
    return [
        (tuple(jax.tree_util.keystr((key,), simple=True) for key in path), leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    ]


def rows_of(tree: PyTree, rows: Any) -> PyTree:
    """Those rows of every array, on the host."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[rows], tree)
