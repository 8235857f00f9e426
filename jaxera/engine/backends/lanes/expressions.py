"""The value of one array element as a tree of scalar operations, and indices into arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

BOOL, INT32, UINT32, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i4", "u4", "f4", "f8"))
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


@dataclass(eq=False)
class Buffer:
    shape: tuple[int, ...]
    dtype: np.dtype
    varying: bool  # each element is a vector with a lane for each member, and not one for all
    external: bool = False  # the caller's array, and not scratch memory

    def at(self, index: Position) -> Expr:
        return Expr("load", self.dtype, atoms_of(index), (self, index), self.varying)


def _operator(name: str, reflected: bool = False) -> Callable[[Expr, Any], Expr]:
    def method(self: Expr, other: Any) -> Expr:
        other = other if isinstance(other, Expr) else constant(other, self.dtype)
        dtype = BOOL if name in COMPARISONS else self.dtype
        return Expr(name, dtype, (other, self) if reflected else (self, other))

    return method


class Expr:
    """An operation with LLVM's meaning. `rules/arithmetic.py` builds XLA's from these."""

    __slots__ = ("arguments", "counters", "detail", "dtype", "operation", "varying")
    counters: frozenset[Expr]  # of the loops that it depends on
    varying: bool  # between members

    def __init__(
        self,
        operation: str,
        dtype: np.dtype,
        arguments: tuple[Expr, ...] = (),
        detail: Any = None,  # a constant's value, a counter's extent, a load's buffer and index
        varying: bool = False,
    ) -> None:
        self.operation, self.dtype = operation, dtype
        self.arguments, self.detail = arguments, detail
        counters: frozenset[Expr] = frozenset([self] if operation == "counter" else [])
        for argument in arguments:
            varying = varying or argument.varying
            counters = counters if argument.counters <= counters else counters | argument.counters
        self.varying, self.counters = varying, counters

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    equals, differs, copysign = _operator("eq"), _operator("ne"), _operator("copysign")

    def __neg__(self) -> Expr:
        return self.call("neg") if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Expr:
        return self.call("fabs") if self.dtype.kind == "f" else where(self < 0, -self, self)

    def __invert__(self) -> Expr:
        return self ^ ~np.zeros((), self.dtype)

    def call(self, function: str) -> Expr:
        return Expr(function, self.dtype, (self,))

    def to(self, dtype: DTypeLike) -> Expr:
        """A float that becomes a whole number must be in that type's range."""
        return self if dtype == self.dtype else Expr("convert", np.dtype(dtype), (self,))

    def view(self, dtype: DTypeLike) -> Expr:
        return self if dtype == self.dtype else Expr("bitcast", np.dtype(dtype), (self,))

    def clip(self, low: float, high: float) -> Expr:
        """NaN stays NaN."""
        raised = where(self < low, low, self)
        return where(raised > high, high, raised)


def constant(value: Any, dtype: DTypeLike) -> Expr:
    return Expr("constant", np.dtype(dtype), detail=np.dtype(dtype).type(value))


def counter(extent: int) -> Expr:
    return Expr("counter", INT32, detail=extent)


def where(condition: Expr, if_true: Any, if_false: Any) -> Expr:
    dtype = (if_true if isinstance(if_true, Expr) else if_false).dtype
    choices = [x if isinstance(x, Expr) else constant(x, dtype) for x in (if_true, if_false)]
    if condition.operation == "constant":
        return choices[0] if condition.detail else choices[1]
    return Expr("select", dtype, (condition, *choices))


class Index(NamedTuple):
    """A whole number: `start`, plus multiples of loop counters and of computed values."""

    start: int = 0
    terms: tuple[tuple[Expr, int], ...] = ()

    @staticmethod
    def of(atom: Expr) -> Index:
        if atom.operation == "constant":
            return Index(int(atom.detail))
        return Index(0, ((atom, 1),))

    def plus(self, other: Index | int, times: int = 1) -> Index:
        if not isinstance(other, Index):
            return Index(self.start + int(other) * times, self.terms)
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + factor * int(times)
        nonzero = tuple(term for term in terms.items() if term[1])
        return Index(self.start + other.start * int(times), nonzero)

    def value(self) -> Expr:
        total = constant(self.start, INT32)
        for atom, factor in self.terms:
            total = total + atom * factor
        return total


type Position = tuple[Index, ...]
ZERO = Index()


def counters_over(shape: Iterable[int]) -> tuple[list[Expr], Position]:
    """New loop counters for the axes that have more than one element, and where they point."""
    index = tuple(ZERO if size == 1 else Index.of(counter(size)) for size in shape)
    return list(atoms_of(index)), index


def atoms_of(index: Position) -> tuple[Expr, ...]:
    return tuple(atom for axis in index for atom, _ in axis.terms)


def flat(index: Position, shape: Iterable[int]) -> Index:
    total = ZERO
    for axis, size in zip(index, shape, strict=True):
        total = axis.plus(total, size)
    return total


def walk(roots: Iterable[Expr]) -> Iterator[Expr]:
    """Each expression once, after its arguments."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        expr, ready = stack.pop()
        if ready:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            stack.append((expr, True))
            stack.extend([(argument, False) for argument in reversed(expr.arguments)])


def moved(index: Position, replaced: dict[Expr, Expr]) -> Position:
    return tuple(
        Index(axis.start, tuple((replaced.get(atom, atom), factor) for atom, factor in axis.terms))
        for axis in index
    )
