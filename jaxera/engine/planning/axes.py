"""From `over=` to axes whose values have labels."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

from jaxera.errors import InputError, require_count

MOST_SETTINGS = 100_000
WHOLE = ("setting", "arm")  # the names of an axis whose values each set several things
GIVEN = ("start", "mask")  # the arguments that hold arrays for each seed

type Over = Mapping[str, Any] | Sequence[Mapping[str, Any]]
type Axes = dict[str, dict[Any, Any]]  # axis name -> label -> value


class Whole(dict[str, Any]):
    """One value of an axis of whole settings."""


def read_axes(over: Over | None) -> Axes:
    if not isinstance(over, Mapping):
        over = {} if over is None or (isinstance(over, list) and not over) else {"setting": over}
        if over and not _are_settings(over["setting"]):
            raise InputError(
                "over must be a dict of axes, as in {'hidden': [4, 8]}, "
                "or a list of settings, as in [{'hidden': 4}, {'hidden': 8}]"
            )
    axes = {
        name: label_settings(values)
        if name in WHOLE and _are_settings(values)
        else _label_values(name, values)
        for name, values in over.items()
    }
    require_count("the number of settings", math.prod(map(len, axes.values())), most=MOST_SETTINGS)
    names = Counter([*axes, *(name for axis in axes.values() for name in _names_set_by(axis))])
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{twice[0]!r} is set both by an axis and by a list of settings")
    return axes


def _label_values(name: str, values: Any) -> dict[Any, Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or not (listed := list(values)):
        raise InputError(f"the axis {name!r} needs a list of values, not {values!r}")
    labels = list(map(_plain, listed))
    chosen = list(values.values()) if isinstance(values, Mapping) else labels
    if name in GIVEN and not isinstance(values, Mapping):  # arrays make no names
        labels = list(range(len(listed)))
    if not all(isinstance(label, Real) for label in labels):
        labels = [getattr(label, "__name__", str(label)) for label in labels]
    if len(set(labels)) < len(labels):
        raise InputError(f"the axis {name!r} repeats a value or a name: {labels}")
    return dict(zip(labels, chosen, strict=True))


def label_settings(settings: Any) -> dict[Any, Whole]:
    """Unless a dict names them, each is labelled with its values."""
    listed = settings.values() if isinstance(settings, Mapping) else settings
    wholes = [Whole({name: _plain(value) for name, value in one.items()}) for one in listed]
    if isinstance(settings, Mapping):
        return _label_values("setting", dict(zip(settings, wholes, strict=True)))
    labels = [_label_of(whole) for whole in wholes]
    counts, labelled = Counter(labels), {}
    for place, (label, whole) in enumerate(zip(labels, wholes, strict=True)):
        if counts[label] > 1 and all(map(_is_spelt_out, whole.values())):
            raise InputError(f"the list of settings repeats {label}")
        labelled[f"{label} ({place})" if counts[label] > 1 else label] = whole
    return labelled


def _label_of(setting: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_written(value)}" for name, value in setting.items()) or "default"


def values_at(axes: Axes, point: Sequence[Any]) -> dict[str, Any]:
    """What one value of each axis sets."""
    values: dict[str, Any] = {}
    for name, value in zip(axes, point, strict=True):
        values |= value if isinstance(value, Whole) else {name: value}
    return values


def columns_of(axes: Axes) -> list[Any]:
    """[name, axis, values] for all that whole settings set, as JSON. None is a missing number."""
    columns = []
    for axis, settings in axes.items():
        for name in _names_set_by(settings):
            values = [setting.get(name) for setting in settings.values()]
            if not all(x is None or (isinstance(x, Real) and math.isfinite(x)) for x in values):
                values = [_written(one[name]) if name in one else "" for one in settings.values()]
            columns.append([name, axis, values])
    return columns


def _names_set_by(axis: Mapping[Any, Any]) -> list[str]:
    return list({name: 0 for one in axis.values() if isinstance(one, Whole) for name in one})


def _are_settings(values: Any) -> bool:
    listed = list(values.values()) if isinstance(values, Mapping) else values
    return (
        isinstance(listed, list | tuple)
        and bool(listed)
        and all(isinstance(one, Mapping) for one in listed)
    )


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else value


def _is_spelt_out(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_spelt_out, value))
    return value is None or isinstance(value, Real | str)


def _written(value: Any) -> str:
    """The same in every process, which the `repr` of a function or a model is not."""
    if isinstance(value, partial):
        return _written(value.func)
    return str(value) if _is_spelt_out(value) else getattr(value, "__name__", type(value).__name__)
