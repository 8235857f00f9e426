"""Columns that name a row, or the person or thing that several rows describe.

As an input, a counter gives away the target of a sorted file, and a patient's number gives away
that of the patient's other rows. Both are known by their values.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxera.data.tables.columns import Column
from jaxera.data.tables.likeness import Likeness, in_order

FEWEST_VALUES = 10
MANY_VALUES = 20
MOST_STEPS_OF_A_SCALE = 120  # minutes, per cents and ages have fewer
YEARS = (1800, 2200)
ID = r"(?i:(.*[ _.-])?id)|.*[a-z]I[dD]"


def is_counter(column: Column) -> bool:
    """Whole numbers that hardly repeat, and are too orderly for a measurement."""
    if not column.is_whole:
        return False
    values = column.values[~np.isnan(column.values)]
    distinct = np.unique(values)
    if len(distinct) < max(FEWEST_VALUES - 1, 0.9 * len(values)):
        return False
    if _are_consecutive(distinct) or _is_called_an_id(column):
        return True
    from scipy.special import bdtr

    # A measurement lands on a value that is taken half as often as next to one.
    repeats, adjacent = len(values) - len(distinct), np.count_nonzero(np.diff(distinct) == 1)
    if bdtr(repeats, repeats + adjacent, 1 / 3) < 1e-3:
        return True
    # A file may be sorted by a measurement too, such as population, but that is seldom so even.
    rises = np.diff(values)
    is_sorted = max(np.mean(rises >= 0), np.mean(rises <= 0)) >= 0.95
    middle = (np.median(distinct) - distinct[0]) / np.ptp(distinct)
    return bool(is_sorted and 0.25 < middle < 0.75)


def is_shared_identifier(column: Column, likeness: Likeness) -> bool:
    """Whether the rows with one value describe one thing, and the value itself means nothing."""
    if not column.is_whole and column.kind not in ("categories", "text"):
        return False
    levels = _Levels(column, likeness)
    count = len(levels.distinct)
    outnumber_their_rows = count >= FEWEST_VALUES and count**2 >= len(column.values)
    if not outnumber_their_rows and count < MANY_VALUES:
        return False
    if _is_called_an_id(column):
        return True
    if count < 3 * likeness.classes:  # then they may be the classes under other names
        return False
    if column.is_whole:
        return levels.are_arbitrary_numbers()
    stems = {re.sub(r"\d+$", "#", label) for label in column.labels}  # such as P001 and P002
    if outnumber_their_rows:
        return len(stems) == 1 or levels.within >= 0.8
    return levels.within >= 0.98


@dataclass(frozen=True)
class _Levels:
    """The different values of a column, and how the targets go with them."""

    column: Column
    likeness: Likeness

    @cached_property
    def known(self) -> np.ndarray:
        return self.column.values[~np.isnan(self.column.values)]

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.unique(self.known)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row, the next by value, and whether their values are the same."""
        order = in_order(self.column.values)[: len(self.known)]
        return order[:-1], order[1:], np.diff(self.column.values[order]) == 0

    @cached_property
    def within(self) -> float:
        first, second, same = self.pairs
        return self.likeness.of(first[same], second[same])

    def are_arbitrary_numbers(self) -> bool:
        count, rises = len(self.distinct), np.diff(self.known)
        if count > 0.9 * len(self.known):
            return False
        first, second, same = self.pairs
        targets = self.likeness.targets
        sizes = np.unique_counts(self.known).counts
        are_even = np.mean(sizes == np.median(sizes)) >= 0.9
        in_runs = np.count_nonzero(rises) < 1.1 * count
        lowest = self.distinct[0]
        starts_round = lowest % 100 <= 1 and not YEARS[0] <= lowest <= YEARS[1]
        are_serial = _are_consecutive(self.distinct) and (starts_round or lowest > YEARS[1])
        settle_the_target = np.mean(targets[first[same]] == targets[second[same]]) >= 0.98
        is_no_scale = in_runs or (self.within and (are_even or count > MOST_STEPS_OF_A_SCALE))
        if are_serial and settle_the_target and is_no_scale:
            return True
        # In a measurement, rows with the next value are nearly as alike as those with the same.
        between = self.likeness.of(first[~same], second[~same], fewest=0)
        if between > max(0.6 * self.within, min(0.55, 2.5 / np.sqrt(count))):
            return False
        # A file sorted by a few brackets of income has serial numbers in runs too.
        if count**2 < len(self.known) and not are_even and self.within < 0.1:
            return False
        is_sorted = np.all(rises >= 0) or np.all(rises <= 0)
        # As in a panel sorted by person, whose target is only partly the person's own.
        by_luck = 4 / np.sqrt(max(min(count, same.sum()), 1))
        is_jagged = count > MOST_STEPS_OF_A_SCALE and self.within - between > max(0.1, by_luck)
        return bool(
            self.within >= 0.8
            or (in_runs and is_jagged)
            or (in_runs and (are_serial or (not is_sorted and sizes.mean() >= 2)))
            or (are_serial and are_even and count > MOST_STEPS_OF_A_SCALE / 2)
        )


def _are_consecutive(distinct: np.ndarray) -> bool:
    return bool(np.mean(np.diff(distinct) == 1) >= 0.8)


def _is_called_an_id(column: Column) -> bool:
    """Asked only of values that could be identifiers: random ones look like any large numbers."""
    return bool(re.fullmatch(ID, column.name))
