"""The spread over seeds behind a verdict: one layout, which the page and the figure both draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator

from jaxera.report.charts import with_interval, without_exponents
from jaxera.report.style import (
    GREEN,
    GREY,
    INK,
    SKY,
    VERDICT_COLOURS,
    WIDE,
    Sheet,
    panel,
    plain,
    short,
)
from jaxera.stats.verdicts import Check

BINS = 60
LABEL_WIDTH = 0.17  # of a tick's label, as a share of the strip
CHECKS_PER_FIGURE = 16


@dataclass(frozen=True)
class Strip:
    """Every place is a fraction of the strip's width."""

    bars: list[tuple[float, float, float]]  # left, right, and a height of at most 1
    zone: tuple[float, float]  # where the statement is true
    bounds: list[float]
    interval: list[float]  # empty where there is none
    estimate: list[float]  # likewise
    ticks: list[tuple[float, str]]


def strip(check: Check) -> Strip:
    values = check.values[np.isfinite(check.values)]
    bounds = _finite([check.above, check.below])
    known = np.concatenate([values, bounds, _finite(check.interval)])
    low, high = (0, 1) if check.kind == "share" or not len(known) else (known.min(), known.max())
    margin = 0.07 * (high - low) or 0.1 * abs(high) or 1
    low, high = low - margin, high + margin

    def place(numbers: Sequence[float | None] | np.ndarray) -> list[float]:
        return ((_finite(numbers) - low) / (high - low)).round(4).tolist()

    counts, edges = np.histogram(place(values), BINS, (0, 1))
    heights = np.maximum(counts / counts.max(initial=1), 0.06)  # a lone seed stays visible
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
    ticks = ticks[abs(ticks - (low + high) / 2) < 0.45 * (high - low)]
    wide = max(len(plain(tick, 4)) for tick in [0, *ticks]) > 6
    ticks = ticks[::2] if wide else ticks
    apart = (abs(ticks[:, None] - bounds) > LABEL_WIDTH * (1 + 0.5 * wide) * (high - low)).all(1)
    room_for_both = np.ptp(place(bounds) or [0]) > LABEL_WIDTH
    ticks = np.r_[ticks[apart], bounds if room_for_both else bounds[:1]]
    digits = 4 if high - low > abs(high) / 100 else 7
    form = "{:.0%}".format if check.kind == "share" else partial(plain, digits=digits)
    return Strip(
        [(edges[i], edges[i + 1], heights[i]) for i in np.flatnonzero(counts)],
        ((place([check.above]) or [0])[0], (place([check.below]) or [1])[0]),
        place(bounds),
        place(check.interval),
        place([check.estimate]),
        list(zip(place(ticks), map(form, ticks + 0), strict=True)),
    )


def _finite(numbers: Sequence[float | None] | np.ndarray) -> np.ndarray:
    array = np.asarray(numbers, float)
    return array[np.isfinite(array)]


def estimate_text(check: Check) -> str:
    if check.kind == "share":
        low, high = check.interval
        return f"{check.estimate:.1%} of seeds [{low:.1%}, {high:.1%}]"
    name = "IQM" if check.kind == "iqm" else check.kind
    return f"{name} {with_interval(check.estimate, *check.interval)}"


def evidence_text(check: Check) -> str:
    """The estimate and its interval in words, with whatever qualifies them."""
    return "; ".join([estimate_text(check), *map(without_exponents, check.remarks)])


def spread_figure(checks: Sequence[Check]) -> Sheet:
    """All the strips share one pair of axes, which draws far faster than one for each."""
    size = WIDE, 0.72 * len(checks) + 0.4
    figure, ax = panel(size=size, left=0.55 * WIDE, right=0.15, bottom=0.35, top=0.05)
    lines: list[list[tuple[float, float]]] = []
    boxes, colours = [], []
    for row, check in enumerate(checks):
        shape, base = strip(check), -row - 0.58
        for index, (left, right, height) in enumerate([(*shape.zone, 1), *shape.bars]):
            top = base + 0.5 * height
            boxes += [[(left, base), (right, base), (right, top), (left, top)]]
            colours += [SKY if index else GREEN + "22"]
        lines += [[(0, base), (1, base)], *([(x, base), (x, base + 0.5)] for x in shape.bounds)]
        lines += [[(x, base), (x, base - 0.1)] for x, _ in shape.ticks]
        ax.plot(shape.interval, [base] * len(shape.interval), color=INK, linewidth=2.2)
        ax.plot(shape.estimate, [base] * len(shape.estimate), "o", color=INK, ms=5, mec="white")
        for x, label in shape.ticks:
            ax.text(x, base - 0.14, label, ha="center", va="top", size=8.5, color=GREY)
        ax.text(
            -1.19, base + 0.1, short(check.statement, 66, 2), linespacing=1.1, va="bottom", size=9.5
        )
        colour = VERDICT_COLOURS[check.verdict]
        ax.text(-1.19, base - 0.1, check.verdict, color=colour, size=9)
        ax.text(-0.98, base - 0.1, short(evidence_text(check), 56), color=GREY, size=9)
    ax.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0))
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.7, zorder=1))
    ax.set(xlim=(0, 1), ylim=(-len(checks), 0))
    ax.set_axis_off()
    key = (
        "Bars: seeds at each value. Dot and line: estimate and 95% interval. Shade: where it holds."
    )
    figure.text(0.5, 0.12 / size[1], key, ha="center", size=9)
    return figure
