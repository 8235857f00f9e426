"""What a sweep trains on: the contract, and the three data sets of the claims."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxera.errors import InputError, require_count, require_number
from jaxera.models import MLP, apply


class Split(NamedTuple):
    """A split of large data: `Data.batch` turns some of its rows into examples."""

    rows: Any  # a pytree with one entry per example, such as indices into the data's arrays
    context: Any = None  # what else this member needs to read them, such as its scaler


class Data:
    """Subclass this as a frozen dataclass, and write `splits`.

    A field that holds arrays stands once on each device, however many members read it.
    """

    #: "binary" or "multiclass" (integer targets) or "regression"; it picks the default loss.
    task: str | None = None
    #: How many numbers the model must give for each example.
    outputs: int = 1
    #: For a sweep that gives no batch_size. None is the full batch.
    default_batch_size: int | None = None
    #: Fields whose values may be traced, so that sweeping them compiles nothing new.
    traced: ClassVar[tuple[str, ...]] = ()
    #: The field that counts the training rows, if a smaller set is the start of a larger one and
    #: the metrics are per example. Its values then share a compilation.
    size_field: ClassVar[str | None] = None

    def splits(self, key: jax.Array) -> Mapping[str, Any]:
        """Return "train" and any other splits: each a pytree of examples, or a `Split`."""
        raise NotImplementedError

    def batch(self, rows: Any, context: Any) -> Any:
        """The examples that some rows of a split stand for, by default (inputs, targets)."""
        return rows

    def inputs(self, batch: Any) -> Any:
        """The part of a batch that the model reads."""
        return batch[0]

    def loss(self, model: Any, variables: Any, batch: Any, key: jax.Array | None) -> Any:
        """Each example's loss, and the updated collections. The key is None in evaluation."""
        outputs, updates = apply(model, variables, self.inputs(batch), key)
        outputs, targets = self.aligned(outputs, batch[1])
        if self.task == "binary":
            return binary_cross_entropy(outputs[:, 0], targets.astype(outputs.dtype)), updates
        if self.task == "multiclass":
            # With the classes first, the sums over them run along the examples, in vector units.
            wanted = jax.nn.one_hot(targets, self.outputs, dtype=outputs.dtype, axis=0)
            return optax.softmax_cross_entropy(outputs.T, wanted, axis=0), updates
        return optax.squared_error(outputs, targets.astype(outputs.dtype)).mean(1), updates

    def metrics(self, model: Any, variables: Any, batch: Any, key: None) -> dict[str, jax.Array]:
        """Named values for each example, to be averaged over a split."""
        if self.task is None:
            return {}
        outputs, _ = apply(model, variables, self.inputs(batch))
        outputs, targets = self.aligned(outputs, batch[1])
        if self.task == "regression":
            return {"absolute_error": jnp.abs(outputs - targets).mean(1)}
        chosen = outputs[:, 0] > 0 if self.task == "binary" else outputs.argmax(1)
        return {"accuracy": chosen == targets}

    def aligned(self, outputs: jax.Array, targets: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Shapes that cannot broadcast: [n, 1] against [n] would silently score every pair."""
        if self.task not in ("binary", "multiclass", "regression"):
            raise InputError(
                f"the task of {type(self).__name__} is {self.task!r}; set it to 'binary', "
                "'multiclass' or 'regression', or give a loss"
            )
        if self.task == "multiclass" and self.outputs < 2:
            raise InputError(f"set {type(self).__name__}.outputs to the number of classes")
        outputs = outputs.reshape(len(outputs), -1)
        if outputs.shape[1] != self.outputs:
            raise InputError(
                f"the model gives {outputs.shape[1]} outputs for each example, "
                f"but {type(self).__name__} needs {self.outputs}"
            )
        return outputs, targets.reshape(
            outputs.shape if self.task == "regression" else len(outputs)
        )


@jax.custom_jvp
def binary_cross_entropy(logits: jax.Array, targets: jax.Array) -> jax.Array:
    return optax.sigmoid_binary_cross_entropy(logits, targets)


# Differentiating Optax's form costs two logarithms and four exponentials per example, which is
# a third of a small network's step. The slope is only sigmoid(logit) - target.
binary_cross_entropy.defjvps(
    lambda change, _, logits, targets: change * (jax.nn.sigmoid(logits) - targets),
    lambda change, _, logits, targets: change * -logits,
)


def train_and_test(examples: Any, test_count: int) -> dict[str, Any]:
    """The test rows come first, so that more training rows leave all the others as they were."""
    return {
        "train": jax.tree.map(lambda x: x[test_count:], examples),
        "test": jax.tree.map(lambda x: x[:test_count], examples),
    }


@dataclass(frozen=True)
class Rings(Data):
    """Class 0 on a ring of radius 1 and class 1 on one of radius 2, with Gaussian radial noise."""

    points: int = 300
    noise: float = 0.2
    test_points: int = 1000
    offset: float = 0.0  # of the outer ring's centre

    task = "binary"
    traced = ("noise", "offset")
    size_field = "points"

    def __post_init__(self) -> None:
        require_count("points", self.points)
        require_count("test_points", self.test_points)
        require_number("noise", self.noise)

    def splits(self, key: jax.Array) -> dict[str, Any]:
        count = self.test_points + self.points
        turn, spread = jax.random.uniform(key, (count, 2), minval=1e-7).T
        labels = jnp.arange(count) % 2
        radius = 1 + labels + self.noise * jnp.sqrt(2) * jax.lax.erf_inv(2 * spread - 1)
        angle = 2 * jnp.pi * turn
        points = jnp.stack(
            [radius * jnp.cos(angle) + self.offset * labels, radius * jnp.sin(angle)], 1
        )
        return train_and_test((points, labels), self.test_points)


@dataclass(frozen=True)
class Sine(Data):
    """Points uniform in [-2, 2]², in class 1 above a sine wave, with some labels flipped."""

    points: int = 2000
    flipped: float = 0.1
    test_points: int = 1000
    amplitude: float = 0.9
    frequency: float = 1.7

    task = "binary"
    traced = ("flipped", "amplitude", "frequency")
    size_field = "points"

    def __post_init__(self) -> None:
        require_count("points", self.points)
        require_count("test_points", self.test_points)
        require_number("flipped", self.flipped, most=1)

    def splits(self, key: jax.Array) -> dict[str, Any]:
        draws = jax.random.uniform(key, (self.test_points + self.points, 3))
        points = 4 * draws[:, :2] - 2
        above = points[:, 1] > self.amplitude * jnp.sin(self.frequency * points[:, 0])
        labels = (above ^ (draws[:, 2] < self.flipped)).astype(int)
        return train_and_test((points, labels), self.test_points)


@dataclass(frozen=True)
class Sentences(Data):
    """(word, next token) pairs from sentences `<animal> <verb> <object> .`"""

    sentences: int = 2000

    task = "multiclass"
    outputs = 9
    words: ClassVar = ("cat", "dog", "cow", "apple", "mango", "eat", "chase", "see")
    categories: ClassVar = ("animal",) * 3 + ("fruit",) * 2 + ("verb",) * 3
    tokens: ClassVar = (*words, ".")

    def __post_init__(self) -> None:
        require_count("sentences", self.sentences)

    def splits(self, key: jax.Array) -> dict[str, Any]:
        draws = jax.random.uniform(key, (self.sentences, 3))
        animal, verb = (3 * draws[:, :2]).astype(int).T
        # `eat` takes a fruit, `chase` an animal, and `see` any noun.
        first, choices = jnp.asarray(np.array([[3, 2], [0, 3], [0, 5]]))[verb].T
        noun = first + (choices * draws[:, 2]).astype(int)
        tokens = jnp.stack([animal, 5 + verb, noun, jnp.full_like(noun, 8)], 1)
        words, following = tokens[:, :-1].ravel(), tokens[:, 1:].ravel()
        counts = jnp.zeros((len(self.words), len(self.tokens))).at[words, following].add(1)
        surprisal = -jnp.log(counts / counts.sum(1, keepdims=True))[words, following]
        return {"train": (words, following, surprisal)}

    def batch(self, rows: Any, context: None) -> Any:
        words, following, surprisal = rows
        return jax.nn.one_hot(words, len(self.words)), following, surprisal

    def metrics(self, model: Any, variables: Any, batch: Any, key: None) -> dict[str, jax.Array]:
        """The loss of the corpus's own frequencies, and how well an MLP's first layer groups."""
        scores = {"best_loss": batch[2]}
        if isinstance(model, MLP):
            rate = self.neighbour_rate(variables["params"]["layer_0"]["kernel"])
            scores["neighbour_rate"] = jnp.full_like(batch[2], rate)
        return scores

    def neighbour_rate(self, embeddings: jax.Array) -> jax.Array:
        """The share of words whose nearest neighbour by cosine is of the same category."""
        unit = embeddings / jnp.linalg.norm(embeddings, axis=1, keepdims=True)
        cosines = jnp.matmul(unit, unit.T, precision="highest")
        nearest = jnp.fill_diagonal(cosines, -2, inplace=False).argmax(1)
        category = jnp.asarray(np.unique(self.categories, return_inverse=True)[1])
        return jnp.mean(category[nearest] == category)
