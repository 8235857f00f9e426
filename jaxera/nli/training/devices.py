"""Spreads a step's microbatches over a lone CPU's cores, or over every device of every host."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxera.nli.training.batches import Microbatch
from jaxera.nli.training.step import Gradients, Stepper, microbatch_keys
from jaxera.nli.types import Array, Params
from jaxera.storage.machine import cores, on_cpu

WHOLE, SPLIT = PartitionSpec(), PartitionSpec("microbatches")
SHARES = 4  # each holds a whole gradient; a fixed number keeps the rounding apart from the cores

Stepped = tuple[Params, optax.OptState, jax.Array]  # the last is the loss


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("microbatches",))


def to_devices[Tree](tree: Tree, split: bool = False) -> Tree:
    """Copy arrays that every host has to all devices, or split their first axis among them."""
    sharding = NamedSharding(_mesh(), SPLIT if split else WHOLE)

    def put(leaf: Array) -> jax.Array:
        array = np.array(leaf)  # a copy, because the step overwrites its weights in place
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    return jax.tree.map(put, tree)


def local[Tree](tree: Tree) -> Tree:
    """This host's copy of arrays that all devices hold."""
    return jax.tree.map(lambda leaf: leaf.addressable_data(0), tree)


def take_step(
    stepper: Stepper,
    params: Params,
    moments: optax.OptState,
    batch: Microbatch,
    done: float,
    seed: int,
    step: int,
) -> Stepped:
    """The old weights and moments are given up."""
    if on_cpu() and jax.device_count() == 1:
        return step_on_cores(stepper, params, moments, batch, done, seed, step)
    return step_on_devices(
        stepper, params, moments, to_devices(batch, split=True), done, seed, step
    )


@partial(jax.jit, static_argnums=0, donate_argnums=(1, 2))
def step_on_devices(
    stepper: Stepper,
    params: Params,
    moments: optax.OptState,
    batch: Microbatch,
    done: float,
    seed: int,
    step: int,
) -> Stepped:
    def summed(
        params: Params, microbatches: Microbatch, keys: jax.Array
    ) -> tuple[jax.Array, Params]:
        own = stepper.join(params, [stepper.gradients(params, microbatches, keys)])
        return (
            jax.lax.psum(own, "microbatches") if jax.device_count() > 1 else own
        )  # a sum of one copies

    loss, gradients = jax.shard_map(
        summed,
        mesh=_mesh(),
        in_specs=(WHOLE, SPLIT, SPLIT),
        out_specs=WHOLE,
        check_vma=False,  # or every microbatch's gradient is summed over the devices on its own
    )(params, batch, microbatch_keys(seed, step, np.arange(len(batch.labels))))
    return *stepper.update(params, moments, gradients, done), loss


def step_on_cores(
    stepper: Stepper,
    params: Params,
    moments: optax.OptState,
    batch: Microbatch,
    done: float,
    seed: int,
    step: int,
) -> Stepped:
    """XLA spreads small products poorly over the cores, so each takes its own microbatches."""

    def work(numbers: np.ndarray) -> Gradients:
        microbatches = jax.tree.map(lambda x: x[numbers], batch)
        return jax.block_until_ready(_share_of(stepper, params, microbatches, seed, step, numbers))

    shares = np.array_split(np.arange(len(batch.labels)), min(SHARES, len(batch.labels)))
    with ThreadPoolExecutor(cores()) as pool:
        return _apply_shares(stepper, params, moments, list(pool.map(work, shares)), done)


@partial(jax.jit, static_argnums=0)
def _share_of(
    stepper: Stepper,
    params: Params,
    microbatches: Microbatch,
    seed: int,
    step: int,
    numbers: jax.Array,
) -> Gradients:
    return stepper.gradients(params, microbatches, microbatch_keys(seed, step, numbers))


@partial(jax.jit, static_argnums=0, donate_argnums=(1, 2))
def _apply_shares(
    stepper: Stepper, params: Params, moments: optax.OptState, shares: list[Gradients], done: float
) -> Stepped:
    loss, gradients = stepper.join(params, shares)
    return *stepper.update(params, moments, gradients, done), loss
