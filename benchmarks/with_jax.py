"""The peers in JAX: vmap over a scan of Optax steps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from benchmarks.networks import CHUNK, Network


def vmapped(network: Network, members: int, tuned: bool = False) -> Callable[[int], float]:
    """Return a function that trains for some chunks of steps and gives the mean loss.

    Tuned, activations are [unit, example] and the scan is unrolled four times.
    """
    adam = optax.adam(network.learning_rate)

    def loss(layers: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        x = jax.nn.one_hot(x, network.sizes[0]) if network.embeds else x
        x = x.T if tuned else x
        for index, (kernel, bias) in enumerate(layers):
            x = jax.nn.relu(x) if index and not network.embeds else x
            x = kernel.T @ x + bias[:, None] if tuned else x @ kernel + bias
        if network.embeds:
            axis = 0 if tuned else 1
            wanted = jax.nn.one_hot(y, network.sizes[-1], axis=axis)
            return optax.softmax_cross_entropy(x, wanted, axis=axis).mean()
        return optax.sigmoid_binary_cross_entropy(x.ravel(), y).mean()

    @partial(jax.jit, donate_argnums=0)
    @jax.vmap
    def chunk(state: Any, x: jax.Array, y: jax.Array) -> tuple[Any, jax.Array]:
        def step(carry: Any, rows: jax.Array | None) -> tuple[Any, None]:
            layers, moments = carry
            gradients = jax.grad(loss)(layers, *examples(rows))
            updates, moments = adam.update(gradients, moments)
            return (optax.apply_updates(layers, updates), moments), None

        def examples(rows: jax.Array | None) -> tuple[jax.Array, jax.Array]:
            return (x, y) if rows is None else (x[rows], y[rows])

        carry, key = state
        key, rows = jax.random.split(key)
        size = network.batch_size
        rows = jax.random.randint(rows, (CHUNK, size), 0, len(y)) if size else None
        carry, _ = jax.lax.scan(step, carry, rows, CHUNK, unroll=4 if tuned else 1)
        return (carry, key), loss(carry[0], *examples(None if rows is None else rows[0]))

    layers, data = jax.tree.map(jnp.asarray, network.start(members))
    state = (layers, jax.vmap(adam.init)(layers)), jax.random.split(jax.random.key(0), members)

    def train(chunks: int) -> float:
        nonlocal state
        for _ in range(chunks):
            state, losses = chunk(state, *data)
        return float(jax.device_get(losses).mean())

    return train


def device_bytes() -> int | None:
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
