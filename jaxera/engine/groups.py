"""Sorts settings into groups that share one compilation."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax

from jaxera.data import Data
from jaxera.engine.describe import describe, digest, fields_of, own
from jaxera.engine.grid import Setting
from jaxera.engine.member import Recipe, Settings, draw_splits, length, with_fields
from jaxera.models import MLP

# These treat each weight alone, and leave a weight of zero with no gradient at zero.
ELEMENTWISE = (optax.adam, optax.adamw, optax.nadam, optax.sgd, optax.rmsprop, optax.adagrad)
# Below these sizes padding costs less than another compilation. Above, buckets double.
SMALLEST_WIDTH_BUCKET = 16
SMALLEST_ROW_BUCKET = 512


@dataclasses.dataclass(frozen=True)
class Group:
    recipe: Recipe
    shared: dict[str, Any]  # the data's arrays
    indices: np.ndarray  # of its settings in the grid
    settings: Settings  # their traced values, stacked in that order; the seeds are placeholders
    initial: Any = None  # the shapes of one member's variables, if they are given and not drawn

    def shapes(self) -> tuple[dict[str, Any], Settings]:
        """Of the shared data, and of one member's settings."""
        one = jax.tree.map(lambda values: values[0], self.settings)._replace(variables=self.initial)
        return jax.tree.map(shape_of, (self.shared, one))


def form_groups(grid: Sequence[Setting], precision: str, chunk: int, initial: Any) -> list[Group]:
    buckets = defaultdict(list)
    counts: dict[str, int] = {}
    for index, setting in enumerate(grid):
        data, arrays = split_arrays(setting.data)
        identity = digest([describe(data), [id(leaf) for leaf in jax.tree.leaves(arrays)]])
        if identity not in counts:
            counts[identity] = count_rows(data, arrays)
        count = counts[identity]
        if setting.batch_size is not None and setting.batch_size >= count:
            setting = dataclasses.replace(setting, batch_size=None)
        fixed, traced = separate(dataclasses.replace(setting, data=data), count, initial is None)
        key = (digest(describe(fixed)), *map(id, jax.tree.leaves(arrays)))
        buckets[key].append((index, fixed, traced, arrays))
    initial = jax.tree.map(lambda stacked: shape_of(stacked[0]), initial)
    return [form_group(entries, precision, chunk, initial) for entries in buckets.values()]


def is_plain(setting: Setting | Recipe) -> bool:
    """An MLP under a built-in loss, in which no example or unit affects another's share."""
    return (
        type(setting.model) is MLP and setting.loss is None and type(setting.data).loss is Data.loss
    )


def separate(setting: Setting, count: int, pad: bool) -> tuple[Setting, Settings]:
    """Split a setting into what must be fixed at compile time and what can be traced."""
    model, data = setting.model, setting.data
    rates = {
        name: np.asarray(value, float)
        for name, value in setting.hyperparameters.items()
        if isinstance(value, float | np.floating)
        or (name == "learning_rate" and np.isscalar(value))
    }
    model_values = {name: getattr(model, name) for name in getattr(model, "traced", ())}
    data_values = {name: getattr(data, name) for name in data.traced}
    blanks: dict[str, Any] = dict.fromkeys(model_values, 0)
    model = model.clone(**blanks)
    data = with_fields(data, dict.fromkeys(data_values, 0))

    units = None
    # A user's metric might read the weights, and would then count the padding.
    built_in_metrics = setting.metrics is None and not own(type(data).metrics)
    paddable = is_plain(setting) and built_in_metrics and setting.optimizer in ELEMENTWISE
    if pad and paddable and isinstance(model, MLP) and model.hidden and model.depth:
        units = model.hidden
        model = model.clone(hidden=bucket(units, SMALLEST_WIDTH_BUCKET))
    built_in_loss = setting.loss is None and not own(type(data).loss)
    if (size := data.size_field) and built_in_loss and built_in_metrics:
        # A stand-in of zero or less marks the bucket; `form_group` puts the real size in.
        if setting.batch_size is not None:  # a step costs the same whatever the size
            data = with_fields(data, {size: 0})
        elif is_plain(setting):
            data = with_fields(data, {size: -bucket(count, SMALLEST_ROW_BUCKET)})

    options = {k: v for k, v in setting.hyperparameters.items() if k not in rates}
    fixed = dataclasses.replace(setting, model=model, data=data, hyperparameters=options)
    return fixed, Settings(np.uint32(0), count, units, rates, model_values, data_values)  # type: ignore[arg-type]


def form_group(entries: Sequence[Any], precision: str, chunk: int, initial: Any) -> Group:
    """Pad only as far as the group's largest member needs."""
    indices, fixed, traced, arrays = zip(*entries, strict=True)
    settings = jax.tree.map(lambda *values: np.array(values), *traced)
    parts = fields_of(fixed[0])
    parts["options"] = parts.pop("hyperparameters")
    if settings.units is not None:
        parts["model"] = parts["model"].clone(hidden=int(settings.units.max()))
    if (field := parts["data"].size_field) and getattr(parts["data"], field) <= 0:
        parts["data"] = with_fields(parts["data"], {field: int(settings.train_rows.max())})
    recipe = Recipe(digest(describe(parts)), **parts, precision=precision, chunk=chunk)
    return Group(recipe, arrays[0], np.array(indices), settings, initial)


def shape_of(value: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(value.shape, jax.dtypes.canonicalize_dtype(value.dtype))


def bucket(size: int, smallest: int) -> int:
    return max(smallest, 1 << (int(size) - 1).bit_length())


def split_arrays(data: Data) -> tuple[Data, dict[str, Any]]:
    """Take out the fields that hold arrays, which would otherwise be compiled in as constants."""
    arrays = {
        name: value
        for name, value in fields_of(data).items()
        if (leaves := jax.tree.leaves(value)) and all(map(is_numeric_array, leaves))
    }
    return with_fields(data, dict.fromkeys(arrays)), arrays


def is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | jax.Array) and value.dtype.kind not in "OUSM"


def count_rows(data: Data, arrays: dict[str, Any]) -> int:
    if data.size_field:
        return getattr(data, data.size_field)

    def splits(arrays: dict[str, Any]) -> Any:
        return draw_splits(with_fields(data, arrays), jax.random.key(0))

    return length(jax.eval_shape(splits, arrays)["train"])
