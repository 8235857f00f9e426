"""The evidence from any sweep: the ranking, results against each axis, and learning curves."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxera.engine.results.store import load_sweep
from jaxera.report.charts import (
    BAND,
    band,
    counted,
    intervals,
    log_losses,
    mark_values,
    mean_of,
    with_interval,
    without_exponents,
)
from jaxera.report.overfitting import overfitting
from jaxera.report.parts import Exhibit, Page, Plate, Section, TextTable
from jaxera.report.replay import some
from jaxera.report.style import (
    INK,
    PALETTE,
    SKY,
    drawing,
    legend_above,
    log_ticks,
    panel,
    plain,
    short,
)
from jaxera.report.variances import first_draws, with_variances
from jaxera.stats.advice import FEWEST_SEEDS
from jaxera.stats.metrics import SPLITS, facts_of, metrics_of, read_metric
from jaxera.stats.ranking import default_metric, rank
from jaxera.stats.samples import per_seed
from jaxera.storage.files import read_manifest
from jaxera.storage.reproduction import spell_seeds

MOST_ROWS, MOST_AXES = 40, 8


@drawing()
def sweep_page(runs: xr.Dataset, settings: Mapping[str, Any], record: Mapping[str, Any]) -> Page:
    """`record` is what the run's folder holds of its commands and data."""
    seeds, sources = np.unique(runs.get("seed", [])), record.get("data", [])
    name = short(sources[0]["name"], 60) if len(sources) == 1 else ""
    title = f"A sweep{name and f' of {name}'} on {counted(max(len(seeds), 1), 'seed')}"
    about = {
        "Data": ", ".join(f"{source['name']} (digest {source['digest']})" for source in sources),
        "Seeds": short(spell_seeds(seeds), 200),
    }
    commands = [entry["command"] for entry in record.get("commands", []) if entry["command"]]
    sections = [Section("sweep", exhibit(runs), runs=runs)]
    return Page(title, sections, settings, {k: v for k, v in about.items() if v}, commands)


def saved_sweep_page(folder: Path) -> Page:
    manifest = read_manifest(folder)
    record = manifest.get("reproduce", {})  # a folder from the first release has none
    return sweep_page(load_sweep(folder), manifest["settings"], record)


def exhibit(runs: xr.Dataset) -> Exhibit:
    names = [n for n in metrics_of(runs) if "seed" in runs[n].dims and runs[n].dtype.kind in "biuf"]
    if not names:
        return Exhibit()
    if draws := first_draws(runs):
        return with_variances(exhibit(runs.isel(draws)), runs, names)
    # A claim's own results may have no loss, or nothing at all that points one way.
    directed = [name for name in names if facts_of(read_metric(runs, name)).scale.better]
    metric = default_metric(names, otherwise=[*directed, *names][0])
    axes = [str(axis) for axis in runs[metric].dims if axis != "seed"]
    table = rank(runs, metric) if directed else None
    best = {axis: runs[axis].values[0] for axis in axes}
    if table is not None and axes:
        best = table.index.to_frame().to_dict("records")[0]
    chosen_as = "best" if directed else "first"
    # The loss that ranks, and one score such as accuracy, each on all its splits.
    families: dict[str, list[str]] = {}
    for name in sorted(names, key=lambda n: (_family(n) != _family(metric), "error" in n)):
        families.setdefault(_family(name), []).append(name)
    families = dict(list(families.items())[:2])

    plates, varied = [], [axis for axis in axes if runs.sizes[axis] > 1]
    for index, axis in enumerate(varied[:MOST_AXES], 1):
        others = {name: value for name, value in best.items() if name != axis}
        along = runs.sel(others)
        held = {name: value for name, value in others.items() if name in varied}
        note = f" Held at the {chosen_as} setting's {_label_of(held)}." if held else ""
        if "diverged" in along.coords and (lost := int(along["diverged"].sum())):
            note += f" Diverged, and so left out: {lost:,}."
        for (quantity, splits), stem in zip(families.items(), ("loss", "score"), strict=False):
            plates += [_against(along, axis, quantity, splits, f"axis{index}-{stem}", note)]
        if _has_curve(runs, metric):
            curves = {
                _written(v): along.sel({axis: v})[f"{metric}_curve"] for v in along[axis].values
            }
            caption = f"Learning curves for values of {axis}.{note}"
            plates += [_learning(curves, metric, axis, f"axis{index}-curves", caption)]
    chosen, whose = runs.sel(best), f" of the {chosen_as} setting" if varied else ""
    for (quantity, splits), stem in zip(families.items(), ("loss", "score"), strict=False):
        if curves := {_split_of(n): chosen[f"{n}_curve"] for n in splits if _has_curve(runs, n)}:
            plates += [_learning(curves, quantity, "", f"best-{stem}", f"Learning curves{whose}.")]
    plates += [_histogram(chosen[metric], metric, whose)]
    scores = [splits[-1] for splits in families.values() if splits[-1] != metric]
    if table is None:
        return Exhibit(plates, ["Nothing is ranked, since no metric says which way is better."])
    found = _notes(table, chosen, scores, _label_of(best) if varied else "")
    found += overfitting(chosen, "The best setting" if varied else "The model")
    if "last_step" in runs:
        found += ["Seeds stop once they make no progress, and their curves then stay level."]
    if varied[MOST_AXES:]:
        found += [f"Only the first {MOST_AXES} axes have figures."]
    return Exhibit(plates, found, [_ranking(runs, table, axes, scores)] if varied else [])


