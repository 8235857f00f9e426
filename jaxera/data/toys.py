"""The three small data sets of the claims."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxera.data.contract import Batch, Data
from jaxera.data.scales import Scale
from jaxera.errors import require_count, require_number
from jaxera.models.contract import AnyModel
from jaxera.models.mlp import MLP
from jaxera.models.trees import PyTree, Variables


def _train_and_test(examples: Batch, test_count: int) -> dict[str, Batch]:
    """The test rows come first, so that more training rows leave all the others as they were."""
    return {
        "train": jax.tree.map(lambda x: x[test_count:], examples),
        "test": jax.tree.map(lambda x: x[:test_count], examples),
    }


@dataclass(frozen=True)
class Rings(Data):
    """Class 0 on a ring of radius 1 and class 1 on one of radius 2, with Gaussian radial noise.

    Args:
        points: How many train.
        noise: The deviation of each point's radius.
        test_points: How many further points test.
        offset: How far the outer ring's centre lies from the inner one's.
    """

    points: int = 300
    noise: float = 0.2
    test_points: int = 1000
    offset: float = 0.0

    task = "binary"
    traced = ("noise", "offset")
    size_field = "points"

    def __post_init__(self) -> None:
        require_count("points", self.points)
        require_count("test_points", self.test_points)
        require_number("noise", self.noise)

    def splits(self, key: jax.Array) -> dict[str, Batch]:
        count = self.test_points + self.points
        turn, spread = jax.random.uniform(key, (count, 2), minval=1e-7).T
        labels = jnp.arange(count) % 2
        radius = 1 + labels + self.noise * jnp.sqrt(2) * jax.lax.erf_inv(2 * spread - 1)
        angle = 2 * jnp.pi * turn
        points = jnp.stack(
            [radius * jnp.cos(angle) + self.offset * labels, radius * jnp.sin(angle)], 1
        )
        return _train_and_test((points, labels), self.test_points)


@dataclass(frozen=True)
class Sine(Data):
    """Points uniform in [-2, 2]², in class 1 above a sine wave, with some labels flipped.

    Args:
        points: How many train. A smaller set is the start of a larger one.
        flipped: The chance that a label is wrong, in the test split too.
        test_points: How many further points test.
        amplitude, frequency: The boundary is y = amplitude × sin(frequency × x).
    """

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

    def splits(self, key: jax.Array) -> dict[str, Batch]:
        draws = jax.random.uniform(key, (self.test_points + self.points, 3))
        points = 4 * draws[:, :2] - 2
        above = points[:, 1] > self.amplitude * jnp.sin(self.frequency * points[:, 0])
        labels = (above ^ (draws[:, 2] < self.flipped)).astype(int)
        return _train_and_test((points, labels), self.test_points)


@dataclass(frozen=True)
class Sentences(Data):
    """(word, next token) pairs from sentences `<animal> <verb> <object> .`

    Args:
        sentences: How many each seed draws. Each gives three pairs, and all of them train.
    """

    sentences: int = 2000

    task = "multiclass"
    outputs = 9
    words: ClassVar = ("cat", "dog", "cow", "apple", "mango", "eat", "chase", "see")
    categories: ClassVar = ("animal",) * 3 + ("fruit",) * 2 + ("verb",) * 3
    tokens: ClassVar = (*words, ".")
    metric_scales: ClassVar = {"neighbour_rate": Scale(0, 1, "higher")}

    def __post_init__(self) -> None:
        require_count("sentences", self.sentences)

    def splits(self, key: jax.Array) -> dict[str, Batch]:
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

    def batch(self, rows: PyTree, context: None) -> Batch:
        words, following, surprisal = rows
        return jax.nn.one_hot(words, len(self.words)), following, surprisal

    def metrics(
        self, model: AnyModel, variables: Variables, batch: Batch, key: None
    ) -> dict[str, jax.Array]:
        """The loss of the corpus's own frequencies, and how well an MLP's first layer groups."""
        scores = {"best_loss": batch[2]}
        if isinstance(model, MLP):
            rate = self.neighbour_rate(variables["params"]["layer_0"]["kernel"])
            scores["neighbour_rate"] = jnp.full_like(batch[2], rate)
        return scores

    def neighbour_rate(self, embeddings: jax.Array) -> jax.Array:
        """The share of words whose nearest neighbour by cosine is of the same category."""
        category = jnp.asarray(np.unique(self.categories, return_inverse=True)[1])
        return jnp.mean(category[self.cosines(embeddings).argmax(1)] == category)

    @staticmethod
    def cosines(embeddings: jax.Array) -> jax.Array:
        """Between all words, with -2 for a word and itself so that it is never its own nearest."""
        unit = embeddings / jnp.linalg.norm(embeddings, axis=1, keepdims=True)
        return jnp.fill_diagonal(jnp.matmul(unit, unit.T, precision="highest"), -2, inplace=False)
