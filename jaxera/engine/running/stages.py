"""What a later stage takes from an earlier one: weights to start from, and those to hold at 0."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import xarray as xr

from jaxera.engine import member
from jaxera.engine.planning.axes import Axes
from jaxera.engine.planning.describe import Opaque, content_digest, describe, digest
from jaxera.engine.planning.grid import Setting
from jaxera.engine.planning.groups import Group
from jaxera.engine.results.weights import read_weights
from jaxera.errors import InputError
from jaxera.models.contract import adapt
from jaxera.models.trees import PyTree, is_array, named_leaves, rows_of

type Path = tuple[str, ...]
type ArraysByPath = dict[Path, np.ndarray]  # with a row for each seed, or for each member
type Shapes = Mapping[Path, jax.ShapeDtypeStruct]


class Given(NamedTuple):
    start: ArraysByPath | None
    mask: ArraysByPath | None


class Stages(NamedTuple):
    seeds: np.ndarray
    by_setting: dict[int, Given]  # only of those that are given anything

    def of(self, settings: np.ndarray, seeds: np.ndarray) -> Given:
        """For some members of one group, in order of setting."""
        if settings[0] not in self.by_setting:
            return Given(None, None)
        rows = np.searchsorted(self.seeds, seeds)
        parts = [
            rows_of(self.by_setting[one], rows[settings == one]) for one in np.unique(settings)
        ]
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    def digests(self, settings: np.ndarray, seeds: np.ndarray) -> np.ndarray | None:
        """One for each member, of all that it is given."""
        if arrays := jax.tree.leaves(self.of(settings, seeds)):
            members = zip(*arrays, strict=True)
            return np.array([digest(list(map(content_digest, one))) for one in members])
        return None


def read_stages(
    grid: Sequence[Setting], groups: Sequence[Group], axes: Axes, seeds: np.ndarray
) -> tuple[Stages, list[Group]]:
    """Check each setting's `start` and `mask` against its model, and tell the groups of them."""
    stages, told = Stages(seeds, {}), []
    labels = list(itertools.product(*axes.values()))
    for group in groups:
        if (first := grid[group.indices[0]]).start is None and first.mask is None:
            told.append(group)
            continue
        with jax.default_matmul_precision(group.recipe.precision):
            drawn = member.start.trace(group.recipe, *group.shapes()).out_info[1].variables
        reader = _Reader(group.recipe.model, dict(named_leaves(drawn)), seeds)
        where = {index: dict(zip(axes, labels[index], strict=True)) for index in group.indices}
        starts = [reader.start(grid[index].start, where[index]) for index in group.indices]
        masks = reader.alike([reader.mask(grid[index].mask) for index in group.indices])
        stages.by_setting.update(zip(group.indices, map(Given, starts, masks), strict=True))
        initial, mask = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), (starts[0], masks[0])
        )
        told.append(dataclasses.replace(group, initial=initial, mask=mask))
    return stages, told


def name_of(given: Any) -> str | None:
    """For a folder's settings, whatever the seeds. Each block says which arrays it was given."""
    if not isinstance(given, xr.Dataset):
        return None if given is None else "given"
    chosen = {name: x.item() for name, x in given.coords.items() if name != "seed" and not x.ndim}
    return Opaque(digest(describe([given.attrs.get("identity"), chosen])))


def require_ascending(seeds: Iterable[int], grid: Sequence[Setting]) -> None:
    """Results are in order of seed, so the rows of a pytree could be meant in either order."""
    given = [tree for setting in grid for tree in (setting.start, setting.mask)]
    if any(name_of(tree) == "given" for tree in given) and list(seeds) != sorted(seeds):
        raise InputError("list the seeds in ascending order, as the rows of `start` and `mask` are")


