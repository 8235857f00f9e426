"""Error rates and power of the verdicts, on real seeds and on tables of noise.

python -m benchmarks.calibration [seeds|tables|arrays]
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import tyro
import xarray as xr
from scipy import stats

import jaxera
from jaxera.stats.estimates import Statistic, interval_of
from jaxera.stats.samples import Sample, sample_of

COUNTS = (5, 8, 16, 32, 64, 128, 256, 512, 1024)
WIDTHS = (2, 3, 4, 6, 8)
MARGIN = 0.03  # for power: by how much a true claim about accuracy lies below the truth
RESAMPLES = 1000
TRUTHS: dict[Statistic, Callable[[np.ndarray], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "iqm": lambda values: stats.trim_mean(values, 0.25),
}

type Ends = tuple[np.ndarray, np.ndarray]


def main(
    part: Literal["all", "seeds", "tables", "arrays"] = "all",
    /,
    population: int = 4096,
    samples: int = 2000,
    tables: int = 200,
) -> None:
    """Print the tables of docs/verdicts.md."""
    if part in ("all", "seeds"):
        found = pd.DataFrame(on_seeds(train_population(population), COUNTS, samples))
        own = found[found["population"] == "test_accuracy, 4 units"]
        show("False holds (%), at worst", found, "false_holds")
        show("False holds (%) for the accuracy of 4 units", own, "false_holds")
        show("Median width for that accuracy, over Student's t's", own, "width")
        show(f"Power (%) for a claim {MARGIN} below it", own, "power")
    if part in ("all", "tables"):
        found = pd.DataFrame(on_tables(tables, (20, 500), signal=0))
        show('"Beats chance" holds (%) on noise', found, "holds")
        found = pd.DataFrame(on_tables(tables, (20,), signal=1))
        show('"Beats chance" holds (%) where the best possible accuracy is 0.75', found, "holds")
    if part in ("all", "arrays"):
        found = pd.DataFrame(on_arrays(tables, 20))
        show("False holds (%) on 200 test rows that all seeds share", found, "false_holds")


def show(title: str, found: pd.DataFrame, column: str) -> None:
    table = found.pivot_table(column, "method", "seeds", aggfunc="max", sort=False)
    print(f"\n{title}\n{table.to_string(float_format='{:.2f}'.format)}", flush=True)


def train_population(seeds: int, widths: Sequence[int] = WIDTHS) -> xr.Dataset:
    """The README's model, of which some seeds get stuck."""
    options: dict[str, Any] = {"learning_rate": 0.03, "record": 1, "keep": 0, "progress": False}
    over = {"hidden": widths}
    return jaxera.sweep(jaxera.MLP(), jaxera.Rings(), steps=400, seeds=seeds, over=over, **options)


def on_seeds(runs: xr.Dataset, counts: Sequence[int], samples: int) -> Iterator[dict[str, Any]]:
    """A claim exactly at the truth is false, whether it says above or below; the worse counts."""
    random = np.random.default_rng(0)
    for count in counts:
        places = random.integers(runs.sizes["seed"], size=(samples, count))
        for name, (whole, drawn) in populations(runs, places).items():
            widths = {}
            for method, (statistic, (low, high)) in methods(drawn).items():
                truth = TRUTHS[statistic](whole)
                widths[method] = np.median(high - low)
                yield {
                    "population": name,
                    "seeds": count,
                    "method": method,
                    "false_holds": 100 * max(np.mean(low > truth), np.mean(high < truth)),
                    "width": widths[method] / widths["Student's t"],
                    "power": 100 * np.mean(low > truth - MARGIN),
                }


def populations(runs: xr.Dataset, places: np.ndarray) -> dict[str, tuple[np.ndarray, Sample]]:
    """Each population's values, and the samples at `places` as a check would read them."""
    chosen = xr.Variable(("sample", "draw"), places)
    found = {}
    for metric in ("test_accuracy", "test_loss"):
        for units in runs["hidden"].values:
            scores = runs[metric].sel(hidden=units).drop_vars("seed")
            drawn = sample_of(scores.isel(seed=chosen).rename(draw="seed"))
            found[f"{metric}, {units} units"] = scores.values.astype(float), drawn
    if {4, 8} <= set(runs["hidden"].values):
        (wide, first), (narrow, second) = (found[f"test_accuracy, {n} units"] for n in (8, 4))
        found["test_accuracy, 8 units minus 4"] = wide - narrow, first.minus(second)
    return found


