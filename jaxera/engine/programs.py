"""Turns one member's functions into compiled programs for a block of members."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import SingleDeviceSharding
from jax.stages import Compiled

from jaxera.engine import kernel
from jaxera.engine.evaluate import evaluate
from jaxera.engine.groups import Group
from jaxera.engine.member import Recipe, advance, start


class Plan(NamedTuple):
    """How a group's members are run. A resumed run reuses it, and so rounds the same way."""

    implementation: str
    size: int  # members in a block
    lanes: int  # members that step together; on a CPU, few enough to stay in the cache


class Programs(NamedTuple):
    start: Future[Compiled]  # (shared, settings) -> members, states
    advance: Future[Compiled]  # (shared, members, states, steps) -> states
    evaluate: Future[Compiled]  # (shared, members, states, final) -> scores, finite


def compile_programs(group: Group, plan: Plan, device: Any) -> Programs:
    """Trace now and compile in the background, while the caller traces the next group."""
    shapes, structure = jax.tree.flatten(group.shapes())
    x64 = jax.config.jax_enable_x64
    return compile_once(group.recipe, plan, device, structure, tuple(shapes), x64)


@lru_cache(maxsize=256)
def compile_once(
    recipe: Recipe, plan: Plan, device: Any, structure: Any, shapes: tuple[Any, ...], x64: bool
) -> Programs:
    def placed(tree: Any, *leading: int) -> Any:
        sharding = SingleDeviceSharding(device)
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((*leading, *x.shape), x.dtype, sharding=sharding), tree
        )

    def start_block(shared: Any, settings: Any) -> Any:
        return jax.vmap(partial(start, recipe, shared))(settings)

    def advance_block(shared: Any, members: Any, states: Any, steps: jax.Array) -> Any:
        if plan.implementation == "triton":
            return kernel.advance(recipe, shared, members, states, steps)
        return across(lambda m, s: advance(recipe, shared, m, s, steps), plan)(members, states)

    def evaluate_block(shared: Any, members: Any, states: Any, final: jax.Array) -> Any:
        return across(lambda m, s: evaluate(recipe, shared, m, s, final), plan)(members, states)

    shared, settings = jax.tree.unflatten(structure, shapes)
    shared, settings = placed(shared), placed(settings, plan.size)
    # LLVM's higher levels double the time to compile these programs, and make them no faster.
    options = {"xla_backend_optimization_level": 1} if device.platform == "cpu" else None
    jit = partial(jax.jit, compiler_options=options)
    compiler = ThreadPoolExecutor()
    with jax.default_matmul_precision(recipe.precision):
        starting = jit(start_block).lower(shared, settings)
        started = compiler.submit(starting.compile)
        block = (shared, *placed(starting.out_info))
        advancing = jit(advance_block, donate_argnums=2).lower(*block, placed(np.int32(0)))
        advanced = compiler.submit(advancing.compile)
        evaluated = compiler.submit(jit(evaluate_block).lower(*block, placed(np.True_)).compile)
    compiler.shutdown(wait=False)
    return Programs(started, advanced, evaluated)


def across(function: Callable[..., Any], plan: Plan) -> Callable[..., Any]:
    """`vmap` over a block, `plan.lanes` members at a time."""
    if plan.lanes == plan.size:
        return jax.vmap(function)
    lanes = plan.lanes if plan.lanes > 1 else None
    return lambda *block: jax.lax.map(lambda one: function(*one), block, batch_size=lanes)
