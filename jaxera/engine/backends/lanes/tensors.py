"""Arrays as functions from an index to an expression. Only what is read twice gets stored."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from jaxera.engine.backends.lanes import fusion
from jaxera.engine.backends.lanes.expressions import (
    ZERO,
    Buffer,
    Expr,
    Position,
    constant,
    counters_over,
)
from jaxera.engine.backends.lanes.statements import Assignment, Nest, Statement, Total

type Shape = tuple[int, ...]
type Element = Callable[[Position], Expr]
# Given the totals so far and the indices outside and inside the reduction, the next totals.
type Update = Callable[[Sequence[Expr], Position, Position], Sequence[Expr]]

_MOST_LAZY_COST = 64
_MOST_UNROLLED_TERMS = 3


class Tensor:
    def __init__(
        self,
        scope: Scope,  # the outermost in which its value is known
        shape: Shape,
        element: Element,
        cost: int = 0,  # about how many operations an element takes, besides loads
        base: Tensor | None = None,  # whose elements it only rearranges
    ) -> None:
        self.scope, self.shape, self._element = scope, shape, element
        self._cost, self._base = cost, base
        self._known: dict[Position, Expr] = {}
        if cost > _MOST_LAZY_COST:
            self.settle()

    @property
    def cost(self) -> int:
        return self._base.cost if self._base else self._cost

    @property
    def dtype(self) -> np.dtype:
        return self.first.dtype

    @property
    def first(self) -> Expr:
        return self.at((ZERO,) * len(self.shape))

    def at(self, index: Position) -> Expr:
        if self._base:
            return self._element(index)
        if index not in self._known:
            self._known[index] = self._element(index)
        return self._known[index]

    def settle(self) -> Tensor:
        """Store the elements, unless they cost nothing, because each will be read many times."""
        if self._base:
            self._base.settle()
        elif self._cost:
            self._element, self._cost, self._known = self.scope.copy(self).at, 0, {}
        return self

    def view(self, shape: Shape, source: Callable[[Position], Sequence]) -> Tensor:
        if math.prod(shape) > math.prod(self.shape):
            self.settle()
        return Tensor(self.scope, shape, lambda index: self.at(tuple(source(index))), base=self)

    def broadcast(self, shape: Shape, axes: Sequence[int] | None = None) -> Tensor:
        if shape == self.shape:
            return self
        axes = range(len(self.shape)) if axes is None else axes
        picks = [axis if size > 1 else None for axis, size in zip(axes, self.shape, strict=True)]
        return self.view(shape, lambda i: [ZERO if axis is None else i[axis] for axis in picks])


@dataclass(eq=False)
class Scope:
    """The statements of a whole program, or of one loop's body."""

    depth: int = 0
    statements: list[Statement] = field(default_factory=list)

    def add(self, statement: Statement) -> None:
        fusion.append(self.statements, statement)

    def filled(self, shape: Shape, value: object, dtype: np.dtype) -> Tensor:
        element = constant(value, dtype)
        return Tensor(self, shape, lambda _: element)

    def read(self, buffer: Buffer) -> Tensor:
        return Tensor(self, buffer.shape, buffer.at)

    def write(
        self, buffer: Buffer, x: Tensor, place: Callable[[Position], Sequence] = tuple
    ) -> None:
        """Store each element at its own `place` in the buffer."""
        if math.prod(x.shape):
            counters, index = counters_over(x.shape)
            self.add(Nest(counters, [Assignment(buffer, tuple(place(index)), x.at(index))]))

    def copy(self, x: Tensor, varying: bool = False) -> Buffer:
        buffer = Buffer(x.shape, x.dtype, varying or x.first.varying)
        self.write(buffer, x)
        return buffer

    def reduce(
        self, shape: Shape, over: Shape, initial: Sequence[Expr], update: Update, cost: int = 1
    ) -> list[Tensor]:
        """Fold `update` over the indices of `over`, for each index of `shape`."""
        if math.prod(over) <= _MOST_UNROLLED_TERMS:

            def unrolled(index: Position) -> Sequence[Expr]:
                totals = initial
                for inner in np.ndindex(over):
                    totals = update(totals, index, tuple(map(ZERO.plus, inner)))
                return totals

            return [
                Tensor(self, shape, lambda i, k=k: unrolled(i)[k], cost * math.prod(over))  # type: ignore[misc]
                for k in range(len(initial))
            ]

        (counters, index), (inner, inner_index) = counters_over(shape), counters_over(over)
        varying = any(x.varying for x in update(initial, index, inner_index))
        names = [Expr("total", x.dtype, tuple(counters + inner), varying=varying) for x in initial]
        totals = list(map(Total, names, initial, update(names, index, inner_index)))
        stores = [Assignment(Buffer(shape, x.dtype, varying), index, x) for x in names]
        self.add(Nest(counters, stores, inner, totals))
        return [self.read(store.buffer) for store in stores]
