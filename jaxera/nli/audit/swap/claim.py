"""Replace the trained rule with the gradient of V, and accuracy stays."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import xarray as xr

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.evidence import AUDITED, POINT, Evidence, PairScores
from jaxera.nli.audit.figures import with_accuracies
from jaxera.nli.audit.subject import ALPHAS, BETAS, FORMS, MLP, Subject, Vectors
from jaxera.nli.audit.swap import figures
from jaxera.nli.dynamics.potential import cosines
from jaxera.nli.types import Params
from jaxera.report.parts import Exhibit
from jaxera.stats.verdicts import Check

PUBLISHED_STEP: dict[str, Any] = {"alpha": 0.2, "beta": 1.0}
# Validation accuracy (%) before and after that step: the paper's checkpoint, and the three
# others in the authors' repository.
PUBLISHED_SWAPS = np.array([(82.05, 82.21), (82.7, 79.7), (66.7, 68.4), (68.8, 70.2)])
PUBLISHED_DAMAGE = 0.115  # the authors' damaged model scored 70.7%, and 82.2% before
DAMAGES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)


def replaced(subject: Subject, test: Vectors) -> PairScores:
    return {
        "swapped": subject.predict(test, **subject.descent()),
        "published step": subject.predict(test, update="energy-published", **PUBLISHED_STEP),
        "scaled step": subject.predict(test, update="energy", **PUBLISHED_STEP),
        "capped": subject.predict(test, update="cap"),
    }


def swapped(subject: Subject, test: Vectors) -> PairScores:
    descent = subject.descent()
    basins = [
        np.asarray(cosines(output.path[:, -1], output.anchors)).argmax(1)
        for output in (subject.output(test), subject.output(test, **descent))
    ]
    scores = replaced(subject, test) | {
        "forces": subject.predict(test, update="forces"),
        "unmoved": subject.predict(test, update="none"),
        "same basin": basins[0] == basins[1],
        "grid": subject.grid,
    }
    if subject.classifier.update == "learned":
        scores["damaged"] = subject.predict(test, _damaged(subject))
    return scores | {f"beta {b:g}": subject.predict(test, **subject.descent(b)) for b in BETAS}


def _damaged(subject: Subject) -> Params:
    """The MLP with Gaussian noise added, of the size that costs about as much as was published."""
    random = np.random.default_rng([subject.seed, 2])
    weights = {name: np.asarray(subject.params[name]) for name in MLP}
    noise = {k: w.std() * random.standard_normal(w.shape, np.float32) for k, w in weights.items()}
    candidates = [{k: w + size * noise[k] for k, w in weights.items()} for size in DAMAGES]
    wanted = subject.accuracy() - PUBLISHED_DAMAGE
    return min(candidates, key=lambda params: abs(subject.accuracy(params) - wanted))


def survives(evidence: Evidence, model: str = AUDITED) -> Check:
    change = evidence.judged(model, "swapped") - evidence.judged(model)
    return evidence.check("The swap costs under 1 point", change, above=-POINT)


class Swap(NliClaim):
    order = 1
    statement = "Replace the trained rule with the gradient of V, and accuracy stays."
    why = "Published: 82.05% with the trained rule, 82.21% with descent (β = 1, α = 0.2)."
    conditions: ClassVar = {
        "trained rule": (AUDITED, "trained"),
        "descent, tuned": (AUDITED, "swapped"),
        "published step, β = 1, α = 0.2": (AUDITED, "published step"),
        "scaled step, β = 1, α = 0.2": (AUDITED, "scaled step"),
        "forces alone": (AUDITED, "forces"),
        "length cap alone": (AUDITED, "capped"),
        "no steps": (AUDITED, "unmoved"),
        "damaged MLP": (AUDITED, "damaged"),
    }
    measures: ClassVar = {AUDITED: (swapped,)}
    assumed_by_descent = True

    def method(self) -> str:
        return (
            "Each seed chooses the form of the step (scaled or as published), α and β on "
            "validation, and is scored on test with the same head. The rows without steps show "
            "whether the steps matter at all. The damaged MLP has noise added until it loses about "
            "11.5 points."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        yield survives(evidence)
        before, after = evidence.judged(AUDITED), evidence.judged(AUDITED, "swapped")
        changes = [evidence.correct(AUDITED, f"beta {beta:g}") - before for beta in BETAS]
        yield evidence.check_all("It does so at every β from 1 to 50", changes, above=-POINT)
        if "damaged" in evidence[AUDITED]:
            rescue = after - evidence.correct(AUDITED, "damaged")
            yield evidence.check("It improves a model whose MLP was damaged", rescue, above=0)

    def details(self, evidence: Evidence) -> xr.Dataset:
        by_beta = [evidence.interval(evidence.correct(AUDITED, f"beta {b:g}")) for b in BETAS]
        return xr.Dataset(
            {
                "validation_grid": (("seed", "form", "alpha", "beta"), evidence[AUDITED]["grid"]),
                "accuracy_by_beta": (("beta", "bound"), by_beta),
                "same_basin": ("bound", list(evidence.interval(evidence[AUDITED]["same basin"]))),
            },
            {"form": list(FORMS), "alpha": list(ALPHAS), "beta": list(BETAS)},
        )

    @classmethod
    def exhibit(cls, runs: xr.Dataset) -> Exhibit:
        return with_accuracies(runs, figures.exhibit(runs.isel(test_set=0)))
