"""Joins loop nests, updates a loop's carry in place, and drops stores that nothing reads."""

import dataclasses
from collections.abc import Callable

from jaxera.engine.backends.lanes.expressions import Buffer, Expr, Position, moved
from jaxera.engine.backends.lanes.statements import (
    Assignment,
    Nest,
    Repeat,
    Statement,
    Total,
    nests_in,
)

# Operations for each element. What follows a reduction is written out for its whole tile of sums.
_MOST_JOINED, _MOST_AFTER_REDUCTION = 400, 48


def append(statements: list[Statement], new: Statement) -> None:
    """Add a statement, as part of the nests whose elements it reads where that is possible."""
    statements.append(new)
    while isinstance(new, Nest) and not new.ordered and (joined := _join_a_source(statements, new)):
        new = joined


def _join_a_source(statements: list[Statement], reader: Nest) -> Nest | None:
    last = statements.index(reader)
    for first in reversed(range(last)):
        source = statements[first]
        if not isinstance(source, Nest) or source.writes.keys().isdisjoint(reader.reads):
            continue
        free, bound = _split_on(source, statements[first + 1 : last])
        if not any(_conflict(one, reader) for one in bound) and (joined := _join(source, reader)):
            statements[first : last + 1] = [*free, joined, *bound]
            return joined
    return None


def _conflict(first: Statement, second: Statement) -> bool:
    """Whether their order matters."""
    return not (
        first.writes.keys().isdisjoint(second.reads)
        and first.writes.keys().isdisjoint(second.writes)
        and second.writes.keys().isdisjoint(first.reads)
    )


def _split_on(first: Statement, later: list[Statement]) -> tuple[list[Statement], list[Statement]]:
    """The later statements that may move ahead of the first, and those that must follow it."""
    free: list[Statement] = []
    bound: list[Statement] = []
    written, touched = {*first.writes}, {*first.writes, *first.reads}  # by it and by the bound
    for statement in later:
        if written.isdisjoint(statement.reads) and touched.isdisjoint(statement.writes):
            free.append(statement)
        else:
            bound.append(statement)
            written.update(statement.writes)
            touched.update(statement.writes, statement.reads)
    return free, bound


def _join(source: Nest, reader: Nest) -> Nest | None:
    """One nest, if the reader takes from the source only the element that it has just stored."""
    most = _MOST_AFTER_REDUCTION if source.totals or reader.totals else _MOST_JOINED
    if (
        source.ordered
        or (source.totals and reader.totals)
        or len(source.counters) != len(reader.counters)
        or sum(x.operation != "constant" for x in source.stored + reader.stored) > most
        or not reader.writes.keys().isdisjoint(source.reads | source.writes)
        or any(x.operation == "load" and x.detail[0] in source.writes for x in reader.reduced)
    ):
        return None
    stores = {store.buffer: store for store in source.stores}
    loads = [x for x in reader.stored if x.operation == "load" and x.detail[0] in stores]
    paired = _pair_counters(loads[0].detail[1], stores[loads[0].detail[0]].place)
    if (
        {*paired} != {*reader.counters}
        or {*paired.values()} != {*source.counters}
        or any(moved(x.detail[1], paired) != stores[x.detail[0]].place for x in loads)
    ):
        return None
    forwarded = {load: stores[load.detail[0]].value for load in loads}
    reader = _rewritten(reader, paired | forwarded)
    reducing = source if source.totals else reader
    return Nest(source.counters, source.stores + reader.stores, reducing.inner, reducing.totals)


def _pair_counters(loaded: Position, stored: Position) -> dict[Expr, Expr]:
    return {
        ours: theirs
        for here, there in zip(loaded, stored, strict=True)
        for (ours, _), (theirs, _) in zip(here.terms, there.terms, strict=False)
        if ours.operation == theirs.operation == "counter" and ours.detail == theirs.detail
    }


def _rewritten(nest: Nest, replaced: dict[Expr, Expr]) -> Nest:
    for x in nest.reduced + nest.stored:
        if x not in replaced and any(argument in replaced for argument in x.arguments):
            if x.operation == "load":
                replaced[x] = x.detail[0].at(moved(x.detail[1], replaced))
            else:
                arguments = tuple(replaced.get(argument, argument) for argument in x.arguments)
                replaced[x] = Expr(x.operation, x.dtype, arguments)
    stores = [Assignment(to, moved(at, replaced), replaced.get(x, x)) for to, at, x in nest.stores]
    totals = [Total(*(replaced.get(x, x) for x in total)) for total in nest.totals]
    return dataclasses.replace(nest, stores=stores, totals=totals)


def store_in_place(statements: list[Statement], new: Buffer, old: Buffer) -> bool:
    """Have the nest that writes `new` write `old`, if all else that reads `old` can come first.

    Nothing may read `new`.
    """
    first = next(place for place, statement in enumerate(statements) if new in statement.writes)
    writer = statements[first]
    assert isinstance(writer, Nest)
    [index] = [store.place for store in writer.stores if store.buffer is new]

    def loads(exprs: list[Expr]) -> list[Position]:
        return [x.detail[1] for x in exprs if x.operation == "load" and x.detail[0] is old]

    if loads(writer.reduced) or any(other != index for other in loads(writer.stored)):
        return False
    readers = [place for place, statement in enumerate(statements) if old in statement.reads]
    last = max([first, *readers])
    free, bound = _split_on(writer, statements[first + 1 : last + 1])
    if any(old in statement.reads for statement in bound):
        return False
    stores = [
        store._replace(buffer=old) if store.buffer is new else store for store in writer.stores
    ]
    statements[first : last + 1] = [*free, dataclasses.replace(writer, stores=stores), *bound]
    return True


def without_dead_stores(statements: list[Statement]) -> list[Statement]:
    while True:
        read = {buffer for statement in statements for buffer in statement.reads}
        written = {buffer for nest in nests_in(statements) for buffer in nest.writes}
        dead = {buffer for buffer in written - read if not buffer.external}
        if not dead:
            return statements
        statements = _without(statements, dead.__contains__)


def _without(statements: list[Statement], dead: Callable[[Buffer], bool]) -> list[Statement]:
    kept: list[Statement] = []
    for statement in statements:
        if not any(map(dead, statement.writes)):
            kept.append(statement)
        elif isinstance(statement, Repeat):
            kept.append(Repeat(statement.flag, _without(statement.body, dead)))
        elif stores := [store for store in statement.stores if not dead(store.buffer)]:
            kept.append(dataclasses.replace(statement, stores=stores))
    return kept
