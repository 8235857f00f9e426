"""A lowered program: loop nests that fill buffers, and loops that repeat other statements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from jaxera.engine.backends.lanes.expressions import Buffer, Expr, Position, atoms_of, walk


class Assignment(NamedTuple):
    buffer: Buffer
    place: Position
    value: Expr


class Total(NamedTuple):
    """A value that a reduction keeps in a register. `update` and the stores read it as `name`."""

    name: Expr
    initial: Expr
    update: Expr


@dataclass(frozen=True, eq=False)
class Nest:
    """For each value of `counters`: reduce over `inner` into the totals, and then store."""

    counters: list[Expr]
    stores: list[Assignment]
    inner: list[Expr] = field(default_factory=list)
    totals: list[Total] = field(default_factory=list)
    ordered: bool = False  # an iteration may read what an earlier one stored

    @cached_property
    def stored(self) -> list[Expr]:
        """All that the stores compute."""
        return list(walk(x for s in self.stores for x in (s.value, *atoms_of(s.place))))

    @cached_property
    def reduced(self) -> list[Expr]:
        """All that the reduction computes."""
        return list(walk(x for total in self.totals for x in (total.initial, total.update)))

    @cached_property
    def reads(self) -> dict[Buffer, None]:
        return {x.detail[0]: None for x in self.reduced + self.stored if x.operation == "load"}

    @cached_property
    def writes(self) -> dict[Buffer, None]:
        return dict.fromkeys(store.buffer for store in self.stores)


@dataclass(frozen=True, eq=False)
class Repeat:
    """Run the body for as long as the flag is set in any lane."""

    flag: Buffer
    body: list[Statement]

    @cached_property
    def reads(self) -> dict[Buffer, None]:
        return {self.flag: None} | {x: None for statement in self.body for x in statement.reads}

    @cached_property
    def writes(self) -> dict[Buffer, None]:
        return {buffer: None for statement in self.body for buffer in statement.writes}


type Statement = Nest | Repeat


def nests_in(statements: list[Statement]) -> Iterator[Nest]:
    for statement in statements:
        yield from nests_in(statement.body) if isinstance(statement, Repeat) else [statement]
