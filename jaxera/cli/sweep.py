"""`jaxera sweep`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tyro.conf import Positional

import jaxera
from jaxera.claims.painter import Painter, painter_if_useful
from jaxera.cli.hosts import join_hosts, seed_range
from jaxera.engine.backends import Implementation
from jaxera.errors import InputError, require_count
from jaxera.progress import say

# A network may sit on a plateau for hundreds of steps, but a small table is overfitted sooner.
PATIENT_EPOCHS, LEAST_PATIENCE, MOST_PATIENCE = 15, 100, 1000
# On a small table, small batches score as well as large ones in a fraction of the time.
SMALL_TABLE_ROWS, SMALL_BATCH, LARGE_BATCH = 2000, 32, 128
TABLE_OPTIONS = (
    *("task", "categorical", "drop", "keep", "decimal"),
    *("group", "time", "test_file", "validation", "test"),
)


@dataclass(frozen=True)
class Command:
    """Train many networks on your own table, and rank their settings on validation rows."""

    file: Positional[Path]
    """A CSV, TSV, JSON Lines, Parquet or xlsx file."""
    target: str
    """The column to predict."""
    out: Path | None = None
    """Where to save, and to resume from. The default is a folder in results/."""
    hidden: tuple[int, ...] = (16, 64)
    """Units in each hidden layer. The linear model, 0, is always trained too."""
    depth: tuple[int, ...] = (1,)
    """Hidden layers."""
    learning_rate: tuple[float, ...] = (0.003, 0.01)
    """Adam's rate."""
    weight_decay: tuple[float, ...] = ()
    """AdamW's decay; by default there is none."""
    activation: tuple[Literal["relu", "tanh", "gelu", "silu"], ...] = ("relu",)
    """The hidden layers' activation."""
    init_scale: float = 0.25
    """Multiplies the He-normal initial weights. At 1, a small table keeps their noise."""
    steps: int = 10_000
    """The most optimiser steps for each model."""
    early_stopping: bool = True
    """Score each model at its best validation loss, and stop it once that no longer falls."""
    batch_size: int | None = None
    """Rows in each step. By default 32, or 128 of more than 2,000 training rows."""
    seeds: int = 20
    """Models for each setting. Each seed has its own split and initial weights."""
    first_seed: int = 0
    """The seeds count up from this one."""
    task: Literal["auto", "classification", "regression"] = "auto"
    """By default, text and up to 20 different whole numbers are classes."""
    categorical: tuple[str, ...] = ()
    """Columns to read as categories, whatever they hold."""
    drop: tuple[str, ...] = ()
    """Columns to leave out."""
    keep: tuple[str, ...] = ()
    """Columns to use as inputs, even if they look like row numbers or identifiers."""
    group: tuple[str, ...] = ()
    """Columns such as a patient's number. Rows with the same value stay in one split."""
    time: str | None = None
    """A column of dates or numbers. The earliest rows train, and the latest test."""
    test_file: Path | None = None
    """A file with the same columns, whose rows are the test split."""
    header: Literal["auto", "yes", "no"] = "auto"
    """Whether the file has one. Without one, the columns are named 1, 2, 3 and so on."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file that leaves it in doubt."""
    validation: float = 0.15
    """The share of rows that ranks the settings."""
    test: float = 0.15
    """The share of rows that scores them."""
    implementation: Implementation = "auto"
    """lanes is for small models on a CPU, and triton for small MLPs on a GPU."""
    precision: Literal["default", "highest"] = "default"
    """Of matrix products. "default" is TF32 on recent NVIDIA GPUs."""
    distributed: bool = False
    """Share the work with the other processes of this cluster job."""

    def run(self) -> None:
        seed_range(self.seeds, self.first_seed)  # before a large file is read
        if not self.depth or not self.activation:
            raise InputError("--depth and --activation each need at least one value")
        if self.distributed:
            join_hosts()
        with painter_if_useful(self.distributed) as painter:
            self.train_and_report(painter)

    def train_and_report(self, painter: Painter | None) -> None:
        from jaxera.cli.sweep_summary import sweep_summary
        from jaxera.storage import hosts

        table = jaxera.Table(
            self.file,
            self.target,
            header={"yes": True, "no": False}.get(self.header),
            constant_guess=True,
            **{name: getattr(self, name) for name in TABLE_OPTIONS},
        )
        say(f"Read {self.file}: {table}")
        out = self.out or Path("results", f"sweep-{self.file.stem}")
        runs = self.train(table, out)
        if painter:
            painter.send(out)
        if hosts.leads():
            print(sweep_summary(runs), flush=True)
            if not (painter and painter.wrote_page()):
                jaxera.write_report(out)
            say(f"Report: {out / 'report.html'}")

    def train(self, table: "jaxera.Table", out: Path | None, progress: bool = True) -> Any:
        import optax

        rows, batch_size = table.sizes["train"], self.batch_size
        if batch_size is None:
            batch_size = SMALL_BATCH if rows <= SMALL_TABLE_ROWS else LARGE_BATCH
        require_count("--batch-size", batch_size)
        patience = min(max(PATIENT_EPOCHS * rows // batch_size, LEAST_PATIENCE), MOST_PATIENCE)
        stopping: dict[str, Any] = {"select": "validation_loss", "patience": patience}
        return jaxera.sweep(
            jaxera.MLP(
                depth=self.depth[0], activation=self.activation[0], init_scale=self.init_scale
            ),
            table,
            steps=self.steps,
            record=recorded_steps(self.steps),
            seeds=seed_range(self.seeds, self.first_seed),
            over=self.axes(),
            batch_size=batch_size,
            optimizer=optax.adamw if self.weight_decay else optax.adam,
            implementation=self.implementation,
            precision=self.precision,
            out=out,
            progress=progress,
            **stopping if self.early_stopping else {},
        )

    def axes(self) -> dict[str, Any]:
        hidden = self.hidden if 0 in self.hidden else (0, *self.hidden)
        axes = {"hidden": hidden, "learning_rate": self.learning_rate}
        extra = {"depth": self.depth, "activation": self.activation}
        decay = {"weight_decay": self.weight_decay} if self.weight_decay else {}
        return axes | {name: values for name, values in extra.items() if values[1:]} | decay


def recorded_steps(budget: int) -> list[int]:
    """Each a quarter later than the last, and the same for any budget, so that it can be raised."""
    steps = [2]
    while steps[-1] < budget:
        steps.append(steps[-1] + max(2, steps[-1] // 4))
    return steps[:-1]
