"""Trains one block of members from the first step to the last, a compiled chunk at a time."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxera.engine.groups import Group
from jaxera.engine.programs import Plan, Programs
from jaxera.engine.results import Record, stack_padded
from jaxera.engine.store import Store
from jaxera.engine.weights import Layout, flatten

CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Block:
    group: Group
    plan: Plan
    settings: np.ndarray  # each member's place in the grid
    seeds: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.settings[0]}-{self.seeds[0]}"


@dataclass(frozen=True)
class Job:
    """What all the blocks of a sweep have in common."""

    stops: list[int]  # the steps at which members are scored: 0 first, the last step last
    layouts: list[Layout]  # for each setting
    kept_seeds: np.ndarray
    snapshot_seeds: np.ndarray
    initial: Callable[[np.ndarray], Any] | None  # from seeds to the variables they start with
    store: Store


def train_block(
    block: Block,
    job: Job,
    programs: Programs,
    shared: Any,
    stop: threading.Event,
    report: Callable[[float], None],
) -> Record | None:
    """Return the block's results, or save its state and return None if told to stop."""
    start, advance, evaluate = (program.result() for program in programs)
    count = len(block.seeds)
    members, states = start(shared, stack_settings(block, job))
    history: Record = {"setting": block.settings, "seed": block.seeds}
    if saved := job.store.read_checkpoint(block.name, history, states):
        history, states = saved
    step = int(states.step[0])
    report(count * step)
    saved_at = time.monotonic()

    for index in range(len(history.get("finite", ())), len(job.stops)):
        while step < job.stops[index]:
            if stop.is_set() or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                job.store.write_checkpoint(block.name, history, states)
                saved_at = time.monotonic()
                if stop.is_set():
                    return None
            steps = min(block.group.recipe.chunk, job.stops[index] - step)
            states = jax.block_until_ready(advance(shared, members, states, np.int32(steps)))
            step += steps
            report(count * steps)
        scores, finite = evaluate(shared, members, states, np.bool_(step == job.stops[-1]))
        found = {f"curve/{name}": np.asarray(values)[:count] for name, values in scores.items()}
        found["finite"] = np.asarray(finite)[:count]
        found["snapshots"] = weights_of(job.snapshot_seeds, block, job, states)
        for name, values in found.items():
            history[name] = np.concatenate([history.get(name, values[None][:0]), values[None]])

    record = {name: values.swapaxes(0, 1) for name, values in history.items() if values.ndim > 1}
    return record | {
        "setting": block.settings,
        "seed": block.seeds,
        "has_snapshots": np.isin(block.seeds, job.snapshot_seeds),
        "has_weights": np.isin(block.seeds, job.kept_seeds),
        "weights": weights_of(job.kept_seeds, block, job, states),
    }


def stack_settings(block: Block, job: Job) -> Any:
    """A block that is not full repeats its members, so that it runs the same program."""
    seeds = np.resize(block.seeds, block.plan.size)
    rows = np.searchsorted(block.group.indices, np.resize(block.settings, block.plan.size))
    return jax.tree.map(lambda values: values[rows], block.group.settings)._replace(
        seed=seeds.astype(np.uint32), variables=job.initial(seeds) if job.initial else None
    )


def weights_of(seeds: np.ndarray, block: Block, job: Job, states: Any) -> np.ndarray:
    """[member, weight] for those of the block's members that have one of these seeds."""
    chosen = np.flatnonzero(np.isin(block.seeds, seeds))
    if not len(chosen):
        return np.zeros((0, 0), np.float32)
    on_host = jax.tree.map(np.asarray, states.variables)
    parts = []
    for setting in np.unique(block.settings[chosen]):  # ascending, as the members are
        rows = chosen[block.settings[chosen] == setting]
        parts.append(flatten(jax.tree.map(lambda x: x[rows], on_host), job.layouts[setting]))  # noqa: B023
    return stack_padded(parts)
