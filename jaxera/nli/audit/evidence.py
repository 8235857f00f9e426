"""Every seed's scores, and the statistics that the audited claims take from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from jaxera.nli.audit.subject import DIVERGED, Subject, Vectors
from jaxera.nli.data.pairs import LABELS
from jaxera.stats.estimates import estimate
from jaxera.stats.verdicts import Check, check_mean

POINT = 0.01  # of accuracy
AUDITED = "audited"  # stands for the saved model if there is one, and otherwise for "learned"
LEAST_LEAD = 5 * POINT  # of mean recall over guessing, for a model to count as having learned
MAY_GUESS = ("hypothesis", "words")  # models whose handicap may rightly leave them at chance
BOUNDS = ["estimate", "low", "high"]

PairScores = dict[str, np.ndarray]
Measure = Callable[[Subject, Vectors], PairScores]


@dataclass(frozen=True)
class Evidence:
    """Every seed's scores on one test set. `evidence[model][name]` has the seeds first."""

    scores: Mapping[str, PairScores]
    labels: np.ndarray
    groups: np.ndarray  # pairs that share a premise share a number

    def __getitem__(self, model: str) -> PairScores:
        return self.scores[model]

    def correct(self, model: str, condition: str = "trained") -> np.ndarray:
        """[seed, pair]: 1 or 0, and NaN where the model's output was not finite."""
        predicted = self[model][condition]
        return np.where(predicted == DIVERGED, np.nan, predicted == self.labels)

    def at_chance(self, model: str, condition: str = "trained") -> np.ndarray:
        """[seed]: whether it does little better than a guess, however common each label is."""
        correct = self.correct(model, condition)
        recalls = [correct[:, self.labels == label].mean(1) for label in range(len(LABELS))]
        return (np.mean(recalls, 0) < 1 / len(LABELS) + LEAST_LEAD) & (model not in MAY_GUESS)

    def unless_at_chance(
        self, values: np.ndarray, model: str = AUDITED, condition: str = "trained"
    ) -> np.ndarray:
        """A model at chance has nothing to lose, so its seed counts as one that diverged."""
        return np.where(self.at_chance(model, condition)[:, None], np.nan, values)

    def judged(self, model: str, condition: str = "trained") -> np.ndarray:
        """`correct`, as a check takes it."""
        return self.unless_at_chance(self.correct(model, condition), model)

    def shared_variance(self, values: np.ndarray, pairs: Any = slice(None)) -> float:
        """The variance of the mean of [seed, pair] values, were the premises drawn again."""
        values = values[:, pairs][np.isfinite(values[:, pairs]).all(1)]
        groups = np.unique(self.groups[pairs], return_inverse=True)[1]
        if not values.size or not groups.any():
            return np.nan
        totals = np.bincount(groups, values.mean(0) - values.mean())
        return float(len(totals) / (len(totals) - 1) * np.sum(totals**2) / len(groups) ** 2)

    def check(
        self, statement: str, values: np.ndarray, pairs: Any = slice(None), **bounds: Any
    ) -> Check:
        """Judge the median seed's mean of [seed, pair] values, allowing for the test pairs too.

        Models are too costly for enough seeds to settle a mean.
        """
        means = values[:, pairs].mean(1)
        scores = xr.DataArray(means, {"diverged": ("seed", np.isnan(means))}, "seed")
        variance = np.nan_to_num(self.shared_variance(values, pairs))
        return check_mean(statement, scores, statistic="median", shared_variance=variance, **bounds)

    def check_all(self, statement: str, candidates: list[np.ndarray], above: float) -> Check:
        """That each is above a bound. The lowest of several looks too low, so intervals widen."""
        checks = [
            self.check(statement, values, above=above, error_rate=0.05 / len(candidates))
            for values in candidates
        ]
        rank = {"fails": 0, "undecided": 1, "holds": 2}
        return min(checks, key=lambda check: (rank[check.verdict], check.estimate))

    def interval(self, values: np.ndarray, pairs: Any = slice(None)) -> tuple[float, float, float]:
        """The median seed's mean, and the ends of its interval or NaN where it has none."""
        means, variance = values[:, pairs].mean(1), self.shared_variance(values, pairs)
        found = estimate(means, statistic="median", shared_variance=np.nan_to_num(variance))
        if not np.isfinite([*found.interval, variance]).all():
            return found.estimate, np.nan, np.nan
        return found.estimate, *found.interval

    def table(self, conditions: Mapping[str, tuple[str, str]]) -> xr.Dataset:
        """Accuracy, recall and confusion, for each name of a (model, condition)."""
        rows = []
        for model, condition in conditions.values():
            correct, predicted = self.correct(model, condition), self[model][condition]
            subsets = [self.labels == label for label in range(len(LABELS))]
            counts = [[(predicted[:, s] == p).sum(1) for p in range(len(LABELS))] for s in subsets]
            row = {
                "accuracy": ("seed", correct.mean(1)),
                **{
                    f"{label}_recall": ("seed", correct[:, subset].mean(1))
                    for label, subset in zip(LABELS, subsets, strict=True)
                },
                "epoch": ("seed", self[model]["epoch"]),
                "confusion": (("label", "predicted", "seed"), counts),
                "accuracy_interval": ("bound", list(self.interval(correct))),
                "recall_interval": (
                    ("label", "bound"),
                    [self.interval(correct, s) for s in subsets],
                ),
            }
            rows.append(xr.Dataset(row, {"diverged": ("seed", np.isnan(correct).any(1))}))
        names = {"label": list(LABELS), "predicted": list(LABELS), "bound": BOUNDS}
        joined = xr.concat(rows, "condition", coords=["diverged"])
        return joined.assign_coords(names | {"condition": list(conditions)})
