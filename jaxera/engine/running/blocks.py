"""Trains one block of members from the first step to the last, a compiled chunk at a time."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxera.engine.backends.protocol import Compiling, Plan
from jaxera.engine.planning.groups import Group
from jaxera.engine.planning.timetable import Timetable
from jaxera.engine.results.dataset import Record, stack_padded
from jaxera.engine.results.layouts import Layout, flatten
from jaxera.engine.results.store import Store, block_name
from jaxera.engine.running.checkpoints import read_checkpoint, write_checkpoint
from jaxera.engine.running.cohort import Cohort
from jaxera.engine.running.history import Entry, History
from jaxera.engine.running.labels import require_fitting_labels
from jaxera.engine.running.selection import Best, Criterion
from jaxera.engine.running.stages import Stages
from jaxera.models.trees import Variables, rows_of
from jaxera.storage.checkpoints import SaveTimer

CALL_SECONDS = 0.2  # long enough to hide Python, short enough for the progress bar and Ctrl-C
PARTS_SEEDS = 64  # the first so many keep their scores in parts, which bounds the memory


@dataclass(frozen=True)
class Block:
    group: Group
    plan: Plan
    settings: np.ndarray  # each member's place in the grid
    seeds: np.ndarray

    @property
    def name(self) -> str:
        return block_name(self.settings, self.seeds)


@dataclass(frozen=True)
class Job:
    """What all the blocks of a sweep have in common."""

    seeds: np.ndarray
    timetable: Timetable
    rule: Criterion | None  # which record each member gives, if not its last
    layouts: list[Layout]  # for each setting
    kept_seeds: np.ndarray
    snapshot_seeds: np.ndarray
    stages: Stages
    store: Store
    devices: list[jax.Device]  # one for each worker
    title: str  # of the progress bar, which is hidden if this is empty

    def end_of(self, block: Block) -> int:
        """The last step, which is the same for all of a block's members."""
        return self.timetable.ends[block.settings[0]]


def train_block(
    block: Block,
    job: Job,
    programs: Sequence[Compiling],
    shared: Any,
    stop: threading.Event,
    report: Callable[[float], None],
) -> Record | None:
    """Return the block's results, or save its state and return None if told to stop."""
    count, stops, end = len(block.seeds), job.timetable.stops, job.end_of(block)
    cohort = Cohort(programs, block.group, block.plan, shared, _stack_varying(block, job))
    names = {"setting": block.settings, "seed": block.seeds}
    if (digests := job.stages.digests(block.settings, block.seeds)) is not None:
        names["start"] = digests
    holders = {"has_parts": job.seeds[:PARTS_SEEDS], "has_snapshots": job.snapshot_seeds}
    history = History({name: np.isin(block.seeds, seeds) for name, seeds in holders.items()})
    has_weights = np.isin(block.seeds, job.kept_seeds)
    best = job.rule and Best.before_training(cohort.variables, block.plan.size)
    if saved := read_checkpoint(job.store, block.name, names, (cohort.states, best)):
        arrays, (states, best) = saved
        cohort.restore(states)
        history.restore({name: x for name, x in arrays.items() if name not in names})
    step = int(np.asarray(cohort.states.step).max())
    report(count * step)
    chunks, timer = 1, SaveTimer()

    def save(last: bool = False) -> None:
        arrays = names | history.to_checkpoint()
        write_checkpoint(job.store, block.name, arrays, (cohort.states, best), last)

    for target in stops[len(history.entries) : stops.index(end) + 1]:
        running = best.running[:count].copy() if best else np.ones(count, bool)
        cohort.narrow(running)
        while step < target and running.any():
            if (stopping := stop.is_set()) or timer.due:
                with timer.saving():
                    save()
                if stopping:
                    return None
            # Whole chunks, so that the timing cannot change how anything is rounded.
            steps, began = min(chunks * block.group.recipe.chunk, target - step), time.monotonic()
            cohort.advance(steps)
            pace = steps / max(time.monotonic() - began, 1e-6)
            chunks = max(1, int(CALL_SECONDS * pace / block.group.recipe.chunk))
            step += steps
            report(count * steps)
        # Before the last record, which a longer run would score as one on the way.
        if (step == end or not running.any()) and has_weights.all():
            save(last=True)
        if not running.any():
            break
        # Records that compete are all scored on the same rows.
        scores, finite = cohort.evaluate(final=step == end and not best)
        entry = history.entry(scores, count) | {"finite": np.asarray(finite)[:count]}
        if step in (0, end):
            _check_labels(block, entry)
        variables = cohort.variables
        snapshots = weights_of(history.holders["has_snapshots"], block, job, variables)
        history.add(entry | {"snapshots": snapshots}, running)
        if job.rule and best:
            best.update(job.rule, step, scores, finite, variables)

    report(count * (end - step))
    record = names | history.to_record(len(stops))
    if job.rule and best:
        selected = history.entry(cohort.final_scores(best.variables), count)
        _check_labels(block, selected)
        record |= {f"selected/{name}": values for name, values in selected.items()}
        record["selected_step"] = best.step[:count]
        if job.rule.patience:
            record["last_step"] = best.last_step[:count]
    weights = weights_of(has_weights, block, job, (best or cohort).variables)
    return record | {"has_weights": has_weights, "weights": weights}


def _check_labels(block: Block, entry: Entry) -> None:
    scores = [values for name, values in entry.items() if name.startswith("curve/")]
    if (odd := np.isnan(np.array(scores)).any(0)).any():
        require_fitting_labels(block.group, block.settings[odd], block.seeds[odd])


def _stack_varying(block: Block, job: Job) -> Any:
    """A block that is not full repeats its members, so that it runs the same program."""
    places = np.arange(block.plan.size) % len(block.seeds)
    varying = rows_of(block.group.varying, np.searchsorted(block.group.indices, block.settings))
    start, mask = job.stages.of(block.settings, block.seeds)
    seeds = block.seeds.astype(np.uint32)
    return rows_of(varying._replace(seed=seeds, variables=start, mask=mask), places)


def weights_of(holders: np.ndarray, block: Block, job: Job, variables: Variables) -> np.ndarray:
    """[member, weight] for those of the block's members that are among the holders."""
    if not len(chosen := np.flatnonzero(holders)):
        return np.zeros((0, 0), np.float32)
    on_host = jax.tree.map(np.asarray, variables)
    parts = [
        flatten(rows_of(on_host, chosen[block.settings[chosen] == setting]), job.layouts[setting])
        for setting in np.unique(block.settings[chosen])  # ascending, as the members are
    ]
    return stack_padded(parts)
