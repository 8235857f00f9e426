"""Sums, products, convolutions and pooling: all that folds many elements into one."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxera.engine.backends.lanes.expressions import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    ZERO,
    Buffer,
    Expr,
    Index,
    Position,
    constant,
    counters_over,
    flat,
    where,
)
from jaxera.engine.backends.lanes.rules.arithmetic import convert, maximum, minimum
from jaxera.engine.backends.lanes.rules.shapes import pad, reshape, window
from jaxera.engine.backends.lanes.rules.table import Site, rule
from jaxera.engine.backends.lanes.statements import Assignment, Nest
from jaxera.engine.backends.lanes.tensors import Shape, Tensor
from jaxera.engine.backends.protocol import Unsuitable

type Ints = Sequence[int]
type Margins = Sequence[tuple[int, int]]

COMBINE: dict[str, Callable[[Expr, Expr], Expr]] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": maximum,
    "min": minimum,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_LONGEST_FLOAT32_SUM = 1024  # added one by one, longer sums would round more than XLA's tree


def _identity(kind: str, dtype: np.dtype) -> Expr:
    if kind in ("sum", "or", "xor", "prod"):
        # LLVM drops the addition of -0, and must keep that of 0.
        return constant({"sum": -0.0, "prod": 1}.get(kind, 0), dtype)
    if kind == "and" or dtype == BOOL:
        return constant(0 if kind == "max" else ~np.zeros((), dtype), dtype)
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else _limits(dtype)
    return constant(low if kind == "max" else high, dtype)


def _limits(dtype: np.dtype) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _fold(
    site: Site, kind: str, shape: Shape, over: Shape, term: Callable[..., Expr], cost: int = 1
) -> Tensor:
    def update(totals: Sequence[Expr], outer: Position, inner: Position) -> list[Expr]:
        return [COMBINE[kind](totals[0], term(outer, inner))]

    if not math.prod(over):
        return site.scope.filled(
            shape, 0 if kind == "sum" else _identity(kind, site.dtype).detail, site.dtype
        )
    dtype = term((ZERO,) * len(shape), (ZERO,) * len(over)).dtype
    return site.scope.reduce(shape, over, [_identity(kind, dtype)], update, cost)[0]


def _reader(x: Tensor, *groups: Ints) -> Callable[..., Expr]:
    """Reads x at an index that comes in parts, one for each group of its axes."""
    order = np.argsort([axis for group in groups for axis in group])
    return lambda *parts: x.at(tuple(sum(parts, ())[place] for place in order))


def _others(x: Tensor, axes: Ints) -> list[int]:
    return [axis for axis in range(len(x.shape)) if axis not in axes]


def _reduce(kind: str, site: Site, x: Tensor, *, axes: Ints) -> Tensor:
    over = tuple(x.shape[axis] for axis in axes)
    read = _reader(x.settle() if x.cost > 4 else x, _others(x, axes), axes)
    if kind != "sum" or x.dtype != FLOAT32 or math.prod(over) <= _LONGEST_FLOAT32_SUM:
        return _fold(site, kind, site.shape, over, read, 1 + x.cost)
    wide = _fold(site, kind, site.shape, over, lambda *index: read(*index).to(FLOAT64))
    return Tensor(site.scope, site.shape, lambda index: wide.at(index).to(FLOAT32), 1)


def _arg_extreme(kind: str, site: Site, x: Tensor, *, axes: Ints) -> Tensor:
    read, beats = _reader(x.settle(), _others(x, axes), axes), _BEATS[kind]

    def update(totals: Sequence[Expr], outer: Position, inner: Position) -> list[Expr]:
        (best, place), value = totals, read(outer, inner)
        better = beats(value, best) | (value.differs(value) & best.equals(best))
        return [where(better, value, best), where(better, inner[0].value().to(site.dtype), place)]

    initial = [_identity(kind, x.dtype), constant(0, site.dtype)]
    return site.scope.reduce(site.shape, (x.shape[axes[0]],), initial, update, 4)[1]


_BEATS = {"max": operator.gt, "min": operator.lt}


def _cumulative(kind: str, site: Site, x: Tensor, *, axis: int, reverse: bool) -> Tensor:
    size = x.shape[axis]
    wide = kind == "sum" and x.dtype == FLOAT32 and size > _LONGEST_FLOAT32_SUM
    dtype = FLOAT64 if wide else x.dtype
    running = Buffer(x.shape, dtype, x.first.varying)
    site.scope.write(running, Tensor(site.scope, x.shape, lambda i: x.at(i).to(dtype)))
    if size > 1:
        counters, index = counters_over((*x.shape[:axis], size - 1, *x.shape[axis + 1 :]))
        steps = [index[axis], index[axis].plus(1)]
        steps = [Index(size - 1).plus(step, -1) for step in steps] if reverse else steps
        before, here = ((*index[:axis], step, *index[axis + 1 :]) for step in steps)
        total = COMBINE[kind](running.at(before), running.at(here))
        site.scope.add(Nest(counters, [Assignment(running, here, total)], ordered=True))
    return Tensor(site.scope, x.shape, lambda index: running.at(index).to(x.dtype))


@rule("dot_general")
def _dot_general(site: Site, x: Tensor, y: Tensor, *, dimension_numbers: Any) -> Tensor:
    if site.dtype == BOOL:
        raise Unsuitable("it has no rule for the primitive dot_general on booleans")
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free, y_free = _others(x, (*x_summed, *x_batch)), _others(y, (*y_summed, *y_batch))
    left = _reader(x.settle(), x_batch, x_free, x_summed)
    right = _reader(y.settle(), y_batch, y_free, y_summed)
    first, second = len(x_batch), len(x_batch) + len(x_free)

    def term(index: Position, summed: Position) -> Expr:
        batch, rows, columns = index[:first], index[first:second], index[second:]
        factors = left(batch, rows, summed), right(batch, columns, summed)
        return convert(factors[0], site.dtype) * convert(factors[1], site.dtype)

    return _fold(site, "sum", site.shape, tuple(x.shape[axis] for axis in x_summed), term)


def _padded(site: Site, x: Tensor, fill: Expr, padding: Margins, dilation: Ints) -> Tensor:
    config = [(*ends, step - 1) for ends, step in zip(padding, dilation, strict=True)]
    return pad(site.scope, x, Tensor(site.scope, (), lambda _: fill), config).settle()


def _in_window(corner: Position, strides: Ints, offset: Position, dilation: Ints) -> Position:
    parts = zip(corner, strides, offset, dilation, strict=True)
    return tuple(ZERO.plus(i, stride).plus(k, step) for i, stride, k, step in parts)


@rule("conv_general_dilated")
def _convolution(
    site: Site,
    x: Tensor,
    kernel: Tensor,
    *,
    window_strides: Ints,
    padding: Margins,
    lhs_dilation: Ints,
    rhs_dilation: Ints,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
) -> Tensor:
    x_axes, kernel_axes, out_axes = dimension_numbers  # each is two named axes, and then space
    order = np.argsort(x_axes)
    ends, spacing = [(0, 0), (0, 0), *padding], [1, 1, *lhs_dilation]
    zero = constant(0, x.dtype)
    x = _padded(site, x, zero, [ends[a] for a in order], [spacing[a] for a in order])
    image, weights = _reader(x, x_axes), _reader(kernel.settle(), kernel_axes)
    examples, features, *space = (site.shape[axis] for axis in out_axes)
    _, channels, *extent = (kernel.shape[axis] for axis in kernel_axes)
    groups = feature_group_count * batch_group_count

    def term(index: Position, summed: Position) -> Expr:
        (example, *corner, group, feature), (*offset, channel) = index, summed
        place = _in_window(tuple(corner), window_strides, tuple(offset), rhs_dilation)
        if batch_group_count > 1:
            pixel = image((example.plus(group, examples), channel, *place))
        else:
            pixel = image((example, channel.plus(group, channels), *place))
        weight = weights((feature.plus(group, features // groups), channel, *offset))
        return convert(pixel, site.dtype) * convert(weight, site.dtype)

    shape = (examples, *space, groups, features // groups)
    out = reshape(_fold(site, "sum", shape, (*extent, channels), term), (*shape[:-2], features))
    return out.view(site.shape, lambda i: [i[a] for a in (out_axes[0], *out_axes[2:], out_axes[1])])


def _pool(
    kind: str,
    site: Site,
    x: Tensor,
    *,
    window_dimensions: Shape,
    window_strides: Ints,
    padding: Margins,
    base_dilation: Ints,
    window_dilation: Ints,
) -> Tensor:
    x = _padded(site, x, _identity(kind, x.dtype), padding, base_dilation)

    def term(corner: Position, offset: Position) -> Expr:
        return x.at(_in_window(corner, window_strides, offset, window_dilation))

    return _fold(site, kind, site.shape, window_dimensions, term)


@rule("select_and_scatter_add")
def _unpool(
    site: Site,
    slopes: Tensor,
    x: Tensor,
    *,
    select_prim: Any,
    window_dimensions: Shape,
    window_strides: Ints,
    padding: Margins,
) -> Tensor:
    """The gradient of max and min pooling: each window's slope goes to the element it chose."""
    kind, keeps = {"ge": ("max", operator.ge), "le": ("min", operator.le)}[select_prim.name]
    ones = [1] * len(x.shape)
    x = _padded(site, x, _identity(kind, x.dtype), padding, ones)

    def update(totals: Sequence[Expr], corner: Position, offset: Position) -> list[Expr]:
        (best, place), value = totals, x.at(_in_window(corner, window_strides, offset, ones))
        number = flat(offset, window_dimensions).value()
        kept = keeps(best, value) & number.differs(0)
        return [where(kept, best, value), where(kept, place, number)]

    initial = [_identity(kind, x.dtype), constant(0, INT32)]
    chosen = site.scope.reduce(slopes.shape, window_dimensions, initial, update, 4)[1].settle()
    varying = x.first.varying or slopes.settle().first.varying
    outer, corner = counters_over(slopes.shape)
    inner, offset = counters_over(window_dimensions)
    place = _in_window(corner, window_strides, offset, ones)
    won = chosen.at(corner).equals(flat(offset, window_dimensions).value())
    share = where(won, slopes.at(corner), 0)
    covered = tuple(np.multiply(slopes.shape, window_dimensions)) == x.shape
    if covered and tuple(window_strides) == tuple(window_dimensions):  # each element just once
        total = Buffer(x.shape, x.dtype, varying)
        site.scope.add(Nest(outer + inner, [Assignment(total, place, share)]))
    else:
        total = site.scope.copy(site.scope.filled(x.shape, 0, x.dtype), varying)
        store = Assignment(total, place, total.at(place) + share)
        site.scope.add(Nest(outer + inner, [store], ordered=True))
    return window(site.scope, site.scope.read(total), site.shape, [low for low, _ in padding])


for _kind in COMBINE:
    rule(f"reduce_{_kind}")(partial(_reduce, _kind))
for _kind in ("sum", "prod", "max", "min"):
    rule(f"cum{_kind}")(partial(_cumulative, _kind))
for _kind in ("sum", "max", "min"):
    rule(f"reduce_window_{_kind}")(partial(_pool, _kind))
for _kind in _BEATS:
    rule(f"arg{_kind}")(partial(_arg_extreme, _kind))
