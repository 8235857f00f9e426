"""What a next-token model has learned: its map of the words, their neighbours, its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from jaxera.report.members import Member

LETTER, LINE = 0.075, 0.15  # the size of a label on a map that runs from -1 to 1


@dataclass(frozen=True)
class Words:
    """Every array leads with [frame]."""

    places: np.ndarray  # [word, xy], within -1 and 1
    labels: np.ndarray  # [word, xy], where the words' names overlap nothing
    reach: float  # what 1 on the map stands for
    kept: np.ndarray  # the share of the variance that the map shows
    cosines: np.ndarray  # [word, word]
    nearest: np.ndarray  # [word]
    following: np.ndarray  # [word, token]


def read_words(shown: Member, names: Sequence[str]) -> Words:
    embeddings = np.nan_to_num(shown.layers[0][0], posinf=0, neginf=0).astype(float)
    places, kept = steady_components(embeddings)
    reach = 1.35 * abs(places).max() or 1.0
    unit = embeddings / np.maximum(np.linalg.norm(embeddings, axis=2, keepdims=True), 1e-30)
    cosines, each = unit @ unit.mT, np.eye(len(names))
    logits = np.stack([shown.logits(each, frame) for frame in range(len(embeddings))])
    labels = np.stack([label_places(frame, names) for frame in places / reach])
    nearest = (cosines - 3 * each).argmax(2)
    return Words(places / reach, labels, reach, kept, cosines, nearest, softmax(logits, axis=2))


def steady_components(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's first two principal components, and the share of the variance they keep.

    A component's sign is arbitrary, so each takes the one that is closer to the frame after it.
    """
    centred = embeddings - embeddings.mean(1, keepdims=True)
    left, sizes, _ = np.linalg.svd(np.pad(centred, ((0, 0), (0, 0), (0, 1))), full_matrices=False)
    places = (left * sizes[:, None])[..., :2]
    for frame in reversed(range(len(places) - 1)):
        places[frame] *= np.where((places[frame] * places[frame + 1]).sum(0) < 0, -1, 1)
    return places, (sizes[:, :2] ** 2).sum(1) / np.maximum((sizes**2).sum(1), 1e-300)


def label_places(points: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """For each name in turn, the nearest spot that is clear of the points and earlier names."""
    turns = np.exp(2j * np.pi * np.arange(16) / 16)
    offsets = np.outer(np.arange(0.15, 1.2, 0.06), turns).ravel()
    centres, halves = points, np.full_like(points, 0.05)
    for point, name in zip(points, names, strict=True):
        half = np.array([LETTER * len(name), LINE]) / 2
        spots = point + np.c_[offsets.real, offsets.imag]
        clear = (abs(spots[:, None] - centres) > half + halves).any(2).all(1)
        clear &= (abs(spots) + half < 1).all(1)
        # Leaning away from the other words keeps the leader lines from crossing them.
        crowding = np.exp(-((spots[:, None] - points) ** 2).sum(2) / 0.1).sum(1)
        best = np.argmin(abs(offsets) + 0.03 * crowding + 10 * ~clear)
        centres, halves = np.vstack([centres, spots[best]]), np.vstack([halves, half])
    return centres[len(points) :]
