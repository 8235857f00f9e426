"""The sweep benchmark's table and plot."""

import itertools
import math
import statistics
from pathlib import Path
from typing import Any

from benchmarks.networks import KINDS, NETWORKS
from benchmarks.timing import CONTENDERS

type Row = dict[str, Any]
SPEED = "model_steps_per_second"
PEAK = "peak_operations_per_second"


def cell(row: Row) -> tuple[str, int]:
    return row["network"], row["members"]


def table(rows: list[Row]) -> str:
    """Markdown that also lines up in a terminal."""
    head = ["Network", "Members", "Trainer", "Model-steps/s", "× vmap", "Of peak"]
    lines = [[*head, "Compile s", "Memory MB", "Timed on"]]
    for row in rows:
        name = CONTENDERS[row["contender"]]
        if row["contender"] == "jaxera" and "implementation" in row:
            name += f" ({row['implementation']})"
        lines.append([row["network"], f"{row['members']:,}", name, *figures(row)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    columns = list(zip("<><>>>>><", widths, strict=True))
    lines.insert(1, ["-" * (width - 1) + (":" if side == ">" else "-") for side, width in columns])
    return "\n".join(
        "".join(f"| {text:{s}{w}} " for text, (s, w) in zip(line, columns, strict=True)) + "|"
        for line in lines
    )


def figures(row: Row) -> list[str]:
    if "error" in row:
        return ["", "", "", "", "", f"failed: {row['error']}"]
    steps, part = NETWORKS[row["network"]].steps, []
    if row["timed_members"] < row["members"]:
        part.append(f"{row['timed_members']} member")
    if row["timed_steps"] < steps:
        part.append(f"{row['timed_steps']:,} of {steps:,} steps")
    return [
        f"{row[SPEED]:,.0f}",
        f"{row['times_vmap']:.3g}" if "times_vmap" in row else "",
        f"{row['share_of_peak']:.0%}",
        f"{row['compile_seconds']:.1f}",
        f"{(row['peak_device_bytes'] or row['peak_host_bytes']) / 1e6:,.0f}",
        ", ".join(part) or "all",
    ]


def summary(rows: list[Row], machine: Row) -> list[str]:
    ours = [row for row in rows if row["contender"] == "jaxera" and "times_vmap" in row]
    lines = []
    for size, kind in itertools.product(dict.fromkeys(row["members"] for row in ours), KINDS):
        cells = [(name, size) for name in KINDS[kind]]
        if ratios := [row["times_vmap"] for row in ours if cell(row) in cells]:
            lines.append(
                f"Population {size:,}, {kind}: {statistics.geometric_mean(ratios):.2f}× plain "
                f"vmap as a geometric mean, and {min(ratios):.2f}× at worst."
            )
    versions = ", ".join(map(" ".join, sorted(machine["versions"].items())))
    hardware = f"{machine['device']}, {machine['cores']} cores, {machine[PEAK] / 1e9:,.0f} GFLOP/s"
    return [*lines, f"{hardware}; {versions}"]


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["network"] for row in rows))
    sizes = sorted({row["members"] for row in rows})
    columns = min(len(names), 4)
    lines = math.ceil(len(names) / columns)
    figure = Figure(figsize=(max(3 * columns, 8.5), 1 + 3 * lines), layout="constrained")
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for unused in panels[len(names) :]:
        unused.remove()
    legend = {}
    for name, panel in zip(names, panels, strict=False):
        for index, (contender, label) in enumerate(CONTENDERS.items()):
            own = [r for r in rows if (r["network"], r["contender"]) == (name, contender)]
            if points := sorted((r["members"], r[SPEED]) for r in own if SPEED in r):
                style = {"color": f"C{index}", "marker": "osD^vx"[index]}
                [legend[label]] = panel.loglog(*zip(*points, strict=True), **style)
        panel.set(title=name, xlabel="members")
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.set_xticks([], minor=True)
        panel.grid(alpha=0.3)
    figure.supylabel("model-steps per second", fontsize="medium")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=150)
