"""After about 3 steps most inputs reach one state."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import xarray as xr

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.evidence import AUDITED, Evidence, PairScores
from jaxera.nli.audit.figures import with_accuracies
from jaxera.nli.audit.fixed_point import basins, figures
from jaxera.nli.audit.subject import Subject, Vectors
from jaxera.nli.dynamics.diagnostics import probe, spread
from jaxera.report.parts import Exhibit
from jaxera.stats.verdicts import Check

BY_STEP, SHARE = 4, 0.1


def convergence(subject: Subject, test: Vectors) -> PairScores:
    path, held = subject.output(test).path, subject.output(subject.validation).path
    labels = subject.validation.labels
    read = [probe(held[:, step], labels, path[:, step]) for step in range(path.shape[1])]
    return {"spread": spread(path), "probe": np.stack(read, axis=1) == test.labels[:, None]}


def relative_spread(evidence: Evidence, step: int) -> np.ndarray:
    """[seed, pair] values with the ratio of variances as their mean, and its sampling error."""
    first, later = (evidence[AUDITED]["spread"][..., at].astype(float) for at in (0, step))
    scale = first.mean(1, keepdims=True)
    ratio = later.mean(1, keepdims=True) / scale
    return ratio + (later - ratio * first) / scale


def contracts(evidence: Evidence, shares: np.ndarray, step: int = BY_STEP) -> Check:
    statement = f"By step {step} the states keep under a tenth of their variance"
    return evidence.check(statement, evidence.unless_at_chance(shares), below=SHARE)


class FixedPoint(NliClaim):
    name = "fixed-point"
    order = 4
    statement = "After about 3 steps most inputs reach one state."
    why = "Published: that state has cosines of −0.129, −0.124 and +0.172 with the anchors."
    measures: ClassVar = {AUDITED: (convergence, basins.diagnostics)}

    def method(self) -> str:
        return (
            "The variance of the unit states across test pairs, as a share of that of h₀. A linear "
            "probe, fitted on validation, shows how much of the label each step's states still "
            "hold."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        step = min(BY_STEP, evidence[AUDITED]["spread"].shape[-1] - 1)
        yield contracts(evidence, relative_spread(evidence, step), step)

    def details(self, evidence: Evidence) -> xr.Dataset:
        read = evidence[AUDITED]["probe"]
        steps = range(read.shape[-1])
        intervals = {
            "spread": [evidence.interval(relative_spread(evidence, step)) for step in steps],
            "probe_accuracy": [evidence.interval(read[..., step]) for step in steps],
        }
        curves = {name: (("step", "bound"), values) for name, values in intervals.items()}
        return basins.details(evidence).assign(curves).assign_coords(step=steps)

    @classmethod
    def exhibit(cls, runs: xr.Dataset) -> Exhibit:
        return with_accuracies(runs, figures.exhibit(runs.isel(test_set=0)))
