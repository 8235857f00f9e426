"""The back end for small models on a CPU: each vector lane runs one member."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from jaxera.engine.backends.compiling import in_background
from jaxera.engine.backends.lanes.codegen import targets
from jaxera.engine.backends.lanes.compiler import Lowered, lower
from jaxera.engine.backends.lanes.native import Native
from jaxera.engine.backends.protocol import PROGRAMS, Compiling, Plan, Program, Trial, Unsuitable
from jaxera.engine.backends.xla import SMALLEST_CPU_BLOCK, XLA
from jaxera.engine.evaluate import evaluate
from jaxera.engine.member import Recipe, State, advance, in_chunks, start
from jaxera.engine.planning import padding, sizing
from jaxera.engine.planning.groups import Group
from jaxera.engine.planning.tracing import member_shapes, signature

_MOST_BLOCK = 128
_BLOCK_STEP_BYTES = 2**28  # of intermediate values; more would delay Ctrl-C
# Measured. Larger models overflow the cache once every lane holds one.
_GAIN_BY_WEIGHTS = {2_500: 4, 8_000: 2, 20_000: 1.1}
_GAIN_ON_CONVOLUTIONS = 12
# XLA's steps compute this much in the time by which it takes longer to compile.
_COMPILE_BYTES = 2**35
_XLA = XLA()


class Lanes:
    name, title = "lanes", "the lanes compiler"

    def require_suitable(self, group: Group, device: jax.Device) -> None:
        stepping = _compile_once("advance", group.recipe, signature(group), _target_for(device))
        if isinstance(stepping, str):
            raise Unsuitable(stepping)

    def require_installed(self) -> None:
        pass

    def pays(self, group: Group, members: int, devices: Sequence[jax.Device]) -> bool:
        """A vector costs the same however few of its lanes hold members, but compiles sooner."""
        try:
            lanes = _target_for(devices[0]).lanes
        except Unsuitable:
            return False
        vectors = sizing.share_of(math.ceil(members / lanes), devices)
        if members < SMALLEST_CPU_BLOCK:
            under_xla = sizing.share_of(members, devices)
        else:
            under_xla = max(sizing.share_of(members, devices), SMALLEST_CPU_BLOCK)
        if not (gain := _gain(group)):
            return False
        lost_members = vectors * lanes / gain - under_xla
        if group.steps is None or self._is_checked(group):  # the check compiles with XLA anyway
            return lost_members <= 0
        return lost_members * group.steps * sum(member_shapes(group).step_bytes) <= _COMPILE_BYTES

    def _is_checked(self, group: Group) -> bool:
        """The tests hold jaxera's own parts to XLA, which takes longer to compile than they run."""
        return bool(group.programs) or group.recipe.optimizer not in padding.ELEMENTWISE

    def trials(self, group: Group) -> Sequence[Trial]:
        if not self._is_checked(group):
            return []
        own = tuple(program for program in PROGRAMS if _own_program(program, group))
        return [Trial(own, group.recipe.precision, "float32")]

    def plan(self, group: Group, members: int, devices: Sequence[jax.Device]) -> Plan:
        """Blocks of whole vectors, and as many of them for each thread."""
        lanes = targets.host().lanes
        fitting = sizing.fitting_members(group, members, devices)
        if fitting < lanes:
            raise Unsuitable(f"there is too little memory for {lanes} members on each core")
        step_bytes = sum(member_shapes(group).step_bytes)
        most = max(min(_MOST_BLOCK, fitting, _BLOCK_STEP_BYTES // step_bytes) // lanes, 1)
        vectors = math.ceil(sizing.share_of(members, devices) / lanes)
        return Plan(self.name, math.ceil(vectors / math.ceil(vectors / most)) * lanes, lanes)

    def takes_any_size(self, group: Group) -> bool:
        return all(_own_program(program, group) for program in PROGRAMS)

    def place(self, array: Any, device: jax.Device) -> np.ndarray:
        return np.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype), order="C")

    def compile(self, program: Program, group: Group, plan: Plan, device: jax.Device) -> Compiling:
        """XLA starts or scores if it must, as for an orthogonal initialiser. That runs seldom."""
        if compiling := _own_program(program, group):
            return compiling
        by_xla = _XLA.compile(program, group, Plan(_XLA.name, plan.size, 1), device)
        return in_background(lambda: partial(_call_on_arrays, by_xla.result()))


def _target_for(device: jax.Device) -> targets.Target:
    if device.platform != "cpu":
        raise Unsuitable(f"it needs a CPU, and JAX is using {device.device_kind}")
    return targets.host()


def _own_program(program: Program, group: Group) -> Compiling | None:
    compiling = _compile_once(program, group.recipe, signature(group), targets.host())
    return None if isinstance(compiling, str) else compiling


def _call_on_arrays(function: Callable[..., Any], *arguments: Any) -> Any:
    return jax.device_get(function(*jax.tree.map(np.asarray, arguments)))


def _gain(group: Group) -> float:
    """About how many times as fast as XLA it is when every lane is full."""
    shapes = member_shapes(group)
    if shapes.convolves:
        return _GAIN_ON_CONVOLUTIONS
    weights = sum(leaf.size for leaf in jax.tree.leaves(shapes.state.variables))
    return next((gain for most, gain in _GAIN_BY_WEIGHTS.items() if weights <= most), 0)


@lru_cache(maxsize=768)
def _compile_once(
    program: Program, recipe: Recipe, shapes: Any, target: targets.Target
) -> Compiling | str:
    """Or else why it cannot be compiled."""
    shared, varying = jax.tree.unflatten(*shapes[:2])
    try:
        lowered, structure = lower_program(program, recipe, shared, varying, target)
    except Unsuitable as reason:
        return str(reason)
    return in_background(partial(load, lowered, structure))


def lower_program(
    program: Program, recipe: Recipe, shared: Any, varying: Any, target: targets.Target
) -> tuple[Lowered, Any]:
    """One of a member's programs, and the structure of what it returns."""

    def all_steps(shared: Any, member: Any, state: State, steps: jax.Array) -> State:
        return in_chunks(partial(advance, recipe, shared, member), state, steps, recipe.chunk)

    with jax.default_matmul_precision(recipe.precision):
        traced, own, common = start.trace(recipe, shared, varying), varying, 0
        if program != "start":
            own, common = traced.out_info, 1
            if program == "advance":
                traced = jax.jit(all_steps).trace(shared, *own, np.int32(0))
            else:
                traced = evaluate.trace(recipe, shared, *own, np.True_)
    counts = len(jax.tree.leaves(shared)), len(jax.tree.leaves(own)), common
    flags = np.repeat([False, True, False], counts).tolist()
    return lower(traced.jaxpr, flags, target), jax.tree.structure(traced.out_info)


def load(lowered: Lowered, structure: Any) -> Callable[..., Any]:
    """A function of pytrees, whose varying leaves and results have a row for each member."""
    native, first_own = Native(lowered), [x.varying for x in lowered.inputs].index(True)

    def run(*arguments: Any) -> Any:
        leaves = jax.tree.leaves(arguments)
        return structure.unflatten(native(leaves[first_own].shape[0], leaves))

    return run
