"""A user's table as the data of a sweep."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxera.data.contract import Batch, Data, Split
from jaxera.data.scales import Sharing, share_pool
from jaxera.data.tables import scoring
from jaxera.data.tables.dealing import Members, Strata, deal_rows
from jaxera.data.tables.encode import encode
from jaxera.data.tables.numbers import Decimal
from jaxera.data.tables.parsing import Roles
from jaxera.data.tables.sources import SPLITS, Source, gather, is_file
from jaxera.data.tables.splitting import Scaler, fit_scaler, rows_of_groups, shuffle
from jaxera.errors import InputError, require_choice, require_number
from jaxera.models.contract import AnyModel, apply
from jaxera.models.trees import PyTree, Variables

type Names = str | Sequence[str]
MOST_FULL_BATCH_ROWS = 500
BATCH_SIZE = 128


@dataclass(frozen=True, repr=False)
class Table(Data):
    """Rows from a file, a DataFrame or arrays, which each seed splits and scales for itself.

    `print(table)` says how the source was read, and `table.sizes` how many rows each split has.

    Args:
        source: A CSV, TSV, JSON Lines, Parquet or xlsx file; a DataFrame; an array [row, input];
            or a `datasets` Dataset, or DatasetDict with its own splits.
        target: The name of the column to predict, or one value for each row.
        task: "classification" or "regression". By default, text and up to 20 different whole
            numbers are classes.
        categorical: Columns to read as categories, whatever they hold.
        drop: Columns to leave out.
        keep: Columns to use as inputs, even if they look like row numbers or identifiers.
        group: Columns such as a patient's number. Rows with the same value stay in one split.
        time: A column of dates or numbers. The earliest rows train, and the latest test.
        test_file: The rows to test on, as a file, DataFrame or Dataset with the same columns.
        header: Whether a file has one, if that is in doubt. Without one, the columns are named
            "1", "2" and so on.
        decimal: The decimal mark, for a file that leaves it in doubt.
        validation: The share of the rows that validate.
        test: The share of the rows that test.
        constant_guess: Also score the training rows' commonest class or mean target, under names
            such as `test_constant_accuracy`.

    >>> table = Table({"row": range(20), "size": [1.5, 4.0, 2.5, 0.5] * 5, "y": range(20)}, "y")
    >>> table.task, table.names, table.sizes
    ('regression', ['size'], {'train': 14, 'validation': 3, 'test': 3})
    """

    source: InitVar[Source | None] = None
    target: InitVar[str | ArrayLike | None] = None
    _: KW_ONLY
    task: str = "auto"
    categorical: InitVar[Names] = ()
    drop: InitVar[Names] = ()
    keep: InitVar[Names] = ()
    group: InitVar[Names] = ()
    time: InitVar[str | None] = None
    test_file: InitVar[Source | None] = None
    header: InitVar[bool | None] = None
    decimal: InitVar[Decimal | None] = None
    validation: float = 0.15
    test: float = 0.15
    constant_guess: bool = False
    # What was read from the source: see `Encoded`. During a sweep these arrays are traced.
    features: Any = None
    targets: Any = None
    indicators: Any = None
    group_of: np.ndarray | None = None
    part_of: np.ndarray | None = None
    time_of: np.ndarray | None = None
    source_name: str = field(default="", compare=False)  # of a file, without its folder
    names: Sequence[str] = field(default=(), compare=False)
    classes: Sequence[str] = field(default=(), compare=False)
    notes: Sequence[str] = field(default=(), compare=False)
    # How the rows are shared out: see `Deal`.
    strata: Strata | None = field(init=False)
    slots: dict[str, np.ndarray] | None = field(init=False)
    members: Members | None = field(init=False)
    given: dict[str, np.ndarray] | None = field(init=False)
    turns: bool = field(init=False, compare=False)
    sizes: dict[str, int] = field(init=False, compare=False)
    is_imbalanced: bool = field(init=False, compare=False)

    def __post_init__(
        self,
        source: Source | None,
        target: str | ArrayLike | None,
        categorical: Names,
        drop: Names,
        keep: Names,
        group: Names,
        time: str | None,
        test_file: Source | None,
        header: bool | None,
        decimal: Decimal | None,
    ) -> None:
        shares = {"validation": self.validation, "test": self.test}
        for name, share in shares.items():
            require_number(name, share, least=1e-6, most=0.45)
        if self.features is None:  # otherwise this is a copy with other shares
            if source is None or target is None:
                raise InputError(
                    "a Table needs a source, and the name of its target column or its values"
                )
            require_choice("task", self.task, ("auto", "classification", "regression"))
            require_choice("decimal", decimal or ".", (".", ","))
            if header not in (None, True, False):
                raise InputError(f"header must be True, False or None, not {header!r}")
            rows = gather(source, target, test_file, header)
            roles = Roles(*map(_listed, (categorical, drop, keep, group, time)))
            try:
                encoded = encode(rows, self.task, roles, decimal)  # type: ignore[arg-type]
            except InputError as error:
                raise InputError(
                    f"{source!s}: {error}" if is_file(source) else str(error)
                ) from None
            task = {0: "regression", 2: "binary"}.get(len(encoded.classes), "multiclass")
            name = Path(str(source)).name if is_file(source) else ""
            vars(self).update(vars(encoded), task=task, source_name=name)
        classes = self.targets if self.classes else np.zeros(len(self.targets), int)
        deal = deal_rows(classes, shares, self.group_of, self.part_of, self.time_of)
        vars(self).update(
            deal._asdict(),
            is_imbalanced=scoring.is_imbalanced(classes),
            outputs=len(self.classes) if self.task == "multiclass" else 1,
            default_batch_size=BATCH_SIZE if deal.sizes["train"] > MOST_FULL_BATCH_ROWS else None,
        )

    def __repr__(self) -> str:
        inputs = "1 input" if len(self.names) == 1 else f"{len(self.names):,} inputs"
        lines = [f"{len(self.targets):,} rows, {inputs}, {self.task}", *self.notes]
        if self.given:
            how = "by time, and the same" if self.time_of is not None else "the same"
            lines.append(f"{how} for every seed: {', '.join(self.given)}")
            if (unused := len(self.targets) - sum(self.sizes.values())) > 1:
                lines.append(f"rows skipped for being tied to a later split: {unused:,}")
        sizes = ", ".join(f"{size:,} {name}" for name, size in self.sizes.items())
        return "\n  ".join([*lines, f"rows for each seed: {sizes}"])

    def draw_rows(self, key: jax.Array) -> dict[str, jax.Array]:
        """The numbers of each split's rows."""
        rows = {name: jnp.asarray(chosen) for name, chosen in (self.given or {}).items()}
        if self.strata and self.slots:
            order = shuffle(self.strata, key)
            turn = jax.random.bits(jax.random.fold_in(key, 1)) % len(order) if self.turns else None
            for name, slots in self.slots.items():
                rows[name] = order[
                    slots if turn is None else (slots + turn.astype(int)) % len(order)
                ]
                if self.members:
                    rows[name] = rows_of_groups(self.members, rows[name], self.sizes[name])
        return {name: rows[name] for name in SPLITS}

    def splits(self, key: jax.Array) -> dict[str, Split]:
        rows = self.draw_rows(key)
        mean, factor = fit_scaler(self.features, rows["train"])
        # Standardising the indicator of a rare category would make it huge.
        scaler = Scaler(mean, jnp.where(self.indicators, factor > 0, factor))
        if self.task == "regression":
            own = {name: fit_scaler(self.targets[:, None], chosen) for name, chosen in rows.items()}
            return {name: Split(rows[name], (scaler, own["train"], own[name])) for name in rows}
        counts = {k: scoring.count_classes(self.targets[rows[k]], self.outputs) for k in rows}
        guess = scoring.constant_scores(counts["train"]) if self.constant_guess else {}
        weights = {k: scoring.class_weights(counts[k]) if self.is_imbalanced else {} for k in rows}
        return {name: Split(rows[name], (scaler, guess | weights[name])) for name in rows}

    def shared_rows(self) -> dict[str, Sharing]:
        """A group of rows counts as one."""
        sharing = {
            name: Sharing(len(rows if self.group_of is None else np.unique(self.group_of[rows])))
            for name, rows in (self.given or {}).items()
        }
        drawn = {name: len(slots) for name, slots in (self.slots or {}).items()}
        return sharing | share_pool(drawn, sum(drawn.values()))

    def batch(self, rows: jax.Array, context: tuple[PyTree, ...]) -> tuple[jax.Array, ...]:
        """(inputs, targets), and for regression the split's variance, which R² divides by."""
        inputs, targets = context[0](self.features[rows]), self.targets[rows]
        if self.task != "regression":
            extras = {name: by_class[targets] for name, by_class in context[1].items()}
            return scoring.Annotated((inputs, targets), extras) if extras else (inputs, targets)
        _, trained, own = context
        variance = jnp.where(own.factor > 0, (trained.factor / own.factor) ** 2, jnp.nan)
        return inputs, trained(targets[:, None])[:, 0], jnp.broadcast_to(variance, targets.shape)

    def metrics(
        self, model: AnyModel, variables: Variables, batch: Batch, key: None
    ) -> dict[str, jax.Array]:
        if self.task != "regression":
            return scoring.with_extras(super().metrics(model, variables, batch, key), batch)
        inputs, targets, variance = batch
        outputs, aligned = self.aligned(apply(model, variables, inputs)[0], targets)
        scores = {"r2": 1 - (outputs - aligned)[:, 0] ** 2 / variance}
        if self.constant_guess:  # the training mean is 0
            scores |= {"constant_loss": targets**2, "constant_r2": 1 - targets**2 / variance}
        return scores


def _listed(names: Names | None) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in (np.ravel(np.asarray(names, object)))]
