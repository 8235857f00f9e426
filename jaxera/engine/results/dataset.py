"""Joins the records of blocks into one xarray Dataset, and flattens that into a table."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxera.engine.planning.axes import WHOLE
from jaxera.engine.results.facts import with_facts
from jaxera.engine.results.origin import join_origins
from jaxera.stats.metrics import metrics_of
from jaxera.stats.runs import Runs

type Record = dict[str, np.ndarray]  # one block's results; docs/formats.md lists the arrays


def join_records(records: Sequence[Record], outline: Mapping[str, Any]) -> xr.Dataset:
    """`outline` has the axes, the recorded steps, and each setting's layout of weights."""
    axes = dict(outline["axes"])
    grid = tuple(map(len, axes.values()))
    setting, seed = (np.concatenate([r[name] for r in records]) for name in ("setting", "seed"))
    all_seeds, spread = _places(grid, setting, seed)
    finite = np.concatenate([record["finite"].all(1) for record in records])
    diverged = spread(finite.astype(np.float32)) == 0
    coords = {**axes, "seed": all_seeds, "step": outline["steps"]}
    # As a coordinate it follows every metric through selections and comparisons, into the checks.
    coords["diverged"] = (*axes, "seed"), diverged
    coords["layout"] = tuple(axes), np.reshape(outline["layout_of_setting"], grid)
    for name, axis, values in outline.get("columns", []):  # what each whole setting sets
        coords[name] = axis, [np.nan if value is None else value for value in values]

    if outline.get("epoch_steps"):
        coords["epoch"] = _epochs(outline)

    finals, others = {}, {}
    for key in sorted({key for r in records for key in r if key.startswith("curve/")}, key=order):
        parts = [r.get(key, np.full(r["finite"].shape, np.nan, np.float32)) for r in records]
        curve, name = spread(np.concatenate(parts)), key.removeprefix("curve/")
        each = zip(records, parts, strict=True)
        final = spread(np.concatenate([r.get(f"selected/{key}", x[:, -1]) for r, x in each]))
        finals[name] = (*axes, "seed"), np.where(diverged, np.nan, final)
        others[f"{name}_curve"] = (*axes, "seed", "step"), curve
    for name in ("selected_step", "last_step"):
        if name in records[0]:
            steps = np.concatenate([record[name] for record in records]).astype(float)
            finals[name] = (*axes, "seed"), np.where(diverged, np.nan, spread(steps))
    for name, dims in (("weights", ["kept_seed"]), ("snapshots", ["snapshot_seed", "step"])):
        if (chosen := np.concatenate([record[f"has_{name}"] for record in records])).any():
            coords[dims[0]], spread_chosen = _places(grid, setting[chosen], seed[chosen])
            weights = stack_padded([record[name] for record in records])
            others[name] = (*axes, *dims, "weight"), spread_chosen(weights)

    attrs: dict[str, Any] = {**join_origins(record["origin"] for record in records)}
    attrs |= {"layouts": json.dumps(outline["layouts"]), "identity": outline["identity"]}
    if "select" in outline:
        attrs["selected_by"] = outline["select"]
    else:
        attrs["scored_step"] = outline["steps"][-1]
    if any(trees := outline.get("trees", [])):
        attrs["trees"] = json.dumps(trees)
    return with_facts(Runs(finals | others, coords, attrs), records, outline)


def _places(
    grid: tuple[int, ...], setting: np.ndarray, seed: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """These members' seeds, and a function from a row for each member to [*axes, seed, ...]."""
    seeds, column = np.unique(seed, return_inverse=True)
    places = setting * len(seeds) + column

    def spread(values: np.ndarray) -> np.ndarray:
        full = np.full((math.prod(grid) * len(seeds), *values.shape[1:]), np.nan, values.dtype)
        full[places] = values
        return full.reshape(*grid, len(seeds), *values.shape[1:])

    return seeds, spread


def _epochs(outline: Mapping[str, Any]) -> tuple[Any, np.ndarray]:
    """How many have passed at each recorded step, along the axes only if settings differ."""
    steps = np.minimum(outline["steps"], np.c_[outline["ends"]])
    epochs, axes = steps / np.c_[outline["epoch_steps"]], dict(outline["axes"])
    if (epochs == epochs[0]).all():
        return "step", epochs[0]
    return (*axes, "step"), epochs.reshape(*map(len, axes.values()), -1)


def order(key: str) -> tuple[int, str, str]:
    """Training, validation, test and then other splits, each with its loss first."""
    split = key.removeprefix("curve/").partition("_")[0]
    rank = {"train": 0, "validation": 1, "test": 2}.get(split, 3)
    return rank, split, key.replace("_loss", "_")


def stack_padded(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate, filling short rows of weights up with NaN."""
    widest = max(parts, key=lambda part: part.shape[-1])
    stacked = np.full((sum(map(len, parts)), *widest.shape[1:]), np.nan, widest.dtype)
    first = 0
    for part in parts:
        stacked[first : first + len(part), ..., : part.shape[-1]] = part
        first += len(part)
    return stacked


def to_table(runs: xr.Dataset) -> pd.DataFrame:
    """One row for each trained model: its seed, settings, whether it diverged, and its metrics.

    Args:
        runs: A sweep's results, whole or selected.
    """
    if not (names := metrics_of(runs)) or "seed" not in runs.dims:
        return pd.DataFrame()
    dims = [dim for dim in runs[names[0]].dims if dim != "seed"]
    table = runs[names].to_dataframe([*dims, "seed"]).reset_index()
    columns = [name for name, x in runs.coords.items() if x.ndim == 1 and x.dims[0] in WHOLE]
    ordered = dict.fromkeys(["seed", *dims, *columns, "diverged", *names])
    return table[[name for name in ordered if name in table and name != "layout"]]
