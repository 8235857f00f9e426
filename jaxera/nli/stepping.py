"""One optimiser step, sharded over every device of every host."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxera.nli.batches import Batch
from jaxera.nli.classifier import Classifier
from jaxera.nli.encoder import Encoder, on_cpu
from jaxera.nli.losses import Weights, pair_losses
from jaxera.nli.model import Model
from jaxera.nli.settings import Settings

WHOLE, SPLIT = PartitionSpec(), PartitionSpec("blocks")


def rate_at(settings: Settings, progress: float) -> float:
    """The fraction of the full learning rate, when a fraction `progress` of training is done."""
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (progress - settings.warmup) / (1 - settings.warmup))) / 2


def mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("blocks",))


def place(tree: Any, split: bool = False) -> Any:
    """Copy arrays that every host has to all devices, or split their first axis among them."""
    sharding = NamedSharding(mesh(), SPLIT if split else WHOLE)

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
    block_by_block: bool = field(default_factory=on_cpu)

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

    def loss(self, params: Any, words: jax.Array, block: Batch, key: jax.Array) -> jax.Array:
        """One block's share of the batch's mean loss."""
        dropout, noise = jax.random.split(key)
        frozen = "encoder" not in self.learning(params)
        tokens = self.encoder.read(
            params["encoder"], words, block.rows, None if frozen else dropout
        )
        sequences = len(block.labels) * (1 if self.encoder.encoding == "cross" else 2)
        vectors = self.encoder.pool(tokens, block.rows, sequences)
        vectors = jax.lax.stop_gradient(vectors) if frozen else vectors
        output: Any = self.classifier.apply(
            {"params": params["classifier"]},
            vectors[block.premises, 0],
            vectors[block.hypotheses, -1],
            rngs={"dropout": noise} if self.classifier.noise else None,
        )
        return (pair_losses(output, block.labels, self.terms) * block.weights).sum()

    def gradients(self, params: Any, blocks: Batch, keys: jax.Array) -> tuple[jax.Array, Any]:
        """The loss and its gradient, summed over this device's blocks and then over devices."""
        layers = dict(params["encoder"])
        table = layers.pop("words")["embedding"]
        params, words = params | {"encoder": layers}, table[blocks.rows.ids]

        def add_block(total: Any, inputs: Any) -> tuple[Any, jax.Array]:
            loss, (found, of_words) = jax.value_and_grad(self.loss, (0, 1))(params, *inputs)
            return optax.tree.add(total, (loss, found)), of_words

        def all_blocks(params: Any, words: jax.Array) -> jax.Array:
            return jax.vmap(partial(self.loss, params))(words, blocks, keys).sum()

        if self.block_by_block:
            zero = optax.tree.zeros_like((0.0, params))
            (loss, found), of_words = jax.lax.scan(add_block, zero, (words, blocks, keys))
        else:
            loss, (found, of_words) = jax.value_and_grad(all_blocks, (0, 1))(params, words)
        # Zeros that wait for the loss reuse the activations' memory. That keeps a small BERT's step
        # under 32 MB, above which glibc always maps and clears fresh pages.
        of_table = jnp.full_like(table, 0 * loss).at[blocks.rows.ids].add(of_words)
        found["encoder"]["words"] = {"embedding": of_table}
        own = loss, self.learning(found)
        return jax.lax.psum(own, "blocks") if jax.device_count() > 1 else own  # a sum of one copies

    @partial(jax.jit, static_argnums=0, donate_argnums=(1, 2))
    def step(
        self, params: Any, moments: Any, batch: Batch, rate: float, seed: int, step: int
    ) -> tuple[Any, Any, jax.Array]:
        key = jax.random.fold_in(jax.random.key(seed), step)
        keys = jax.vmap(partial(jax.random.fold_in, key))(jnp.arange(len(batch.labels)))
        loss, gradients = jax.shard_map(
            self.gradients,
            mesh=mesh(),
            in_specs=(WHOLE, SPLIT, SPLIT),
            out_specs=WHOLE,
            check_vma=False,  # or every block's gradient is summed over the devices on its own
        )(params, batch, keys)
        learning = self.learning(params)
        updates, moments = self.optimiser().update(gradients, moments, learning)
        learning = optax.apply_updates(learning, optax.tree.scale(rate, updates))
        return params | learning, moments, loss
