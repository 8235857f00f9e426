"""`jaxera.tune`: a search for each arm, and then its winner on seeds that had no say in it."""

import dataclasses
import inspect
import itertools
import math
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxera.data.contract import Data
from jaxera.engine.planning.axes import MOST_SETTINGS, Whole, label_settings
from jaxera.engine.planning.grid import Setting, expand, read_seeds
from jaxera.engine.planning.groups import form_groups
from jaxera.engine.running.identity import another_run, saved_settings
from jaxera.engine.running.selection import direction_of
from jaxera.engine.sweep import sweep as plain_sweep
from jaxera.errors import InputError, require_choice, require_count
from jaxera.models.contract import AnyModel, Pair
from jaxera.progress import say
from jaxera.stats.estimates import Statistic
from jaxera.stats.ranking import rank
from jaxera.storage import hosts

# Far from the seeds that users count up from, so that more of those never change the winners.
FIRST_SEARCH_SEED = 4_000_000_000
DIGITS = 3  # of a drawn value, so that a paper can print the very value that was trained
SEARCH = "search"  # the sub-folder

type Arm = Mapping[str, Any] | Sequence[Mapping[str, Any]]


def tune(
    model: AnyModel | Pair,
    data: Data,
    arms: Mapping[str, Arm],
    *,
    trials: int = 20,
    search_seeds: int | Iterable[int] = 4,
    metric: str = "validation_loss",
    lower_is_better: bool | None = None,
    statistic: Statistic = "mean",
    sweep: Callable[..., xr.Dataset] = plain_sweep,
    **options: Any,
) -> xr.Dataset:
    """Find each arm's best setting on validation, and then train the winners on fresh seeds.

    Args:
        model, data: As for `jaxera.sweep`. The data needs a validation split.
        arms: By name, what each arm sets: anything that can be an axis. A list holds values to
            try, a `scipy.stats` distribution is drawn from, and any other value is fixed. An arm
            without a distribution tries its whole grid. An arm may also be a list of settings.
        trials: How many settings an arm with a distribution draws, from its lists too.
        search_seeds: How many seeds score each trial, or the seeds themselves.
        metric: What picks the winners. It cannot be of the test split.
        lower_is_better: Needed unless the data knows which way the metric points.
        statistic: Of the metric over the search's seeds: "mean", "median" or "iqm".
        sweep: In a claim's `run`, the function that it was given.
        options: Those of `jaxera.sweep`, such as `steps`. `seeds`, `keep` and `snapshots` are for
            the winners. `out` holds their sweep, with that of all the trials in `search/`.

    Returns:
        The winners' results over `arm` and `seed`, with their settings as coordinates.

    >>> import jaxera, optax, scipy.stats
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> arms = {
    ...     "adam": {"learning_rate": [0.0, 0.1]},
    ...     "sgd": {"optimizer": optax.sgd, "learning_rate": scipy.stats.loguniform(0.01, 1)},
    ... }
    >>> tuned = tune(jaxera.MLP(), jaxera.Table(x, x[:, 0] > 0), arms, trials=4, steps=50)
    >>> tuned["learning_rate"].sel(arm="adam").item()
    0.1
    >>> check = jaxera.compare(tuned.sel(arm="adam"), tuned.sel(arm="sgd"), "test_accuracy")
    """
    require_count("trials", trials, most=MOST_SETTINGS)
    require_choice("statistic", statistic, ("mean", "median", "iqm"))
    _check_options(options, is_bound=sweep is not plain_sweep)
    if not isinstance(arms, Mapping) or not arms or not all(isinstance(x, str) for x in arms):
        raise InputError("arms must be a dict by name, as in {'adam': {'learning_rate': [0.1, 1]}}")
    tried = {name: _trials_of(name, arm, trials) for name, arm in arms.items()}
    given = inspect.signature(plain_sweep).bind(model, data, **options)
    given.apply_defaults()
    lower_is_better = _points_lower(metric, lower_is_better, given.arguments, tried)
    seeds = _read_search_seeds(search_seeds)
    _require_fresh(read_seeds(given.arguments["seeds"]), seeds)

    searching = options | {"seeds": seeds, "keep": 0, "snapshots": 0}
    settings = {label: trial for arm in tried.values() for label, trial in arm.items()}
    with ExitStack() as stack:
        if (out := options.get("out")) is not None:
            _take_folder(stack, out)
            searching["out"] = Path(out, SEARCH)
        search = sweep(model, data, over={"setting": settings}, **searching)
    winners = {}
    for name, arm in tried.items():
        ranking = rank(search.sel(setting=list(arm)), metric, lower_is_better, statistic=statistic)
        if ranking["diverged"].iloc[0] == len(seeds):
            raise InputError(f"every trial of {name!r} diverged; try lower learning rates")
        winners[name] = arm[best := ranking.index[0]]
        if options.get("progress", True) and hosts.leads():
            say(" ".join([f"The best of {len(arm):,} for {best}.", *_edges(arm, winners[name])]))
    results = sweep(model, data, over={"arm": winners}, **options)
    _require_fresh(results["seed"].values, seeds)  # a claim's seeds are known only now
    return results


