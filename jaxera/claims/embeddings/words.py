"""What a next-token model has learned: its map of the words, their neighbours, its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxera.report.replay import Replay

LETTER, LINE = 0.075, 0.16  # the size of a label on a map that runs from -1 to 1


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


def read_words(shown: Replay, names: Sequence[str]) -> Words:
    embeddings = np.nan_to_num(shown.layers[0][0], posinf=0, neginf=0).astype(float)
    places, kept = steady_components(embeddings)
    reach = 1.25 * abs(places).max() or 1.0
    unit = embeddings / np.maximum(np.linalg.norm(embeddings, axis=2, keepdims=True), 1e-30)
    cosines, each = unit @ unit.mT, np.eye(len(names))
    logits = np.stack([shown.logits(each, frame) for frame in range(len(embeddings))])
    labels = _label_places(places / reach, names)
    nearest = (cosines - 3 * each).argmax(2)
    following = np.exp(logits - np.logaddexp.reduce(logits, axis=2, keepdims=True))
    return Words(places / reach, labels, reach, kept, cosines, nearest, following)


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


def _label_places(points: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """In each frame, the nearest spot for each name that is clear of points and earlier names."""
    offsets = np.outer(0.15 * 1.27 ** np.arange(8), np.exp(2j * np.pi * np.arange(12) / 12)).ravel()
    taken = points[..., 0] + 1j * points[..., 1]  # [frame, box], as complex numbers
    widths, heights = [0.1] * len(names), [0.1] * len(names)
    for word, name in enumerate(names):
        width, spots = LETTER * (len(name) + 1), taken[:, word, None] + offsets
        apart = spots[..., None] - taken[:, None]
        beside = 2 * abs(apart.real) > width + np.array(widths)
        clear = (beside | (2 * abs(apart.imag) > LINE + np.array(heights))).all(2)
        clear &= (abs(spots.real) + width / 2 < 1) & (abs(spots.imag) + LINE / 2 < 1)
        # Leaning away from the other words keeps the leader lines from crossing them.
        crowding = np.exp(-10 * (apart.real**2 + apart.imag**2)[..., : len(names)]).sum(2)
        best = np.argmin(abs(offsets) + 0.03 * crowding + 10 * ~clear, axis=1)
        taken = np.c_[taken, taken[:, word] + offsets[best]]
        widths, heights = [*widths, width], [*heights, LINE]
    return np.stack([taken.real, taken.imag], -1)[:, len(names) :]
