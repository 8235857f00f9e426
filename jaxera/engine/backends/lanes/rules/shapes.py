"""Primitives that rearrange elements. Most only change the index at which another is read."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxera.engine.backends.lanes.expressions import (
    ZERO,
    Buffer,
    Expr,
    Index,
    Position,
    counters_over,
    flat,
)
from jaxera.engine.backends.lanes.rules.table import Site, rule
from jaxera.engine.backends.lanes.tensors import Scope, Shape, Tensor

type Padding = Sequence[tuple[int, int, int]]  # for each axis: before, after and between elements


@rule("iota")
def _iota(site: Site, *, dimension: int) -> Tensor:
    return Tensor(site.scope, site.shape, lambda i: i[dimension].value().to(site.dtype))


@rule("empty", "empty2")
def _empty(site: Site) -> Tensor:
    return site.scope.filled(site.shape, 0, site.dtype)


@rule("broadcast_in_dim")
def _broadcast_in_dim(site: Site, x: Tensor, *, broadcast_dimensions: Sequence[int]) -> Tensor:
    return x.broadcast(site.shape, broadcast_dimensions)


@rule("transpose")
def transpose(site: Site, x: Tensor, *, permutation: Sequence[int]) -> Tensor:
    order, shape = np.argsort(permutation), tuple(x.shape[axis] for axis in permutation)
    return x.view(shape, lambda i: [i[axis] for axis in order])


@rule("rev")
def _reverse(site: Site, x: Tensor, *, dimensions: Sequence[int]) -> Tensor:
    def source(index: Position) -> list[Index]:
        return [
            Index(size - 1).plus(i, -1) if axis in dimensions else i
            for axis, (i, size) in enumerate(zip(index, x.shape, strict=True))
        ]

    return x.view(site.shape, source)


@rule("reshape")
def _reshape(site: Site, x: Tensor) -> Tensor:
    return reshape(x, site.shape)


@rule("squeeze")
def _squeeze(site: Site, x: Tensor, *, dimensions: Sequence[int]) -> Tensor:
    return reshape(x, site.shape)


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """No index is ever divided: where axes merge, the elements are stored in the new shape."""
    if _splits(x.shape, shape):
        return x.view(shape, lambda index: _merged(index, shape, x.shape))
    if not (element := x.at(counters_over(x.shape)[1])).counters:
        return Tensor(x.scope, shape, lambda _: element)
    held = shape if _splits(shape, x.shape) else (math.prod(shape),)
    buffer = Buffer(held, x.dtype, x.first.varying)
    x.scope.write(buffer, x, lambda index: _merged(index, x.shape, held))
    return reshape(x.scope.read(buffer), shape)


def _splits(coarse: Shape, fine: Shape) -> bool:
    def boundaries(shape: Shape) -> set[int]:
        return {math.prod(shape[:axis]) for axis in range(len(shape) + 1)}

    return boundaries(coarse) <= boundaries(fine)


def _merged(index: Position, fine: Shape, coarse: Shape) -> list[Index]:
    merged, first = [], 0
    for size in coarse:
        last = first
        while math.prod(fine[first:last]) < size:
            last += 1
        merged.append(flat(index[first:last], fine[first:last]))
        first = last
    return merged


@rule("tile")
def _tile(site: Site, x: Tensor, *, reps: Sequence[int]) -> Tensor:
    paired = tuple(itertools.chain(*zip(reps, x.shape, strict=True)))
    return reshape(x.broadcast(paired, range(1, len(paired), 2)), site.shape)


def window(
    scope: Scope, x: Tensor, shape: Shape, starts: Sequence, strides: Sequence[int] | None = None
) -> Tensor:
    """A slice, which stays lazy. The starts may be `Index`es."""
    steps = strides or [1] * len(shape)

    def element(index: Position) -> Expr:
        places = zip(starts, index, steps, strict=True)
        return x.at(tuple(ZERO.plus(start).plus(i, step) for start, i, step in places))

    return Tensor(scope, shape, element, x.cost)


@rule("slice")
def _slice(
    site: Site, x: Tensor, *, start_indices: Sequence[int], strides: Sequence[int] | None = None
) -> Tensor:
    return window(site.scope, x, site.shape, start_indices, strides)


@rule("split")
def _split(site: Site, x: Tensor, *, axis: int) -> list[Tensor]:
    parts, starts = [], [0] * len(x.shape)
    for result in site.results:
        parts.append(window(site.scope, x, result.shape, tuple(starts)))
        starts[axis] += result.shape[axis]
    return parts


@rule("unstack")
def _unstack(site: Site, x: Tensor, *, axis: int) -> list[Tensor]:
    return [pick(site.scope, x, axis, Index(number)) for number in range(x.shape[axis])]


def pick(scope: Scope, x: Tensor, axis: int, at: Index) -> Tensor:
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    return Tensor(scope, shape, lambda i: x.at((*i[:axis], at, *i[axis:])), x.cost)


@rule("stack")
def _stack(site: Site, *parts: Tensor, axis: int) -> Tensor:
    shape = (*parts[0].shape[:axis], 1, *parts[0].shape[axis:])
    return _concatenate(site, *(reshape(part, shape) for part in parts), dimension=axis)


@rule("concatenate")
def _concatenate(site: Site, *parts: Tensor, dimension: int) -> Tensor:
    joined, start = Buffer(site.shape, site.dtype, any(part.first.varying for part in parts)), 0
    for part in parts:
        site.scope.write(joined, part, shifted(dimension, start))
        start += part.shape[dimension]
    return site.scope.read(joined)


def shifted(axis: int, by: Index | int) -> Callable[[Position], Position]:
    return lambda i: (*i[:axis], i[axis].plus(by), *i[axis + 1 :])


@rule("pad")
def _pad(site: Site, x: Tensor, fill: Tensor, *, padding_config: Padding) -> Tensor:
    return pad(site.scope, x, fill, padding_config)


def pad(scope: Scope, x: Tensor, fill: Tensor, padding: Padding) -> Tensor:
    """Negative padding cuts elements off."""
    if not np.any(padding):
        return x
    before, after, between = np.array(padding).T
    spread = np.maximum(np.array(x.shape) * (between + 1) - between, 0)
    starts, ends = np.maximum(before, 0), np.maximum(after, 0)
    whole = fill.broadcast(tuple((starts + spread + ends).tolist()))
    buffer = scope.copy(whole, x.first.varying)

    def place(index: Position) -> list[Index]:
        places = zip(starts.tolist(), index, between.tolist(), strict=True)
        return [Index(start).plus(i, gap + 1) for start, i, gap in places]

    scope.write(buffer, x, place)
    shape = tuple(np.maximum(before + spread + after, 0).tolist())
    return window(scope, scope.read(buffer), shape, (starts - before).tolist())
