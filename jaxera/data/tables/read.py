"""The one reader of users' files: CSV, TSV, JSON Lines, Parquet and xlsx."""

import csv
import json
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from jaxera.data.tables import cells
from jaxera.data.tables.cells import SEPARATORS
from jaxera.data.tables.header import find_header, fold, under_header
from jaxera.errors import InputError

SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".txt")


def read_table(
    path: str | Path, expect: Collection[str], ragged: str = "", header: bool | None = None
) -> pd.DataFrame:
    """Read a file's cells, indexed by row number as the user sees it. Empty rows are left out.

    Text stays text: only the caller knows whether `N/A` is a sentence or a missing number.
    `attrs["layout"]` says how the file was read, and `attrs["classes"]` has any names that the
    file gives to a column's numbers. `attrs["first_row"]` numbers the row below a header.

    Args:
        path: The file.
        expect: Names of which the header should have one.
        ragged: A column that may hold several cells, before the last column.
        header: Whether there is one. By default there must be, and a row of data is refused.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is a folder" if path.is_dir() else f"there is no file {path}")
    names = {fold(name) for name in expect}
    try:
        match path.suffix.lower():
            case ".parquet" | ".pq":
                frame = _read_parquet(path)
            case ".jsonl" | ".ndjson" | ".json":
                frame = _read_records(path)
            case ".xlsx" | ".xlsm":
                frame = _read_workbook(path, names, header)
            case ".xls" | ".ods" | ".numbers" | ".zip" | ".gz":
                raise InputError(f"cannot read {path}; save it as CSV, Parquet or xlsx")
            case _:
                frame = _read_delimited(path, names, header, ragged)
    except (pa.ArrowException, BadZipFile, ParseError, csv.Error) as error:
        raise InputError(f"{path} is damaged, or is not a {path.suffix} file: {error}") from None
    if frame.empty:
        raise InputError(f"{path} has no rows of data")
    return frame


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    table = pq.read_table(path)
    frame = table.to_pandas()
    frame = frame.reset_index(drop=not any(frame.index.names))
    frame.index += 1
    notes = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    features = notes.get("info", {}).get("features", {})
    classes = {name: kind["names"] for name, kind in features.items() if "names" in kind}
    frame.attrs = {"layout": "Parquet", "classes": classes}
    return frame


def _read_records(path: Path) -> pd.DataFrame:
    records = {}
    for number, record in _numbered_records(path):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: expected a JSON object, not {record!r:.40}")
        records[number] = {key.strip(): value for key, value in record.items()}
    frame = pd.DataFrame(list(records.values()), index=list(records))
    frame.attrs = {"layout": "JSON records"}
    return frame


def _numbered_records(path: Path) -> Iterator[tuple[int, object]]:
    with cells.lines_of(cells.read_utf8(path)) as file:
        for number, line in enumerate(file, 1):
            try:
                if line.lstrip().startswith("["):  # one array, rather than a record on each line
                    yield from enumerate(json.loads(line + file.read()), number)
                elif line.strip():
                    yield number, json.loads(line.rstrip())
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{path}, line {number + error.lineno - 1}: not JSON Lines ({error.msg})"
                ) from None


def _read_workbook(path: Path, names: set[str], header: bool | None) -> pd.DataFrame:
    try:
        sheets = cells.sheets(path)
    except KeyError as error:  # a zip archive without a workbook's parts
        raise BadZipFile(*error.args) from None
    found = {name: find_header(rows, names) for name, rows in sheets.items()}
    name = max(sheets, key=lambda name: found[name].is_named or found[name].rows_as_wide / 100)
    frame = under_header(path, sheets[name], found[name].place, names, header)
    frame.attrs = {"layout": f"sheet '{name}'", "first_row": found[name].place + 2}
    return frame


def _read_delimited(path: Path, names: set[str], header: bool | None, ragged: str) -> pd.DataFrame:
    content = cells.read_utf8(path)
    found = {mark: find_header(cells.preview(content, mark), names) for mark in SEPARATORS}
    if any(found[mark].filled > 1 for mark in SEPARATORS if mark != " "):
        del found[" "]  # then spaces lie between words
    separator = max(found, key=lambda mark: found[mark][:-1])
    rows = cells.delimited_rows(path, content, separator)
    at_once = partial(cells.regular_body, content, separator)
    frame = under_header(path, rows, found[separator].place, names, header, ragged, at_once)
    frame.attrs = {"layout": f"separated by {SEPARATORS[separator]}"}
    frame.attrs["first_row"] = found[separator].place + 2
    return frame
