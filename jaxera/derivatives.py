"""Checks a claimed gradient against `jax.grad`, and `jax.grad` against central differences."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxera.errors import InputError, require_number

DIRECTIONS = 6
# No one step suits every function, so each of these is tried, as a fraction of the point's length.
STEPS = 10.0 ** -np.arange(1, 25)
OFFSETS, WEIGHTS = np.array([-2, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12  # fourth order
NEARBY = 1e-3

type PyTree = Any
DerivativeMode = Literal["forward", "reverse"]  # in which the gradient is itself differentiated


@dataclass(frozen=True)
class GradientCheck:
    """Relative errors at one point. It is true when all are within the tolerance.

    Args:
        claimed: Of the claimed gradient, against `jax.grad`.
        first: Of `jax.grad`, against central differences of the function.
        second: Of second derivatives, against central differences of `jax.grad`. NaN if JAX
            has none, as when a custom rule calls back to NumPy.
        tolerance: The largest error that passes.
    """

    claimed: float
    first: float
    second: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return not any(error > self.tolerance for error in (self.claimed, self.first, self.second))

    def __bool__(self) -> bool:
        return self.passed


def check_gradient(
    function: Callable[..., ArrayLike],
    gradient: Callable[..., PyTree],
    x: PyTree,
    *args: PyTree,
    tolerance: float = 1e-6,
) -> GradientCheck:
    """Check, in float64, that `gradient(x, *args)` is the gradient of `function(x, *args)` in x.

    Args:
        function: Returns one real number, and works under `jax.jit`.
        gradient: The claim, which may use NumPy. At a complex point it follows `jax.grad`, and is
            ∂/∂Re − i ∂/∂Im.
        x: The point: a real or complex array, or a pytree of them.
        *args: Passed on to both functions.
        tolerance: The largest relative error that passes. A NaN is an infinite error.

    >>> check_gradient(lambda x: jnp.sum(x**3), lambda x: 3 * x**2, [1.0, -2.0]).passed
    True
    >>> check_gradient(lambda x: jnp.sum(x**3), lambda x: x**2, [1.0, -2.0]).passed
    False
    """
    require_number("tolerance", tolerance)
    # A TPU has no true float64.
    with jax.enable_x64(True), jax.default_device(_cpu()):
        x = jax.tree.map(lambda leaf: _widen(np.asarray(leaf) * 1.0), x, is_leaf=_is_numbers)
        args = jax.tree.map(_widen, args)
        claim = jax.tree.map(np.asarray, gradient(x, *args), is_leaf=_is_numbers)
        if (shapes := jax.tree.map(np.shape, claim)) != (wanted := jax.tree.map(np.shape, x)):
            raise InputError(f"the claimed gradient has shape {shapes}, but x has shape {wanted}")
        flat_claim = np.concatenate(
            [
                np.ravel([slope.real, -slope.imag] if np.iscomplexobj(at) else slope)
                for slope, at in zip(jax.tree.leaves(claim), jax.tree.leaves(x), strict=True)
            ]
        )
        noise = np.random.default_rng(0).normal(size=(DIRECTIONS, flat_claim.size))
        errors = np.asarray(_measure_somehow(function, x, args, flat_claim, noise))
    claimed, first, *second = np.where(np.isnan(errors), np.inf, errors).tolist()
    return GradientCheck(claimed, first, second[0] if second else np.nan, tolerance)


def _cpu() -> object:
    with suppress(RuntimeError):  # JAX_PLATFORMS may rule it out
        return jax.local_devices(backend="cpu")[0]
    return None


def _is_numbers(node: object) -> bool:
    """A list of numbers is one array, not a pytree."""
    return isinstance(node, list) and all(
        isinstance(item, int | float | complex) or _is_numbers(item) for item in node
    )


def _widen(leaf: PyTree) -> PyTree:
    if not hasattr(leaf, "dtype") or not jnp.issubdtype(leaf.dtype, jnp.inexact):
        return leaf
    return jnp.asarray(np.asarray(leaf, complex if np.iscomplexobj(leaf) else float))


def _to_real(x: PyTree) -> tuple[jax.Array, Callable[[jax.Array], PyTree]]:
    """One real vector, with a complex array's real parts before its imaginary ones, and back."""
    leaves, structure = jax.tree.flatten(x)
    parts = [jnp.stack([z.real, z.imag]) if jnp.iscomplexobj(z) else z[None] for z in leaves]
    ends = np.cumsum([part.size for part in parts])[:-1]

    def back(vector: jax.Array) -> PyTree:
        pieces = zip(jnp.split(vector, ends), parts, strict=True)
        shaped = [piece.reshape(part.shape) for piece, part in pieces]
        return jax.tree.unflatten(
            structure, [jax.lax.complex(*z) if len(z) == 2 else z[0] for z in shaped]
        )

    return jnp.concatenate([part.ravel() for part in parts]), back


