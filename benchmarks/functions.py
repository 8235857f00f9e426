"""Time and memory of the public functions once compiled, at a usual size and at ten times that.

python -m benchmarks.functions
"""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import jaxera
from benchmarks.inputs import pairs, table
from jaxera import nli
from jaxera.claims import Activations

SIZES = {"usual": (256, 4), "10× seeds": (2560, 4), "10× settings": (256, 40)}


def sweep_calls(seeds: int, settings: int, folder: Path) -> dict[str, Callable[[], Any]]:
    """A table has 40 rows for each seed, and 5 columns for each setting."""
    options: dict[str, Any] = {"steps": 50, "batch_size": 32, "progress": False}
    sweep = partial(jaxera.sweep, jaxera.MLP(hidden=8), data := jaxera.Rings(100), **options)
    rates = {"learning_rate": np.geomspace(0.003, 0.1, settings).tolist()}
    parts = [folder / "first", folder / "second"]
    sweep(seeds=seeds // 2, over=rates, out=parts[0])
    sweep(seeds=range(seeds // 2, seeds), over=rates, out=parts[1])
    runs: Any = jaxera.merge(parts, whole := folder / "whole")
    pair = runs.isel(learning_rate=-1), runs.isel(learning_rate=0), "test_accuracy"
    redrawn = sweep(seeds=seeds, learning_rate=0.03, over={"weight_draw": range(settings)})
    table(40 * seeds, 5 * settings, 2).to_csv(file := folder / "table.csv", index=False)
    x = np.random.default_rng(0).normal(size=(200, 4))
    problem = jaxera.MLP(hidden=8), jaxera.Table(x, x[:, 0] > 0)
    claim = Activations(hidden=tuple(range(2, 1 + settings)), points=100, steps=50)
    return {
        "sweep": partial(sweep, seeds=seeds, over=rates),
        "tune": partial(jaxera.tune, *problem, {"adam": rates}, seeds=seeds, **options),
        "verify": partial(jaxera.verify, claim, seeds=seeds, progress=False),
        "Table": partial(jaxera.Table, file, "y"),
        "examples": partial(jaxera.examples, data, np.arange(seeds)),
        "variables": partial(jaxera.variables, runs),
        "estimate": partial(jaxera.estimate, pair[0], pair[2]),
        "compare": partial(jaxera.compare, *pair),
        "chance_better": partial(jaxera.chance_better, *pair),
        "rank": partial(jaxera.rank, runs),
        "variance": partial(jaxera.variance, redrawn, "test_accuracy"),
        "first_step": partial(jaxera.first_step, runs, "test_accuracy", above=0.8),
        "to_table": partial(jaxera.to_table, runs),
        "to_latex": partial(jaxera.to_latex, runs, "test_accuracy"),
        "plot": partial(jaxera.plot, runs, "test_accuracy", "learning_rate"),
        "load": partial(jaxera.load, whole),
        "write_report": partial(jaxera.write_report, whole),
        "merge": partial(jaxera.merge, parts, whole),
    }


def nli_calls(seeds: int, settings: int, folder: Path) -> dict[str, Callable[[], Any]]:
    """BERT-tiny, on 3 pairs for each seed. A sentence has up to 5 words for each setting."""
    files = {"train": 3 * seeds, "validation": 30, "test": 3 * seeds + 3}
    for split, count in files.items():
        pairs(count, 5 * settings).to_csv(folder / f"{split}.csv", index=False)
    train = partial(nli.train, folder, epochs=1, batch_size=64, progress=False)
    model = train()
    return {
        "nli.train": train,
        "nli.evaluate": partial(nli.evaluate, model, folder),
        "nli.predict": partial(nli.predict, model, folder / "test.csv"),
    }


def measure(call: Callable[[], Any]) -> str:
    """Milliseconds of processor time, and the most megabytes that Python and NumPy add."""
    tracemalloc.start()
    call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    began = time.process_time()
    call()
    return f"{1e3 * (time.process_time() - began):,.0f} | {peak / 1e6:,.1f}"


def main() -> None:
    rows: dict[str, list[str]] = {}
    for calls, (seeds, settings) in product((sweep_calls, nli_calls), SIZES.values()):
        with tempfile.TemporaryDirectory() as scratch:
            for name, call in calls(seeds, settings, Path(scratch)).items():
                rows.setdefault(name, []).append(measure(call))
    print("| Function |", *(f"{size}, ms | MB |" for size in SIZES))
    print("|---|" + "--:|--:|" * len(SIZES))
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
