"""A member's variables as one flat vector, which fits in an xarray Dataset whatever the model."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxera.engine.planning.groups import Group
from jaxera.engine.planning.tracing import member_shapes
from jaxera.engine.results.trees import tree_of
from jaxera.models.trees import Variables, named_leaves

type Layout = list[tuple[list[str], list[int], str]]  # the path, shape and type of each array


def layouts_of(groups: Sequence[Group]) -> list[Layout]:
    """For each setting of the grid, at its true width."""
    return _by_setting(groups, [_group_layouts(group) for group in groups])


def trees_of(groups: Sequence[Group]) -> list[Any]:
    """For each setting of the grid, what its arrays are handed back in."""
    trees = [tree_of(group.recipe, member_shapes(group).state.variables) for group in groups]
    return _by_setting(groups, [[t] * len(g.indices) for g, t in zip(groups, trees, strict=True)])


def _by_setting(groups: Sequence[Group], values: Sequence[Sequence[Any]]) -> list[Any]:
    found: dict[int, Any] = {}
    for group, each in zip(groups, values, strict=True):
        found.update(zip(group.indices, each, strict=True))
    return [found[index] for index in range(len(found))]


def _group_layouts(group: Group) -> list[Layout]:
    variables = member_shapes(group).state.variables
    padded = [(list(path), list(x.shape), str(x.dtype)) for path, x in named_leaves(variables)]
    if group.varying.units is None:
        return [padded] * len(group.indices)
    features = variables["params"]["layer_0"]["kernel"].shape[0]

    def trimmed(units: int) -> Layout:
        sizes = group.recipe.model.sizes(features, units)
        shapes = {f"layer_{index}": sizes[index : index + 2] for index in range(len(sizes) - 1)}
        return [(path, shapes[path[1]][-len(shape) :], dtype) for path, shape, dtype in padded]

    return [trimmed(int(units)) for units in group.varying.units]


def count_weights(layout: Layout) -> int:
    return sum(math.prod(shape) for _, shape, _ in layout)


def flatten(variables: Variables, layout: Layout) -> np.ndarray:
    """[member, weight] from variables that are stacked over members, and perhaps padded."""
    arrays = zip(jax.tree.leaves(variables), layout, strict=True)
    parts = [array[:, *map(slice, shape)] for array, (_, shape, _) in arrays]
    # float32 holds whole numbers exactly only up to 2²⁴.
    wide = any(part.dtype.itemsize > 2 and part.dtype != np.float32 for part in parts)
    dtype = np.float64 if wide else np.float32
    return np.concatenate([part.reshape(len(part), -1).astype(dtype) for part in parts], 1)
