"""Checks a claimed gradient against `jax.grad`, and `jax.grad` against central differences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxera.errors import InputError, require_number

DIRECTIONS = 6
# No one step suits every function, so each of these is tried, as a fraction of the point's length.
STEPS = 10.0 ** -np.arange(1, 25)
OFFSETS, WEIGHTS = np.array([-2, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12  # fourth order
NEARBY = 1e-3


@dataclass(frozen=True)
class GradientCheck:
    """Relative errors at one point. It is true when all three are within the tolerance."""

    claimed: float  # the claimed gradient against jax.grad
    first: float  # jax.grad against central differences of the function
    second: float  # second derivatives against central differences of jax.grad
    tolerance: float

    @property
    def passed(self) -> bool:
        return all(error <= self.tolerance for error in (self.claimed, self.first, self.second))

    def __bool__(self) -> bool:
        return self.passed


def check_gradient(
    function: Callable[..., Any],
    gradient: Callable[..., Any],
    x: Any,
    *args: Any,
    tolerance: float = 1e-6,
) -> GradientCheck:
    """Check, in float64, that `gradient(x, *args)` is the gradient of `function(x, *args)` in x.

    `function` returns a scalar and must work under `jax.jit`; `gradient` may use NumPy.
    `x` is an array or a pytree of arrays. A result that is not finite has an infinite error.

    >>> check_gradient(lambda x: jnp.sum(x**3), lambda x: 3 * x**2, [1.0, -2.0]).passed
    True
    >>> check_gradient(lambda x: jnp.sum(x**3), lambda x: x**2, [1.0, -2.0]).passed
    False
    """
    require_number("tolerance", tolerance)
    with jax.enable_x64(True):
        x = jax.tree.map(lambda leaf: jnp.asarray(leaf, float), x, is_leaf=is_list_of_numbers)
        args = jax.tree.map(widen, args)
        claim = jax.tree.map(np.asarray, gradient(x, *args), is_leaf=is_list_of_numbers)
        if (shapes := jax.tree.map(np.shape, claim)) != (wanted := jax.tree.map(np.shape, x)):
            raise InputError(f"the claimed gradient has shape {shapes}, but x has shape {wanted}")
        flat_claim = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(claim)])
        noise = np.random.default_rng(0).normal(size=(DIRECTIONS, flat_claim.size))
        errors = np.asarray(measure(function, x, args, flat_claim, noise))
    claimed, first, second = np.where(np.isnan(errors), np.inf, errors).tolist()
    return GradientCheck(claimed, first, second, tolerance)


def is_list_of_numbers(node: Any) -> bool:
    return isinstance(node, list) and all(
        isinstance(item, int | float) or is_list_of_numbers(item) for item in node
    )


def widen(leaf: Any) -> Any:
    is_float = hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.floating)
    return jnp.asarray(leaf, float) if is_float else leaf


@jax.jit(static_argnums=0)
def measure(
    function: Callable[..., Any], x: Any, args: Any, claim: jax.Array, noise: jax.Array
) -> jax.Array:
    point, unravel = ravel_pytree(x)

    def value(at: jax.Array) -> jax.Array:
        result = jnp.asarray(function(unravel(at), *args))
        if result.shape or result.dtype != jnp.float64:
            raise InputError(
                "the function must return one float64 number when given float64, "
                f"not {result.dtype} of shape {result.shape}"
            )
        return result

    gradient = jax.grad(value)
    length = jnp.linalg.norm(point)
    directions = noise / jnp.linalg.norm(noise, axis=1, keepdims=True)
    directions *= jnp.where(length > 0, length, 1)
    # The point itself, then its neighbours.
    around = point[None] + NEARBY * jnp.concatenate([jnp.zeros_like(directions[:1]), directions])
    gradients = jax.vmap(gradient)(around)
    slopes = gradients @ directions.T
    curvatures = jax.vmap(
        lambda at: jax.vmap(lambda along: jax.jvp(gradient, (at,), (along,))[1])(directions)
    )(around)
    return jnp.stack(
        [
            relative(jnp.linalg.norm(claim - gradients[0]), size(gradients)),
            relative(difference_error(value, slopes[0], point, directions), size(slopes)),
            relative(
                difference_error(gradient, curvatures[0], point, directions),
                # A linear function has no curvature for the rounding error to be small beside.
                jnp.maximum(size(curvatures), NEARBY * size(gradients)),
            ),
        ]
    )


def difference_error(
    function: Callable[[jax.Array], jax.Array],
    derivatives: jax.Array,
    point: jax.Array,
    directions: jax.Array,
) -> jax.Array:
    """How far `derivatives` along `directions` are from central differences, at the best step."""

    def at_step(step: jax.Array) -> jax.Array:
        ends = point[None, None] + step * OFFSETS[:, None, None] * directions[None]
        values = jax.vmap(jax.vmap(function))(ends)
        error = jnp.linalg.norm(jnp.tensordot(WEIGHTS, values, 1) / step - derivatives)
        # A step that rounding swallows gives zero, which must not vouch for a wrong zero.
        rounding = jnp.finfo(point.dtype).eps * jnp.linalg.norm(values[0]) / step
        moved = jnp.any(ends != point[None, None])
        return jnp.where(moved, jnp.maximum(error, rounding), jnp.inf)

    return jnp.nanmin(jax.lax.map(at_step, STEPS))


def size(around: jax.Array) -> jax.Array:
    """A derivative's norm at the point, or nearby if larger: at a minimum it is only rounding."""
    norms = jnp.linalg.norm(around.reshape(len(around), -1), axis=1)
    return jnp.fmax(norms[0], jnp.nanmin(norms[1:]))


def relative(error: jax.Array, scale: jax.Array) -> jax.Array:
    return jnp.where(error == 0, 0, error / scale)
