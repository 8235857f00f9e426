"""The parts of one optimiser step: the loss, its gradient and the update."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.typing import ArrayLike

from jaxera.nli.dynamics.classifier import Classifier
from jaxera.nli.dynamics.losses import LossWeights, pair_losses
from jaxera.nli.encoder.pooling import Encoder
from jaxera.nli.model import Model
from jaxera.nli.settings import Schedule
from jaxera.nli.training.batches import Microbatch
from jaxera.nli.types import Array, Params
from jaxera.storage.machine import on_cpu

TICKS = 1_000_000  # in a run, for Optax's schedules: batches vary, so the steps are not known ahead


class Gradients(NamedTuple):
    """Of some microbatches. The word table's is large, so `Stepper.join` builds it once for all."""

    loss: jax.Array
    others: Params  # of the weights that learn, but for the word table
    ids: Array  # [microbatch, row, column]
    words: jax.Array  # of those tokens' embeddings


def rate_at(schedule: Schedule, warmup: float, done: float) -> ArrayLike:
    """The fraction of the full learning rate, when a fraction `done` of training is done."""
    rising = round(warmup * TICKS)
    rest = optax.constant_schedule(1.0)
    if schedule == "cosine":
        rest = optax.cosine_decay_schedule(1.0, TICKS - rising)
    rise = optax.linear_schedule(0.0, 1.0, rising)
    return optax.join_schedules([rise, rest], [rising])(done * TICKS)


def microbatch_keys(seed: int, step: int, numbers: Array) -> jax.Array:
    key = jax.random.fold_in(jax.random.key(seed), step)
    return jax.vmap(partial(jax.random.fold_in, key))(numbers)


@dataclass(frozen=True)
class Stepper:
    """The static half of a step. Runs that differ only in seed or length share a compilation."""

    encoder: Encoder
    classifier: Classifier
    terms: LossWeights
    groups: tuple[tuple[str, float, float], ...]  # each part that learns, its rate and its clip
    weight_decay: float
    schedule: Schedule
    warmup: float
    one_by_one: bool = field(default_factory=on_cpu)

    @classmethod
    def of(cls, model: Model) -> "Stepper":
        settings = model.settings
        groups = [("classifier", settings.learning_rate, settings.clip)]
        if not settings.freeze:
            groups.append(("encoder", settings.encoder_learning_rate, settings.encoder_clip))
        terms = LossWeights(**settings.pick(*LossWeights._fields))
        return cls(
            model.encoder,
            model.classifier,
            terms,
            tuple(groups),
            **settings.pick("weight_decay", "schedule", "warmup"),
        )

    def optimiser(self) -> optax.GradientTransformation:
        parts = {
            name: optax.chain(
                optax.clip_by_global_norm(clip) if clip else optax.identity(),
                optax.adamw(rate, weight_decay=self.weight_decay),
            )
            for name, rate, clip in self.groups
        }
        return optax.partition(parts, {name: name for name in parts})

    def learning(self, params: Params) -> Params:
        return {name: params[name] for name, *_ in self.groups}

    @partial(jax.jit, static_argnums=0)
    def start(self, params: Params) -> optax.OptState:
        return self.optimiser().init(self.learning(params))

    def loss(
        self, params: Params, words: jax.Array, microbatch: Microbatch, key: jax.Array
    ) -> jax.Array:
        """One microbatch's share of the batch's mean loss."""
        dropout, noise = jax.random.split(key)
        frozen = "encoder" not in self.learning(params)
        sequences = len(microbatch.labels) * (1 if self.encoder.encoding == "cross" else 2)
        vectors = self.encoder.encode(
            params["encoder"], words, microbatch.rows, sequences, None if frozen else dropout
        )
        vectors = jax.lax.stop_gradient(vectors) if frozen else vectors
        output = self.classifier.read(
            params["classifier"],
            vectors[microbatch.premises, 0],
            vectors[microbatch.hypotheses, -1],
            noise if self.classifier.noise else None,
        )
        return (pair_losses(output, microbatch.labels, self.terms) * microbatch.weights).sum()

    def gradients(self, params: Params, microbatches: Microbatch, keys: jax.Array) -> Gradients:
        layers = dict(params["encoder"])
        words = layers.pop("words")["embedding"][microbatches.rows.ids]
        params = params | {"encoder": layers}

        def add_microbatch(total: Any, inputs: Any) -> tuple[Any, jax.Array]:
            loss, (found, of_words) = jax.value_and_grad(self.loss, (0, 1))(params, *inputs)
            return optax.tree.add(total, (loss, found)), of_words

        def all_microbatches(params: Params, words: jax.Array) -> jax.Array:
            return jax.vmap(partial(self.loss, params))(words, microbatches, keys).sum()

        if self.one_by_one:
            zero = optax.tree.zeros_like((0.0, params))
            (loss, found), of_words = jax.lax.scan(
                add_microbatch, zero, (words, microbatches, keys)
            )
        else:
            loss, (found, of_words) = jax.value_and_grad(all_microbatches, (0, 1))(params, words)
        return Gradients(loss, self.learning(found), microbatches.rows.ids, of_words)

    def join(self, params: Params, parts: Sequence[Gradients]) -> tuple[jax.Array, Params]:
        """The loss of all the parts, and its gradient in the shape of the weights that learn."""
        loss, found = reduce(optax.tree.add, [(part.loss, part.others) for part in parts])
        if "encoder" in found:
            table = jnp.zeros_like(params["encoder"]["words"]["embedding"])
            for part in parts:
                table = table.at[part.ids].add(part.words)
            found["encoder"]["words"] = {"embedding": table}
        return loss, found

    def update(
        self, params: Params, moments: optax.OptState, gradients: Params, done: float
    ) -> tuple[Params, optax.OptState]:
        learning, rate = self.learning(params), rate_at(self.schedule, self.warmup, done)
        updates, moments = self.optimiser().update(gradients, moments, learning)
        return params | optax.apply_updates(learning, optax.tree.scale(rate, updates)), moments
