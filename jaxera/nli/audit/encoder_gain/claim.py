"""The gain is mostly the encoder's."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.evidence import Evidence
from jaxera.stats.verdicts import Check


class EncoderGain(NliClaim):
    name = "encoder"
    order = 7
    statement = "The gain is mostly the encoder's."
    why = "Published: 76% with mean word embeddings, and 82.8% with BERT."
    conditions: ClassVar = {
        "encoder, learned rule": ("learned", "trained"),
        "word embeddings, learned rule": ("words", "trained"),
        "encoder, descent": ("energy", "trained"),
        "encoder, no steps": ("none", "trained"),
    }
    needs_trained_encoder = True

    def method(self) -> str:
        return (
            "From the same model, change the encoder to the mean of its word embeddings, or train "
            "under another rule: scaled descent with alignment, or no steps. Frozen word "
            "embeddings are scaled so that h₀ is as long as the encoder's."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        def moved_by(model: str) -> np.ndarray:
            change = evidence.judged("learned") - evidence.judged(model)
            return -change if np.nansum(change) < 0 else change

        leads = [moved_by("words") - moved_by(rule) for rule in ("energy", "none")]
        statement = "Changing the encoder moves accuracy more than changing the rule"
        yield evidence.check_all(statement, leads, above=0)
