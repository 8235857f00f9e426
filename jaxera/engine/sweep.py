"""`jaxera.sweep`: settings to groups, groups to blocks, and blocks to one Dataset."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import optax
import xarray as xr

from jaxera.data.contract import Data, Loss, Metrics
from jaxera.engine.backends import Implementation
from jaxera.engine.backends.choice import BACKENDS, choose
from jaxera.engine.planning import sizing
from jaxera.engine.planning.axes import GIVEN, Over, Whole, read_axes
from jaxera.engine.planning.describe import describe
from jaxera.engine.planning.grid import Setting, expand, read_seeds
from jaxera.engine.planning.groups import form_groups
from jaxera.engine.planning.naming import name_data
from jaxera.engine.planning.timetable import plan_timetable, require_length
from jaxera.engine.results.layouts import count_weights, layouts_of
from jaxera.engine.results.store import Store
from jaxera.engine.running.blocks import Job
from jaxera.engine.running.lengthening import with_saved_stops
from jaxera.engine.running.resume import complete
from jaxera.engine.running.selection import read_rule
from jaxera.engine.running.stages import name_of, read_stages, require_ascending
from jaxera.errors import require_choice, require_count
from jaxera.models.contract import AnyModel, Pair
from jaxera.models.trees import PyTree

KEPT_WEIGHTS = 2**25  # by default, as many seeds keep their weights as fit in this many numbers


def sweep(
    model: AnyModel | Pair,
    data: Data,
    *,
    steps: int | None = None,
    epochs: int | None = None,
    seeds: int | Iterable[int] = 16,
    over: Over | None = None,
    batch_size: int | None = None,
    optimizer: Callable[..., optax.GradientTransformation] = optax.adam,
    loss: Loss | None = None,
    metrics: Metrics | None = None,
    record: int | Sequence[int] = 10,
    select: str | None = None,
    patience: int | None = None,
    keep: int | Iterable[int] | Literal["all"] | None = None,
    snapshots: int = 0,
    start: xr.Dataset | PyTree = None,
    mask: PyTree = None,
    data_draw: int = 0,
    weight_draw: int = 0,
    batch_draw: int = 0,
    implementation: Implementation = "auto",
    precision: Literal["default", "highest"] = "default",
    out: str | os.PathLike[str] | None = None,
    progress: bool | str = True,
    **hyperparameters: Any,
) -> xr.Dataset:
    """Train one model for each seed and each combination of the axes in `over`.

    Args:
        model: A `flax.linen` module, an (init, apply) pair, `jaxera.NNX` or `jaxera.Equinox`.
        data: Turns each seed into splits, and supplies the default loss and metrics.
        steps: Optimiser steps for each model. With more than `out` holds, its models go on.
        epochs: In place of `steps`, passes over the training rows, each in a new order.
        seeds: A count, or the seeds themselves.
        over: Lists of values, by the name of a field of the model or data or of a hyperparameter.
            "model", "data", "optimizer", "loss", "batch_size", "start" and "mask" are axes too.
            A dict in place of a list names its values. Or a list of whole settings, each a dict
            with one value for some of those names: they become the axis "setting".
        batch_size: Rows in each step, drawn with replacement unless `epochs` is given. At least as
            many as there are is the full batch, which is the default except for large tables.
        optimizer: A factory, called with `hyperparameters` such as `learning_rate`.
        loss, metrics: Functions of (model, variables, batch, key), as in `Data`.
        record: How many evenly spaced points the curves have after step 0, or the steps to record.
        select: A metric such as "validation_loss". Each member's final scores and weights are
            then those of its best recorded step, which `selected_step` gives.
        patience: A member stops once `select` has made no progress for this many steps, and for as
            many as it took to make its last.
        keep: Whose final weights to keep: the first so many seeds, these seeds, or "all". The
            default is as many of the first as fit in 128 MB.
        snapshots: How many of the first seeds keep their weights at every recorded step.
        start: The weights to start from: an earlier sweep, at its end or at a selected step, or a
            pytree as `jaxera.variables` returns it, with the seeds first or one for all of them.
        mask: Such a pytree, with False for each weight to hold at zero. It may leave arrays out.
        data_draw, weight_draw, batch_draw: Another number gives each seed other data, other
            initial weights, or other minibatches and dropout, and changes nothing else. All
            three can be axes.
        implementation: The back end: "xla" for any model and device, "lanes" for small models
            on a CPU, or "triton" for the fused GPU kernel. Only "auto" ever falls back.
        precision: Of matrix products. "default" is TF32 on recent NVIDIA GPUs.
        out: A folder to save in as the work goes, and to resume from.
        progress: Whether to show a bar, or its title.
        hyperparameters: The optimiser's, by name.

    Returns:
        Final metrics such as `test_accuracy` over the axes and `seed`, and curves such as
        `test_accuracy_curve` over `step` too. A diverged member's final metrics are NaN.

    >>> from jaxera import MLP, Rings
    >>> runs = sweep(MLP(), Rings(), steps=20, learning_rate=0.03, seeds=4, over={"hidden": [2, 8]})
    >>> dict(runs["test_accuracy"].sizes)
    {'hidden': 2, 'seed': 4}
    """
    require_choice("implementation", implementation, ("auto", *BACKENDS))
    require_choice("precision", precision, ("default", "highest"))
    require_count("snapshots", snapshots, least=0)
    require_length(steps, epochs)
    listed = seeds if isinstance(seeds, Sequence | np.ndarray) else ()
    seeds, axes = read_seeds(seeds), read_axes(over)
    if isinstance(keep, Iterable) and not isinstance(keep, str):
        keep = read_seeds(keep, "the seeds to keep").tolist()
    draws = data_draw or None, weight_draw or None, batch_draw or None
    base = Setting(model, data, optimizer, hyperparameters, loss, metrics, batch_size, *draws)  # type: ignore[arg-type]
    grid = expand(dataclasses.replace(base, start=start, mask=mask), axes)
    require_ascending(listed, grid)

    devices = sizing.workers()
    chunk = 25 if devices[0].platform == "cpu" else 100
    groups = form_groups(grid, precision, chunk, shuffle=epochs is not None)
    stages, groups = read_stages(grid, groups, axes, seeds)
    rule, store = read_rule(select, patience, groups), Store(None if out is None else Path(out))
    asked = plan_timetable(groups, steps, epochs, record)
    timetable = with_saved_stops(asked, not isinstance(record, Iterable), store)
    stops = timetable.stops
    groups = [dataclasses.replace(group, steps=stops[-1]) for group in groups]
    layouts = layouts_of(groups)
    per_seed = len(grid) * max(map(count_weights, layouts))
    kept, snapped = _choose_kept(keep, seeds, KEPT_WEIGHTS // per_seed), seeds[:snapshots]
    weights = per_seed * (len(kept) + len(snapped) * len(stops))
    sizing.require_room_for_results(len(grid) * len(seeds), len(stops), weights)
    plans = [choose(one, len(one.indices) * len(seeds), implementation, devices) for one in groups]

    title = "Training" if progress is True else progress or ""
    job = Job(seeds, timetable, rule, layouts, kept, snapped, stages, store, devices, title)
    options = {"epochs": epochs, "select": select, "patience": patience, "mask": name_of(mask)}
    settings = {name: x for name, x in describe(base).items() if name not in GIVEN} | {
        "type": "sweep",
        "over": {
            name: [[describe(k), _describe(name, x)] for k, x in axis.items()]
            for name, axis in axes.items()
        },
        "axes": list(axes),
        "steps": stops[-1],
        "record": stops,
        "keep": describe(keep),
        "snapshots": int(snapshots),
        "start": name_of(start),
        "precision": precision,
        **describe({name: value for name, value in options.items() if value is not None}),
    }
    sources = [] if out is None else name_data(data, axes)
    return complete(job, groups, plans, settings, axes, asked.stops, sources)


def _choose_kept(keep: Any, seeds: np.ndarray, fitting: int) -> np.ndarray:
    if isinstance(keep, list):
        return np.array(keep)
    if keep in (None, "all"):
        return seeds if keep else seeds[: max(fitting, 1)]
    require_count("keep", keep, least=0)
    return seeds[:keep]


def _describe(axis: str, value: Any) -> Any:
    """Arrays for each seed are only named, since more seeds bring more of them."""
    if isinstance(value, Whole):
        return {name: _describe(name, one) for name, one in value.items()}
    return name_of(value) if axis in GIVEN else describe(value)
