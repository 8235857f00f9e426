"""From rows of tokens to one vector for each sentence."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jaxera.nli.encoder.bert import ALL, Bert, Config, Wanted
from jaxera.nli.encoder.packing import PackedRows
from jaxera.nli.settings import Encoding, Pooling, Precision
from jaxera.nli.types import Array, Params
from jaxera.storage.machine import on_cpu


@dataclass(frozen=True)
class Encoder:
    config: Config
    encoding: Encoding
    pooling: Pooling
    precision: Precision
    dropout: float

    @property
    def arithmetic(self) -> Precision:
        """The precision that it runs in on this device."""
        if self.precision == "auto":
            return "float32" if on_cpu() else "bfloat16"
        return self.precision

    @partial(jax.jit, static_argnames=("self", "sequences"))
    def __call__(self, params: Params, rows: PackedRows, sequences: int) -> jax.Array:
        """[sequence, sentence, width]: a sequence has one sentence, or two in a cross-encoder."""
        return self.encode(params, params["words"]["embedding"][rows.ids], rows, sequences)

    def encode(
        self,
        params: Params,
        words: jax.Array,
        rows: PackedRows,
        sequences: int,
        key: jax.Array | None = None,
    ) -> jax.Array:
        """The same from word embeddings. A key turns dropout on."""
        if self.pooling == "mean":
            return self.pool(self.read(params, words, rows, key), rows, sequences)
        # Most of the last layer runs on [CLS] alone, saving a third of BERT-tiny's arithmetic.
        numbers = rows.sequences.ravel()
        first = jax.ops.segment_min(jnp.arange(len(numbers)), numbers, sequences)
        first = jnp.minimum(first, len(numbers) - 1)  # for the sequences that only fill the shape
        return self.read(params, words, rows, key, first)[:, None].astype(jnp.float32)

    def read(
        self,
        params: Params,
        words: jax.Array,
        rows: PackedRows,
        key: jax.Array | None = None,
        wanted: Wanted = ALL,
    ) -> jax.Array:
        """A vector for each wanted token, which are numbered row by row."""
        words = words.reshape(rows.ids.size, -1)
        if self.encoding == "words":
            return words
        half = self.arithmetic == "bfloat16"
        bert: Any = Bert(self.config, self.dropout, jnp.bfloat16 if half else jnp.float32)
        rngs = None if key is None else {"dropout": key}
        with nullcontext() if half else jax.default_matmul_precision("float32"):  # not TF32
            return bert.apply({"params": params}, words, rows, wanted, rngs=rngs)

    def pool(self, tokens: jax.Array, rows: PackedRows, sequences: int) -> jax.Array:
        sentences = 2 if self.encoding == "cross" else 1
        sentence = jnp.where(self.pooled(rows), rows.sequences * sentences + rows.types, -1)
        total = partial(
            jax.ops.segment_sum,
            segment_ids=sentence.reshape(-1),
            num_segments=sequences * sentences,
        )
        counts = jnp.maximum(total(jnp.ones((sentence.size, 1), jnp.float32)), 1)
        return (total(tokens.astype(jnp.float32)) / counts).reshape(sequences, sentences, -1)

    def pooled(self, rows: PackedRows) -> Array:
        """Which tokens a sentence's vector is the mean of."""
        if self.encoding == "words":  # all but [CLS] and [SEP]
            return (rows.positions > 0) & (jnp.roll(rows.positions, -1, axis=1) > 0)
        return rows.sequences >= 0
