"""The training jobs. The claims' are in NumPy, so that no peer's process has to load another."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type Examples = tuple[np.ndarray, np.ndarray]  # [member, row, feature] and [member, row]


def rings(random: np.random.Generator, members: int) -> Examples:
    labels = np.tile(np.arange(300) % 2, (members, 1))
    radius = random.normal(1 + labels, 0.2)
    angle = random.uniform(0, 2 * np.pi, labels.shape)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1)
    return points.astype(np.float32), labels.astype(np.float32)


def sine(random: np.random.Generator, members: int) -> Examples:
    points = 4 * random.random((members, 2000, 2), np.float32) - 2
    above = points[..., 1] > 0.9 * np.sin(1.7 * points[..., 0])
    return points, (above ^ (random.random(above.shape, np.float32) < 0.1)).astype(np.float32)


def sentences(random: np.random.Generator, members: int) -> Examples:
    """Words stay as numbers until a minibatch is drawn."""
    animal, verb = random.integers(3, size=(2, members, 2000), dtype=np.int32)
    noun = random.integers(np.array([3, 0, 0])[verb], np.array([5, 3, 5])[verb], dtype=np.int32)
    words = np.concatenate([animal, 5 + verb, noun], 1)
    return words, np.concatenate([5 + verb, noun, np.full_like(noun, 8)], 1)


@dataclass(frozen=True)
class Network:
    sizes: tuple[int, ...]
    draw: Callable[[np.random.Generator, int], Examples]
    data: str  # the name of the same data in jaxera
    steps: int
    learning_rate: float
    batch_size: int | None = None
    chunk: int = 50  # steps that a peer takes in one call

    @property
    def embeds(self) -> bool:
        """A word goes in, there is no activation, and a softmax comes out."""
        return self.sizes[-1] > 1

    def start(self, members: int) -> tuple[list[tuple[np.ndarray, np.ndarray]], Examples]:
        """Each member's own initial layers, and its own data."""
        random = np.random.default_rng(0)
        layers = []
        for index, (rows, columns) in enumerate(itertools.pairwise(self.sizes)):
            deviation = 0.1 if self.embeds and index == 0 else (2 / rows) ** 0.5
            kernel = deviation * random.standard_normal((members, rows, columns), np.float32)
            layers.append((kernel, np.zeros((members, columns), np.float32)))
        return layers, self.draw(random, members)


@dataclass(frozen=True)
class FlaxNetwork:
    """Its model and data are in `flax_networks.py`. Only the peers in JAX can train it."""

    name: str
    steps: int = 500
    learning_rate: float = 0.01
    batch_size: int = 32
    chunk: int = 50


CLAIMS = {
    "rings": Network((2, 16, 1), rings, "Rings", 400, 0.03),
    "depth": Network((2, 8, 8, 8, 8, 1), rings, "Rings", 400, 0.03),
    "embeddings": Network((8, 8, 9), sentences, "Sentences", 500, 0.005, 128),
    "generalisation": Network((2, 64, 64, 1), sine, "Sine", 2000, 0.01, 32),
}
# Under vmap, 50 steps of a convolutional network can take a minute.
LAYERS = {"convolution": FlaxNetwork("convolution", chunk=5), "attention": FlaxNetwork("attention")}
UNTUNED = {name: FlaxNetwork(name) for name in ("residual", "batch-norm", "recurrent", "modular")}
UNTUNED["signal"] = FlaxNetwork("signal", chunk=10)
NETWORKS: dict[str, Network | FlaxNetwork] = {**CLAIMS, **LAYERS, **UNTUNED}
KINDS = {"claims": list(CLAIMS), "other layers": list(LAYERS), "untuned": list(UNTUNED)}
