"""v − u works with no projection, and so would other encodings."""

from collections.abc import Iterator
from typing import ClassVar

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.evidence import POINT, Evidence
from jaxera.stats.verdicts import Check


class Relation(NliClaim):
    order = 6
    statement = "v − u works with no projection, and so would other encodings."
    why = "The paper compares it with no other first state."
    conditions: ClassVar = {
        "v − u": ("learned", "trained"),
        "projection of both": ("projection", "trained"),
        "u ⊙ v": ("product", "trained"),
        "hypothesis alone": ("hypothesis", "trained"),
    }

    def method(self) -> str:
        return (
            "Models that differ only in h₀. The one that sees the hypothesis alone has the head's "
            "scalars masked, since they would leak the premise."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        for name, model in (("v − u", "learned"), ("u ⊙ v", "product")):
            lead = evidence.judged(model) - evidence.judged("projection")
            statement = f"{name} loses under 1 point to a learned projection"
            yield evidence.check(statement, lead, above=-POINT)
        lead = evidence.judged("learned") - evidence.judged("hypothesis")
        yield evidence.check("v − u beats the hypothesis alone", lead, above=0)
