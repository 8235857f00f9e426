"""Numbers, however they were typed: with either decimal mark, thousands, units or brackets."""

from collections.abc import Collection, Iterable, Mapping
from itertools import batched
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxera.data.tables.dates import is_dates, is_times
from jaxera.data.tables.values import CellError, by_row, filled, is_nested, mostly, sample

Decimal = Literal[".", ","]
SPELLINGS = {
    ".": r"[+-]?(([1-9]\d{0,2}([, ']\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?",
    ",": r"[+-]?(([1-9]\d{0,2}([. ']\d{3})+|\d+)(,\d*)?|,\d+)(e[+-]?\d+)?",
}
NUMBER_LIKE = r"[(+\-$€£¥ ]*[\d.,' ]*\d(e[+-]?\d+)?[)-]?"
UNIT = r"[$€£¥] ?| ?[%$€£¥]$| [^\d\s]+$"
_TEXT = pd.StringDtype(na_value=np.nan)
_EMPTY, _GAP = (pa.scalar(text, pa.large_string()) for text in ("", None))


class Parsed(NamedTuple):
    values: np.ndarray  # float64 [row], NaN for a gap or a stray
    strays: np.ndarray  # which cells hold something else than a finite number


def parse_columns(
    frame: pd.DataFrame, names: Iterable[str], decimal: Decimal | None
) -> dict[str, Parsed]:
    """Those of the columns that mostly hold numbers. One column's decimal mark speaks for all."""
    every = {name: frame[name] for name in names}
    tried = {name: _plain(x) for name, x in every.items() if isinstance(x.dtype, pd.StringDtype)}
    plain = {name: values for name, values in tried.items() if values is not None}
    columns = {name: x for name, x in every.items() if name in plain or _is_numbers(x)}
    decimal = decimal or _decimal_mark(columns, plain)
    # Semicolons come from places that write 1.234 for a thousand and more.
    trust_points = "semicolons" not in frame.attrs.get("layout", "")
    parsed = {}
    for name, column in columns.items():
        mark = decimal
        if not mark and trust_points:
            is_text = name not in plain and pd.api.types.is_string_dtype(column)
            mark = None if is_text and column.str.contains(",").any() else "."
        is_read = mark == "." and name in plain
        parsed[name] = _finite(plain[name]) if is_read else _parse(column, mark)
    return parsed


def _is_numbers(column: pd.Series) -> bool:
    if pd.api.types.is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if is_nested(column):
        return False
    if pd.api.types.is_numeric_dtype(column) or _plain(sample(column)) is not None:
        return True
    like = mostly(column, rf"{NUMBER_LIKE}( ?[%$€£¥]| [^\d\s]+)?")
    return like and not is_dates(column) and not is_times(column)


def _decimal_mark(columns: Mapping[str, pd.Series], plain: Collection[str]) -> Decimal | None:
    """The mark that these columns' numbers prove, if they prove one: 1,234 proves nothing."""
    proved = _proved_marks([x for name, x in columns.items() if name not in plain])
    for some in batched(plain, 64):  # these can prove only the point, and the first few mostly do
        if "." not in proved:
            proved |= _proved_marks([columns[name] for name in some])
    return proved.pop() if len(proved) == 1 else None


def _proved_marks(columns: Iterable[pd.Series]) -> set[Decimal]:
    texts = [sample(column) for column in columns if not pd.api.types.is_numeric_dtype(column)]
    if not texts:
        return set()
    cells = pd.concat(texts).astype("str")
    # Whole numbers prove nothing, and a wide table may have millions.
    cells = filled(cells[cells.str.contains(r"[^\d-]")]).str.replace(UNIT, "", regex=True)
    point, comma = (cells.str.fullmatch(spelling) for spelling in SPELLINGS.values())
    proofs: dict[Decimal, pd.Series] = {".": point & ~comma, ",": comma & ~point}
    return {mark for mark, proves in proofs.items() if proves.any()}


def _parse(column: pd.Series, decimal: Decimal | None) -> Parsed:
    """With no `decimal`, a cell that reads two ways is refused."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
    elif decimal != "." or (values := _plain(column)) is None:
        return Parsed(*by_row(_spelt(column, decimal), column))
    return _finite(values)


def _finite(values: np.ndarray) -> Parsed:
    infinite = np.isinf(values)
    return Parsed(np.where(infinite, np.nan, values) if infinite.any() else values, infinite)


def _plain(column: pd.Series) -> np.ndarray | None:
    """Most columns are written as a program would, and need none of the slower patterns."""
    try:
        cells = pa.array(column.array.astype(_TEXT, copy=False), pa.large_string())
        return np.asarray(pc.if_else(pc.equal(cells, _EMPTY), _GAP, cells).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _spelt(column: pd.Series, decimal: Decimal | None) -> pd.Series:
    """The value of each filled cell, or NaN."""
    cells = filled(column)
    if decimal == "." and (plain := _plain(cells)) is not None:
        return pd.Series(plain, cells.index)
    units = cells[cells.str.contains(r"\d")].str.replace(r"[\d.,' ()+-]", "", regex=True)
    if units[units != ""].nunique() == 1:  # all in one unit, such as $ or kg
        cells = cells.str.replace(UNIT, "", regex=True)
    cells = cells.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # accountants' negatives
    cells = cells.str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    fits = {mark: cells.str.fullmatch(SPELLINGS[mark]) for mark in decimal or SPELLINGS}
    mark = max(fits, key=lambda mark: fits[mark].sum())
    marked = cells.str.contains("[.,]") & fits[mark]
    if decimal is None and marked.any() and fits["."].equals(fits[","]):
        raise CellError(column, marked, "reads two ways; pass --decimal . or --decimal ,")
    digits = cells.where(fits[mark]).str.replace(f"[^\\de+{mark}-]", "", regex=True)
    return pd.Series(_plain(digits.str.replace(",", ".")), cells.index)
