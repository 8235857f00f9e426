"""Trains every seed of a model at once with `jaxera.sweep`, on a frozen encoder's vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
import xarray as xr

from jaxera.data.contract import Data
from jaxera.engine.planning.describe import fields_of
from jaxera.engine.planning.grid import MOST_SEEDS
from jaxera.engine.results.weights import variables
from jaxera.engine.sweep import sweep
from jaxera.nli.audit.design import RETRAINED, Design
from jaxera.nli.audit.subject import MLP, Subject, Vectors
from jaxera.nli.data.pairs import Pairs
from jaxera.nli.dynamics.classifier import Classifier, Output, Pair
from jaxera.nli.dynamics.losses import LossWeights, pair_losses
from jaxera.nli.encoder.cache import encode_cached
from jaxera.nli.model import Model
from jaxera.nli.presets import PRESETS
from jaxera.nli.settings import Settings


class OnPairs(Classifier):
    """The classifier as a sweep calls a model: with one input."""

    traced = ("alpha", "beta", "feedback", "noise", "mlp_scale")

    def __call__(self, pair: Pair) -> Output:  # type: ignore[override]
        return super().__call__(*pair)


@dataclass(frozen=True)
class EncodedPairs(Data):
    """Vectors that all seeds share, the rows to train on, and the weights of the loss's terms."""

    vectors: Vectors
    rows: np.ndarray
    margin: float
    false_neutral: float
    alignment: float
    orthogonality: float

    traced = LossWeights._fields

    def splits(self, key: jax.Array) -> dict[str, Any]:
        return {"train": self.rows}

    def batch(self, rows: Any, context: None) -> Any:
        u, v, labels = (values[rows] for values in self.vectors)
        return (u, v), labels

    def loss(self, model: Any, variables: Any, batch: Any, key: jax.Array | None) -> Any:
        output = model.apply(variables, batch[0], rngs=None if key is None else {"dropout": key})
        return pair_losses(
            output, batch[1], LossWeights(*(getattr(self, x) for x in LossWeights._fields))
        )


def optimiser(
    learning_rate: float, weight_decay: float, mlp_rate: float, decay_steps: int
) -> optax.GradientTransformation:
    """The authors' AdamW: at a constant rate, or with the decay and clipping of retraining."""
    decay = optax.cosine_decay_schedule(1.0, decay_steps) if decay_steps else lambda step: 1.0
    return optax.chain(
        optax.clip_by_global_norm(PRESETS["joint"]["clip"]) if decay_steps else optax.identity(),
        optax.adamw(lambda step: learning_rate * decay(step), weight_decay=weight_decay),
        optax.masked(optax.scale(mlp_rate), lambda params: {name: name in MLP for name in params}),
    )


@dataclass
class Frozen:
    design: Design
    model: Model  # whose encoder is used
    tests: list[Pairs]
    seeds: np.ndarray
    folder: Path
    mlp_rate: float
    progress: bool
    encoded: dict[tuple[bool, int], Vectors] = field(default_factory=dict)

    def subjects(self, variant: str, seeds: list[int]) -> Iterator[Subject]:
        if variant == "saved":
            params, epochs = self.model.params["classifier"], self.model.settings.epochs
            held = self.held_out(variant)
            yield from (Subject(self.model.classifier, params, *held, s, epochs) for s in seeds)
        else:
            runs = self.train(variant)
            yield from (self.best_epoch(variant, runs, seed) for seed in seeds)

    def train(self, variant: str) -> xr.Dataset:
        settings, rows = self.settings(variant), self.design.rows_of(variant)
        batch_size = min(settings.batch_size, len(rows))
        ends = [round(epoch * len(rows) / batch_size) for epoch in range(settings.epochs + 1)]
        vectors = self.vectors(variant, self.design.train)
        return sweep(
            OnPairs(**fields_of(self.classifier(variant))),
            EncodedPairs(vectors, rows, **settings.pick(*LossWeights._fields)),
            steps=ends[-1],
            seeds=self.seeds,
            batch_size=batch_size,
            optimizer=optimiser,
            mlp_rate=self.mlp_rate,
            decay_steps=ends[-1] if variant in RETRAINED else 0,
            record=ends,
            keep="all",
            snapshots=MOST_SEEDS,  # all, in a way that lets runs of other seeds merge
            start=self.at_best_epochs("learned") if variant in RETRAINED else None,
            out=self.folder / "runs" / variant,
            progress=self.progress and f"Training {variant}",
            **settings.pick("learning_rate", "weight_decay"),
        )

    def best_epoch(self, variant: str, runs: xr.Dataset, seed: int) -> Subject:
        params = variables(runs, snapshots=True, seed=seed)["params"]
        classifier, held = self.classifier(variant), self.held_out(variant)
        epochs = [
            Subject(classifier, jax.tree.map(lambda x, at=at: x[at], params), *held, seed, at)
            for at in range(1, runs.sizes["step"])
        ]
        return max(epochs, key=Subject.accuracy)

    def at_best_epochs(self, variant: str) -> xr.Dataset:
        """Its sweep, with each seed's best weights in place of its last."""
        runs = self.train(variant)
        epochs = [self.best_epoch(variant, runs, seed).epoch for seed in self.seeds]
        best = runs["snapshots"].values[np.arange(len(epochs)), epochs]
        return runs.assign(weights=runs["weights"].copy(data=best))

    def settings(self, variant: str) -> Settings:
        return Settings(**self.design.options_of(variant))

    def classifier(self, variant: str) -> Classifier:
        return replace(self.model, settings=self.settings(variant)).classifier

    def held_out(self, variant: str) -> tuple[Vectors, list[Vectors]]:
        tests = [self.vectors(variant, pairs) for pairs in self.tests]
        return self.vectors(variant, self.design.validation), tests

    def vectors(self, variant: str, pairs: Pairs) -> Vectors:
        if (key := (variant == "words", id(pairs))) not in self.encoded:
            u, v = self.words(pairs) if key[0] else encode_cached(self.model, pairs, self.progress)
            self.encoded[key] = Vectors(u, v, pairs.labels)
        return self.encoded[key]

    def words(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """Raw embeddings are so short that the noise and the forces would drown them."""
        settings = replace(self.model.settings, encoding="words", pooling="mean")
        model, held = replace(self.model, settings=settings), self.design.validation
        usual, raw = (np.subtract(*encode_cached(m, held)).std() for m in (self.model, model))
        u, v = encode_cached(model, pairs)
        return u * (usual / raw), v * (usual / raw)
