"""One optimiser step, sharded over every device of every host."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxera.nli.batches import Batch
from jaxera.nli.classifier import Classifier
from jaxera.nli.encoder import Encoder
from jaxera.nli.losses import Weights, pair_losses
from jaxera.nli.model import Model
from jaxera.nli.settings import Settings


def rate_at(settings: Settings, progress: float) -> float:
    """The fraction of the full learning rate, when a fraction `progress` of training is done."""
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (progress - settings.warmup) / (1 - settings.warmup))) / 2


def place(tree: Any, split: bool = False) -> Any:
    """Copy arrays that every host has to all devices, or split their first axis among them."""
    spec = PartitionSpec("batch") if split else PartitionSpec()
    sharding = NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), spec)

    def put(leaf: Any) -> jax.Array:
        array = np.array(leaf)  # a copy, because the step overwrites its weights in place
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    return jax.tree.map(put, tree)


def local(tree: Any) -> Any:
    """This host's copy of arrays that all devices hold."""
    return jax.tree.map(lambda leaf: leaf.addressable_data(0), tree)


@dataclass(frozen=True)
class Stepper:
    """The static half of a step. Runs that differ only in seed or length share a compilation."""

    encoder: Encoder
    classifier: Classifier
    terms: Weights
    groups: tuple[tuple[str, float, float], ...]  # each part that learns, its rate and its clip
    weight_decay: float

    @classmethod
    def of(cls, model: Model) -> "Stepper":
        settings = model.settings
        groups = [("classifier", settings.learning_rate, settings.clip)]
        if not settings.freeze:
            groups.append(("encoder", settings.encoder_learning_rate, settings.encoder_clip))
        terms = Weights(**settings.pick(*Weights._fields))
        return cls(model.encoder, model.classifier, terms, tuple(groups), settings.weight_decay)

    def optimiser(self) -> optax.GradientTransformation:
        parts = {
            name: optax.chain(
                optax.clip_by_global_norm(clip) if clip else optax.identity(),
                optax.adamw(rate, weight_decay=self.weight_decay),
            )
            for name, rate, clip in self.groups
        }
        return optax.partition(parts, {name: name for name in parts})

    def learning(self, params: Any) -> Any:
        return {name: params[name] for name, *_ in self.groups}

    @partial(jax.jit, static_argnums=0)
    def start(self, params: Any) -> Any:
        return self.optimiser().init(self.learning(params))

    def loss(self, learning: Any, params: Any, batch: Batch, key: jax.Array) -> jax.Array:
        params = params | learning
        dropout, noise = jax.random.split(key)
        sequences = len(batch.labels) * (1 if self.encoder.encoding == "cross" else 2)
        vectors = self.encoder(
            params["encoder"], batch.rows, sequences, dropout if "encoder" in learning else None
        )
        output: Any = self.classifier.apply(
            {"params": params["classifier"]},
            vectors[batch.premises, 0],
            vectors[batch.hypotheses, -1],
            rngs={"dropout": noise} if self.classifier.noise else None,
        )
        return (pair_losses(output, batch.labels, self.terms) * batch.weights).sum()

    @partial(jax.jit, static_argnums=0, donate_argnums=(1, 2))
    def step(
        self, params: Any, moments: Any, batch: Batch, rate: float, seed: int, step: int
    ) -> tuple[Any, Any, jax.Array]:
        key = jax.random.fold_in(jax.random.key(seed), step)
        learning = self.learning(params)
        loss, gradients = jax.value_and_grad(self.loss)(learning, params, batch, key)
        updates, moments = self.optimiser().update(gradients, moments, learning)
        learning = optax.apply_updates(learning, optax.tree.scale(rate, updates))
        result = params | learning, moments, loss
        everywhere = NamedSharding(Mesh(np.array(jax.devices()), ("batch",)), PartitionSpec())
        return jax.lax.with_sharding_constraint(result, everywhere)
