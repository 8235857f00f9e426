"""The best setting of a sweep, and those that cannot be told apart from it."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxera.errors import InputError
from jaxera.verdicts import FEWEST_SEEDS, mean_interval, metrics_of


def rank(
    runs: xr.Dataset, metric: str | None = None, lower_is_better: bool | None = None
) -> pd.DataFrame:
    """One row for each setting, best first, indexed by the axes.

    The metric defaults to `validation_loss`, where the data has that split, and is recorded in
    `attrs["metric"]`. Lower is better for names that end in "loss" or "error".

    `mean`, `low` and `high` are the metric's mean and interval. `behind` is the paired distance
    from the best, and its interval is widened for the number of comparisons (Bonferroni).
    `tied` marks the best and each setting whose interval reaches it. A setting with `diverged`
    seeds ranks below all that have fewer.
    """
    names = metrics_of(runs)
    if metric is None:
        metric = next((f"{s}_loss" for s in ("validation", "test") if f"{s}_loss" in names), None)
        metric = metric or "train_loss"
    if metric not in names:
        raise InputError(f"unknown metric {metric!r}; choose from {', '.join(names)}")
    if lower_is_better is None:
        lower_is_better = metric.endswith(("loss", "error"))
    scores = runs[metric].transpose(..., "seed")
    values = scores.values.reshape(-1, scores.sizes["seed"]).astype(float)
    costs = values if lower_is_better else -values
    diverged = (~np.isfinite(values)).sum(1)
    means = np.array([mean_interval(row[np.isfinite(row)]) for row in values])
    order = np.lexsort((means[:, 0] if lower_is_better else -means[:, 0], diverged))

    error_rate = 0.05 / max(len(values) - 1, 1)
    gaps = costs - costs[order[0]]
    behind = np.array([mean_interval(row[np.isfinite(row)], error_rate) for row in gaps])
    apart = (behind[:, 1] > 0) & (values.shape[1] >= FEWEST_SEEDS)
    table = pd.DataFrame(
        np.hstack([means, behind]),
        index=scores.isel(seed=0, drop=True).to_series().index if scores.ndim > 1 else None,
        columns=["mean", "low", "high", "behind", "behind_low", "behind_high"],
    )
    table["diverged"] = diverged
    table["tied"] = ~apart & (diverged == diverged.min()) & (diverged < values.shape[1])
    table.attrs.update(metric=metric, lower_is_better=lower_is_better)
    return table.iloc[order]
