"""Trains one model at a time with `jaxera.nli.train`, encoder and all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxera.nli import checkpoints
from jaxera.nli.audit.design import RETRAINED, Design, retraining
from jaxera.nli.audit.subject import Subject, Vectors
from jaxera.nli.data.pairs import Pairs
from jaxera.nli.model import Model
from jaxera.nli.training.run import train

BEST = "best"  # in a model's folder: its best epoch, when that is not the last


@dataclass
class Finetuned:
    design: Design
    tests: list[Pairs]
    folder: Path
    progress: bool

    def subjects(self, variant: str, seeds: list[int]) -> Iterator[Subject]:
        for seed in seeds:
            model = self.train(variant, seed)
            held = [
                Vectors(*model.encode(p), p.labels) for p in (self.design.validation, *self.tests)
            ]
            params = model.params["classifier"]
            yield Subject(model.classifier, params, held[0], held[1:], seed, best_epoch(model))

    def train(self, variant: str, seed: int) -> Model:
        """The model at its best epoch on validation."""
        folder = self.folder / "models" / variant / str(seed)
        options: dict[str, Any] = self.design.options_of(variant) | {"seed": seed}
        if variant == "words":  # a rate that suits BERT would leave the embeddings where they are
            options.pop("encoder_learning_rate", None)
        if variant in RETRAINED:
            options |= retraining(self.train("learned", seed))
        model = train(
            self.design.splits_of(variant),
            folder,
            after_epoch=partial(_keep_if_best, folder / BEST),
            progress=self.progress,
            **options,
        )
        if best_epoch(model) == model.settings.epochs:
            return model
        return replace(model, params=checkpoints.restore(folder / BEST)[0])


def best_epoch(model: Model) -> int:
    return 1 + int(np.argmax([e["validation"]["accuracy"] for e in model.history["epochs"]]))


def _keep_if_best(folder: Path, model: Model) -> None:
    if best_epoch(model) == len(model.history["epochs"]) < model.settings.epochs:
        checkpoints.save(
            folder, model.params, (), checkpoints.TrainingPosition(history=model.history)
        )
