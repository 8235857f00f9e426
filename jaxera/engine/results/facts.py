"""What the statistics must know of a sweep: its metrics' scales, and the rows that seeds share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxera.data.scales import Scale, share_pool
from jaxera.stats.metrics import PART, record_facts


def facts_of_format_1(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Its outline says nothing of rows, but a table's settings have the size of each split."""
    settings, outline = manifest["settings"], manifest["outline"]
    if "sharing" in outline or settings["data"]["type"] != "Table" or "data" in settings["axes"]:
        return {}
    slots = settings["data"]["slots"].items()  # each such as "int32[42] DIGEST"
    sizes = {name: int(text[text.index("[") + 1 : text.index("]")]) for name, text in slots}
    everyone = list(range(len(outline["layout_of_setting"])))
    return {"sharing": [[everyone, share_pool(sizes, sum(sizes.values()))]]}


def with_facts(
    runs: xr.Dataset, records: Sequence[Mapping[str, np.ndarray]], outline: Mapping[str, Any]
) -> xr.Dataset:
    """The results, which now know all that their outline and records do."""
    scales = {
        name: Scale(float(low), float(high), better)
        for name, (low, high, better) in outline.get("scales", {}).items()
    }
    if not outline.get("sharing"):
        return record_facts(runs, scales, {}, {})
    grid = runs["layout"].reset_coords(drop=True)
    shared: dict[str, np.ndarray] = {}
    for settings, sharing in outline["sharing"]:
        for split, pair in sharing.items():
            shared.setdefault(split, np.zeros((2, grid.size)))[:, settings] = np.c_[list(pair)]
    by_split = {
        split: [grid.copy(data=x.reshape(grid.shape)) for x in pairs]
        for split, pairs in shared.items()
    }
    parts = {}
    for key in {key for record in records for key in record if key.startswith("parts/")}:
        name, curve = key.removeprefix("parts/"), _mean_parts(records, key, grid, "step")
        parts[f"{name}_curve"] = curve.assign_coords(step=outline["steps"])
        selected = "select" in outline
        parts[name] = (
            _mean_parts(records, f"selected/{key}", grid) if selected else curve[..., -1, :]
        )
    return record_facts(runs, scales, by_split, parts)


def _mean_parts(
    records: Sequence[Mapping[str, np.ndarray]], key: str, grid: xr.DataArray, *dims: str
) -> xr.DataArray:
    """[*axes, *dims, part], over the seeds that have them. NaN where none does."""
    records = [record for record in records if key in record]
    settings = np.concatenate([record["setting"][record["has_parts"]] for record in records])
    parts = np.concatenate([record[key] for record in records])
    totals, counts = np.zeros((2, grid.size, *parts.shape[1:]))
    np.add.at(totals, settings, np.where(np.isfinite(parts), parts, 0))
    np.add.at(counts, settings, np.isfinite(parts))
    with np.errstate(invalid="ignore"):
        means = (totals / counts).reshape(*grid.shape, *parts.shape[1:])
    return xr.DataArray(means, grid.coords, (*grid.dims, *dims, PART))
