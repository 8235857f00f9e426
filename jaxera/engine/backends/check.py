"""Holds a back end to XLA, on the real device, before any result comes from it.

Tests elsewhere cannot do this: Triton's interpreter has passed a kernel that was wrong on a GPU,
and no test has seen a user's own model.
"""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxera.engine.backends.protocol import Backend, Plan, Program, Trial, Unsuitable
from jaxera.engine.backends.xla import XLA
from jaxera.engine.member import Varying
from jaxera.engine.planning.groups import Group
from jaxera.engine.planning.tracing import member_shapes, signature
from jaxera.models.trees import rows_of

_MEMBERS = 4
_STEPS = np.int32(3)
# Relative errors. TF32 keeps 10 bits, and each ReLU that rounding switches moves a gradient by
# a whole example's share, so at that precision only a gross fault can show.
_TOLERANCE = {"float32": 1e-3, "tf32": 0.05}
# Even at full precision, one member in some hundreds has a unit right at its bend.
_TOLERANCE_OF_WORST = 0.3
# Some arrays are all rounding, such as the gradient of a bias before a normalisation. XLA shows
# which, when its own weights are jittered by a rounding error. Errors of that size are forgiven.
_JITTER = {"float32": 2.0**-21, "tf32": 2.0**-11}
_FORGIVEN = 5

# The reference hardly runs, so compiling is its cost, unless a step computes this many bytes.
_QUICK, _OPTIMISED, _HEAVY_STEP = XLA(cpu_effort=0), XLA(), 2**21
passed: set[Any] = set()


def require_agreement(backend: Backend, group: Group, devices: tuple[jax.Device, ...]) -> None:
    """Raise `Unsuitable` unless every trial agrees on every device. Once is enough."""
    key, device = (backend.name, group.recipe, signature(group), devices), devices[0]
    if key in passed or not (trials := backend.trials(group)):
        return
    # Alone, a member compiles faster on a CPU.
    size = 1 if device.platform == "cpu" else _MEMBERS
    exact, plan = _at_precision(group, "highest" if size > 1 else None), Plan("xla", size, size)
    needed = dict.fromkeys(["start", "advance", *(p for trial in trials for p in trial.programs)])
    xla = _OPTIMISED if sum(member_shapes(group).step_bytes) > _HEAVY_STEP else _QUICK
    compiling = {name: xla.compile(name, exact, plan, device) for name in needed}  # type: ignore[arg-type]
    shared = jax.device_put(group.shared, device)

    def with_xla(program: Program, *arguments: Any) -> Any:
        def part(first: int) -> Any:
            rows = jax.tree.map(lambda x: x[first : first + size] if np.ndim(x) else x, arguments)
            return _on_host(compiling[program].result()(shared, *rows))

        parts = map(part, range(0, _MEMBERS, size))
        return jax.tree.map(lambda *rows: np.concatenate(rows), *parts)

    varying = _trial_varying(group)
    members, states = started = with_xla("start", varying)
    # The group's own weights might start at zero, where every back end agrees. XLA takes the first
    # steps, so that the optimiser's moments are under way.
    states = with_xla("advance", members, _changed(states, _with_noise), _STEPS)
    arguments = {
        "start": (varying,),
        "advance": (members, states, _STEPS),
        "evaluate": (members, states, np.False_),
    }
    for trial in trials:
        jittered = _changed(states, partial(_jittered, by=_JITTER[trial.rounding]))
        for program in trial.programs:
            given = arguments[program]
            expected = nearby = started
            if program != "start":
                expected = with_xla(program, *given)
                nearby = with_xla(program, *(jittered if x is states else x for x in given))
            before = states if program == "advance" else jax.tree.map(np.zeros_like, expected)
            for each in devices:
                found = _run(backend, program, _at_precision(group, trial.precision), each, given)
                _require_close(_errors(before, found, expected, nearby), program, trial)
    passed.add(key)


