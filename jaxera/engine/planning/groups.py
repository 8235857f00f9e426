"""Sorts settings into groups that share one compilation."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxera.data.contract import Data
from jaxera.data.scales import Sharing
from jaxera.engine.member import Recipe, Varying, length, with_fields
from jaxera.engine.planning import padding
from jaxera.engine.planning.axes import GIVEN
from jaxera.engine.planning.describe import (
    describe,
    digest,
    fields_of,
    identity,
    identity_of_copy,
    is_opaque,
)
from jaxera.engine.planning.fingerprints import Fingerprint
from jaxera.engine.planning.grid import Setting
from jaxera.engine.planning.probes import probe_model, untraceable
from jaxera.engine.planning.sharing import shared_splits
from jaxera.engine.planning.sources import Source, arrays_of, source_of, splits_of, traced_values
from jaxera.models.mlp import MLP
from jaxera.models.trees import PyTree
from jaxera.stats.variance import DRAWS

# Built-in recipes whose optimisers are known to take their hyperparameters traced.
_traceable: set[Hashable] = set()


@dataclasses.dataclass(frozen=True)
class Group:
    recipe: Recipe
    shared: dict[str, Any]  # the data's arrays
    indices: np.ndarray  # of its settings in the grid
    varying: Varying  # their traced values, stacked in that order; the seeds are placeholders
    initial: PyTree = None  # the shapes of one member's variables, if they are given and not drawn
    programs: tuple[Fingerprint, ...] = ()  # empty if no part of the recipe is a user's own
    mask: PyTree = None  # the shapes of one member's mask, if it has one
    sharing: Mapping[str, Sharing] = dataclasses.field(default_factory=dict)  # of rows, by split
    steps: int | None = None  # the most that any member takes, once that is known

    def shapes(self) -> tuple[dict[str, Any], Varying]:
        """Of the shared data, and of one member's traced values."""
        return self._shapes

    @cached_property
    def _shapes(self) -> tuple[dict[str, Any], Varying]:
        one = jax.tree.map(lambda values: values[0], self.varying)
        one = one._replace(variables=self.initial, mask=self.mask)
        return jax.tree.map(abstract, (self.shared, one))


class _Entry(NamedTuple):
    """One setting, taken apart."""

    fixed: Setting  # with blanks in place of the traced values and the padded sizes
    width_bucket: int | None  # None if the width is not padded
    row_bucket: int | None
    traced: Varying
    shared: dict[str, Any]

    def key(self) -> Hashable:
        parts = fields_of(self.fixed)
        copies = identity_of_copy(parts.pop("model")), identity_of_copy(parts.pop("data"))
        buckets = self.width_bucket, self.row_bucket
        arrays = map(id, jax.tree.leaves(self.shared))
        return copies, identity(parts), buckets, tuple(self.traced.hyperparameters), *arrays


def form_groups(
    grid: Sequence[Setting], precision: str, chunk: int, shuffle: bool = False
) -> list[Group]:
    """A group's settings all have a `start` or none has, and likewise a `mask`."""
    with jax.default_matmul_precision(precision):
        return _Sorter(grid, precision, chunk, shuffle).groups(range(len(grid)), set())


