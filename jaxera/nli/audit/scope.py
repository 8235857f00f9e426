"""What a verdict holds for, in a sentence or two."""

from dataclasses import dataclass

import numpy as np

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.design import Design
from jaxera.nli.audit.evidence import AUDITED, Evidence
from jaxera.nli.audit.subject import FORMS
from jaxera.nli.settings import Settings
from jaxera.storage.reproduction import shareable

PAPER_ACCURACY, NEAR = 0.82, 0.02


@dataclass(frozen=True)
class AuditScope:
    source: Settings  # of the model whose encoder is used
    design: Design
    data: str
    finetune: bool
    saved: bool

    def of(self, claim: NliClaim, evidence: Evidence) -> str:
        seeds, tested = evidence.correct(AUDITED).shape
        baseline = evidence.interval(evidence.correct(AUDITED))[0]
        encoder = shareable(self.source.encoder)
        pairs = f"{len(self.design.train):,} pairs of {self.data}"
        if not self.saved:
            mode = "fine-tuned" if self.finetune else "frozen"
            parts = [f"For {encoder}, {mode}, trained on {pairs}; {seeds} seeds"]
        elif any(model == AUDITED for model, _ in claim.conditions.values()):
            rule = f"rule '{self.source.update}', {self.source.head} head"
            parts = [
                f"For one saved model ({encoder}, {rule}). The {seeds} seeds vary only its "
                f"controls, of which any that train use its frozen encoder and {pairs}"
            ]
        else:
            parts = [f"For a saved model's {encoder}, frozen, trained on {pairs}; {seeds} seeds"]
        parts[0] += f"; {tested:,} test pairs."
        parts += _failed_seeds(claim, evidence)
        descends = self.saved and self.source.update in FORMS
        if descends and claim.assumed_by_descent:
            parts.append("Its rule is descent already, so this holds by construction.")
        if claim.needs_trained_encoder and not self.finetune:
            parts.append("The claim is about a trained encoder, and here none trains.")
        if "minilm" in (name := self.source.encoder).lower() and "sentence-transformers" in name:
            parts.append("This encoder was itself trained on SNLI.")
        near = np.abs(baseline - PAPER_ACCURACY) <= NEAR
        if self.finetune and near:
            verdict = "within 2 points of the paper's 82%, so on SNLI this speaks about the paper"
        else:
            verdict = "against the paper's fine-tuned 82%: this is about our model, not the paper's"
        return " ".join([*parts, f"The baseline scores {baseline:.1%}, {verdict}."])


def _failed_seeds(claim: NliClaim, evidence: Evidence) -> list[str]:
    names = {(model, "trained"): f"The {model} model" for model, _ in claim.conditions.values()}
    names |= {
        row: "The head without scalars"
        for row in claim.conditions.values()
        if row[1] == "no scalars"
    }
    return [
        f"{name} stayed at chance on {failed.sum()} of {len(failed)} seeds, "
        "which count against its checks as if they had diverged."
        for row, name in names.items()
        if (failed := evidence.at_chance(*row)).any()
    ]