def _run(backend: Backend, program: Program, group: Group, device: Any, arguments: Any) -> Any:
    with _failure_as_unsuitable():
        compiled = backend.compile(program, group, Plan(backend.name, _MEMBERS, _MEMBERS), device)
        shared = jax.tree.map(lambda array: backend.place(array, device), group.shared)
        return _on_host(compiled.result()(shared, *arguments))


def _require_close(errors: np.ndarray, program: Program, trial: Trial) -> None:
    *_, second, worst = np.sort(errors)
    if not (second <= _TOLERANCE[trial.rounding] and worst <= _TOLERANCE_OF_WORST):
        raise Unsuitable(
            f"it differs from XLA by {worst:.1%} in a trial of `{program}` at {trial.rounding}"
        )


@contextmanager
def _failure_as_unsuitable() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # LLVM, Triton, jax-triton and the driver each have their own
        cause = f"{type(error).__name__}: {str(error).strip()[-200:]}"
        raise Unsuitable(f"it failed to compile or start ({cause})") from error


def _on_host(tree: Any) -> Any:
    return jax.tree.map(np.array, tree)


def _at_precision(group: Group, precision: str | None) -> Group:
    recipe = group.recipe
    if precision in (None, recipe.precision):
        return group
    changed = dataclasses.replace(recipe, digest=f"{recipe.digest}{precision}", precision=precision)  # type: ignore[arg-type]
    return dataclasses.replace(group, recipe=changed)


def _trial_varying(group: Group) -> Varying:
    """Members of the group with their real data, at rates that neither diverge nor stand still."""
    rows = np.linspace(0, len(group.indices) - 1, _MEMBERS).round().astype(int)
    varying = rows_of(group.varying, rows)
    mild = {"learning_rate": np.linspace(0.005, 0.01, _MEMBERS)}
    random = np.random.default_rng(0)
    return varying._replace(
        seed=np.arange(_MEMBERS, dtype=np.uint32),
        hyperparameters={name: mild.get(name, x) for name, x in varying.hyperparameters.items()},
        variables=jax.tree.map(lambda x: np.zeros((_MEMBERS, *x.shape), x.dtype), group.initial),
        mask=jax.tree.map(lambda x: random.random((_MEMBERS, *x.shape)) < 0.8, group.mask),
    )


def _changed(states: Any, change: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Any:
    random = np.random.default_rng(0)

    def leaf(x: np.ndarray) -> np.ndarray:
        return change(x, random.normal(size=x.shape)).astype(x.dtype) if x.dtype.kind == "f" else x

    return states._replace(variables=jax.tree.map(leaf, states.variables))


def _with_noise(weights: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A vector only grows, since it may hold variances."""
    return weights + (0.1 * noise if weights.ndim > 2 else 0.1 * abs(noise))


def _jittered(weights: np.ndarray, noise: np.ndarray, by: float) -> np.ndarray:
    return weights * (1 + by * noise)


def _errors(before: Any, found: Any, expected: Any, nearby: Any) -> np.ndarray:
    """Each member's worst error in any array, relative to how far that array has moved.

    The optimiser's arrays count too: the weights would hide a gradient of the wrong scale, which
    Adam divides out.
    """
    worst = np.zeros(_MEMBERS)
    for leaves in zip(*map(jax.tree.leaves, (before, found, expected, nearby)), strict=True):
        old, ours, theirs, near = (np.reshape(x, (_MEMBERS, -1)).astype(float) for x in leaves)
        with np.errstate(all="ignore"):
            usable = np.isfinite(theirs - old) & np.isfinite(near)
            rounding = np.spacing(np.float32(1)) * theirs if leaves[0].dtype.kind == "f" else 0
            moved, error, noise, floor = (
                np.linalg.norm(np.where(usable, x, 0), axis=1)
                for x in (theirs - old, ours - theirs, near - theirs, rounding)
            )
            typical = np.sqrt(np.mean(moved**2)) + 1e-30
            if _FORGIVEN * noise.max() < typical:  # or else it is all rounding, of any size
                excess = np.maximum(error - _FORGIVEN * (noise.max() + floor), 0)
                worst = np.maximum(worst, excess / typical)
    return worst