def _family(name: str) -> str:
    split, _, rest = name.partition("_")
    return rest if split in SPLITS and rest else name


def _split_of(name: str) -> str:
    return name.removesuffix(f"_{_family(name)}")


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def _written(value: object) -> str:
    return plain(float(value)) if isinstance(value, float | np.floating) else short(value, 60)


def _label_of(setting: dict[Any, Any]) -> str:
    return ", ".join(f"{axis} = {_written(value)}" for axis, value in setting.items())


def _has_curve(runs: xr.Dataset, name: str) -> bool:
    return f"{name}_curve" in runs and "step" in runs[f"{name}_curve"].dims


def _against(
    runs: xr.Dataset, axis: str, quantity: str, splits: list[str], stem: str, note: str
) -> Plate:
    figure, ax = panel(top=0.35, left=0.72)
    values = runs[axis].values
    estimates = [[mean_of(runs[n].isel({axis: i})) for i in range(len(values))] for n in splits]
    for index, (name, series) in enumerate(zip(splits, estimates, strict=True)):
        look = {"marker": "os^D"[index % 4], "linestyle": "-" if values.dtype.kind in "iuf" else ""}
        shift, label = 3 * (index - (len(splits) - 1) / 2), short(_split_of(name), 14)
        intervals(ax, values, series, PALETTE[index], shift, label=label, **look)
    mark_values(ax, values, short(_spoken(axis), 30), list(map(_written, values)))
    ax.set_ylabel(short(_spoken(quantity), 30))
    if quantity == "loss" and _spans_decades(ax.dataLim.intervaly):
        log_losses(ax)
    legend_above(ax)
    return Plate(
        stem, figure, f"Mean {_spoken(quantity)} against {axis}, with 95% intervals.{note}"
    )


def _learning(
    curves: dict[str, xr.DataArray], quantity: str, title: str, stem: str, caption: str
) -> Plate:
    shown = some(list(curves), 6)
    columns = 3 if max(map(len, shown)) < 11 else 2
    legend_rows = math.ceil(len(shown) / columns) + (1 if title else 0)
    figure, ax = panel(top=0.17 + 0.19 * legend_rows, left=0.72, right=0.25)
    for label, colour in zip(shown, PALETTE, strict=False):
        band(ax, curves[label], colour, short(label, 14))
    ax.set(xlabel="step", ylabel=short(_spoken(quantity), 30))
    steps = curves[shown[0]]["step"].values
    if len(steps) > 8 and 0 < np.median(steps) < steps[-1] / 8:  # recorded at growing intervals
        ax.set(xscale="log", xlim=(steps[steps > 0][0], steps[-1]), xlabel="step (log scale)")
        log_ticks(ax.xaxis)
    if quantity.endswith("loss") and _spans_decades(ax.dataLim.intervaly):
        log_losses(ax)
    # Handles by name, since a legend would leave out a label that starts with an underscore.
    legend_above(ax, columns, handles=ax.lines, title=short(_spoken(title), 40), alignment="left")
    return Plate(stem, figure, f"{caption} {BAND}")


