"""Runs a classifier on any number of pairs, a tile at a time, with one compilation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxera.nli.dynamics.classifier import Classifier, Output
from jaxera.nli.types import Params
from jaxera.storage.machine import on_cpu

TILE = 256  # pairs at a time: few enough for a CPU's cache
ACCELERATOR_TILES = 16  # as one, since there a call costs more than a tile's arithmetic


def tiled(function: Callable[..., Any], u: np.ndarray, v: np.ndarray, size: int = TILE) -> Any:
    """`function(u, v)` on `size` pairs at a time on a CPU, joined along the first axis."""
    count, size = len(u), size if on_cpu() else size * ACCELERATOR_TILES
    tiles = np.arange(count + -count % size).reshape(-1, size) % count
    parts = jax.device_get([function(u[rows], v[rows]) for rows in tiles])
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[:count], *parts)


def outputs(classifier: Classifier, params: Params, u: np.ndarray, v: np.ndarray) -> Output:
    on_device = jax.device_put(params)
    logits, path = tiled(lambda u, v: _apply(classifier, on_device, u, v)[:2], u, v)
    return Output(logits, path, jax.device_get(params["anchors"]))


@partial(jax.jit, static_argnums=0)
def _apply(classifier: Classifier, params: Params, u: jax.Array, v: jax.Array) -> Output:
    return classifier.read(params, u, v)


@partial(jax.jit, static_argnums=0)
def logits_of(classifier: Classifier, params: Params, u: jax.Array, v: jax.Array) -> jax.Array:
    return _apply(classifier, params, u, v).logits
