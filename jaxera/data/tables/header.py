"""Which row names the columns, whether any does, and the cells under it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxera.data.tables.cells import PREVIEW_ROWS, Body, Row
from jaxera.data.tables.values import NO_NUMBER
from jaxera.errors import InputError

BATCH_ROWS = 128  # so few that they are freed before the garbage collector has to look at them
NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?\.?", re.IGNORECASE)


class Header(NamedTuple):
    """Of several ways to read a file, the greatest of these is the likeliest."""

    is_named: bool = False  # whether it has one of the expected names
    rows_as_wide: int = 0  # how many of the first rows have as many cells, if that is over one
    filled: int = 0
    place: int = 0


def fold(name: object) -> str:
    """A name without its case, spaces, joiners and quotes, so `Gold label` is `gold_label`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name)).casefold().strip("'"))


def find_header(rows: list[Row], names: set[str]) -> Header:
    """A title, or a note on the export, fills at most half as many cells as the table does."""
    rows = rows[:PREVIEW_ROWS]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wide = [place for place, count in enumerate(filled) if 2 * count > max(filled)]
    if not wide:
        return Header()
    # A row of data may hold the name too, but it fills no more cells than the header above it.
    fuller = [place for place in wide[1:] if filled[place] > max(filled[:place])]
    named = [place for place in [wide[0], *fuller] if names & set(map(fold, rows[place]))]
    place = (named or wide)[0]
    as_wide = sum(len(row) == len(rows[place]) > 1 for row in rows[place:])
    return Header(bool(named), as_wide, filled[place], place)


def under_header(
    path: Path,
    rows: Iterable[Row],
    place: int,
    names: set[str],
    has_header: bool | None,
    ragged: str = "",
    read_at_once: Callable[[int, int], Body | None] | None = None,
) -> pd.DataFrame:
    """With no header, the columns are named 1, 2, 3 and so on.

    `read_at_once` is a quicker way to the cells, given how many rows lie above and how many across.
    """
    numbered: Iterator[tuple[int, Row]] = islice(enumerate(rows, 1), place, None)
    first = list(islice(numbered, PREVIEW_ROWS))
    if not first or not any(header := [name.strip() for name in first[0][1]]):
        raise InputError(f"{path} is empty")
    if has_header is None and _looks_like_data(header, [row for _, row in first[1:]]):
        raise InputError(
            f"the header of {path} seems to be missing: row {first[0][0]} "
            f"({', '.join(header):.60}) looks like the rows below it. Pass --header no, and name "
            f"the columns by their place from 1 to {len(header)}; or else --header yes"
        )
    if has_header is False:
        header, numbered = [str(n) for n in range(1, len(header) + 1)], chain(first, numbered)
    else:
        header, numbered = _told_apart(path, header, names), chain(first[1:], numbered)
    above = place + (has_header is not False)
    body = read_at_once and read_at_once(above, len(header))
    numbers, cells = body or _read_by_row(path, numbered, header, ragged)
    columns = {}
    for position, (name, column) in enumerate(zip(header, cells, strict=True)):
        if name or pc.any(pc.not_equal(column, "")).as_py():
            columns[name or f"unnamed column {position + 1}"] = column
    return pa.table(columns).to_pandas().set_axis(numbers)


def _read_by_row(path: Path, numbered: Iterator[tuple[int, Row]], header: Row, ragged: str) -> Body:
    numbers, batches, width = [], [], len(header)
    while batch := list(islice(numbered, BATCH_ROWS)):
        batch = [(number, row) for number, row in batch if any(map(str.strip, row))]
        numbers += [number for number, _ in batch]
        even = [
            row if len(row) == width else _fit(row, header, ragged, f"{path}, row {number}")
            for number, row in batch
        ]
        batches.append(pa.array(chain.from_iterable(even), pa.large_string()))
    body = pa.chunked_array(batches, pa.large_string()).combine_chunks()
    batches.clear()
    return Body(numbers, [pc.utf8_trim_whitespace(body[first::width]) for first in range(width)])


def _looks_like_data(header: Row, rows: list[Row]) -> bool:
    """Numbers over numbers, or a value that its column repeats, and no word over numbers."""
    rows = [row for row in rows if len(row) == len(header)]
    numbers = [float(cell) for cell in header if re.fullmatch(r"\d+(\.\d+)?", cell)]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    counts_up = len(steps) == 1 and min(steps) > 0 and (len(numbers) > 3 or numbers[:2] == [0, 1])
    if counts_up or not rows:  # years, wavelengths, or the names that pandas gives to an array
        return False
    alike = unlike = 0
    for name, cells in zip(header, zip(*rows, strict=True), strict=True):
        values = [cell.strip() for cell in cells if cell.strip().lower() not in NO_NUMBER]
        if name.lower() in NO_NUMBER or not values:
            continue
        if 2 * sum(bool(NUMBER.fullmatch(value)) for value in values) > len(values):
            if not NUMBER.fullmatch(name):
                return False
            alike += 1
        elif name in values:
            alike += 1
        elif 4 * len(set(values)) <= len(values):  # a few categories, and this is none of them
            unlike += 1
    is_ascending = len(numbers) > 3 and min(steps) > 0
    return alike > unlike and not (unlike and is_ascending) and 2 * alike >= len(header)


def _told_apart(path: Path, header: Row, names: set[str]) -> Row:
    """A name that repeats gets its column's place, unless it is one that the caller needs."""
    counts = Counter(filter(None, header))
    for name, count in counts.items():
        if count > 1 and fold(name) in names:
            raise InputError(f"{path} has {count} columns named '{name}'; rename or remove one")
    return [
        f"{name} (column {place})" if counts[name] > 1 else name
        for place, name in enumerate(header, 1)
    ]


def _fit(row: Row, header: Row, ragged: str, where: str) -> Row:
    """Bring a row to the header's width, where that cannot put a value under the wrong name."""
    width = len(header)
    if ragged and ragged in header and len(row) > header.index(ragged):
        return [*(row[:-1] + [""] * width)[: width - 1], row[-1]]
    if not any(map(str.strip, row[width:] + header[len(row) :])):
        return (row + [""] * width)[:width]
    hint = "; put quotes around a value that holds the separator" if len(row) > width else ""
    raise InputError(f"{where} has {len(row)} cells, but the header has {width}{hint}")
