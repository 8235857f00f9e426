"""A sweep's results, in which selecting a step gives that step's values."""

from collections.abc import Mapping
from typing import Any, Self

import xarray as xr


class Runs(xr.Dataset):
    """An xarray Dataset. In a plain one, `sel(step=0)` would leave the final scores as they are."""

    __slots__ = ()

    def isel(
        self, indexers: Mapping[Any, Any] | None = None, drop: bool = False, *args: Any, **more: Any
    ) -> Self:
        """Every other way to select comes through here."""
        if "step" not in self.dims or "step" not in {**(indexers or {}), **more}:
            return super().isel(indexers, drop, *args, **more)
        chosen = super().isel(indexers, False, *args, **more)
        if chosen.sizes.get("step") == 1 and self.sizes["step"] > 1:  # as from step=[0]
            at_step = chosen.isel(step=0)
            along = {name: x for name, x in chosen.variables.items() if "step" in x.dims}
            coords = {name: along.pop(name) for name in chosen.coords if name in along}
            return at_step.drop_vars([*along, *coords]).assign_coords(coords).assign(along)
        chosen = at_selected_step(chosen)
        if drop:
            return chosen.drop_vars(set(self.dims) - set(chosen.dims), errors="ignore")
        return chosen


def as_runs(results: xr.Dataset) -> Runs:
    return Runs(results.data_vars, results.coords, results.attrs)


def at_selected_step[AnyDataset: xr.Dataset](runs: AnyDataset) -> AnyDataset:
    """If one step is selected, take each score from its curve, and drop what has no curve."""
    if "step" not in runs.coords or runs["step"].ndim or "diverged" not in runs.coords:
        return runs
    step = int(runs["step"])
    if step == runs.attrs.get("scored_step"):
        return runs
    members = set(runs["diverged"].dims)
    names = [str(name) for name, values in runs.items() if set(values.dims) == members]
    scores = [name for name in names if not name.endswith("_curve") and name != "snapshots"]
    curves = {name: runs[f"{name}_curve"] for name in scores if f"{name}_curve" in runs}
    # A copy keeps what is known of the metric, which `where` alone would drop.
    at_step = {name: x.copy(data=x.where(~x["diverged"]).values) for name, x in curves.items()}
    stale = [*(name for name in scores if name not in at_step), "weights"]
    return runs.drop_vars(stale, errors="ignore").assign(at_step).assign_attrs(scored_step=step)
