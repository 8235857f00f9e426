"""The head's answer depends on the last state."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.evidence import AUDITED, POINT, Evidence, PairScores
from jaxera.nli.audit.subject import Subject, Vectors
from jaxera.nli.dynamics.classifier import with_linear_head
from jaxera.nli.dynamics.diagnostics import fit_probe
from jaxera.stats.verdicts import Check


def shuffled(subject: Subject, test: Vectors) -> PairScores:
    order = np.random.default_rng([subject.seed, 4]).permutation(len(test.labels))
    others = Vectors(*(values[order] for values in test))
    return {
        "state shuffled": subject.predict(others, beside=test),
        "scalars shuffled": subject.predict(test, beside=others),
    }


def without_scalars(subject: Subject, test: Vectors) -> PairScores:
    """A new head on the same rule. A model trained again would have another MLP."""
    states = subject.output(subject.validation).path[:, -1]
    head = fit_probe(states, subject.validation.labels)
    reader = replace(subject, params=with_linear_head(subject.params, *head))
    return {
        "no scalars": reader.predict(test),
        "no scalars, swapped": reader.predict(test, **reader.descent()),
    }


class State(NliClaim):
    order = 1.5
    statement = "The head's answer depends on the last state."
    why = (
        "The paper assumes so. But the head also reads cosines and norms of u and v, which no rule "
        "touches, and a head that lives on those survives any swap."
    )
    conditions: ClassVar = {
        "trained rule": (AUDITED, "trained"),
        "state shuffled": (AUDITED, "state shuffled"),
        "scalars shuffled": (AUDITED, "scalars shuffled"),
        "head without scalars": (AUDITED, "no scalars"),
        "that head, after the swap": (AUDITED, "no scalars, swapped"),
    }
    measures: ClassVar = {AUDITED: (shuffled, without_scalars)}

    def method(self) -> str:
        return (
            "The head is given another test pair's last state, and then another pair's scalars "
            "(with u and v, for a rich head). Then a linear head is fitted on validation to read "
            "the last state alone, and the swap is repeated under it, with its own α and β. If "
            "the MLP became descent on V, that head survives the swap too."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        trained, state, scalars, before, after = (
            evidence.judged(*condition) for condition in self.conditions.values()
        )
        yield evidence.check("Shuffling the state costs over 1 point", trained - state, above=POINT)
        yield evidence.check("It costs more than shuffling the scalars", scalars - state, above=0)
        change = evidence.unless_at_chance(after - before, AUDITED, "no scalars")
        statement = "Under a head without scalars, the swap costs under 1 point"
        yield evidence.check(statement, change, above=-POINT)
