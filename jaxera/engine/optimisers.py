"""One step of any Optax optimiser, with whatever it needs beside the gradient."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import optax
from optax import contrib

from jaxera.engine.user_errors import calling
from jaxera.errors import InputError
from jaxera.models.trees import PyTree, Variables

# From weights to the mean loss and the collections that changed; given a place, of one example.
type Objective = Callable[..., tuple[jax.Array, Variables]]

# These step from other weights than those that they mean to be scored on.
TWO_SEQUENCES = (contrib.ScheduleFreeState, contrib.SAMState, optax.LookaheadState)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _RawKey:
    """A random key in an optimiser's state, as the plain array that a checkpoint can hold."""

    bits: jax.Array
    generator: Any = field(metadata={"static": True})


def begin(optimizer: optax.GradientTransformation, params: PyTree) -> tuple[optax.OptState, PyTree]:
    """The optimiser's state, and the weights that it steps from if those are not the scored."""
    with calling("the optimiser's init"):
        if not hasattr(optimizer, "init") or not hasattr(optimizer, "update"):
            raise InputError(f"the optimizer must return an Optax optimiser, not {optimizer!r:.60}")
        state = optimizer.init(params)
    if isinstance(state, optax.LookaheadState):
        return _raw_keys(state), optax.LookaheadParams.init_synced(params)
    return _raw_keys(state), params if _find(state, TWO_SEQUENCES) else None


def step(
    optimizer: optax.GradientTransformation,
    state: optax.OptState,
    params: PyTree,
    objective: Objective,
    batch_size: int,
) -> tuple[PyTree, optax.OptState, Variables]:
    """The next weights to step from, the next state, and the collections that changed."""
    point = params.fast if isinstance(params, optax.LookaheadParams) else params
    (value, collections), gradients = jax.value_and_grad(objective, has_aux=True)(point)
    if _find(state, contrib.DifferentiallyPrivateAggregateState):  # it clips each example's own
        each = jax.vmap(jax.grad(objective, has_aux=True), (None, 0))
        gradients, _ = each(point, jnp.arange(batch_size))

    def loss(params: PyTree) -> jax.Array:
        return objective(params)[0]

    extra = {"value": value, "grad": gradients, "value_fn": loss}
    # Line searches and SAM refuse arguments that they do not know.
    if _find(state, contrib.HutchinsonState):
        extra["obj_fn"] = loss
    if _find(state, contrib.SAMState):
        extra = {"grad_fn": lambda params, _: jax.grad(loss)(params)}
    with calling("the optimiser's update"):
        update = optax.with_extra_args_support(optimizer).update
        updates, state = update(gradients, _typed_keys(state), params, **extra)
        return optax.apply_updates(params, updates), _raw_keys(state), collections


def scored_weights(state: optax.OptState, params: PyTree) -> PyTree:
    """From the weights that an optimiser steps from to those that it means to be used."""
    if isinstance(params, optax.LookaheadParams):
        return params.slow
    for found in _find(state, (contrib.ScheduleFreeState, contrib.SAMState)):
        params = _scored_under(found, params)
    return params


def _scored_under(state: Any, params: PyTree) -> PyTree:
    def scored(other: Any, weights: Any) -> Any:
        if _is_absent(other):
            return weights
        if isinstance(state, contrib.SAMState):  # between its syncs, the weights are adversarial
            return jnp.where(state.steps_since_sync == 0, weights, other)
        averaged = contrib.schedule_free_eval_params(state._replace(z=other), weights)
        return averaged.astype(weights.dtype)

    others = state.cache if isinstance(state, contrib.SAMState) else state.z
    return jax.tree.map(scored, others, params, is_leaf=_is_absent)


def _is_absent(node: Any) -> bool:
    """Where another optimiser trains the weights, or this one keeps no second set."""
    return node is None or isinstance(node, optax.MaskedNode)


def _find(state: optax.OptState, kinds: Any) -> list[Any]:
    """The states of these kinds, however deep in a chain."""
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, kinds))
    return [node for node in nodes if isinstance(node, kinds)]


def _raw_keys(state: optax.OptState) -> optax.OptState:
    def raw(leaf: Any) -> Any:
        if jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jax.dtypes.prng_key):
            return _RawKey(jax.random.key_data(leaf), jax.random.key_impl(leaf))
        return leaf

    return jax.tree.map(raw, state)


def _typed_keys(state: optax.OptState) -> optax.OptState:
    def typed(node: Any) -> Any:
        if isinstance(node, _RawKey):
            return jax.random.wrap_key_data(node.bits, impl=node.generator)
        return node

    return jax.tree.map(typed, state, is_leaf=lambda node: isinstance(node, _RawKey))
