"""The three sentences that lead a report: the swap, what it means, and what was not tested."""

import numpy as np

from jaxera.nli.audit.evidence import AUDITED, POINT, Evidence
from jaxera.nli.audit.scope import AuditScope
from jaxera.nli.audit.swap.claim import PUBLISHED_SWAPS
from jaxera.report.charts import counted

VERDICT_SEEDS = 6  # the fewest that bound a median at 95%
PUBLISHED_COSTS = -np.diff(PUBLISHED_SWAPS).ravel() * POINT


def summarise(evidence: Evidence, scope: AuditScope) -> str:
    """Of the median seed that learned. It needs `swap` and `state`, measured on a learned rule."""
    has_mlp = not scope.saved or scope.source.update == "learned"
    if not (has_mlp and {"swapped", "state shuffled"} <= evidence[AUDITED].keys()):
        return ""
    failed = evidence.at_chance(AUDITED) | np.isnan(evidence.correct(AUDITED)).any(1)
    if failed.all():
        return "No model did better than chance, so this run says nothing about the swap."

    def accuracy(condition: str) -> float:
        return float(np.median(evidence.correct(AUDITED, condition)[~failed].mean(1)))

    trained, descent = accuracy("trained"), accuracy("swapped")
    swap = (
        f"With descent on V in place of the trained rule, accuracy goes from {trained:.1%} to "
        f"{descent:.1%}, {_beside_the_paper(trained - descent)}."
    )
    state, scalars = accuracy("state shuffled"), accuracy("scalars shuffled")
    reading = (
        "so it answers mostly from the scalars, which no rule touches"
        if trained - state < (trained - scalars) / 4
        else "so it relies on the state"
    )
    controls = (
        f"The head scores {accuracy('capped'):.1%} with the length cap for a rule, {state:.1%} on "
        f"another pair's last state and {scalars:.1%} on another pair's scalars, {reading}; under "
        f"a head that reads only the state, the swap takes {accuracy('no scalars'):.1%} to "
        f"{accuracy('no scalars, swapped'):.1%}."
    )
    return f"{swap} {controls} {_limits(evidence, scope, failed)}"


def _beside_the_paper(cost: float) -> str:
    if cost < POINT:
        return "so in the median seed it survives the swap, as the paper reports"
    worst = PUBLISHED_COSTS.max()
    if cost <= worst:
        return (
            f"so it nearly survives: the authors' checkpoints lose up to {worst / POINT:.0f} points"
        )
    return f"a greater loss than the {worst / POINT:.0f} points of the authors' worst checkpoint"


def _limits(evidence: Evidence, scope: AuditScope, failed: np.ndarray) -> str:
    seeds = counted(len(failed), "seed")
    if failed.any():
        seeds += f", leaving out {failed.sum()} that failed to learn"
    if len(failed) < VERDICT_SEEDS:
        seeds += ", too few for a verdict"
    shown = f"one saved model of {scope.encoder}" if scope.saved else f"{scope.models} ({seeds})"
    if scope.speaks_of_paper(evidence):
        return f"This is shown for {shown}, near the paper's 82%, but not on the authors' weights."
    return (
        f"This is shown only for {shown}; the paper's BERT-base model is untested and may differ."
    )