def _check_options(options: Mapping[str, Any], is_bound: bool) -> None:
    if "over" in options:
        raise InputError("tune takes no over; put the values to try in each arm")
    if is_bound and (clash := options.keys() & {"seeds", "out"}):
        raise InputError(f"in a claim, {min(clash)} comes from verify; leave it out of tune")
    if isinstance(keep := options.get("keep"), Integral):
        require_count("keep", keep, least=0)
    require_count("snapshots", options.get("snapshots", 0), least=0)


def _trials_of(name: str, arm: Arm, trials: int) -> dict[str, Whole]:
    """By a label that starts with the arm's name."""
    if isinstance(arm, Mapping):
        settings = _search_space(name, arm, trials)
    elif isinstance(arm, list) and arm and all(isinstance(one, Mapping) for one in arm):
        settings = arm
    else:
        raise InputError(f"the arm {name!r} must be a dict of values to try, or a list of settings")
    return {f"{name}: {label}": trial for label, trial in label_settings(settings).items()}


def _search_space(name: str, arm: Mapping[str, Any], trials: int) -> list[dict[str, Any]]:
    drawn = {key: value for key, value in arm.items() if hasattr(value, "rvs")}
    listed = {key: _choices(name, key, x) for key, x in arm.items() if key not in drawn}
    if not drawn:
        size = math.prod(map(len, listed.values()))
        require_count(f"the number of settings in {name!r}", size, most=MOST_SETTINGS)
        return [dict(zip(arm, x, strict=True)) for x in itertools.product(*listed.values())]

    # A stream for each name: the same trials in every process, whatever else is searched. Arms
    # that search the same range then meet the same values, which makes their contest fairer.
    streams = {key: np.random.default_rng(zlib.crc32(key.encode())) for key in arm}
    columns = [
        streams[key].integers(len(listed[key]), size=trials).tolist()
        if key in listed
        else list(map(_shortened, drawn[key].rvs(size=trials, random_state=streams[key]).tolist()))
        for key in arm
    ]
    return [
        {key: listed[key][x] if key in listed else x for key, x in zip(arm, row, strict=True)}
        for row in dict.fromkeys(zip(*columns, strict=True))
    ]


def _choices(name: str, key: str, value: Any) -> list[Any]:
    if isinstance(value, tuple | set) or (isinstance(value, list | range) and not value):
        raise InputError(
            f"in the arm {name!r}, {key}={value!r} is unclear: write a list of the values to try, "
            "or a distribution such as scipy.stats.loguniform(low, high)"
        )
    is_list = isinstance(value, list | range) or getattr(value, "ndim", 0) == 1
    return list(value) if is_list else [value]


def _shortened(value: float) -> float:
    """A momentum or a decay keeps the digits of its distance from 1."""
    if isinstance(value, int):
        return value
    if 0.9 < value < 1:
        return round(value, DIGITS - 1 - math.floor(math.log10(1 - value)))
    return float(f"{value:.{DIGITS}g}")


def _points_lower(
    metric: str,
    lower_is_better: bool | None,
    arguments: Mapping[str, Any],
    tried: Mapping[str, Mapping[str, Whole]],
) -> bool:
    """Traces one trial of each arm, so that a wrong metric costs no training."""
    if str(metric).startswith("test_"):
        raise InputError(
            f"tuning by {metric} would flatter the test scores; use a validation split"
        )
    base = Setting(**{field.name: arguments[field.name] for field in dataclasses.fields(Setting)})
    grid = expand(base, {"arm": {name: next(iter(arm.values())) for name, arm in tried.items()}})
    groups = form_groups(grid, "default", chunk=1, shuffle=False)
    directions = {direction_of(str(metric), group, "tune") for group in groups}
    if lower_is_better is None and directions not in ({"lower"}, {"higher"}):
        raise InputError(f"say which way is better for {metric}: lower_is_better=True or False")
    return "lower" in directions if lower_is_better is None else lower_is_better


def _read_search_seeds(seeds: int | Iterable[int]) -> np.ndarray:
    first = 0 if isinstance(seeds, Iterable) else FIRST_SEARCH_SEED
    return first + read_seeds(seeds, "search_seeds")


def _require_fresh(seeds: np.ndarray, search_seeds: np.ndarray) -> None:
    if len(both := np.intersect1d(seeds, search_seeds)):
        raise InputError(
            f"seed {both[0]} would both pick the winners and score them; give other search_seeds"
        )


def _take_folder(stack: ExitStack, out: str | os.PathLike[str]) -> None:
    """It is the winners' sweep from the start, so that it loads and merges as any other does."""
    held = saved_settings(Path(out), "sweep", {})
    if held and held.get("axes") != ["arm"]:
        raise another_run(Path(out), "a sweep that was not tuned")
    stack.enter_context(hosts.lead_folder(Path(out), "sweep", held))


def _edges(arm: Mapping[str, Whole], best: Whole) -> list[str]:
    """Zero is no edge, since a width or a rate cannot go below it."""
    notes = []
    for key, value in best.items():
        values = {x for trial in arm.values() if isinstance(x := trial.get(key), int | float)}
        if isinstance(value, int | float) and value and len(values) > 1:
            ends = {min(values): "smallest", max(values): "largest"}
            notes += [f"Its {key} is the {ends[value]} tried."] if value in ends else []
    return notes
