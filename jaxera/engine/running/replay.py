"""Trains a few saved members again, to see whether changed code still gives their results."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxera.engine.backends.protocol import Plan
from jaxera.engine.planning.groups import Group
from jaxera.engine.planning.timetable import Timetable
from jaxera.engine.results.dataset import Record
from jaxera.engine.results.store import Store
from jaxera.engine.running.blocks import Job
from jaxera.engine.running.identity import another_run
from jaxera.engine.running.schedule import cut_blocks, train_blocks

SEEDS = 5  # of each setting
SAME_ROUNDING = 1e-6
# Under another back end or version, rounding differs, and training makes the difference grow.
DRIFT_AT_START, DRIFT_PER_STEP, MOST_DRIFT = 1e-4, 2e-5, 0.05
METRIC_DRIFT = 0.02  # since one example moves an accuracy by a whole notch

type Curves = dict[str, np.ndarray]


def require_same_results(
    job: Job, group: Group, plan: Plan, saved: Sequence[Record], same_plan: bool
) -> None:
    """`saved` has finished blocks, and the curves so far of unfinished ones."""
    chosen = _choose(saved, set(group.indices.tolist()))
    if not chosen:
        return
    # A user's code may differ only late, as a schedule can. Built-in parts differ at once or never.
    records = max(record["finite"].shape[1] for record, _ in chosen.values())
    records = records if group.programs else min(records, 2)
    stops = job.timetable.stops[:records]
    if stops != job.timetable.stops:  # the last stop is scored on all rows, so go one step beyond
        stops = [*stops, stops[-1] + 1]
    title = job.title and "Checking the saved run"
    timetable = Timetable(stops, [min(end, stops[-1]) for end in job.timetable.ends])
    trial = dataclasses.replace(job, timetable=timetable, store=Store(None), title=title)
    pending = np.zeros((len(job.layouts), len(job.seeds)), bool)
    for setting, seed in chosen:
        pending[setting, np.searchsorted(job.seeds, seed)] = True
    again = _choose(train_blocks(cut_blocks([group], [plan], trial, pending), trial), None)

    for _, members in itertools.groupby(sorted(chosen), key=lambda member: member[0]):
        pairs = [(chosen[member], again[member]) for member in members]
        exact = same_plan and all(
            old.get("origin") == new["origin"] for (old, _), (new, _) in pairs
        )
        curves = [(_curves(*old, records), _curves(*new, records)) for old, new in pairs]
        if reason := _disagreement(curves, np.array(stops[:records]), exact):
            raise another_run(job.store.folder, f"its code or data has changed: {reason}")


def _choose(
    records: Sequence[Record], settings: set[int] | None
) -> dict[tuple[int, int], tuple[Record, int]]:
    """The record and row of each of the first few members of these settings."""
    chosen, counts = {}, defaultdict[int, int](int)
    for record in records:
        members = zip(record["setting"].tolist(), record["seed"].tolist(), strict=True)
        for row, (setting, seed) in enumerate(members):
            if (settings is None or setting in settings) and counts[setting] < SEEDS:
                chosen[setting, seed] = record, row
                counts[setting] += 1
    return chosen


def _curves(record: Record, row: int, records: int) -> Curves:
    """An unfinished curve is masked where it has not got to."""
    curves: Curves = {}
    for key in filter(lambda key: key.startswith("curve/"), record):
        curve, known = np.ma.masked_all(records), record[key][row, :records]
        curve[: len(known)] = known
        curves[key.removeprefix("curve/")] = curve
    return curves


def _disagreement(members: Sequence[tuple[Curves, Curves]], steps: np.ndarray, exact: bool) -> str:
    saved_names, names = map(sorted, members[0])
    if saved_names != names:
        return f"it recorded {', '.join(saved_names)}, and would now record {', '.join(names)}"
    drift = np.minimum(DRIFT_AT_START + DRIFT_PER_STEP * steps, MOST_DRIFT)
    for name in sorted(names, key=lambda name: not name.endswith("_loss")):
        old, new = (np.ma.stack([pair[side][name] for pair in members]) for side in (0, 1))
        errors = _relative_errors(old, new.filled(np.nan))
        if exact:
            wrong = errors.max(0) > SAME_ROUNDING
        else:
            allowed = drift if name.endswith("_loss") else np.maximum(drift, METRIC_DRIFT)
            wrong = np.ma.median(errors, 0) > allowed
        if (at := np.flatnonzero(wrong.filled(False))).size:
            where = errors[:, at[0]].argmax(), at[0]
            return (
                f"a {name} at step {steps[at[0]]} was {old[where]:.7g}, and is now {new[where]:.7g}"
            )
    return ""


def _relative_errors(saved: np.ma.MaskedArray, new: np.ndarray) -> np.ma.MaskedArray:
    """Zero where both diverged. A loss near zero is judged against the size of its whole curve."""
    old = saved.filled(np.nan)
    finite = np.isfinite(old), np.isfinite(new)
    old, new = np.where(finite[0], old, 0), np.where(finite[1], new, 0)
    scale = np.abs(old) + 0.1 * np.abs(old[:, :1]) + 1e-12
    errors = np.where(finite[0] == finite[1], np.abs(new - old) / scale, 1)
    return np.ma.masked_array(errors, np.ma.getmaskarray(saved))