@dataclasses.dataclass
class _Sorter:
    grid: Sequence[Setting]
    precision: str
    chunk: int
    shuffle: bool
    sources: dict[Hashable, Source] = dataclasses.field(default_factory=dict)

    def groups(self, indices: Collection[int], fixed: set[str]) -> list[Group]:
        """`fixed` names the hyperparameters that are compiled in, once for each value."""
        alike: dict[Hashable, dict[int, _Entry]] = defaultdict(dict)
        for index in indices:
            entry = self._separate(self.grid[index], fixed)
            alike[entry.key()][index] = entry
        groups = []
        for entries in alike.values():
            group, more = self._identify(self._join(entries))
            groups += self.groups(entries, fixed | more) if more else [self._with_sharing(group)]
        return groups

    def _separate(self, setting: Setting, fixed: set[str]) -> _Entry:
        """Split a setting into what must be fixed at compile time and what can be traced."""
        model, data = setting.model, setting.data
        shared, data_values = arrays_of(data), traced_values(data)
        rows = self._count_rows(data, shared | data_values)
        batch_size = setting.batch_size if (setting.batch_size or rows) < rows else None
        rates = {
            name: np.asarray(value, float)
            for name, value in setting.hyperparameters.items()
            if _is_rate(name, value) and name not in fixed
        }
        options = {name: x for name, x in setting.hyperparameters.items() if name not in rates}
        model_values = {name: getattr(model, name) for name in getattr(model, "traced", ())}
        model_blanks: dict[str, Any] = dict.fromkeys(model_values, 0)
        data_blanks = dict.fromkeys(shared) | dict.fromkeys(data_values, 0)

        units = width_bucket = row_bucket = None
        has_width = isinstance(model, MLP) and model.hidden and model.depth
        given = {name: getattr(setting, name) is not None for name in GIVEN}
        if has_width and not any(given.values()) and padding.may_pad_width(setting):
            units = fields_of(model)["hidden"]
            width_bucket = padding.bucket(units, padding.SMALLEST_WIDTH_BUCKET)
            model_blanks["hidden"] = 0
        if data.size_field and padding.may_pad_rows(setting, full_batch=batch_size is None):
            # A minibatch costs the same however many rows it is drawn from.
            row_bucket = 0 if batch_size else padding.bucket(rows, padding.SMALLEST_ROW_BUCKET)
            data_blanks[data.size_field] = 0

        blanked = dataclasses.replace(
            setting,
            model=model.clone(**model_blanks),
            data=with_fields(data, data_blanks),
            hyperparameters=options,
            batch_size=batch_size,
            **dict.fromkeys(DRAWS) | given,  # type: ignore[arg-type]
        )
        traced = Varying(np.uint32(0), rows, units, rates, model_values, data_values)  # type: ignore[arg-type]
        draws: Any = np.array([getattr(setting, name) or 0 for name in DRAWS], np.uint32)
        return _Entry(blanked, width_bucket, row_bucket, traced._replace(draws=draws), shared)

    def _join(self, entries: Mapping[int, _Entry]) -> Group:
        """Pad only as far as the group's largest member needs."""
        first, *_ = members = list(entries.values())
        varying = jax.tree.map(lambda *values: np.array(values), *(one.traced for one in members))
        if not varying.draws.any():
            varying = varying._replace(draws=None)
        parts = {k: x for k, x in fields_of(first.fixed).items() if k not in (*DRAWS, *GIVEN)}
        parts["shuffle"] = self.shuffle and parts["batch_size"] is not None
        parts["options"] = parts.pop("hyperparameters")
        if first.width_bucket is not None:
            parts["model"] = parts["model"].clone(hidden=int(varying.units.max()))
        if first.row_bucket is not None:
            largest = {parts["data"].size_field: int(varying.train_rows.max())}
            parts["data"] = with_fields(parts["data"], largest)
        recipe = Recipe("", **parts, precision=self.precision, chunk=self.chunk)
        return Group(recipe, first.shared, np.array(list(entries)), varying)

    def _identify(self, group: Group) -> tuple[Group, set[str]]:
        """Give the recipe its digest, or name hyperparameters that turn out to be untraceable."""
        recipe, (shared, varying) = group.recipe, group.shapes()
        optimiser = describe([recipe.optimizer, recipe.options, list(varying.hyperparameters)])
        parts = [describe([recipe.model, recipe.data, recipe.loss, recipe.metrics]), optimiser]
        usual = recipe.optimizer in padding.ELEMENTWISE and not is_opaque(optimiser)
        opaque, name = is_opaque(parts), digest(parts)
        if not opaque and (usual or name in _traceable):
            return _named(group, name), set()

        source = self._source(recipe.data, values := shared | varying.data)
        splits = splits_of.eval_shape(source, values, np.uint32(0))
        model, variables = probe_model(recipe, shared, varying, splits)
        programs = [model, *filter(None, [source.program])]
        if not usual:
            rates = {key: float(x[0]) for key, x in group.varying.hyperparameters.items()}
            fixed, program = untraceable(recipe, rates, variables["params"])
            if fixed:
                return group, fixed
            programs.append(program)
            optimiser = program.digest
        if not opaque:
            _traceable.add(name)
            return _named(group, name), set()
        return _named(group, digest([source.digest, model.digest, optimiser]), *programs), set()

    def _with_sharing(self, group: Group) -> Group:
        shared, varying = group.shapes()
        source = self._source(group.recipe.data, shared | varying.data)
        first = {name: values[0] for name, values in group.varying.data.items()}
        sharing, aligned = shared_splits(source, group.shared | first)
        recipe = dataclasses.replace(group.recipe, aligned=aligned)
        return dataclasses.replace(group, recipe=recipe, sharing=sharing)

    def _count_rows(self, data: Data, values: dict[str, Any]) -> int:
        if data.size_field and padding.declares_size(data):
            return getattr(data, data.size_field)
        values = jax.tree.map(abstract, values)
        return length(
            splits_of.eval_shape(self._source(data, values), values, np.uint32(0))["train"]
        )

    def _source(self, data: Data, shapes: dict[str, Any]) -> Source:
        """Traced once for all the settings that share it."""
        key = identity_of_copy(with_fields(data, dict.fromkeys(shapes))), str(shapes)
        if key not in self.sources:
            self.sources[key] = source_of(data, shapes)
        return self.sources[key]


def abstract(value: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(value.shape, jax.dtypes.canonicalize_dtype(value.dtype))


def _is_rate(name: str, value: Any) -> bool:
    return isinstance(value, float | np.floating) or (
        name == "learning_rate" and np.isscalar(value)
    )


def _named(group: Group, name: str, *programs: Fingerprint) -> Group:
    recipe = dataclasses.replace(group.recipe, digest=name)
    return dataclasses.replace(group, recipe=recipe, programs=programs)
