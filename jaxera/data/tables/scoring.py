"""Scores that depend on how common each class is: balanced accuracy, and the constant guess."""

from collections.abc import Iterable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

IMBALANCE = 2  # the largest class has at least so many times the rows of the smallest
UNSEEN = 0.5  # rows counted for a class that training lacks, whose loss would be infinite

type ByClass = dict[str, jax.Array]


def is_imbalanced(classes: np.ndarray) -> bool:
    counts = np.bincount(classes)
    return bool(counts.max() >= IMBALANCE * counts.min())


def count_classes(classes: jax.Array, outputs: int) -> jax.Array:
    return jnp.zeros(max(outputs, 2)).at[classes].add(1)


def class_weights(counts: jax.Array) -> ByClass:
    """Weighted by these, a mean over a split's rows is a mean over the classes that it has."""
    return {"weight": counts.sum() / (jnp.count_nonzero(counts) * jnp.maximum(counts, 1))}


def constant_scores(trained: jax.Array) -> ByClass:
    """Of always predicting the shares of the classes in training, given their counts."""
    counts = jnp.maximum(trained, UNSEEN)
    return {
        "constant_loss": -jnp.log(counts / counts.sum()),
        "constant_accuracy": (jnp.arange(len(counts)) == counts.argmax()).astype(counts.dtype),
    }


@jax.tree_util.register_pytree_node_class
class Annotated(tuple[jax.Array, ...]):
    """(inputs, targets), as a user's loss unpacks it, with each example's `extras` beside them."""

    extras: dict[str, jax.Array]

    def __new__(cls, pair: Iterable[jax.Array], extras: dict[str, jax.Array] | None = None) -> Self:
        batch = super().__new__(cls, pair)
        batch.extras = extras or {}
        return batch

    def tree_flatten(self) -> tuple[tuple[object, object], None]:
        return (tuple(self), self.extras), None

    @classmethod
    def tree_unflatten(cls, _: None, parts: tuple[tuple[jax.Array, ...], ByClass]) -> Self:
        return cls(*parts)


def with_extras(scores: dict[str, jax.Array], batch: tuple[jax.Array, ...]) -> dict[str, jax.Array]:
    scores = scores | getattr(batch, "extras", {})
    if (weights := scores.pop("weight", None)) is not None:
        for name in [name for name in scores if name.endswith("accuracy")]:
            scores[name.replace("accuracy", "balanced_accuracy")] = scores[name] * weights
    return scores
