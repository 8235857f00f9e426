"""The map's numbers for each cell, and the audit's checks at the end of the preset's training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import xarray as xr

from jaxera.claims.study import Finding
from jaxera.engine.results.origin import join_origins
from jaxera.nli.audit.alignment.claim import Alignment, lifts
from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.design import RETRAINED, premise_groups
from jaxera.nli.audit.direction.claim import follows_descent
from jaxera.nli.audit.evidence import AUDITED, Evidence, PairScores
from jaxera.nli.audit.fixed_point.claim import contracts, relative_spread
from jaxera.nli.audit.rate_map import figures
from jaxera.nli.audit.rate_map.training import NO_SCALARS, OF_A_CELL, OF_RETRAINING, Grid, cell
from jaxera.nli.audit.scope import AuditScope
from jaxera.nli.audit.state.claim import State
from jaxera.nli.audit.summary import summarise
from jaxera.nli.audit.swap.claim import survives
from jaxera.nli.data.pairs import LABELS
from jaxera.report.parts import Exhibit
from jaxera.stats.verdicts import Check

ACCURACIES = {
    "accuracy": "trained",
    "descent": "swapped",
    "published_step": "published step",
    "scaled_step": "scaled step",
    "cap_alone": "capped",
    "state_shuffled": "state shuffled",
    "scalars_shuffled": "scalars shuffled",
    "state_head": "no scalars",
    "state_head_descent": "no scalars, swapped",
}


class RateMap(NliClaim):
    name = "map"
    statement = "Under the authors' recipe, scaled to BERT-tiny, accuracy survives the swap."
    why = "Published: 82.05% with the trained rule and 82.21% with descent, on BERT-base."

    def method(self) -> str:
        return (
            "Each seed trains one model at each rate, from the same weights and on the same "
            "batches, and scores it on test after every epoch, as the audit would. The checks are "
            "about the preset's own rate after the last epoch, and joint retraining starts there."
        )

    def checks(self, evidence: Evidence) -> Iterator[Check]:
        yield survives(evidence)
        yield from State().checks(evidence)
        statement = "In a model trained without scalars, the swap costs under 1 point"
        yield replace(survives(evidence, NO_SCALARS), statement=statement)
        yield follows_descent(evidence, "The step", evidence[AUDITED]["cosine"])
        yield contracts(evidence, relative_spread(evidence, 1))
        yield from lifts(evidence, "After joint retraining, neutral recall")

    @classmethod
    def exhibit(cls, runs: xr.Dataset) -> Exhibit:
        return figures.exhibit(runs)


def finding_of(grid: Grid, data: str, command: str) -> Finding:
    labels, groups, last = grid.test.labels, premise_groups(grid.test), grid.epochs[-1]

    def scores(model: str, epoch: int) -> PairScores:
        return grid.scores.read(cell(model, epoch), OF_A_CELL)[0]

    cells = [
        [_summary(Evidence({AUDITED: scores(m, epoch)}, labels, groups)) for epoch in grid.epochs]
        for m in grid.lanes
    ]
    results = xr.combine_nested(cells, ["model", "epoch"], coords="all").transpose("model", ...)
    found = dict.fromkeys((AUDITED, "learned"), scores(grid.recipe, last))
    found |= {NO_SCALARS: scores(NO_SCALARS, last)} | {m: _best_epochs(grid, m) for m in RETRAINED}
    evidence, claim = Evidence(found, labels, groups), RateMap()
    retraining = evidence.table(Alignment.conditions)[["accuracy_interval", "recall_interval"]]
    axes = {"model": list(grid.lanes), "epoch": list(grid.epochs), "seed": grid.scores.seeds}
    results = results.assign(retraining).assign_coords(axes | {"anchor": list(LABELS)})
    results.attrs = join_origins(found[AUDITED]["origin"]) | {"recipe": grid.recipe}
    scope = AuditScope(grid.source.settings, grid.design, data, finetune=True, saved=False)
    checks = claim.checks(evidence)
    finding = Finding.of(claim, checks, results, command, scope.of(claim, evidence), "nli")
    return replace(finding, summary=summarise(evidence, scope))


def _summary(evidence: Evidence) -> xr.Dataset:
    scores = evidence[AUDITED]
    values = {name: evidence.correct(AUDITED, key).mean(1) for name, key in ACCURACIES.items()}
    values |= {
        "at_chance": evidence.at_chance(AUDITED),
        "state_head_at_chance": evidence.at_chance(AUDITED, "no scalars"),
        "cosine": scores["cosine"].mean(1),
        "spread": relative_spread(evidence, 1).mean(1),
        "step_length": scores["step length"].mean(1),
    }
    return xr.Dataset(
        {name: ("seed", value) for name, value in values.items()}
        | {"closeness": (("seed", "anchor"), scores["closeness"])},
        {"diverged": ("seed", np.isnan(values["accuracy"]))},
    )


def _best_epochs(grid: Grid, model: str) -> PairScores:
    """Each seed's scores at its most accurate epoch on validation."""
    epochs = [grid.scores.read(cell(model, epoch), OF_RETRAINING)[0] for epoch in grid.epochs]
    best = np.argmax([scores["validation"] for scores in epochs], axis=0)
    return {k: np.stack([epochs[at][k][seed] for seed, at in enumerate(best)]) for k in epochs[0]}
