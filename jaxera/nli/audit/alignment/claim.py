"""Joint retraining lifts neutral recall."""

from collections.abc import Iterator
from typing import ClassVar

import xarray as xr

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.evidence import Evidence
from jaxera.nli.audit.figures import confusions, with_accuracies
from jaxera.nli.dynamics.losses import NEUTRAL
from jaxera.report.parts import Exhibit
from jaxera.stats.verdicts import Check


class Alignment(NliClaim):
    order = 5
    statement = "Joint retraining lifts neutral recall."
    why = "Published: from 70.5% to 76.6%, with no run that trains as long without the term."
    conditions: ClassVar = {
        "before retraining": ("learned", "trained"),
        "with alignment": ("joint", "trained"),
        "without it": ("joint-control", "trained"),
    }
    needs_trained_encoder = True

    def method(self) -> str:
        return (
            "Each seed's model is trained further under scaled descent on a balanced part of the "
            "data, twice on the same batches: with the alignment term, and without it. Each run "
            "keeps its most accurate epoch on validation."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        return lifts(evidence, "Neutral recall")

    @classmethod
    def exhibit(cls, runs: xr.Dataset) -> Exhibit:
        return with_accuracies(runs, Exhibit([confusions(runs.isel(test_set=0), cls.conditions)]))


def lifts(evidence: Evidence, subject: str) -> Iterator[Check]:
    """`subject` names the retrained model's neutral recall in each statement."""
    rivals = {"equal training without the term": "joint-control", "the model before": "learned"}
    for name, model in rivals.items():
        lift = evidence.judged("joint") - evidence.judged(model)
        statement = f"{subject} beats that of {name}"
        yield evidence.check(statement, lift, evidence.labels == NEUTRAL, above=0)
