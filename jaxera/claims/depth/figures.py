"""The evidence that linear layers collapse into one."""

from typing import Any

import numpy as np
import xarray as xr

from jaxera.models.collapsing import collapse
from jaxera.report.charts import BAND, band, mean_of, number, percent
from jaxera.report.parts import Exhibit, Plate
from jaxera.report.planes import plane_around, through_training
from jaxera.report.replay import Replay, replay, typical_seed
from jaxera.report.style import DIVERGING, GREEN, GREY, PURPLE, WIDE, legend_above, panel

COLOURS = {"linear": GREY, "deep_linear": GREEN, "deep_relu": PURPLE}
MOST_MATRICES, MOST_ROWS = 8, 12


def exhibit(runs: xr.Dataset) -> Exhibit:
    seed = typical_seed(runs, model="deep_relu")
    count = len(replay(runs, "", seed, "relu", model="deep_relu").layers)
    titles = {
        "linear": "One linear layer",
        "deep_linear": f"Linear stack of {count}",
        "deep_relu": f"Stack of {count} with ReLU",
    }
    plane = plane_around(runs, ("Inner ring", "Outer ring"))
    typical = [
        replay(runs, title, seed, "relu" if name == "deep_relu" else "none", model=name)
        for name, title in titles.items()
    ]
    plates = [
        Plate(
            "boundaries",
            through_training(plane, typical),
            f"The three models on the same points (seed {typical[0].seed}, the typical one with "
            "ReLU). The two stacks start from the same weights.",
        ),
        _matrices(typical[1]),
        _losses(runs, titles),
    ]
    linear, deep, relu = (mean_of(runs["test_accuracy"].sel(model=name))[0] for name in COLOURS)
    gist = (
        f"{count} linear layers get {percent(deep)} of fresh points right and a single one "
        f"{percent(linear)}, while ReLU between the same layers gives {percent(relu)}"
    )
    lead = "One linear layer draws one line. Would more layers do instead of a non-linearity?"
    return Exhibit(plates, _notes(runs, count), lead=lead, gist=gist)


def collapsed(shown: Replay) -> np.ndarray:
    """[frame, 3]: the two weights and the bias of the layers multiplied out."""
    layers = {  # the biases as rows, so that each frame's products stay apart
        f"layer_{index}": {"kernel": kernel.astype(float), "bias": bias[:, None]}
        for index, (kernel, bias) in enumerate(shown.layers)
    }
    matrix, bias = collapse(layers)
    return np.c_[matrix[..., 0], bias[:, 0]]


def _cropped(shown: Replay) -> dict[str, np.ndarray]:
    """Each matrix as it acts on a column vector, the last layer first, by its label."""
    return {
        f"W{index} ({kernel.shape[2]}×{kernel.shape[1]})": kernel.mT[:, :MOST_ROWS, :MOST_ROWS]
        for index, (kernel, _) in reversed(list(enumerate(shown.layers[:MOST_MATRICES], 1)))
    }


def _crop_note(shown: Replay) -> str:
    whole = len(shown.layers) <= MOST_MATRICES and shown.layers[0][1].shape[1] <= MOST_ROWS
    limits = f"the first {MOST_MATRICES} matrices, and {MOST_ROWS} rows and columns of each"
    return "" if whole else f" Drawn are at most {limits}; the product uses all."


def _matrices(shown: Replay) -> Plate:
    figure, ax = panel(size=(WIDE, 2.1), left=0.1, right=0.1, bottom=0.6, top=0.05)
    *weights, bias = collapsed(shown)[-1]
    parts = {label: matrix[-1] for label, matrix in _cropped(shown).items()}
    parts["Product"] = np.array([weights])
    reach = np.nan_to_num(np.max([abs(matrix).max() for matrix in parts.values()])) or 1
    left, half = 0.0, max(2, *(len(matrix) for matrix in parts.values())) / 2
    for index, (label, matrix) in enumerate(parts.items()):
        (rows, columns), room = matrix.shape, max(matrix.shape[1], 1.7 * half)
        if index:
            sign = "=" if index == len(parts) - 1 else "×"
            ax.text(left - 1, 0, sign, ha="center", va="center", size=12)
        xs, ys = (
            left + (room - columns) / 2 + np.arange(columns + 1),
            rows / 2 - np.arange(rows + 1),
        )
        limits: Any = {"vmin": -reach, "vmax": reach, "edgecolors": "#c5cbd3", "linewidth": 0.3}
        mesh = ax.pcolormesh(xs, ys, matrix, cmap=DIVERGING, **limits)
        ax.text(left + room / 2, -half - 0.4, label, ha="center", va="top")
        left += room + 2
    ax.set(xlim=(-0.5, left - 1.5), ylim=(-half - 1.8, half + 0.2), aspect="equal")
    ax.set_axis_off()
    figure.colorbar(
        mesh, figure.add_axes((0.35, 0.22, 0.3, 0.04)), location="bottom", label="Weight"
    )
    caption = (
        f"The trained linear stack of seed {shown.seed}, multiplied out. All that is left is "
        f"the matrix [{weights[0]:.3f}, {weights[1]:.3f}] and the bias {bias:.3f}."
        + _crop_note(shown)
    )
    return Plate("matrices", figure, "That seed diverged." if np.isnan(bias) else caption)


def _losses(runs: xr.Dataset, titles: dict[str, str]) -> Plate:
    figure, ax = panel(top=0.45)
    for name in reversed(titles):
        curves, dashes = runs["train_loss_curve"].sel(model=name), "--" if name == "linear" else "-"
        band(ax, curves, COLOURS[name], titles[name], linestyle=dashes)
    ax.set(xlabel="Step", ylabel="Training loss", ylim=(0, 1))
    legend_above(ax, 2)
    return Plate("loss", figure, f"Training loss of the three models. {BAND}")


def _notes(runs: xr.Dataset, count: int) -> list[str]:
    linear, deep, relu = (mean_of(runs["test_accuracy"].sel(model=name))[0] for name in COLOURS)
    error = mean_of(runs["collapse_error"].sel(model="deep_linear"))[0]
    return [
        f"Mean test accuracy is {percent(linear)} with one linear layer and {percent(deep)} with "
        f"{count} of them.",
        f"With ReLU between the same layers, and no more weights, it is {percent(relu)}.",
        "Replacing the linear stack by its product changes a seed's logits by at most "
        f"{number(error, 2)}, on average. Rounding in 32-bit arithmetic starts near 0.0000001.",
    ]