def methods(drawn: Sample) -> dict[str, tuple[Statistic, Ends]]:
    bare = sample_of(xr.DataArray(drawn.values, dims=("sample", "seed")))
    return {
        "Student's t": ("mean", student(drawn.values)),
        "Percentile bootstrap": ("mean", bootstrap(drawn.values)),
        "Mean": ("mean", interval_of([drawn], "mean")[1:]),
        "Mean, no range known": ("mean", interval_of([bare], "mean")[1:]),
        "Median": ("median", interval_of([drawn], "median")[1:]),
        "IQM": ("iqm", interval_of([drawn], "iqm")[1:]),
    }


def student(values: np.ndarray) -> Ends:
    half = stats.t.ppf(0.975, values.shape[1] - 1) * stats.sem(values, axis=1)
    return values.mean(1) - half, values.mean(1) + half


def bootstrap(values: np.ndarray) -> Ends:
    count = values.shape[1]
    weights = np.random.default_rng(1).multinomial(count, [1 / count] * count, RESAMPLES) / count
    low, high = np.quantile(values @ weights.T, [0.025, 0.975], axis=1)
    return low, high


def on_tables(tables: int, counts: Sequence[int], signal: float) -> Iterator[dict[str, Any]]:
    """How often a model "beats chance" on tables of 200 rows."""
    holds: dict[tuple[str, int], list[bool]] = {}
    for table in range(tables):
        rows = draw_rows(np.random.default_rng(table), 200, signal)
        runs = train(jaxera.Table(*rows), max(counts))
        for count in counts:
            for units in runs["hidden"].values:
                scores = runs["test_accuracy"].sel(hidden=units).isel(seed=slice(count))
                verdicts = {
                    "Student's t": student(scores.values[None])[0][0] > 0.5,
                    "Percentile bootstrap": bootstrap(scores.values[None])[0][0] > 0.5,
                    "Mean": jaxera.check_mean("", scores, above=0.5).verdict == "holds",
                    "Median": jaxera.estimate(scores, statistic="median").interval[0] > 0.5,
                }
                for method, verdict in verdicts.items():
                    holds.setdefault((f"{method}, {units} units", count), []).append(verdict)
    for (method, count), found in holds.items():
        yield {"method": method, "seeds": count, "holds": 100 * np.mean(found)}


def on_arrays(tables: int, seeds: int) -> Iterator[dict[str, Any]]:
    """Claims at the truth, which is what the same models score on 20,000 further rows."""
    misses: dict[str, list[tuple[bool, bool]]] = {}
    for table in range(tables):
        random, sizes = np.random.default_rng(table), {"train": 200, "test": 200, "all": 20_000}
        splits = {name: draw_rows(random, size, signal=1) for name, size in sizes.items()}
        runs = train(jaxera.Arrays(splits), seeds)
        for metric in ("accuracy", "loss"):
            narrow, wide = (runs[f"test_{metric}"].sel(hidden=units) for units in (0, 16))
            truth_narrow, truth_wide = runs[f"all_{metric}"].mean("seed").values
            for name, values, found, truth in (
                (metric, wide, jaxera.estimate(wide, statistic="median"), truth_wide),
                (
                    f"{metric}, paired",
                    wide - narrow,
                    jaxera.compare(wide, narrow, statistic="median"),
                    truth_wide - truth_narrow,
                ),
            ):
                ends = {"Student's t": student(values.values[None]), "Median": found.interval}
                for method, (low, high) in ends.items():
                    missed = bool(low > truth), bool(high < truth)
                    misses.setdefault(f"{method}, {name}", []).append(missed)
    for method, sides in misses.items():
        yield {"method": method, "seeds": seeds, "false_holds": 100 * np.mean(sides, 0).max()}


def draw_rows(random: np.random.Generator, rows: int, signal: float) -> tuple[np.ndarray, ...]:
    """Five normal inputs and two classes of equal size, which `signal` parts along the first."""
    inputs, labels = random.normal(size=(rows, 5)), random.permutation(rows) % 2
    inputs[:, 0] += signal * 2 * stats.norm.ppf(0.75) * labels
    return inputs, labels


def train(data: jaxera.Data, seeds: int) -> xr.Dataset:
    options: dict[str, Any] = {"learning_rate": 0.01, "record": 1, "progress": False}
    model = jaxera.MLP(init_scale=0.5)
    return jaxera.sweep(model, data, steps=100, seeds=seeds, over={"hidden": [0, 16]}, **options)


if __name__ == "__main__":
    tyro.cli(main)
