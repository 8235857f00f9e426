"""`jaxera.sweep`: settings to groups, groups to blocks, and blocks to one Dataset."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import flax.linen as nn
import jax
import numpy as np
import optax
import xarray as xr

from jaxera.data import Data
from jaxera.engine import hosts, kernel, sizing
from jaxera.engine.blocks import Job
from jaxera.engine.describe import describe, digest
from jaxera.engine.grid import Setting, expand, read_axes, read_seeds, read_stops
from jaxera.engine.groups import Group, form_groups
from jaxera.engine.programs import Plan
from jaxera.engine.results import Record, assemble
from jaxera.engine.schedule import await_blocks, cut_blocks, train_blocks
from jaxera.engine.store import Store
from jaxera.engine.weights import layouts_of, size_of, variables
from jaxera.errors import InputError, require_choice, require_count
from jaxera.files import MANIFEST, read_manifest, write_json

KEPT_WEIGHTS = 2**25  # by default, as many seeds keep their weights as fit in this many numbers


def sweep(
    model: nn.Module,
    data: Data,
    *,
    steps: int,
    seeds: int | Iterable[int] = 16,
    over: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
    optimizer: Callable[..., optax.GradientTransformation] = optax.adam,
    loss: Callable[..., Any] | None = None,
    metrics: Callable[..., Any] | None = None,
    record: int | Sequence[int] = 10,
    keep: int | Iterable[int] | Literal["all"] | None = None,
    snapshots: int = 0,
    start: xr.Dataset | None = None,
    implementation: Literal["auto", "xla", "triton"] = "auto",
    precision: Literal["default", "highest"] = "default",
    out: str | os.PathLike[str] | None = None,
    progress: bool | str = True,
    **hyperparameters: Any,
) -> xr.Dataset:
    """Train one model for each seed and each combination of the axes in `over`.

    Args:
        model: Any Flax module.
        data: Turns each seed into splits, and supplies the default loss and metrics.
        steps: Optimiser steps for each model.
        seeds: A count, or the seeds themselves.
        over: Lists of values, by the name of a field of the model or data or of a hyperparameter.
            "model", "data", "optimizer", "loss" and "batch_size" are axes too. A dict in place of
            a list names its values.
        batch_size: Rows drawn, with replacement, for each step. At least as many as there are
            is the full batch, which is the default except for large tables.
        optimizer: A factory, called with `hyperparameters` such as `learning_rate`.
        loss, metrics: Functions of (model, variables, batch, key), as in `Data`.
        record: How many evenly spaced points the curves have after step 0, or the steps to record.
        keep: Whose final weights to keep: the first so many seeds, these seeds, or "all". The
            default is as many of the first as fit in 128 MB.
        snapshots: How many of the first seeds keep their weights at every recorded step.
        start: One setting of an earlier sweep, whose final weights each seed starts from.
        implementation: "triton" is the fused GPU kernel. Only "auto" ever falls back.
        precision: Of matrix products. "default" is TF32 on recent NVIDIA GPUs.
        out: A folder to save in as the work goes, and to resume from.
        progress: Whether to show a bar, or its title.

    Returns:
        Final metrics such as `test_accuracy` over the axes and `seed`, and curves such as
        `test_accuracy_curve` over `step` too. A diverged member's final metrics are NaN.
    """
    require_choice("implementation", implementation, ("auto", "xla", "triton"))
    require_choice("precision", precision, ("default", "highest"))
    require_count("snapshots", snapshots, least=0)
    seeds, stops, axes = read_seeds(seeds), read_stops(steps, record), read_axes(over or {})
    if isinstance(keep, Iterable) and not isinstance(keep, str):
        keep = read_seeds(keep, "the seeds to keep").tolist()
    base = Setting(model, data, optimizer, hyperparameters, loss, metrics, batch_size)
    grid = expand(base, axes)

    devices = sizing.workers()
    initial = None if start is None else lambda seeds: variables(start, seed=seeds)
    chunk = 25 if devices[0].platform == "cpu" else 100
    groups = form_groups(grid, precision, chunk, initial(seeds) if initial else None)
    found = {
        i: x for group in groups for i, x in zip(group.indices, layouts_of(group), strict=True)
    }
    layouts = [found[index] for index in range(len(grid))]
    per_seed = len(grid) * max(map(size_of, layouts))
    kept, snapped = choose_kept(keep, seeds, KEPT_WEIGHTS // per_seed), seeds[:snapshots]
    weights = per_seed * (len(kept) + len(snapped) * len(stops))
    sizing.require_room_for_results(len(grid) * len(seeds), len(stops), weights)
    plans = [plan_group(group, len(seeds), implementation, devices) for group in groups]
    chosen = [plan.implementation for plan in plans]  # a saved plan must not overrule its check

    folder = None if out is None else Path(out)
    job = Job(stops, layouts, kept, snapped, initial, Store(folder))
    settings = describe(base) | {
        "type": "sweep",
        "over": describe({name: list(axis.items()) for name, axis in axes.items()}),
        "axes": list(axes),
        "steps": stops[-1],
        "record": stops,
        "keep": describe(keep),
        "snapshots": int(snapshots),
        "start": None if start is None else identify(start),
        "precision": precision,
    }
    outline = outline_of(axes, job, digest(settings))

    with hosts.lead_folder(folder, "sweep", settings) as manifest:
        done = job.store.read_blocks()
        if folder and manifest:
            require_same_seeds(folder, done, seeds)
            occasion = digest(describe([seeds, chosen, devices[0].device_kind]))
            if manifest.get("occasion") != occasion:
                manifest |= {"occasion": occasion, "plans": plans}
            members = len(grid) * len(seeds)
            write_json(folder / MANIFEST, manifest | {"outline": outline, "members": members})
        hosts.meet(digest([settings, describe(seeds), chosen]))
        if folder:
            plans = [Plan(*plan) for plan in read_manifest(folder)["plans"]]

        blocks = cut_blocks(groups, plans, seeds, done)
        title = "Training" if progress is True else progress or None
        mine = blocks[jax.process_index() :: jax.process_count()]
        done += train_blocks(mine, job, devices, title if hosts.leads() else None)
        if jax.process_count() > 1:
            await_blocks(blocks, job)
            done = job.store.read_blocks()
        runs = assemble(done, outline)
        if hosts.leads():
            job.store.finish(runs)
    return runs


def plan_group(group: Group, seeds: int, implementation: str, devices: list[Any]) -> Plan:
    chosen = kernel.choose(group, implementation, devices[0])
    return sizing.plan_blocks(group, len(group.indices) * seeds, chosen, devices)


def choose_kept(keep: Any, seeds: np.ndarray, fitting: int) -> np.ndarray:
    if isinstance(keep, list):
        return np.array(keep)
    if keep in (None, "all"):
        return seeds if keep else seeds[: max(fitting, 1)]
    require_count("keep", keep, least=0)
    return seeds[:keep]


def identify(runs: xr.Dataset) -> Any:
    """Which sweep and which of its settings, whatever the seeds."""
    chosen = {name: x.item() for name, x in runs.coords.items() if name != "seed" and not x.ndim}
    return describe([runs.attrs["identity"], chosen])


def outline_of(axes: Mapping[str, Any], job: Job, identity: str) -> dict[str, Any]:
    """All that reading the blocks needs, so that a saved run opens without its code."""
    names = [json.dumps(layout) for layout in job.layouts]
    distinct = {name: index for index, name in enumerate(dict.fromkeys(names))}
    return {
        "axes": [[name, list(axis)] for name, axis in axes.items()],
        "steps": job.stops,
        "layouts": [json.loads(name) for name in distinct],
        "layout_of_setting": [distinct[name] for name in names],
        "identity": identity,
    }


def require_same_seeds(folder: Path, done: Sequence[Record], seeds: np.ndarray) -> None:
    """More seeds are welcome. Fewer would drop rows from the folder's tables."""
    trained = np.concatenate([seeds[:0], *(record["seed"] for record in done)])
    if not np.isin(trained, seeds).all():
        raise InputError(
            f"{folder} holds another run, of seeds {trained.min()} to {trained.max()}; "
            "ask for all of those or more, or choose a new output folder"
        )
