"""A closer look at single members: the data that they saw, and which of them to show."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import xarray as xr

from jaxera.data import Data
from jaxera.engine.groups import split_arrays
from jaxera.engine.member import draw_splits, seed_keys, with_fields

PICKS = ("typical", "best", "worst")


def examples(data: Data, seeds: int | Iterable[int], split: str = "train") -> Any:
    """A split as one seed's members saw it, or as each of several seeds' did, stacked."""
    bare, arrays = split_arrays(data)

    def draw(arrays: dict[str, Any], seed: jax.Array) -> Any:
        whole = with_fields(bare, arrays)
        return whole.batch(*draw_splits(whole, seed_keys(seed)[0])[split])

    drawer = jax.vmap(draw, (None, 0)) if isinstance(seeds, Iterable) else draw
    return jax.device_get(jax.jit(drawer)(arrays, np.asarray(seeds, np.uint32)))


def showcase(runs: xr.Dataset, data: Data, score: xr.DataArray) -> xr.Dataset:
    """Keep the snapshots of only the typical, best and worst seeds, and add their training data.

    `shown_seed` names them for each setting: those with the median, highest and lowest score among
    the seeds that have snapshots. A diverged seed is the worst.
    """
    candidates = runs["snapshot_seed"].values
    scores = score.sel(seed=candidates).transpose(..., "seed")
    ascending = np.argsort(scores.fillna(-np.inf).values, kind="stable")
    shown = candidates[ascending[..., [len(candidates) // 2, -1, 0]]]
    runs = runs.sel(snapshot_seed=np.unique(shown))
    runs = runs.drop_vars(["weights", "kept_seed"], errors="ignore")
    inputs, targets, *_ = examples(data, np.unique(shown))
    return runs.assign_coords(pick=list(PICKS)).assign(
        shown_seed=((*scores.dims[:-1], "pick"), shown),
        shown_inputs=(("snapshot_seed", "example", "feature"), inputs),
        shown_targets=(("snapshot_seed", "example"), targets),
    )
