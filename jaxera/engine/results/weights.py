"""The trained weights in a sweep's results."""

import json
import math
import reprlib
from typing import Any

import numpy as np
import xarray as xr

from jaxera.errors import InputError
from jaxera.stats.runs import at_selected_step


def variables(runs: xr.Dataset, *, snapshots: bool = False, like: Any = None, **where: Any) -> Any:
    """Trained weights, at their true shapes, as the model's own library runs them.

    Args:
        runs: A sweep's results, whole or selected.
        snapshots: Read the weights at every recorded step, in place of the last.
        like: For a run loaded from a folder, a model of the same shape to put the weights in.
            Only NNX and Equinox models and pytrees with classes of your own need it.
        where: Selects as `runs.sel` does: `hidden=8, seed=3, step=0`. A dimension that is left
            over, such as `seed`, leads every array. With `snapshots`, so does `step`.

    Returns:
        For linen, what `model.apply` takes. For a pair, what its `init` returns. For NNX and
        Equinox, the module in evaluation mode.
    """
    from jaxera.engine.results.trees import rebuild  # `read_weights` needs no JAX

    arrays, index = read_weights(runs, snapshots, where)
    trees = json.loads(runs.attrs.get("trees", "null"))
    return rebuild(arrays, trees and trees[index], like)


def read_weights(
    runs: xr.Dataset, snapshots: bool, where: dict[str, Any]
) -> tuple[dict[tuple[str, ...], np.ndarray], int]:
    """Each array by its path, and the number of their layout."""
    try:
        runs = at_selected_step(runs.sel(where))
    except KeyError:
        axes = [axis for axis in where if axis in runs.indexes]
        labels = "; ".join(
            f"{axis} is one of {reprlib.repr(list(runs.indexes[axis]))}" for axis in axes
        )
        raise InputError(f"the sweep has no member with {where}: {labels}") from None
    at_one_step = "step" not in runs.dims and "weights" not in runs
    if snapshots or at_one_step or ("step" in where and "step" in runs.dims):
        name, seed_dim, option = "snapshots", "snapshot_seed", "snapshots"
    else:
        name, seed_dim, option = "weights", "kept_seed", "keep"
    if name not in runs or not np.isin(runs["seed"], runs[seed_dim]).all():
        what = "weights at that step" if at_one_step else name
        raise InputError(f"the {what} of those seeds were not kept; see the sweep's `{option}`")
    index, *others = np.unique(runs["layout"].values)
    if others:
        raise InputError("those members differ in shape; select one value of each axis")
    weights = runs[name].sel({seed_dim: runs["seed"].values})
    return _unflatten(weights.values, json.loads(runs.attrs["layouts"])[index]), index


def _unflatten(weights: np.ndarray, layout: list[Any]) -> dict[tuple[str, ...], np.ndarray]:
    """Each array by its path, in the layout's order."""
    arrays, first = {}, 0
    for path, shape, dtype in layout:
        part = weights[..., first : first + math.prod(shape)]
        arrays[tuple(path)] = part.reshape((*weights.shape[:-1], *shape)).astype(dtype)
        first += math.prod(shape)
    return arrays