def _measure_somehow(function: Callable[..., ArrayLike], *arguments: PyTree) -> jax.Array:
    """A custom rule may allow second derivatives in one mode only, or in none."""
    for mode in ("forward", "reverse"):
        with suppress(TypeError, ValueError, NotImplementedError):
            return _measure(function, mode, *arguments)
    return _measure(function, None, *arguments)  # any other error comes up again here


@jax.jit(static_argnums=(0, 1))
def _measure(
    function: Callable[..., ArrayLike],
    mode: DerivativeMode | None,
    x: PyTree,
    args: PyTree,
    claim: jax.Array,
    noise: jax.Array,
) -> jax.Array:
    point, unravel = _to_real(x)

    def value(at: jax.Array) -> jax.Array:
        result = jnp.asarray(function(unravel(at), *args))
        if result.shape or result.dtype != jnp.float64:
            raise InputError(
                "the function must return one float64 number when given float64 or complex128, "
                f"not {result.dtype} of shape {result.shape}"
            )
        return result

    def curvature(at: jax.Array, along: jax.Array) -> jax.Array:
        if mode == "forward":
            return jax.jvp(gradient, (at,), (along,))[1]
        return jax.vjp(gradient, at)[1](along)[0]  # the Hessian is its own transpose

    gradient = jax.grad(value)
    length = jnp.linalg.norm(point)
    directions = noise / jnp.linalg.norm(noise, axis=1, keepdims=True)
    directions *= jnp.where(length > 0, length, 1)
    # The point itself, then its neighbours.
    around = point[None] + NEARBY * jnp.concatenate([jnp.zeros_like(directions[:1]), directions])
    gradients = jax.lax.map(gradient, around)  # a callback may have no rule for `vmap`
    slopes = gradients @ directions.T
    errors = [
        _relative(jnp.linalg.norm(claim - gradients[0]), _size(gradients)),
        _relative(_difference_error(value, slopes[0], point, directions), _size(slopes)),
    ]
    if mode:
        curvatures = jax.vmap(jax.vmap(curvature, (None, 0)), (0, None))(around, directions)
        # A linear function has no curvature for the rounding error to be small beside.
        scale = jnp.maximum(_size(curvatures), NEARBY * _size(gradients))
        error = _difference_error(gradient, curvatures[0], point, directions)
        errors.append(_relative(error, scale))
    return jnp.stack(errors)


def _difference_error(
    function: Callable[[jax.Array], jax.Array],
    derivatives: jax.Array,
    point: jax.Array,
    directions: jax.Array,
) -> jax.Array:
    """How far `derivatives` along `directions` are from central differences, at the best step."""

    def at_step(step: jax.Array) -> jax.Array:
        ends = point[None, None] + step * OFFSETS[:, None, None] * directions[None]
        values = jax.lax.map(function, ends.reshape(-1, len(point)))
        values = values.reshape(*ends.shape[:2], *values.shape[1:])
        error = jnp.linalg.norm(jnp.tensordot(WEIGHTS, values, 1) / step - derivatives)
        # A step that rounding swallows gives zero, which must not vouch for a wrong zero.
        rounding = jnp.finfo(point.dtype).eps * jnp.linalg.norm(values[0]) / step
        moved = jnp.any(ends != point[None, None])
        return jnp.where(moved, jnp.maximum(error, rounding), jnp.inf)

    return jnp.nanmin(jax.lax.map(at_step, STEPS))


def _size(around: jax.Array) -> jax.Array:
    """A derivative's norm at the point, or nearby if larger: at a minimum it is only rounding."""
    norms = jnp.linalg.norm(around.reshape(len(around), -1), axis=1)
    return jnp.fmax(norms[0], jnp.nanmin(norms[1:]))


def _relative(error: jax.Array, scale: jax.Array) -> jax.Array:
    return jnp.where(error == 0, 0, error / scale)
