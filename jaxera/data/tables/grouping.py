"""Which rows must stay in one split: copies of a row, and rows that share an identifier."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jaxera.data.tables.columns import Column
from jaxera.data.tables.identifiers import is_counter, is_shared_identifier
from jaxera.data.tables.likeness import likeness_among

LARGEST_SHARE = 0.25  # of the rows in a group that jaxera finds by itself
# The share of rows that would differ if the columns were unrelated. Above the first, identical rows
# are copies. Below the second they are different cases in a small number of cells.
FINE, COARSE = 0.9, 0.25


@dataclass
class Groups:
    """Each row's group. Groups grow as rows are tied together."""

    of_row: np.ndarray
    reasons: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)

    @property
    def firsts(self) -> np.ndarray:
        return np.sort(np.unique(self.of_row, return_index=True)[1])

    def tie(self, values: np.ndarray, reason: str, insist: bool = False) -> None:
        """Join the rows that have the same value. Without `insist`, no group grows too large."""
        codes, most = pd.factorize(values)[0], LARGEST_SHARE * len(values)
        shared = codes >= 0
        if not insist:  # so common a value stands for "unknown"
            shared &= np.bincount(codes + 1)[codes + 1] <= most
        joined = _join(self.of_row, codes, shared)
        if joined.max() == self.of_row.max():
            return
        allowed = max(most, int(np.bincount(self.of_row).max()))
        if not insist and np.bincount(joined).max() > allowed:
            self.refused.append(reason)
            return
        self.of_row = joined
        self.reasons.append(reason)

    def account(self) -> list[str]:
        notes, sizes = [], np.bincount(self.of_row)
        if self.reasons:
            notes.append(
                f"kept in one split: rows with {' or '.join(self.reasons)} "
                f"({sizes[sizes > 1].sum():,} rows in {np.sum(sizes > 1):,} groups)"
            )
        if self.refused:
            notes.append(
                "not kept in one split, since too many would be: rows with "
                f"{' or '.join(self.refused)}; --group decides"
            )
        return notes


def find_identifiers(
    columns: Sequence[Column], trusted: Collection[str], targets: np.ndarray, classes: int
) -> tuple[list[str], list[str]]:
    """The counters and the shared identifiers, among the columns that are not `trusted`."""
    suspects = [column for column in columns if column.name not in trusted]
    suspects = [c for c in suspects if c.is_whole or c.kind in ("categories", "text")]
    if not suspects:
        return [], []
    counters = [column.name for column in suspects if is_counter(column)]
    # Each thing must count once, or whatever describes it would seem to identify it.
    things = Groups(np.arange(len(targets)))
    rest = [column for column in columns if column.name not in counters]
    rest = [c for c in rest if c.kind != "text" or len(pd.unique(c.values)) < 0.9 * len(targets)]
    if rest and _repeats(patterns := _patterns(rest)) and _variety(rest) >= FINE:
        things.tie(patterns, "copies")
    shared, rows = [], things.firsts
    likeness = likeness_among(targets[rows], classes)
    for column in sorted(suspects, key=lambda column: -len(pd.unique(column.values))):
        if column.name in counters:
            continue
        once = column.rows(rows)
        is_copied_counter = things.reasons == ["copies"] and is_counter(once)
        if is_copied_counter or is_shared_identifier(once, likeness):
            shared.append(column.name)
            things.tie(column.values, column.name)
            rows = things.firsts
            likeness = likeness_among(targets[rows], classes)
    return counters, shared


def tie_copies(groups: Groups, inputs: Sequence[Column], targets: np.ndarray, sure: bool) -> None:
    """Tie the rows whose inputs are identical, unless the columns leave them little choice.

    Holding out a whole cell of a small cross-table would score a model on what it cannot know.
    With `sure`, only the rows that chance cannot have made identical are tied.
    """
    if not _repeats(patterns := _patterns(inputs)):
        return
    variety = _variety(inputs)
    if variety >= FINE or (variety > COARSE and not sure):
        groups.tie(patterns, "identical inputs")
        return
    # If every different row stands twice, or four times, the table was appended to itself.
    rows = pd.Series(pd.factorize(patterns + _hash(targets))[0])
    counts = np.bincount(rows)
    if len(counts) >= 8 and (times := np.gcd.reduce(counts)) > 1 and not sure:
        turn = rows.groupby(rows).cumcount() // times
        if counts.min() < counts.max():  # equal counts are a designed experiment's
            groups.tie((turn * len(counts) + rows).to_numpy(), "identical rows")


def _hash(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(np.nan_to_num(values + 0.0, nan=np.inf))


def _patterns(columns: Sequence[Column], random: np.random.Generator | None = None) -> np.ndarray:
    """A 64-bit hash of each row. With `random`, each column is shuffled on its own first."""
    total = np.zeros(len(columns[0].values), np.uint64)
    for column in columns:
        values = random.permutation(column.values) if random else column.values
        total = pd.util.hash_array(total) + _hash(values)
    return total


def _repeats(patterns: np.ndarray) -> bool:
    return len(pd.unique(patterns)) < len(patterns)


def _variety(columns: Sequence[Column]) -> float:
    patterns = _patterns(columns, np.random.default_rng(0))
    return len(pd.unique(patterns)) / len(patterns)


def _join(groups: np.ndarray, codes: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The connected parts of the graph that links each row's group to its code."""
    count = groups.max() + 1
    if count == len(groups):  # nothing was tied before
        return pd.factorize(np.where(shared, codes, -1 - groups))[0]
    from scipy.sparse import coo_array, csgraph

    size = count + codes.max() + 1
    links = np.ones(shared.sum(), bool), (groups[shared], count + codes[shared])
    _, parts = csgraph.connected_components(coo_array(links, (size, size)), directed=False)
    return pd.factorize(parts[groups])[0]