def _spans_decades(limits: np.ndarray) -> bool:
    return bool(0 < 30 * limits[0] < limits[1])


def _histogram(scores: xr.DataArray, metric: str, whose: str) -> Plate:
    figure, ax = panel(top=0.35, left=0.72, right=0.3)
    values = per_seed(scores)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    margin = 0.02 * (high - low) + 1e-3 * abs(high) or 1  # equal values still need a range
    bins = np.clip(round(1.5 * len(values) ** 0.5), 5, 50)
    counts, edges = np.histogram(values, bins, (low - margin, high + margin))
    ax.stairs(counts, edges, fill=True, color=SKY, label="seeds")
    ax.axvline(mean_of(scores)[0], color=INK, linewidth=1, label="mean")
    ax.set(xlabel=short(_spoken(metric), 40), ylabel="seeds")
    ax.locator_params("y", integer=True)
    ax.locator_params("x", nbins=4)
    legend_above(ax)
    return Plate("best-seeds", figure, f"The final {_spoken(metric)}{whose}, seed by seed.")


def _ranking(
    runs: xr.Dataset, table: pd.DataFrame, axes: list[str], scores: list[str]
) -> TextTable:
    top, rows = table.head(MOST_ROWS), []
    settings, diverged = top.index.to_frame().to_dict("records"), bool(table["diverged"].any())
    for place, (setting, row) in enumerate(zip(settings, top.to_dict("records"), strict=True)):
        behind = with_interval(row["behind"], row["behind_low"], row["behind_high"])
        rows += [
            [
                f"{place + 1} ({'tied' if place else 'best'})" if row["tied"] else f"{place + 1}",
                *(_written(value) for value in setting.values()),
                *([str(row["diverged"])] if diverged else []),
                with_interval(row["mean"], row["low"], row["high"]),
                behind if place else "",
                *(with_interval(*mean_of(runs[name].sel(setting))) for name in scores),
            ]
        ]
    header = [
        "rank",
        *axes,
        *(["diverged"] if diverged else []),
        table.attrs["metric"],
        "behind the best",
        *scores,
    ]
    caption = (
        "Means with 95% intervals. Those of the ranking are widened for having picked the best of "
        "many. The distance behind it is paired by seed, and a tied setting is not surely behind."
    )
    if len(table) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS} of {len(table):,}; the CSV file has all."
    header = list(map(_spoken, header))
    return TextTable(caption, header, rows, frozenset(np.flatnonzero(top["tied"]).tolist()))


def _notes(table: pd.DataFrame, best: xr.Dataset, scores: list[str], label: str) -> list[str]:
    metric, seeds = table.attrs["metric"], best.sizes["seed"]
    if table["diverged"].iloc[0] == seeds:
        return ["Every model diverged, so there is nothing to rank. Try a lower learning rate."]
    means = [f"{_spoken(n)} {with_interval(*mean_of(best[n]))}" for n in (metric, *scores)]
    found = [f"{'Its means' if label else 'Means'}, with 95% intervals: {'; '.join(means)}."]
    if label:
        tied, others = int(table["tied"].sum()) - 1, len(table) - 1
        end = "lowest" if table.attrs["lower_is_better"] else "highest"
        found.insert(0, f"The best setting, by the {end} {_spoken(metric)}, is {label}.")
        if seeds < FEWEST_SEEDS:
            found += [f"Fewer than {FEWEST_SEEDS} seeds cannot tell any settings apart."]
        elif tied:
            rivals = table[table["tied"]].index.to_frame().to_dict("records")[1:4]
            listed = "; ".join(map(_label_of, rivals)) + (
                "; and more" if tied > len(rivals) else ""
            )
            found += [f"{tied:,} of {others:,} other settings cannot be told from it: {listed}."]
        else:
            found += ["Every other setting is surely behind it, or diverged more often."]
        found += map(without_exponents, table.attrs["notes"])
        if metric.startswith("test_"):
            found += ["The test split chose the best setting, so its test scores flatter it."]
    return found
