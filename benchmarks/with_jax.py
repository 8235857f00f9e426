"""The peers in JAX: vmap over a scan of Optax steps."""

import math
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import optax

from benchmarks.networks import FlaxNetwork, Network

# From weights, other variables, inputs, targets and a key: the mean loss and the new variables.
type Loss = Callable[[Any, Any, jax.Array, jax.Array, Any], tuple[jax.Array, Any]]


def vmapped(
    network: Network | FlaxNetwork, members: int, tuned: bool = False
) -> Callable[[int], float]:
    """Return a function that trains for some chunks of steps and gives the mean loss.

    Tuned, the scan is unrolled four times, and a dense stack's activations are [unit, example].
    """
    adam, size = optax.adam(network.learning_rate), network.batch_size
    loss = loss_of(network, tuned)

    @partial(jax.jit, donate_argnums=0)
    @jax.vmap
    def chunk(state: Any, x: jax.Array, y: jax.Array) -> tuple[Any, jax.Array]:
        def step(carry: Any, drawn: Any) -> tuple[Any, None]:
            (weights, others, moments), (rows, key) = carry, drawn
            gradients, others = jax.grad(loss, has_aux=True)(weights, others, *examples(rows), key)
            updates, moments = adam.update(gradients, moments)
            return (optax.apply_updates(weights, updates), others, moments), None

        def examples(rows: jax.Array | None) -> tuple[jax.Array, jax.Array]:
            return (x, y) if rows is None else (x[rows], y[rows])

        carry, key = state
        key, order, noise = jax.random.split(key, 3)
        rows = jax.random.randint(order, (network.chunk, size), 0, len(y)) if size else None
        drawn = rows, jax.random.split(noise, network.chunk)
        carry, _ = jax.lax.scan(step, carry, drawn, unroll=4 if tuned else 1)
        inputs, targets = examples(None if rows is None else rows[0])
        return (carry, key), loss(carry[0], carry[1], inputs, targets, noise)[0]

    # On a CPU, JAX's default generator is slower than this one.
    keys = jax.random.split(jax.random.key(0, impl="philox4x32"), members)
    weights, others, data = jax.tree.map(jnp.asarray, _start(network, keys))
    state = (weights, others, jax.vmap(adam.init)(weights)), keys

    def train(chunks: int) -> float:
        nonlocal state
        for _ in range(chunks):
            state, losses = chunk(state, *data)
        return float(jax.device_get(losses).mean())

    return train


def loss_of(network: Network | FlaxNetwork, transposed: bool = False) -> Loss:
    if isinstance(network, FlaxNetwork):
        from benchmarks.flax_networks import MODELS

        return partial(_flax_loss, MODELS[network.name][0])
    return lambda layers, others, x, y, _: (_dense_loss(network, transposed, layers, x, y), others)


def _dense_loss(network: Network, transposed: bool, layers: Any, x: Any, y: Any) -> jax.Array:
    x = jax.nn.one_hot(x, network.sizes[0]) if network.embeds else x
    x = x.T if transposed else x
    for index, (kernel, bias) in enumerate(layers):
        x = jax.nn.relu(x) if index and not network.embeds else x
        x = kernel.T @ x + bias[:, None] if transposed else x @ kernel + bias
    if network.embeds:
        axis = 0 if transposed else 1
        wanted = jax.nn.one_hot(y, network.sizes[-1], axis=axis)
        return optax.softmax_cross_entropy(x, wanted, axis=axis).mean()
    return optax.sigmoid_binary_cross_entropy(x.ravel(), y).mean()


def _flax_loss(model: Any, weights: Any, others: Any, x: Any, y: Any, key: Any) -> Any:
    variables, rngs = {"params": weights, **others}, {"dropout": key}
    logits, others = model.apply(variables, x, True, rngs=rngs, mutable=list(others))
    return optax.softmax_cross_entropy(logits, jax.nn.one_hot(y, logits.shape[-1])).mean(), others


def _start(network: Network | FlaxNetwork, keys: jax.Array) -> tuple[Any, Any, Any]:
    """Each member's weights, its other variables and its data."""
    if isinstance(network, Network):
        layers, examples = network.start(len(keys))
        return layers, {}, examples
    from benchmarks.flax_networks import MODELS

    model, data = MODELS[network.name]

    def start(key: jax.Array) -> tuple[Any, Any, Any]:
        x, y = data.splits(key)["train"]
        others = dict(model.init(key, x[:1], False))
        return others.pop("params"), others, (x, y)

    return jax.jit(jax.vmap(start))(keys)


def count_operations(network: Network | FlaxNetwork) -> float:
    """The multiplications and additions in the products and convolutions of one step."""

    def gradient(weights: Any, others: Any, examples: Any, key: Any) -> Any:
        batch = [rows[: network.batch_size] for rows in examples]
        return jax.grad(loss_of(network), has_aux=True)(weights, others, *batch, key)

    key = jax.random.key(0)
    one = jax.tree.map(lambda stacked: stacked[0], _start(network, key[None]))
    return _product_operations(jax.make_jaxpr(gradient)(*one, key).jaxpr)


def _product_operations(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        inner = sum(map(_product_operations, jax.extend.core.jaxprs_in_params(params)))
        total += inner * (params["length"] if name == "scan" else 1)
        if name == "dot_general":
            left, ((summed, _), _) = equation.invars[0].aval, params["dimension_numbers"]
            total += 2 * equation.outvars[0].aval.size * math.prod(left.shape[a] for a in summed)
        elif name == "conv_general_dilated":
            kernel, features = equation.invars[1].aval, params["dimension_numbers"].rhs_spec[0]
            terms = kernel.size // kernel.shape[features] // math.prod(params["lhs_dilation"])
            total += 2 * equation.outvars[0].aval.size * terms
    return total


def peak_operations() -> float:
    """In a second of large float32 products, by the faster of XLA and NumPy."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    matrices = [jnp.ones((size, size))]
    if jax.default_backend() == "cpu":
        matrices.append(np.ones((size, size), np.float32))  # type: ignore[arg-type]
    products = [lambda x=x: jax.block_until_ready(x @ x) for x in matrices]
    return 2 * size**3 / min(min(timeit.repeat(one, number=1, repeat=8)) for one in products)


def device_bytes() -> int | None:
    return (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
