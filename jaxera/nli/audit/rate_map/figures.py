"""The grid of rates and epochs, beside the authors' own checkpoints."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from jaxera.nli.audit.figures import INTERVALS, bounded
from jaxera.nli.audit.rate_map.training import NO_SCALARS
from jaxera.nli.audit.swap.claim import PUBLISHED_SWAPS
from jaxera.report.charts import heat
from jaxera.report.parts import Exhibit, Plate, TextTable
from jaxera.report.style import BLUE, GREY, ORANGE, WIDE, grid

COLUMNS = {
    "accuracy": "Trained rule",
    "descent": "Descent, tuned",
    "scaled_step": "Descent, β = 1, α = 0.2",
    "cap_alone": "Length cap alone",
    "state_shuffled": "State shuffled",
    "scalars_shuffled": "Scalars shuffled",
    "state_head": "Head without scalars",
    "state_head_descent": "That head, swapped",
}


def exhibit(runs: xr.Dataset) -> Exhibit:
    return Exhibit([_map(runs)], tables=[_last_epoch(runs), _retraining(runs)])


def _typical(runs: xr.Dataset, values: xr.DataArray) -> xr.DataArray:
    """The median of the seeds that learned."""
    return values.where(runs["at_chance"] == 0).median("seed")


def _map(runs: xr.Dataset) -> Plate:
    figure, axes = grid(2, 3, size=(WIDE, 5.2), left=0.85, top=0.3, gap=(0.3, 0.85))
    cost = 100 * (runs["accuracy"] - runs["descent"])
    reliance = 100 * (runs["accuracy"] - runs["state_shuffled"])
    most = max(1.0, *(float(_typical(runs, x).fillna(0).max()) for x in (cost, reliance)))
    panels = [  # with the values that are white and full, and their format
        ("Test accuracy (%)", 100 * runs["accuracy"], (100 / 3, 100), ".1f"),
        ("Points lost to the swap", cost, (0, most), ".1f"),
        ("Points lost to a shuffled state", reliance, (0, most), ".1f"),
        ("Cosine with −∇V", runs["cosine"], (0, 1), ".2f"),
        ("Variance left at step 4", runs["spread"], (0, 2), ".2f"),
    ]
    models = [str(model).replace("-s", " s") for model in runs["model"].values]
    learned = (runs["at_chance"] == 0).sum("seed").values
    of_seeds = np.char.mod(" (%d)", learned)
    for ax, (title, values, (low, high), style) in zip(axes.flat, panels, strict=False):
        typical = _typical(runs, values).values
        texts = np.array([[_signed(x, style) for x in row] for row in typical])
        if ax is axes[0, 0]:
            texts = np.char.add(texts, np.where(learned < runs.sizes["seed"], of_seeds, ""))
        shades = np.nan_to_num((typical - low) / (high - low)).clip(0, 1)
        heat(ax, shades, texts, models, [str(epoch) for epoch in runs["epoch"].values])
        ax.set(title=title, xlabel="Epochs", ylabel="Rate" if ax in axes[:, 0] else "")
        ax.tick_params(labelleft=ax in axes[:, 0])
    _checkpoints(axes[1, 2], runs)
    caption = (
        "Each cell is the median of the seeds that learned. Where some stayed at chance, the "
        "first panel counts in brackets those that learned. The row without scalars "
        f"has the rate {runs.attrs['recipe']}. In the last panel each dot is one of our seeds "
        "after the last epoch, under the authors' step (β = 1, α = 0.2); theirs are on validation."
    )
    return Plate("grid", figure, caption)


def _signed(value: float, style: str) -> str:
    return "–" if np.isnan(value) else format(value, f"z{style}").replace("-", "−")


def _checkpoints(ax: Axes, runs: xr.Dataset) -> None:
    last = runs[["accuracy", "scaled_step"]].where(runs["at_chance"] == 0).isel(epoch=-1)
    first, recipe = last["model"].values[0], runs.attrs["recipe"]
    for model, colour in {first: GREY, recipe: BLUE}.items():
        trained, descent = (100 * last[x].sel(model=model) for x in ("accuracy", "scaled_step"))
        ax.plot(trained, trained - descent, "o", color=colour, markersize=3.5, label=model)
    trained, descent = PUBLISHED_SWAPS.T
    ax.plot(trained, trained - descent, "D", color=ORANGE, markersize=4, label="Authors'")
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.set(title="Points lost to the authors' step", xlabel="Accuracy before the swap (%)")
    ax.legend(handlelength=0.8, frameon=True)


def _last_epoch(runs: xr.Dataset) -> TextTable:
    typical = {name: _typical(runs, runs[name]).isel(epoch=-1) for name in COLUMNS}
    rows = []
    for model in runs["model"].values:
        cells = [float(values.sel(model=model)) for values in typical.values()]
        failed = int(runs["at_chance"].sel(model=model).isel(epoch=-1).sum())
        name = f"{runs.attrs['recipe']}, no scalars" if model == NO_SCALARS else str(model)
        rows.append([name, str(failed), *("–" if np.isnan(x) else f"{x:.1%}" for x in cells)])
    caption = "Test accuracy after the last epoch, as the median of the seeds that learned."
    return TextTable(caption, ["Rate", "Failed seeds", *COLUMNS.values()], rows)


def _retraining(runs: xr.Dataset) -> TextTable:
    rows = [
        [str(name), *map(bounded, [one["accuracy_interval"], *one["recall_interval"]])]
        for name in runs["condition"].values
        for one in [runs.sel(condition=name)]
    ]
    header = ["", "Accuracy", *(f"Recall, {label}" for label in runs["label"].values)]
    return TextTable(f"Joint retraining, as the median over seeds. {INTERVALS}", header, rows)
