"""What a verdict holds for, in a sentence or two."""

from dataclasses import dataclass

from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.design import Design
from jaxera.nli.audit.evidence import AUDITED, Evidence
from jaxera.nli.audit.subject import FORMS
from jaxera.nli.settings import Settings
from jaxera.report.charts import counted
from jaxera.storage.reproduction import shareable

PAPER_ACCURACY, NEAR = 0.82, 0.02


@dataclass(frozen=True)
class AuditScope:
    source: Settings  # of the model whose encoder is used
    design: Design
    data: str
    finetune: bool
    saved: bool

    @property
    def encoder(self) -> str:
        return shareable(self.source.encoder)

    @property
    def pairs(self) -> str:
        return f"{len(self.design.train):,} pairs of {self.data}"

    @property
    def models(self) -> str:
        mode = "fine-tuned" if self.finetune else "frozen"
        return f"{self.encoder}, {mode}, trained on {self.pairs}"

    def speaks_of_paper(self, evidence: Evidence) -> bool:
        return self.finetune and abs(_baseline(evidence) - PAPER_ACCURACY) <= NEAR

    def of(self, claim: NliClaim, evidence: Evidence) -> str:
        seeds, tested = evidence.correct(AUDITED).shape
        encoder, pairs = self.encoder, self.pairs
        if not self.saved:
            parts = [f"For {self.models}; {counted(seeds, 'seed')}"]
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
        if self.speaks_of_paper(evidence):
            verdict = "within 2 points of the paper's 82%, so on SNLI this speaks about the paper"
        else:
            verdict = "against the paper's fine-tuned 82%: this is about our model, not the paper's"
        return " ".join([*parts, f"The baseline scores {_baseline(evidence):.1%}, {verdict}."])


def _baseline(evidence: Evidence) -> float:
    return evidence.interval(evidence.correct(AUDITED))[0]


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
