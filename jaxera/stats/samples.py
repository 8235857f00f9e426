"""A user's values as a `Sample`: one number for each seed, and what is known beyond them."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxera.data.scales import Scale
from jaxera.errors import InputError
from jaxera.stats.intervals import seed_variance, trimmed_mean
from jaxera.stats.metrics import facts_of, for_each_setting, read_metric, within
from jaxera.stats.rows import SharedRows, shared_rows_of

# How many standard deviations from the mean a seed that was not drawn may lie. These are round
# numbers that keep the error rate on real seeds, as `benchmarks.calibration` shows.
REACH_UNKNOWN = 18
REACH_KNOWN = 6  # besides the untrained score, which an overfitted model can be worse than

type Values = xr.Dataset | xr.DataArray | ArrayLike
type Range = tuple[float, float]


@dataclass(frozen=True)
class Sample:
    """Every array has a row for each setting. A check has one row, and a ranking several."""

    values: np.ndarray  # [setting, seed]; NaN where a seed has no value
    diverged: np.ndarray  # [setting, seed]
    scale: Scale
    lowest: np.ndarray  # [setting] what a seed that was not drawn may score; NaN if unknown
    highest: np.ndarray
    shared: SharedRows
    shared_variance: np.ndarray  # [setting] of any further error that the seeds have in common

    @property
    def seeds(self) -> int:
        return self.values.shape[1]

    @property
    def finite_mean(self) -> np.ndarray:
        return trimmed_mean(np.where(np.isfinite(self.values), self.values, np.nan), 0)

    @property
    def unknown_reach(self) -> float:
        """With no range, a rare seed may add as much variance as all the others, or be this far."""
        return max(REACH_UNKNOWN, math.sqrt(self.seeds))

    def rows(self, chosen: np.ndarray | list[int] | slice) -> Self:
        arrays = {name: x[chosen] for name, x in vars(self).items() if name != "scale"}
        return replace(self, **arrays)

    def negated(self) -> Self:
        scale = Scale(-self.scale.high, -self.scale.low)
        lowest, highest = -self.highest, -self.lowest
        return replace(self, values=-self.values, scale=scale, lowest=lowest, highest=highest)

    def worst_seed(self) -> np.ndarray:
        """The lowest value that the intervals allow a seed which was not drawn."""
        mean, deviation = self.finite_mean, np.sqrt(seed_variance(self.values))
        # Values that are all alike show no scale but their own size, and zeros not even that.
        alike = deviation <= 1e-9 * abs(mean)
        unknown = np.where(alike, np.where(mean == 0, 1, abs(mean)), self.unknown_reach * deviation)
        reach = np.where(np.isnan(self.lowest), unknown, REACH_KNOWN * deviation)
        worst = np.fmin(self.lowest, mean - reach).clip(self.scale.low)
        return np.minimum(worst, self.values.min(1, where=np.isfinite(self.values), initial=np.inf))

    def minus(self, other: Self) -> "Sample":
        """Seed by seed. Two seeds that both never arrived are level."""
        with np.errstate(invalid="ignore"):
            values = np.where(self.values == other.values, 0, self.values - other.values)
        own, others = self.finite_mean, other.finite_mean
        return Sample(
            values,
            self.diverged | other.diverged,
            Scale(self.scale.low - other.scale.high, self.scale.high - other.scale.low),
            # A rare seed is taken to go astray on one side while the other scores its mean.
            np.fmin(self.lowest - others, own - other.highest),
            np.fmax(self.highest - others, own - other.lowest),
            self.shared.minus(other.shared),
            self.shared_variance + other.shared_variance,
        )


def read_values(values: Values, metric: str | None = None) -> xr.DataArray:
    """One value for each seed, from results and the name of a metric, or from any array."""
    if isinstance(values, xr.Dataset):
        if metric is None:
            raise InputError("these results hold several metrics; name one, or pass runs[metric]")
        values = read_metric(values, metric)
    if not isinstance(values, xr.DataArray):
        try:
            array = np.asarray(values, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"a check needs a number for each seed: {error}") from None
        if array.ndim != 1 or not array.size:
            raise InputError(f"a check needs one value for each seed, not the shape {array.shape}")
        are_outcomes = np.asarray(values).dtype == bool
        return xr.DataArray(array.astype(bool) if are_outcomes else array, dims="seed")
    if extra := [str(dim) for dim, size in values.sizes.items() if dim != "seed" and size > 1]:
        raise InputError(f"a check needs one value for each seed; select one {extra[0]} first")
    if not values.size:
        raise InputError("a check needs one value for each seed, and these have no seeds")
    return values if "seed" in values.dims else values.expand_dims("seed")


def sample_of(scores: xr.DataArray, value_range: Range | None = None) -> Sample:
    """With a row for each setting of `scores`, the last axis changing fastest."""
    scores, facts = scores.transpose(..., "seed"), facts_of(scores)
    values = scores.values.reshape(-1, scores.sizes["seed"]).astype(float)
    diverged = np.zeros(values.shape, bool)
    if "diverged" in scores.coords:
        flags = scores["diverged"].variable.set_dims(dict(scores.sizes))
        diverged = flags.values.reshape(values.shape).astype(bool)
    values[diverged] = np.nan

    scale, untrained = facts.scale, for_each_setting(facts.untrained, scores)
    if value_range is not None:
        scale, untrained = _given_scale(value_range, values, scale), untrained * np.nan
    elif scale[:2] == Scale()[:2] and _are_outcomes(scores, values):
        scale = Scale(0, 1, scale.better)
    ends = [end if math.isfinite(end) else np.nan for end in scale[:2]]
    mean = trimmed_mean(np.where(np.isfinite(values), values, np.nan), 0)
    # On the side where seeds fail, the untrained score stands in for the end of the range.
    fails_low = untrained < mean if scale.better is None else scale.better == "higher"
    known = np.isfinite(untrained)
    lowest = np.where(known & fails_low, untrained, ends[0])
    highest = np.where(known & np.logical_not(fails_low), untrained, ends[1])
    shared = shared_rows_of(facts, scores, scale, mean)
    return Sample(values, diverged, scale, lowest, highest, shared, np.zeros(len(values)))


def per_seed(values: Values) -> np.ndarray:
    """One float for each seed, and NaN for each that diverged."""
    scores = read_values(values)
    if "diverged" in scores.coords:
        scores = scores.where(~scores["diverged"])
    return scores.values.ravel().astype(float)


def _are_outcomes(scores: xr.DataArray, values: np.ndarray) -> bool:
    seen = values[~np.isnan(values)]
    return scores.dtype == bool or bool(seen.any() and np.all((seen == 0) | (seen == 1)))


def _given_scale(value_range: Range, values: np.ndarray, recorded: Scale) -> Scale:
    ends = tuple(value_range) if np.ndim(value_range) == 1 else ()
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
        raise InputError(f"value_range must be (lowest, highest), not {value_range!r}")
    if not within(values, scale := Scale(float(ends[0]), float(ends[1]), recorded.better)):
        seen = f"{np.nanmin(values):g} to {np.nanmax(values):g}"
        raise InputError(f"the values run from {seen}, outside value_range={value_range}")
    return scale
