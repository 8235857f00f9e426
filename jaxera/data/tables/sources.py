"""Whatever a table comes as, as one DataFrame: files, DataFrames, arrays or `datasets` objects."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxera.data.tables.header import fold
from jaxera.data.tables.read import read_table
from jaxera.data.tables.values import listing
from jaxera.errors import InputError

SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {"valid": "validation", "val": "validation", "dev": "validation"}

# A path, a DataFrame, a dict of columns, an array, or a `datasets` Dataset or DatasetDict.
type Source = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | ArrayLike


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame  # with the target among its columns
    target: str
    parts: np.ndarray  # each row's place in SPLITS, ascending; 0 unless the source says otherwise
    notes: list[str]
    is_array: bool


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def gather(
    source: Source, target: str | ArrayLike, test_file: Source | None, header: bool | None
) -> Rows:
    parts: dict[str, Source] = {"train": source}
    notes: list[str] = []
    if _is_from_datasets(source, "DatasetDict"):
        parts, notes = _splits_of(source, target)
    if test_file is not None:
        parts["test"] = test_file
    if np.ndim(target) and (len(parts) > 1 or is_file(source)):
        raise InputError("the target of a file, or of several splits, is the name of a column")
    frames = {}
    for split, part in parts.items():
        frames[split], name = _as_frame(part, target, header)
    frame = frames["train"] if len(frames) == 1 else _stacked(frames)
    if is_file(source):
        notes.insert(0, f"file: {frame.attrs['layout']}")
    places = np.repeat([SPLITS.index(split) for split in frames], list(map(len, frames.values())))
    has_names = isinstance(source, pd.DataFrame | Mapping) or _is_from_datasets(source, "Dataset")
    return Rows(frame, name, places, notes, is_array=not (has_names or is_file(source)))


def _is_from_datasets(source: object, kind: str) -> bool:
    """Without importing that library, which is slow: a user who has its objects already did."""
    return "datasets" in sys.modules and isinstance(source, getattr(sys.modules["datasets"], kind))


def _splits_of(source: Any, target: str | ArrayLike) -> tuple[dict[str, Source], list[str]]:
    """A DatasetDict's labelled splits. If only one is held out, it is the one to test on."""
    named = {SPLIT_NAMES.get(str(name), str(name)): part for name, part in source.items()}
    if len(named) == 1:
        return {"train": named.popitem()[1]}, []
    if "train" not in named or len(named) < len(source) or set(named) - set(SPLITS):
        raise InputError(
            f"the splits are {listing(map(str, source))}; pass a DatasetDict of 'train' with "
            "'validation', 'test' or both"
        )
    held = [split for split in SPLITS[1:] if split in named]
    labelled = [split for split in held if _has_labels(named[split], str(target))]
    notes = [f"the {split} split has no targets" for split in held if split not in labelled]
    if labelled == ["validation"]:
        notes.append("the validation split serves as the test split")
        return {"train": named["train"], "test": named["validation"]}, notes
    return {split: named[split] for split in ("train", *labelled)}, notes


def _has_labels(dataset: Any, target: str) -> bool:
    """Benchmarks hide their test labels behind -1."""
    if target not in dataset.column_names:
        return True  # which a later message explains
    labels = dataset.select_columns(target).to_pandas()[target].dropna()
    return not labels.empty and not (labels == -1).all()


def _as_frame(source: Any, target: Any, header: bool | None) -> tuple[pd.DataFrame, str]:
    """With text for column names, and the target as one of them."""
    if is_file(source):
        return read_table(source, [str(target)], header=header), str(target)
    classes = {}
    if _is_from_datasets(source, "Dataset"):
        kinds = source.features.items()
        classes = {name: kind.names for name, kind in kinds if hasattr(kind, "names")}
        source = source.to_pandas()
    elif _is_from_datasets(source, "IterableDataset"):
        raise InputError("a Table needs all its rows; load the data set without streaming")
    elif not isinstance(source, pd.DataFrame | Mapping):
        source = np.asarray(source)
        if source.ndim not in (1, 2):
            raise InputError(f"the inputs need the shape [row, input], not {source.shape}")
    frame = pd.DataFrame(source).rename(columns=str).infer_objects()
    if frame.empty or frame.columns.has_duplicates:
        raise InputError("the table needs some rows, and a different name for each column")
    if np.ndim(target):
        if np.shape(target) not in ((len(frame),), (len(frame), 1)):
            raise InputError(f"{len(frame):,} rows need one target each, not {np.shape(target)}")
        labelled = isinstance(target, pd.Series) and isinstance(source, pd.DataFrame)
        if labelled and not target.index.equals(frame.index):
            raise InputError("the target's index differs from the inputs'; align them first")
        name = str(getattr(target, "name", None) or "target")
        if name in frame:
            raise InputError(f"the inputs hold a column '{name}' too; pass target='{name}'")
        frame[name], target = pd.Series(np.ravel(target), frame.index).infer_objects(), name
    frame = frame.reset_index(drop=True)
    frame.attrs = {"classes": classes}
    return frame, str(target)


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One under another, so that a category or a decimal mark means the same in each."""
    first, *_ = parts = list(frames.values())
    spellings = {fold(name): name for name in first}
    for place, (split, frame) in enumerate(list(frames.items())[1:], 1):
        frame = frame.rename(columns=lambda c: c if c in first else spellings.get(fold(c), c))
        if lacking := [name for name in first if name not in frame]:
            raise InputError(f"the {split} rows lack these columns: {listing(lacking)}")
        numbers = frame.index.astype("str") + f" of the {split} rows"
        parts[place] = frame[first.columns].set_axis(numbers)
    stacked = pd.concat(parts)
    stacked.attrs = first.attrs
    return stacked
