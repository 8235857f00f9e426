"""Rows of text cells, from delimited files and workbooks."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxera.errors import InputError

type Row = list[str]
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
PREVIEW_ROWS = 50
QUOTED_CELL = re.compile(rb'(?<![^\t\r\n]) *"((?:[^"]|"")*+)"(?![^\t\r\n])')
# What spreadsheets save. Among all encodings, a table has too few words to tell which it is in.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Body(NamedTuple):
    """The rows under a header, without the empty ones."""

    numbers: Sequence[int] | np.ndarray  # as the user sees them
    columns: list[Any]  # Arrow's arrays of trimmed text


def read_utf8(path: Path) -> bytes:
    """The file's text as UTF-8, which takes the least memory."""
    # With no sample to judge by, the first encoding that fits wins. Judged by one, a table in
    # UTF-8 can pass for Windows-1252.
    text = charset_normalizer.from_path(
        path, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if text is None:
        raise InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as 'CSV UTF-8'"
        )
    return str(text).encode()


def lines_of(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def preview(content: bytes, separator: str) -> list[Row]:
    """The first lines, split leniently, since the separator may be the wrong one."""
    lines = list(islice(lines_of(content), PREVIEW_ROWS))
    rows: list[Row] = []
    with suppress(csv.Error):  # under the wrong separator, a long line is one oversized cell
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return rows


def delimited_rows(path: Path, content: bytes, separator: str) -> Iterator[Row]:
    plain = separator == "\t" and _quotes_are_text(content)
    with lines_of(content) as file:
        reader = csv.reader(
            file,
            delimiter=separator,
            quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        line = 0
        try:
            for row in reader:
                yield row
                line = reader.line_num
        except csv.Error as error:
            raise InputError(
                f'{path}, line {line + 1}: a quotation mark (") is not closed at the end of its '
                f"cell ({error})"
            ) from None


def regular_body(content: bytes, separator: str, above: int, width: int) -> Body | None:
    """Arrow is many times as quick, but names no bad row and forgives stray quotation marks.

    So it reads only a file that has no quotation marks, and rows of one width.
    """
    if separator == " " or b'"' in content:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(skip_rows=above, column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    columns, filled = table.columns, np.zeros(len(table), bool)
    del table
    for place, column in enumerate(columns):
        columns[place] = pc.utf8_trim_whitespace(column)
        if not filled.all():
            filled |= np.asarray(pc.not_equal(columns[place], ""))
    kept = columns if filled.all() else [column.filter(filled) for column in columns]
    return Body(above + 1 + np.flatnonzero(filled), kept)


def _quotes_are_text(content: bytes) -> bool:
    """Corpora such as SNLI's never quote a cell, while a spreadsheet's tab-separated export does.

    In an export, every quotation mark belongs to a quoted cell, and no cell swallows rows.
    """
    if b'"' not in content:
        return False
    end = 0
    for cell in QUOTED_CELL.finditer(content):
        if b'"' in content[end : cell.start()] or (b"\t" in cell[1] and b"\n" in cell[1]):
            return True
        end = cell.end()
    return b'"' in content[end:]


def sheets(path: Path) -> dict[str, list[Row]]:
    import pandas as pd

    book = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    return {name: sheet.fillna("").to_numpy().tolist() for name, sheet in book.items()}
