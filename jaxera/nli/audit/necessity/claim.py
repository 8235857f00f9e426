"""The descent is what does the work."""

from collections.abc import Iterator
from typing import ClassVar

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.evidence import AUDITED, Evidence, PairScores
from jaxera.nli.audit.subject import FORMS, MLP, Subject, Vectors
from jaxera.stats.verdicts import Check

CONTROLS = ("no steps", "the length cap alone", "random anchors", "a fresh MLP")
TRAINED_WITHOUT = "a model trained with no steps"


def controls(subject: Subject, test: Vectors) -> PairScores:
    descent = {} if subject.classifier.update in FORMS else subject.descent()
    fresh = {name: subject.untrained[name] for name in MLP}
    predictions = [
        subject.predict(test, update="none"),
        subject.predict(test, update="cap"),
        subject.predict(test, {"anchors": subject.untrained["anchors"]}, **descent),
        subject.predict(test, fresh, update="learned"),
    ]
    scores = dict(zip(CONTROLS, predictions, strict=True))
    return scores | {"descent": subject.predict(test, **descent)}


class Necessity(NliClaim):
    order = 3
    statement = "The descent is what does the work."
    why = "The paper has no control that removes it."
    conditions: ClassVar = {
        "trained rule": (AUDITED, "trained"),
        **{name: (AUDITED, name) for name in ("descent", *CONTROLS)},
        TRAINED_WITHOUT: ("none", "trained"),
        "trained under descent": ("energy", "descent"),
        **{f"that model, {name}": ("energy", name) for name in CONTROLS},
    }
    measures: ClassVar = {AUDITED: (controls,), "energy": (controls,)}

    def method(self) -> str:
        return (
            "Descent, swapped in at the α and β chosen on validation, must beat each control. The "
            "first four keep the head and change only the steps. A swap may undersell descent, so "
            "a model trained under scaled descent with alignment faces the same controls."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        for model, subject in ((AUDITED, "Descent"), ("energy", "Trained under descent, it")):
            rivals = {name: evidence.judged(model, name) for name in CONTROLS}
            rivals[TRAINED_WITHOUT] = evidence.judged("none")
            leads = {name: evidence.judged(model, "descent") - x for name, x in rivals.items()}
            yield evidence.check_all(f"{subject} beats every control", [*leads.values()], above=0)
            for name, lead in leads.items():
                yield evidence.check(f"{subject} beats {name}", lead, above=0)
