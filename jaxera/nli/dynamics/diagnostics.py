"""What a rule does to the states: their basins, their spread and their stability."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxera.nli.data.pairs import LABELS
from jaxera.nli.dynamics.classifier import Classifier
from jaxera.nli.dynamics.potential import unit
from jaxera.nli.types import Array, Params

ERROR_KINDS = ("wrong start", "diverted", "stalled", "overruled")
BOUNDARY = 0.05  # a state is near a boundary when its two nearest anchors differ by this cosine
NOISE, DRAWS = 0.3, 20


def spread(path: Array) -> np.ndarray:
    """Each unit state's squared distance from the step's mean. Its mean is their variance."""
    units = np.asarray(unit(jnp.asarray(path)))
    return np.square(units - units.mean(0)).sum(-1)


def fit_probe(
    states: Array, labels: np.ndarray, ridge: float = 1e-4
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias of a linear read-out of states [pair, width], by least squares."""
    states, targets = np.asarray(states, float), np.eye(len(LABELS))[labels]
    inputs = states - states.mean(0)
    gram = inputs.T @ inputs
    # Relative to the spread, so that states which have only shrunk stay as readable as they were.
    penalty = ridge * np.trace(gram) / len(gram) + np.finfo(float).tiny
    kernel = np.linalg.solve(gram + penalty * np.eye(len(gram)), inputs.T @ targets)
    return kernel, targets.mean(0) - states.mean(0) @ kernel


def probe(fit_states: Array, fit_labels: np.ndarray, states: Array) -> np.ndarray:
    """The labels of some states, by a read-out that is fitted on others."""
    kernel, bias = fit_probe(fit_states, fit_labels)
    return (np.asarray(states) @ kernel + bias).argmax(1)


def error_kinds(closeness: np.ndarray, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each pair's place in ERROR_KINDS, or −1 if it is right, from cosines [pair, step, anchor].

    The head overruled a state that ended in the right basin. Any other stalled if it ended near a
    boundary, was diverted if it was ever in the right basin, and otherwise started wrong.
    """
    right = closeness.argmax(-1) == labels[:, None]
    second, first = np.sort(closeness[:, -1], axis=-1).T[-2:]
    cases = [predictions == labels, right[:, -1], first - second < BOUNDARY, right.any(1)]
    return np.select(cases, [-1, 3, 2, 1], 0)


@partial(jax.jit, static_argnums=0)
def flip_rates(
    classifier: Classifier, params: Params, u: jax.Array, v: jax.Array, key: jax.Array
) -> jax.Array:
    """How often each pair's prediction changes when h₀ gets Gaussian noise."""

    def predict(noise: jax.Array | None) -> jax.Array:
        return classifier.clone(noise=NOISE).read(params, u, v, noise).logits.argmax(-1)

    return (jax.lax.map(predict, jax.random.split(key, DRAWS)) != predict(None)).mean(0)


def plane_of(anchors: Array) -> np.ndarray:
    """Two axes of the plane through the unit anchors, and its normal within their span."""
    first, second, third = np.asarray(unit(jnp.asarray(anchors)))
    axes, sizes = np.linalg.qr(np.stack([third - first, second - first, first], axis=1))
    return (axes * np.where(np.diag(sizes) < 0, -1, 1)).T
