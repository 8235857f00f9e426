"""Holds each compiled kernel to the XLA path, on the real device, before any result comes from it.

Tests in Triton's interpreter cannot do this: it has passed a kernel that was wrong on a GPU.
"""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxera.engine import member
from jaxera.engine.groups import Group
from jaxera.engine.kernel import adapter
from jaxera.engine.member import Member, Recipe, State

MEMBERS = 4
STEPS = 3
# Relative errors. TF32 keeps 10 bits, and each ReLU that rounding switches moves a gradient by
# a whole example's share, so at that precision only a gross fault can show.
TOLERANCE = {"ieee": 1e-3, "tf32": 0.05}
# Even at full precision, one member in some hundreds has a unit right at its bend.
TOLERANCE_OF_WORST = 0.3


def require_agreement(group: Group, device: Any) -> None:
    """Compare a few steps at full precision, and again at the precision that will be used."""
    exact = with_precision(group.recipe, "highest")
    with jax.default_device(device), jax.default_matmul_precision("highest"):
        shared = jax.device_put(group.shared, device)
        members, states = trial_members(group, shared)
        with_xla = partial(jax.vmap(member.advance, (None, None, 0, 0, None)), exact)
        before = with_xla(shared, members, states, STEPS)  # so that the moments are under way
        expected = with_xla(shared, members, before, STEPS)
        recipes = {adapter.shape_of(each, before).precision: each for each in (exact, group.recipe)}
        for precision, recipe in recipes.items():
            try:
                with_kernel = jax.jit(partial(adapter.advance, recipe))
                found = jax.block_until_ready(with_kernel(shared, members, before, STEPS))
            except Exception as error:  # Triton, jax-triton and the driver each have their own
                cause = f"{type(error).__name__}: {str(error).strip()[-200:]}"
                raise adapter.Unsuitable(f"it failed to compile or start ({cause})") from error
            *_, second, worst = np.sort(errors(before, found, expected))
            if not (second <= TOLERANCE[precision] and worst <= TOLERANCE_OF_WORST):
                raise adapter.Unsuitable(
                    f"it differs from XLA by {worst:.1%} after {STEPS} trial steps at {precision}"
                )


def with_precision(recipe: Recipe, precision: str) -> Recipe:
    return dataclasses.replace(recipe, digest=recipe.digest + precision, precision=precision)


def trial_members(group: Group, shared: Any) -> tuple[Member, State]:
    """Members of the group with their real data, and weights and rates that make a fair test.

    The group's own might diverge, or start at zero where every kernel agrees. With the usual eps,
    Adam would also blow the rounding of a tiny gradient up to a whole step.
    """
    rows = np.linspace(0, len(group.indices) - 1, MEMBERS).round().astype(int)
    settings = jax.tree.map(lambda values: values[rows], group.settings._replace(variables=None))
    mild = np.linspace(0.005, 0.01, MEMBERS, dtype=np.float32)
    rates = {name: mild for name in ("learning_rate", "eps") if name not in group.recipe.options}
    settings = settings._replace(
        seed=np.arange(MEMBERS, dtype=np.uint32), hyperparameters=settings.hyperparameters | rates
    )
    members, states = jax.vmap(partial(member.start, group.recipe, shared))(settings)
    random = np.random.default_rng(0)

    def redraw(leaf: jax.Array) -> jax.Array:
        return jnp.asarray(random.normal(0, leaf.shape[1] ** -0.5, leaf.shape), leaf.dtype)

    return members, states._replace(variables=jax.tree.map(redraw, states.variables))


def errors(before: State, found: State, expected: State) -> np.ndarray:
    """Each member's worst relative error: in how far its weights moved, or in either moment.

    The weights alone would hide a gradient of the wrong scale, which Adam divides out.
    """

    def flat(tree: Any) -> np.ndarray:
        return np.hstack([np.asarray(x, float).reshape(MEMBERS, -1) for x in jax.tree.leaves(tree)])

    def parts(state: State) -> list[np.ndarray]:
        moved, moments = flat(state.variables) - flat(before.variables), state.optimizer[0]
        return [moved, flat(moments.mu), flat(moments.nu)]

    norm = partial(np.linalg.norm, axis=1)
    with np.errstate(all="ignore"):
        pairs = zip(parts(found), parts(expected), strict=True)
        return np.max([norm(ours - theirs) / (norm(theirs) + 1e-30) for ours, theirs in pairs], 0)
