"""The trained rule is descent on V."""

from collections.abc import Iterator
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import xarray as xr

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.direction import figures
from jaxera.nli.audit.evidence import AUDITED, Evidence, PairScores
from jaxera.nli.audit.figures import with_accuracies
from jaxera.nli.audit.subject import Subject, Vectors
from jaxera.nli.dynamics.agreement import Moves, at_best_beta, moves_and_controls, moves_of
from jaxera.nli.dynamics.diagnostics import plane_of
from jaxera.nli.dynamics.potential import energy, norm, unit
from jaxera.report.parts import Exhibit
from jaxera.stats.verdicts import Check

LEAST_COSINE = 0.9
PARTS = ("whole step", "MLP alone", "random anchors")
BETA_PAIRS = 1024  # of validation, on which β is chosen
PLANE = np.linspace(-1, 1, 45, dtype=np.float32)


def agreement(subject: Subject, test: Vectors) -> PairScores:
    """Each part's cosine with −∇V, at the β that suits that part best on validation."""
    held = parts_of(subject, subject.validation.first(BETA_PAIRS))
    parts = parts_of(subject, test)
    betas, found = zip(*map(at_best_beta, parts, held), strict=True)
    moves, states, _ = map(jnp.asarray, parts[0])
    return {
        "cosine": np.stack([part.cosine for part in found]),  # [part, pair, step]
        "residual": np.stack([part.residual for part in found]),
        "best beta": np.array(betas),
        "uses MLP": np.array(subject.classifier.update == "learned"),
        "step length": np.median(norm(moves) / norm(states), axis=0),
        **_fields(subject, betas[0], float(np.median(norm(states)))),
    }


def parts_of(subject: Subject, pairs: Vectors) -> tuple[Moves, ...]:
    states, random_anchors = subject.output(pairs).path[:, :-1], subject.untrained["anchors"]
    return moves_and_controls(subject.classifier, subject.params, states, random_anchors)


def _fields(subject: Subject, beta: float, length: float) -> PairScores:
    """V and both rules on the sphere that the anchors span, seen along their plane's normal."""
    anchors = subject.params["anchors"]
    axes = plane_of(anchors)
    x, y = np.meshgrid(PLANE, PLANE)
    height = np.sqrt(np.where(x**2 + y**2 < 1, 1 - x**2 - y**2, np.nan))
    states = length * np.stack([x, y, height], axis=-1) @ axes
    descent = subject.classifier.clone(update="energy", beta=beta)
    moves = np.stack([moves_of(c, subject.params, states) for c in (subject.classifier, descent)])
    turns = moves - states * np.sum(moves * states, axis=-1, keepdims=True) / length**2
    return {
        "plane energy": np.asarray(energy(states, anchors, beta)),
        "plane moves": turns @ axes[:2].T / length,
        "plane anchors": np.asarray(unit(anchors)) @ axes[:2].T,
    }


def follows_descent(evidence: Evidence, part: str, cosines: np.ndarray) -> Check:
    statement = f"{part} has a mean cosine above {LEAST_COSINE} with −∇V"
    return evidence.check(statement, evidence.unless_at_chance(cosines), above=LEAST_COSINE)


class Direction(NliClaim):
    order = 2
    statement = "The trained rule is descent on V."
    why = "The paper infers this from accuracy, and never measured it."
    measures: ClassVar = {AUDITED: (agreement,)}
    assumed_by_descent = True

    def method(self) -> str:
        return (
            "∇V is perpendicular to h, so it is compared with the perpendicular part of each step "
            "along the test pairs' own paths, at the β with the highest cosine on validation. "
            "Random anchors, with their own best β, are the null."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        whole, mlp, null = evidence[AUDITED]["cosine"].mean(-1).swapaxes(0, 1)
        yield follows_descent(evidence, "The step", whole)
        if evidence[AUDITED]["uses MLP"].all():
            yield follows_descent(evidence, "The MLP's part", mlp)
        lead = evidence.unless_at_chance(whole - null)
        yield evidence.check("The step's cosine beats that of random anchors", lead, above=0)

    def details(self, evidence: Evidence) -> xr.Dataset:
        scores = evidence[AUDITED]
        cosines = scores["cosine"].transpose(1, 3, 0, 2)
        intervals = [[evidence.interval(values) for values in part] for part in cosines]
        return xr.Dataset(
            {
                "cosine": (("part", "step", "seed"), cosines.mean(-1)),
                "cosine_interval": (("part", "step", "bound"), intervals),
                "residual": (("seed", "part", "step"), scores["residual"]),
                "best_beta": (("seed", "part"), scores["best beta"]),
                "step_length": (("seed", "step"), scores["step length"]),
                "plane_energy": (("y", "x"), scores["plane energy"][0]),
                "plane_moves": (("rule", "y", "x", "axis"), scores["plane moves"][0]),
                "plane_anchors": (("label", "axis"), scores["plane anchors"][0]),
            },
            {
                "part": list(PARTS),
                "step": 1 + np.arange(cosines.shape[1]),
                "rule": ["trained", "descent"],
                "x": PLANE,
                "y": PLANE,
            },
        )

    @classmethod
    def exhibit(cls, runs: xr.Dataset) -> Exhibit:
        return with_accuracies(runs, figures.exhibit(runs.isel(test_set=0)))
