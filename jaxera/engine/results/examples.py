"""A closer look at single members: the data that they saw, and which of them to show."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxera.data.contract import Data
from jaxera.engine.backends.lanes.backend import load
from jaxera.engine.backends.lanes.codegen import targets
from jaxera.engine.backends.lanes.compiler import lower
from jaxera.engine.backends.protocol import Unsuitable
from jaxera.engine.planning.groups import abstract
from jaxera.engine.planning.sources import Source, arrays_of, examples_of, source_of, traced_values
from jaxera.errors import require_count

PICKS = ("typical", "best", "worst")


def examples(data: Data, seeds: ArrayLike, split: str = "train", *, data_draw: int = 0) -> Any:
    """A split as a member saw it, by default as (inputs, targets).

    Args:
        data: As the sweep took it.
        seeds: One seed, or several, which then lead every array.
        split: Its name.
        data_draw: As the sweep took it.
    """
    require_count("data_draw", data_draw, least=0)
    draws = np.array([data_draw, 0, 0], np.uint32) if data_draw else None
    values = arrays_of(data) | traced_values(data)
    source, each = source_of(data, values), np.ravel(seeds).astype(np.uint32)
    is_toy = source.program is None and not arrays_of(data) and not jax.enable_x64.value
    shapes = tuple((name, abstract(x)) for name, x in traced_values(data).items())
    if is_toy and (on_lanes := _on_lanes(source, split, shapes, bool(data_draw))):
        drawn = jax.tree.map(np.asarray, on_lanes(values, each, draws))
    else:  # one seed at a time, so that any number of seeds shares a compilation
        draw = partial(examples_of, source, split, jax.device_put(values))
        drawn = jax.tree.map(
            lambda *x: np.stack(x), *jax.device_get([draw(x, draws) for x in each])
        )
    return drawn if np.ndim(seeds) else jax.tree.map(lambda x: x[0], drawn)


@lru_cache(maxsize=64)
def _on_lanes(
    source: Source, split: str, shapes: tuple[Any, ...], has_draws: bool
) -> Callable[..., Any] | None:
    """It compiles in a fifth of XLA's time. The tests hold it to XLA on jaxera's own data."""
    draws = np.zeros(3, np.uint32) if has_draws else None
    traced = examples_of.trace(source, split, dict(shapes), np.uint32(0), draws)
    varying = [False] * len(shapes) + [True] + [False] * has_draws
    try:
        lowered = lower(traced.jaxpr, varying, targets.host())
    except Unsuitable:
        return None
    return load(lowered, jax.tree.structure(traced.out_info))


def showcase(runs: xr.Dataset, data: Data, score: xr.DataArray) -> xr.Dataset:
    """Keep the snapshots of only the typical, best and worst seeds, and add their training data.

    `shown_seed` names them for each setting: those with the median, highest and lowest score among
    the seeds that have snapshots. A diverged seed is the worst.

    Args:
        runs: A sweep that kept snapshots.
        data: As the sweep took it.
        score: One value for each member, of which higher is better.
    """
    candidates = runs["snapshot_seed"].values
    scores = score.sel(seed=candidates).transpose(..., "seed")
    ascending = np.argsort(scores.fillna(-np.inf).values, kind="stable")
    shown = candidates[ascending[..., [len(candidates) // 2, -1, 0]]]
    runs = runs.sel(snapshot_seed=np.unique(shown))
    runs = runs.drop_vars(["weights", "kept_seed"], errors="ignore")
    inputs, labels, *_ = examples(data, np.unique(shown))
    return runs.assign_coords(pick=list(PICKS)).assign(
        shown_seed=((*scores.dims[:-1], "pick"), shown),
        shown_inputs=(("snapshot_seed", "example", "feature"), inputs),
        shown_targets=(("snapshot_seed", "example"), labels),
    )
