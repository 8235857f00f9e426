import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxera.engine.backends.triton.launch import run_kernel
from jaxera.engine.backends.triton.shapes import KernelShape

pytestmark = pytest.mark.usefixtures("interpreter")

ADAM = {
    "learning_rate": np.float32([0.03, 0.005]),
    "b1": np.float32([0.9, 0.0]),
    "b2": np.float32([0.999, 0.95]),
    "eps": np.float32([1e-6, 1e-3]),
}
# The two precisions have different layouts. Only a GPU really rounds to TF32.
TOLERANCES = {"ieee": 1e-4, "tf32": 0.05 if jax.default_backend() == "gpu" else 1e-4}
LOSSES = {
    "binary": lambda z, y: optax.sigmoid_binary_cross_entropy(z[:, 0], y),
    "squared": lambda z, y: (z[:, 0] - y) ** 2,
    "softmax": optax.softmax_cross_entropy_with_integer_labels,
}


def problem(shape, batches, batch):
    """Two members with their own weights, examples and numbers of examples."""
    random = np.random.default_rng(0)

    def normal(*size):
        return random.standard_normal((2, *size), np.float32)

    layers = [(normal(a, b) / a**0.5, normal(b) / 4) for a, b in itertools.pairwise(shape.sizes)]
    inputs = normal(batches, batch, shape.sizes[0])
    targets = random.integers(max(shape.sizes[-1], 2), size=(2, batches, batch), dtype=np.int32)
    if shape.loss == "squared":
        targets = normal(batches, batch)
    counts = np.array([[batch], [batch // 2 + 1]])
    return layers, inputs, targets, np.float32((np.arange(batch) < counts) / counts)


def with_optax(shape, steps, layers, adam, inputs, targets, weights):
    def loss(layers, x, y):
        for kernel, bias in layers[:-1]:
            x = jax.nn.relu(x @ kernel + bias) if shape.relu else x @ kernel + bias
        return LOSSES[shape.loss](x @ layers[-1][0] + layers[-1][1], y) @ weights

    def step(carry, number):
        layers, state = carry
        index = number % len(inputs)
        updates, state = optimizer.update(
            jax.grad(loss)(layers, inputs[index], targets[index]), state
        )
        return (optax.apply_updates(layers, updates), state), None

    optimizer = optax.adam(**adam)
    (layers, state), _ = jax.lax.scan(step, (layers, optimizer.init(layers)), jnp.arange(steps))
    return layers, state[0].mu, state[0].nu


def from_the_start(shape, layers, inputs, targets, weights, steps, adam=ADAM):
    zeros = jax.tree.map(np.zeros_like, layers)
    return jax.jit(run_kernel, static_argnums=0)(
        shape, layers, zeros, zeros, np.int32([0, 0]), adam, inputs, targets, weights, steps
    )


@pytest.mark.parametrize(
    ("sizes", "relu", "loss", "batches", "batch"),
    [
        ((2, 1), False, "binary", 1, 70),
        ((2, 3, 1), True, "binary", 1, 70),
        ((2, 16, 1), True, "binary", 4, 19),
        ((2, 8, 8, 8, 8, 1), True, "binary", 1, 40),
        ((2, 8, 8, 8, 8, 1), False, "binary", 4, 20),
        ((2, 64, 64, 1), True, "binary", 4, 32),
        ((8, 2, 9), False, "softmax", 4, 20),
        ((1, 1, 1), False, "squared", 4, 1),
        ((3, 5, 5, 1), True, "squared", 1, 17),
        ((4, 3), False, "softmax", 1, 9),
        ((4, 6, 3), True, "softmax", 4, 9),
        ((13, 1), False, "squared", 4, 33),
        ((64, 10), False, "softmax", 1, 5),
        ((70, 20, 20, 1), True, "binary", 4, 33),
    ],
)
@pytest.mark.parametrize("precision", TOLERANCES)
def test_steps_equal_optax(sizes, relu, loss, batches, batch, precision):
    shape = KernelShape(sizes, relu, loss, precision)
    layers, *examples = problem(shape, batches, batch)
    got = from_the_start(shape, layers, *examples, steps=3)
    with jax.default_matmul_precision("highest"):
        want = jax.jit(jax.vmap(lambda *each: with_optax(shape, 3, *each)))(layers, ADAM, *examples)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=TOLERANCES[precision] * np.abs(theirs).max())


def test_where_a_launch_ends_changes_nothing():
    shape = KernelShape((2, 4, 1), True, "binary")
    layers, inputs, targets, weights = problem(shape, 5, 8)
    whole = from_the_start(shape, layers, inputs, targets, weights, steps=5)
    part = from_the_start(shape, layers, inputs, targets, weights, steps=2)
    rest = run_kernel(
        shape, *part, np.int32([2, 2]), ADAM, inputs[:, 2:], targets[:, 2:], weights, 3
    )
    jax.tree.map(np.testing.assert_array_equal, rest, whole)


def test_a_target_that_is_no_class_has_no_loss():
    shape = KernelShape((2, 3), False, "softmax")
    layers, inputs, targets, weights = problem(shape, 1, 2)
    targets[:] = [-1, 3]
    trained, _, _ = from_the_start(shape, layers, inputs, targets, weights, steps=1)
    jax.tree.map(np.testing.assert_array_equal, trained, layers)


def test_no_steps_change_nothing():
    shape = KernelShape((5, 3, 4), True, "softmax")
    layers, *examples = problem(shape, 2, 8)
    jax.tree.map(
        np.testing.assert_array_equal, from_the_start(shape, layers, *examples, 0)[0], layers
    )


def test_padding_survives_an_eps_of_zero():
    shape = KernelShape((2, 3, 1), False, "binary")
    adam = ADAM | {"eps": np.float32([0, 0])}
    layers, _, _ = from_the_start(shape, *problem(shape, 1, 8), steps=3, adam=adam)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(layers))


def test_a_diverged_member_shows_and_harms_no_other():
    shape = KernelShape((2, 8, 8, 1), True, "binary")
    layers, inputs, *rest = problem(shape, 1, 8)
    sound = from_the_start(shape, layers, inputs, *rest, steps=2)[0]
    inputs[0, 0, 0, 0] = np.nan
    spoilt = from_the_start(shape, layers, inputs, *rest, steps=2)[0]
    assert np.isnan(spoilt[0][0][0]).any()
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a[1], b[1]), spoilt, sound)
