"""Checks `jax.grad` of the energy V where it is most likely to go wrong."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from scipy.special import softmax

from jaxera.derivatives import check_gradient
from jaxera.errors import InputError, require_count, require_number
from jaxera.nli.dynamics.potential import energy
from jaxera.nli.settings import CHECKED_BETAS, CHECKED_WIDTHS
from jaxera.storage.machine import cores

LENGTHS = (1e-12, 1e-6, 1.0, 10.0, 1e6, 1e10)
TOLERANCES = {
    "closed form": 1e-9,
    "central differences": 1e-6,
    "second derivatives": 1e-6,
    "float32": 1e-4,
    "bfloat16": None,  # eight bits cannot hold β·cos at β = 200, so it need only be finite
}


class Case(NamedTuple):
    name: str
    h: np.ndarray
    anchors: np.ndarray
    beta: float


@dataclass(frozen=True)
class WorstError:
    """One comparison's largest relative error, and the case that gave it."""

    error: float
    case: str
    tolerance: float | None

    @property
    def passed(self) -> bool:
        return self.error < np.inf if self.tolerance is None else self.error <= self.tolerance


def check_energy(
    widths: Sequence[int] = CHECKED_WIDTHS, betas: Sequence[float] = CHECKED_BETAS
) -> dict[str, WorstError]:
    """The worst error of each comparison of `jax.grad` of V, over every awkward case.

    Args:
        widths: Widths of the state.
        betas: Values of β.
    """
    if not widths or not betas:
        raise InputError("give at least one width and one β")
    for width, beta in product(widths, betas):
        require_count("a width", width, least=2, most=65_536)
        require_number("β", beta, least=0.01, most=1000)
    with ThreadPoolExecutor(cores()) as pool:  # each width compiles, which is most of the time
        found = list(pool.map(lambda width: _errors_at(width, betas), widths))
    names, errors = zip(*chain.from_iterable(found), strict=True)
    return {
        comparison: WorstError(float(column.max()), names[column.argmax()], tolerance)
        for (comparison, tolerance), column in zip(
            TOLERANCES.items(), np.transpose(errors), strict=True
        )
    }


def _errors_at(width: int, betas: Sequence[float]) -> list[tuple[str, list[float]]]:
    """Each case's name, and its errors in the order of TOLERANCES."""
    errors = []
    for case in _cases(width, betas):
        check = check_gradient(energy, closed_form, case.h, case.anchors, case.beta)
        rounded = [_rounding_error(case, dtype) for dtype in (jnp.float32, jnp.bfloat16)]
        errors.append((case.name, [check.claimed, check.first, check.second, *rounded]))
    return errors


def _cases(width: int, betas: Sequence[float]) -> Iterator[Case]:
    for beta in betas:
        random = np.random.default_rng(width)
        anchors = random.normal(size=(3, width))
        units = anchors / np.linalg.norm(anchors, axis=1, keepdims=True)
        where = f"width {width}, β = {beta:g}"
        yield Case(f"h = 0, {where}", np.zeros(width), anchors, beta)
        directions = {
            "random": random.normal(size=width),
            "on an anchor": units[0],
            "opposite an anchor": -units[0],
            "two anchors tie": units[0] + units[1],
            "all anchors tie": np.linalg.pinv(units) @ np.ones(3),  # as nearly as width 2 allows
        }
        for (kind, direction), length in product(directions.items(), LENGTHS):
            h = length * direction / np.linalg.norm(direction)
            yield Case(f"{kind}, ‖h‖ = {length:g}, {where}", h, anchors, beta)


def closed_form(
    h: np.ndarray, anchors: np.ndarray, beta: float, dtype: DTypeLike = jnp.float64
) -> np.ndarray:
    """∇V = −(β/‖h‖) Σₖ pₖ (Âₖ − cos(h, Aₖ) h/‖h‖), where p = softmax(β cos), in float64 NumPy."""
    h, anchors = np.asarray(h, np.float64), np.asarray(anchors, np.float64)
    units = anchors / np.linalg.norm(anchors, axis=1, keepdims=True)
    length = _softened_length(h, dtype)
    cosines = units @ h / length
    return -beta / length * softmax(beta * cosines) @ (units - np.outer(cosines, h / length))


def _softened_length(h: np.ndarray, dtype: DTypeLike) -> float:
    """‖h‖ as V defines it in this precision, which is not quite zero at h = 0."""
    precision = np.finfo(np.float64 if dtype == jnp.float64 else np.float32).eps
    return np.hypot(np.linalg.norm(np.asarray(h, np.float64)), float(precision))


def _rounding_error(case: Case, dtype: DTypeLike) -> float:
    """The error of ∇V computed in `dtype`, beside β/‖h‖, the longest that ∇V can be."""
    h, anchors = case.h.astype(np.dtype(dtype)), case.anchors.astype(np.dtype(dtype))
    gradient, curvature = _gradient_and_curvature(energy, h, anchors, case.beta)
    if not np.isfinite(np.asarray([gradient, curvature], np.float64)).all():
        return np.inf
    error = np.asarray(gradient, np.float64) - closed_form(h, anchors, case.beta, dtype)
    return float(np.linalg.norm(error) * _softened_length(h, dtype) / case.beta)


@jax.jit(static_argnums=0)
def _gradient_and_curvature(
    function: Callable[..., jax.Array], h: jax.Array, anchors: jax.Array, beta: float
) -> tuple[jax.Array, jax.Array]:
    """Training differentiates through ∇V in reverse mode, so that is what must stay finite."""
    gradient, pull_back = jax.vjp(lambda at: jax.grad(function)(at, anchors, beta), h)
    return gradient, pull_back(anchors[0])[0]
