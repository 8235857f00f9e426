import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxera


def cubic(x, scale):
    return scale * jnp.sum(x**3)


@given(st.integers(0, 1000), st.integers(-8, 8), st.integers(-20, 20))
def test_a_small_mistake_is_caught_at_any_scale(seed, length, size):
    x, scale = np.random.default_rng(seed).normal(size=5) * 10.0**length, 10.0**size
    assert jaxera.check_gradient(cubic, lambda x, scale: 3 * scale * x**2, x, scale)
    wrong = jaxera.check_gradient(cubic, lambda x, scale: 3.003 * scale * x**2, x, scale)
    assert not wrong
    assert wrong.claimed == pytest.approx(1e-3, rel=0.01)


@pytest.mark.parametrize(
    ("function", "gradient", "x"),
    [
        (lambda x: jnp.sum((x - 1) ** 2) + 3, lambda x: 2 * (x - 1), [1.0, 1.0]),
        (lambda x: jnp.sum(x), np.ones_like, [[1, 2], [3, 4]]),
        (jnp.sin, np.cos, 0.0),
        (lambda p: p["a"] @ p["b"], lambda p: {"a": p["b"], "b": p["a"]}, {"a": [1.0], "b": [2.0]}),
    ],
    ids=["minimum", "linear", "scalar zero", "pytree"],
)
def test_right_gradients_pass(function, gradient, x):
    assert jaxera.check_gradient(function, gradient, x)
    assert not jax.config.jax_enable_x64


def test_differences_catch_a_mistake_that_autodiff_shares():
    def frozen(x):
        return jnp.sum(jax.lax.stop_gradient(x) ** 2) + 1

    check = jaxera.check_gradient(frozen, np.zeros_like, [1.0, 2.0])
    assert check.claimed == 0 and check.first > 0.1 and not check


def test_a_wrong_second_derivative_is_caught():
    def right_only_once(x):
        held = jax.lax.stop_gradient(x)
        return jnp.sum(held**2 + 2 * held * (x - held))

    check = jaxera.check_gradient(right_only_once, lambda x: 2 * x, [1.0, 2.0])
    assert max(check.claimed, check.first) < 1e-9 and check.second > 0.1


def test_nan_fails():
    assert jaxera.check_gradient(jnp.linalg.norm, np.zeros_like, [0.0, 0.0]).claimed == np.inf


def test_mistakes_of_shape_are_named():
    with pytest.raises(jaxera.InputError, match="shape"):
        jaxera.check_gradient(jnp.sum, lambda x: 1.0, [1.0, 2.0])
    with pytest.raises(jaxera.InputError, match="one float64 number"):
        jaxera.check_gradient(jnp.sin, np.cos, [1.0, 2.0])
