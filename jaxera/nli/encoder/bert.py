"""BERT, on rows that each hold several sequences."""

import math
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxera.models.hashing import scramble
from jaxera.nli.encoder.packing import PackedRows
from jaxera.nli.encoder.product import product
from jaxera.nli.types import Array

type Wanted = jax.Array | slice  # the tokens whose vectors are needed
ALL = slice(None)


@dataclass(frozen=True)
class Config:
    """The sizes, under their names in a checkpoint's config.json."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12


def drop(x: jax.Array, rate: float, key: jax.Array) -> jax.Array:
    """Threefry, behind `nn.Dropout`, costs more on a CPU than a small BERT's matrix products."""
    offset, salt = jax.random.bits(key, (2,), jnp.uint32)
    bits = scramble(jax.lax.iota(jnp.uint32, x.size).reshape(x.shape) + offset, salt)
    return jnp.where(bits >= jnp.uint32(rate * 2**32), x / (1 - rate), 0)


def _gelu(x: jax.Array) -> jax.Array:
    """The exact GELU. JAX's default is approximate, and its exact one takes the slower erfc."""
    return x * 0.5 * (1 + jax.lax.erf(x * math.sqrt(0.5)))


def _multiply(x: jax.Array, kernel: jax.Array, *_: object, **__: object) -> jax.Array:
    """In place of `dot_general`, for x of [token, width]."""
    return product(x, kernel)


class Part(nn.Module):
    config: Config
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    def drop(self, x: jax.Array) -> jax.Array:
        training = self.dropout > 0 and self.has_rng("dropout")
        return drop(x, self.dropout, self.make_rng("dropout")) if training else x

    def normalise(self, x: jax.Array, name: str) -> jax.Array:
        # Flax's one-pass variance would add half again to BERT-base's rounding error.
        epsilon = self.config.layer_norm_eps
        return nn.LayerNorm(epsilon, self.dtype, use_fast_variance=False, name=name)(x)

    def dense(self, x: jax.Array, features: int, name: str) -> jax.Array:
        return nn.Dense(features, dtype=self.dtype, dot_general=_multiply, name=name)(x)


class Layer(Part):
    @nn.compact
    def __call__(self, x: jax.Array, visible: jax.Array, wanted: Wanted) -> jax.Array:
        """x is [token, width] and `visible` is [row, query, key]."""
        width = self.config.hidden_size
        attended = self.dense(self.attend(x, visible)[wanted], width, "attended")
        x = self.normalise(x[wanted] + self.drop(attended), "attended_norm")
        inner = _gelu(self.dense(x, self.config.intermediate_size, "inner"))
        return self.normalise(x + self.drop(self.dense(inner, width, "outer")), "outer_norm")

    def attend(self, x: jax.Array, visible: jax.Array) -> jax.Array:
        by_head = (*visible.shape[:2], 3, self.config.num_attention_heads, -1)
        projected = self.dense(x, 3 * x.shape[-1], "query_key_value").reshape(by_head)
        query, key, value = jnp.unstack(projected, axis=2)
        scores = jnp.einsum("rqhd,rkhd->rhqk", query, key).astype(jnp.float32)
        scores = jnp.where(visible[:, None], scores / math.sqrt(query.shape[-1]), -1e9)
        weights = self.drop(jax.nn.softmax(scores).astype(self.dtype))
        return jnp.einsum("rhqk,rkhd->rqhd", weights, value).reshape(x.shape)


class Bert(Part):
    @nn.compact
    def __call__(self, words: jax.Array, rows: PackedRows, wanted: Wanted) -> jax.Array:
        """From the word embeddings, [row × column, width], to the wanted tokens' last vectors.

        The caller looks the words up, so that training builds the gradient of that large table
        once in a step, and not once for each microbatch.
        """
        config = self.config

        def embed(indices: Array, count: int, name: str) -> jax.Array:
            return nn.Embed(count, config.hidden_size, name=name)(indices.reshape(-1))

        x = words + embed(rows.positions, config.max_position_embeddings, "positions")
        x += embed(rows.types, config.type_vocab_size, "types")
        x = self.drop(self.normalise(x, "norm"))
        visible = jnp.equal(rows.sequences[:, :, None], rows.sequences[:, None, :])
        for index in range(config.num_hidden_layers):
            layer = Layer(config, self.dropout, self.dtype, name=f"layer_{index}")
            x = layer(x, visible, wanted if index == config.num_hidden_layers - 1 else ALL)
        return x if config.num_hidden_layers else x[wanted]
