"""Trains each seed's models once, and scores them after every epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxera.errors import InputError
from jaxera.nli.audit.design import RETRAINED, Design, retraining
from jaxera.nli.audit.direction.claim import BETA_PAIRS, parts_of
from jaxera.nli.audit.evidence import Measure, PairScores
from jaxera.nli.audit.fixed_point.claim import BY_STEP
from jaxera.nli.audit.rate_map.together import Lane, split, trainer_of
from jaxera.nli.audit.scoring import Scores, trained
from jaxera.nli.audit.state.claim import shuffled, without_scalars
from jaxera.nli.audit.subject import Subject, Vectors
from jaxera.nli.audit.swap.claim import replaced
from jaxera.nli.data.pairs import Pairs
from jaxera.nli.dynamics.agreement import at_best_beta
from jaxera.nli.dynamics.diagnostics import spread
from jaxera.nli.dynamics.potential import cosines
from jaxera.nli.encoder.tokens import Tokens
from jaxera.nli.model import Model
from jaxera.nli.training.run import train
from jaxera.progress import say

CHECKPOINTS = "checkpoints"
NO_SCALARS = "no-scalars"  # the recipe, trained from the start with a head that has none


def geometry(subject: Subject, test: Vectors) -> PairScores:
    """The deciding measures of `direction` and `fixed-point`, without their diagnostics."""
    moves, held = (
        parts_of(subject, pairs)[0] for pairs in (test, subject.validation.first(BETA_PAIRS))
    )
    lengths = [np.linalg.norm(part, axis=-1) for part in (moves.moves, moves.states)]
    _, path, anchors = subject.output(test)
    return {
        "cosine": np.asarray(at_best_beta(moves, held)[1].cosine).mean(-1),
        "spread": spread(path[:, [0, BY_STEP]]),
        "closeness": np.asarray(cosines(path[:, -1], anchors)).mean(0),
        "step length": np.median(lengths[0] / np.maximum(lengths[1], 1e-6), axis=0),
    }


def validated(subject: Subject, test: Vectors) -> PairScores:
    return {"validation": np.array(subject.accuracy())}


OF_A_CELL: tuple[Measure, ...] = (trained, replaced, shuffled, without_scalars, geometry)
OF_RETRAINING: tuple[Measure, ...] = (trained, validated)


def cell(model: str, epoch: int) -> str:
    return f"{model}-epoch-{epoch}"


@dataclass
class Grid:
    design: Design
    rates: Sequence[float]
    source: Model  # for its tokeniser
    test: Pairs
    scores: Scores
    progress: bool

    @property
    def epochs(self) -> range:
        return range(1, self.design.options["epochs"] + 1)

    @property
    def recipe(self) -> str:
        """The model at the preset's own rate, from which joint retraining starts."""
        return f"{self.design.options['learning_rate']:g}"

    @property
    def lanes(self) -> dict[str, Lane]:
        lanes = {f"{rate:g}": Lane(rate) for rate in self.rates}
        return lanes | {NO_SCALARS: lanes[self.recipe]._replace(scalars=False)}

    def fill(self) -> None:
        for seed in self.unscored():
            start = self.train("learned", seed, self.lanes, OF_A_CELL)[self.recipe]
            rate, options_of = start.settings.learning_rate, self.design.options_of
            lanes = {name: Lane(rate, options_of(name)["alignment"]) for name in RETRAINED}
            self.train("joint", seed, lanes, OF_RETRAINING, **retraining(start))
        if lost := self.unscored():
            raise InputError(
                f"seed {lost[0]} lacks a score of an epoch that its checkpoint has passed; delete "
                f"{self.scores.folder / CHECKPOINTS}, and the same command trains that seed again"
            )

    def unscored(self) -> list[int]:
        wanted = dict.fromkeys(self.lanes, OF_A_CELL) | dict.fromkeys(RETRAINED, OF_RETRAINING)
        cells = {
            cell(m, epoch): measures for m, measures in wanted.items() for epoch in self.epochs
        }
        return sorted({seed for one in cells.items() for seed in self.scores.missing(*one)})

    def train(
        self,
        variant: str,
        seed: int,
        lanes: Mapping[str, Lane],
        measures: Sequence[Measure],
        **options: Any,
    ) -> dict[str, Model]:
        def by_name(together: Model) -> dict[str, Model]:
            return dict(zip(lanes, split(together, [*lanes.values()]), strict=True))

        def score(together: Model) -> None:
            epoch = len(together.history["epochs"])
            for name, model in by_name(together).items():
                held, test = (Vectors(*model.encode(tokens), y) for tokens, y in self.held_out)
                params = model.params["classifier"]
                subject = Subject(model.classifier, params, held, [test], seed, epoch)
                self.scores.add(cell(name, epoch), subject, measures)
            if self.progress:
                say(f"Scored seed {seed} after epoch {epoch}: {', '.join(lanes)}")

        together = train(
            self.design.splits_of(variant),
            self.scores.folder / CHECKPOINTS / variant / str(seed),
            after_epoch=score,
            progress=self.progress,
            trainer=trainer_of([*lanes.values()]),
            seed=seed,
            **self.design.options_of(variant) | options,
        )
        return by_name(together)

    @cached_property
    def held_out(self) -> list[tuple[Tokens, np.ndarray]]:
        return [(self.source.tokenise(p), p.labels) for p in (self.design.validation, self.test)]
