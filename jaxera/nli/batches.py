"""Training batches of one shape: full rows of tokens, and as many pairs as those rows hold."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxera.nli.packing import Rows, fill, place, row_width
from jaxera.nli.tokens import Tokens

GROUP = 8  # the most pairs of one premise that stay together, so that batches remain mixed
FULL = 0.99


class Batch(NamedTuple):
    rows: Rows
    premises: Any  # for each pair, the number of its sequence in the rows
    hypotheses: Any
    labels: Any
    weights: Any  # 0 for the pairs that only fill the shape


class Batches:
    """Batches of about `size` pairs. They depend on the seed, and not on the devices."""

    def __init__(self, tokens: Tokens, labels: np.ndarray, size: int, seed: int) -> None:
        self.tokens, self.labels, self.seed = tokens, labels, seed
        self.premises = tokens.sequence_of[: len(labels)]
        self.hypotheses = tokens.sequence_of[-len(labels) :]  # the same, for a cross-encoder
        size = min(size, len(labels))
        self.width = int(row_width(tokens.lengths.max()))
        per_pair = self.costs(self.order(0)).mean()
        longest_pair = 1 if np.array_equal(self.premises, self.hypotheses) else 2
        self.rows = max(longest_pair, math.ceil(size * per_pair / FULL / self.width))
        self.slots = size + math.isqrt(size)
        self.size = size

    def order(self, epoch: int) -> np.ndarray:
        """A shuffle that keeps a premise's pairs together, so that it is encoded once."""
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.labels))
        order = order[np.argsort(self.premises[order], kind="stable")]
        premises = self.premises[order]
        rank = np.arange(len(order)) - np.searchsorted(premises, premises)
        group = np.cumsum(rank % GROUP == 0) - 1
        return order[np.argsort(random.permutation(group[-1] + 1)[group], kind="stable")]

    def costs(self, order: np.ndarray) -> np.ndarray:
        """The tokens that each pair adds to those before it."""
        premises, hypotheses = self.premises[order], self.hypotheses[order]
        new = np.diff(premises, prepend=-1) != 0
        lengths = self.tokens.lengths
        return lengths[premises] * new + lengths[hypotheses] * (hypotheses != premises)

    def epoch(self, epoch: int, done: int = 0, devices: int = 1) -> Iterator[tuple[int, Batch]]:
        """Each pair after the first `done` once, with the number of pairs in each batch."""
        order = self.order(epoch)
        room = self.rows * self.width
        while done < len(order):
            pairs = order[done : done + self.slots]
            count = max(1, int(np.searchsorted(np.cumsum(self.costs(pairs)), FULL * room, "right")))
            while True:
                pairs = pairs[:count]
                both = np.stack([self.premises[pairs], self.hypotheses[pairs]])
                chosen, numbers = np.unique(both, return_inverse=True)
                starts = place(self.tokens.lengths[chosen], self.width)
                if starts.max() < room:
                    break
                count -= 1 + count // 100
            rows = fill(self.tokens, chosen, starts, self.rows + -self.rows % devices, self.width)
            slots = np.arange(self.slots + -self.slots % devices)
            weights = ((slots < count) / self.size).astype(np.float32)
            premises, hypotheses = numbers[:, slots % count].astype(np.int32)
            labels = self.labels[pairs[slots % count]]
            yield count, Batch(rows, premises, hypotheses, labels, weights)
            done += count