@dataclasses.dataclass
class _Reader:
    model: Any
    shapes: Shapes  # of the model's own variables
    seeds: np.ndarray
    known: dict[Any, ArraysByPath] = dataclasses.field(
        default_factory=dict
    )  # settings share a copy

    def start(self, given: Any, labels: Mapping[str, Any]) -> ArraysByPath | None:
        if given is None:
            return None
        where = _matching_setting(given, labels) if isinstance(given, xr.Dataset) else {}
        if (key := ("start", id(given), *where.values())) not in self.known:
            if isinstance(given, xr.Dataset):
                arrays = read_weights(given, False, where | {"seed": self.seeds})[0]
            else:
                arrays = self._by_path("start", given)
            for path in sorted(self.shapes.keys() - arrays.keys()):
                self._refuse("start", path, "absent")
            self.known[key] = {
                path: self._for_each_seed("start", path, x, self.shapes.get(path, x).dtype)
                for path, x in arrays.items()
            }
        return self.known[key]

    def mask(self, given: Any) -> ArraysByPath | None:
        if given is None:
            return None
        if (key := ("mask", id(given))) not in self.known:
            self.known[key] = self._read_mask(given)
        return self.known[key]

    def alike(self, masks: list[Any]) -> list[ArraysByPath | None]:
        """Settings that share a program need masks for the same arrays."""
        paths = {path for mask in masks for path in mask or ()}
        whole = {path: (len(self.seeds), *self.shapes[path].shape) for path in paths}
        ones = {path: np.broadcast_to(True, shape) for path, shape in whole.items()}
        return [mask and ones | mask for mask in masks]

    def _read_mask(self, given: PyTree) -> ArraysByPath:
        leaves = jax.tree.leaves(given)
        if not any(map(is_array, leaves)):
            raise InputError(
                f"`mask` must be a pytree of arrays like the weights, not {type(given).__name__}"
                + ("" if isinstance(given, xr.Dataset) else _OPTIMISERS_MASK)
            )
        # As floats, since an adapter takes only those for weights.
        floats = jax.tree.map(lambda x: np.asarray(x, np.float32) if _counts(x) else x, given)
        masks = {}
        for path, array in self._by_path("mask", floats).items():
            if path in self.shapes and path[0] != "params":  # statistics, say, which do not train
                continue
            if (odd := array[(array != 0) & (array != 1)]).size:
                raise InputError(
                    f"{'/'.join(path)} holds {odd[0]:g} in `mask`; a mask is True or 1 for each "
                    "weight to keep, and False or 0 for the rest"
                )
            masks[path] = self._for_each_seed("mask", path, array, bool)
        if not masks:
            raise InputError("`mask` has no array for any of the model's parameters")
        return masks

    def _by_path(self, name: str, tree: PyTree) -> ArraysByPath:
        """From what `jaxera.variables` returns, or from the parameters alone."""
        if not any(map(is_array, jax.tree.leaves(tree))):
            raise InputError(
                f"`{name}` must be the results of a sweep or a pytree of arrays, not {tree!r:.60}"
            )
        readings = [{"params": tree}]
        try:
            stateful = any(path[0] == "state" for path in self.shapes)
            readings.insert(0, adapt(self.model).pack(tree, stateful))
        except (TypeError, ValueError, KeyError, RuntimeError):  # it is not the library's own model
            pass
        found = [{path: x for path, x in named_leaves(one) if is_array(x)} for one in readings]
        best = max(found, key=lambda arrays: len(arrays.keys() & self.shapes.keys()))
        return {path: np.asarray(array) for path, array in best.items()}

    def _for_each_seed(self, name: str, path: Path, array: np.ndarray, dtype: Any) -> np.ndarray:
        """An array of the model's own shape serves every seed."""
        shape = self.shapes[path].shape if path in self.shapes else None
        if shape is None or array.shape not in (shape, (len(self.seeds), *shape)):
            self._refuse(name, path, array.shape)
        return np.broadcast_to(array.astype(dtype, copy=False), (len(self.seeds), *(shape or ())))

    def _refuse(self, name: str, path: Path, found: Any) -> None:
        needs = "has no such array"
        if path in self.shapes:
            shape = self.shapes[path].shape
            needs = f"needs {(len(self.seeds), *shape)} for these seeds, or {shape} for all alike"
        raise InputError(f"{'/'.join(path)} is {found} in `{name}`, but the model {needs}")


_OPTIMISERS_MASK = "; for an optimiser's own, write functools.partial(optax.adamw, mask=...)"


def _counts(leaf: Any) -> bool:
    return is_array(leaf) and getattr(leaf.dtype, "kind", None) in ("b", "i", "u")


def _matching_setting(runs: xr.Dataset, labels: Mapping[str, Any]) -> dict[str, Any]:
    """Along an axis that both sweeps have, each setting starts from its namesake."""
    if "layout" not in runs.coords:
        raise InputError("`start` is a Dataset, but not the results of a sweep")
    for axis in (axes := list(map(str, runs["layout"].dims))):
        if axis not in labels:
            raise InputError(
                f"`start` has the axis {axis}, and this sweep has not; select one value"
            )
        if labels[axis] not in runs.indexes[axis]:
            raise InputError(f"`start` has no setting with {axis} = {labels[axis]!r}")
    return {axis: labels[axis] for axis in axes}
