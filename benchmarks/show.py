"""The sweep benchmark's table and plot."""

import statistics
from pathlib import Path
from typing import Any

from benchmarks.networks import NETWORKS
from benchmarks.timing import CONTENDERS

Row = dict[str, Any]
SPEED = "model_steps_per_second"


def cell(row: Row) -> tuple[str, int]:
    return row["network"], row["members"]


def table(rows: list[Row]) -> str:
    """Markdown that also lines up in a terminal."""
    head = ["Network", "Members", "Trainer", "Model-steps/s", "× vmap", "Compile s", "Peak MB"]
    lines = [[*head, "Timed on"]]
    for row in rows:
        name = CONTENDERS[row["contender"]] + " (kernel)" * (row.get("implementation") == "triton")
        lines.append([row["network"], f"{row['members']:,}", name, *figures(row)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    columns = list(zip("<><>>>><", widths, strict=True))
    lines.insert(1, ["-" * (width - 1) + (":" if side == ">" else "-") for side, width in columns])
    return "\n".join(
        "".join(f"| {text:{s}{w}} " for text, (s, w) in zip(line, columns, strict=True)) + "|"
        for line in lines
    )


def figures(row: Row) -> list[str]:
    if "error" in row:
        return ["", "", "", "", f"failed: {row['error']}"]
    steps, part = NETWORKS[row["network"]].steps, []
    if row["timed_members"] < row["members"]:
        part.append(f"{row['timed_members']} member")
    if row["timed_steps"] < steps:
        part.append(f"{row['timed_steps']:,} of {steps:,} steps")
    return [
        f"{row[SPEED]:,.0f}",
        f"{row['times_vmap']:.3g}" if "times_vmap" in row else "",
        f"{row['compile_seconds']:.1f}",
        f"{(row['peak_device_bytes'] or row['peak_host_bytes']) / 1e6:,.0f}",
        ", ".join(part) or "all",
    ]


def summary(rows: list[Row], machine: Row) -> list[str]:
    ours = [row for row in rows if row["contender"] == "jaxera" and "times_vmap" in row]
    lines = []
    for size in dict.fromkeys(row["members"] for row in ours):
        ratios = [row["times_vmap"] for row in ours if row["members"] == size]
        lines.append(
            f"Population {size:,}: jaxera runs at {statistics.geometric_mean(ratios):.2f}× plain "
            f"vmap as a geometric mean, and at {min(ratios):.2f}× at worst."
        )
    versions = ", ".join(map(" ".join, sorted(machine["versions"].items())))
    return [*lines, f"{machine['device']}, {machine['cores']} cores; {versions}"]


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["network"] for row in rows))
    sizes = sorted({row["members"] for row in rows})
    figure = Figure(figsize=(max(3 * len(names), 8.5), 4), layout="constrained")
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    legend = {}
    for name, panel in zip(names, panels, strict=True):
        for index, (contender, label) in enumerate(CONTENDERS.items()):
            own = [r for r in rows if (r["network"], r["contender"]) == (name, contender)]
            if points := sorted((r["members"], r[SPEED]) for r in own if SPEED in r):
                style = {"color": f"C{index}", "marker": "osD^vx"[index]}
                [legend[label]] = panel.loglog(*zip(*points, strict=True), **style)
        panel.set(title=name, xlabel="members")
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
        panel.set_xticks([], minor=True)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("model-steps per second")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=150)
