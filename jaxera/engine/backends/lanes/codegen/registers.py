"""Chooses how many values of each counter a nest takes at once, and the order of its loops."""

import itertools
import math

from jaxera.engine.backends.lanes.expressions import Expr
from jaxera.engine.backends.lanes.statements import Nest

_FREE = ("constant", "counter", "total")
_LATENCY = 4  # cycles before a sum can be added to again
_UNROLLED_OPERATIONS = 64
QUAD = 4  # neighbours in a row, which a lane can load at once


def choose_tile(nest: Nest, registers: int) -> dict[Expr, int]:
    """Each counter's step, from the outermost loop to the innermost."""
    steps = dict.fromkeys(nest.counters, 1)
    if nest.ordered or not nest.counters:
        return steps
    if nest.totals:
        tile = min(_candidates(nest, registers), key=lambda tile: _cycles(nest, tile))
        return {counter: 1 for counter in steps if counter not in tile} | tile
    if along := _along_gathered_rows(nest):  # innermost, so that each row is looked up once
        return {counter: 1 for counter in steps if counter is not along} | {along: QUAD}
    room = _UNROLLED_OPERATIONS // sum(x.operation not in _FREE for x in [*nest.stored, _STORE])
    for counter in reversed(nest.counters):
        sizes = range(1, max(min(room, 8), 1) + 1)
        steps[counter] = max(size for size in sizes if counter.detail % size == 0)
        room //= steps[counter]
        if steps[counter] < counter.detail:
            break
    return steps


def _along_gathered_rows(nest: Nest) -> Expr | None:
    """The counter that runs along rows of a shared array, of which each lane picks its own."""
    for x in nest.stored:
        if x.operation == "load" and x.varying and not x.detail[0].varying:
            for atom, _ in x.detail[1][-1].terms:
                if atom in nest.counters and atom.detail >= QUAD:
                    return atom
    return None


_STORE = Expr("store", None)  # type: ignore[arg-type]


def _candidates(nest: Nest, registers: int) -> list[dict[Expr, int]]:
    def fits(sizes: tuple[int, ...]) -> bool:
        held = min(sizes) + 1 if len(sizes) > 1 else 2
        return math.prod(sizes) * len(nest.totals) + held <= registers

    return [
        dict(zip(counters, sizes, strict=True))
        for count in (1, 2)
        for counters in itertools.combinations(nest.counters, count)
        for sizes in itertools.product(
            *(range(count, min(c.detail, 16 // count) + 1) for c in counters)
        )
        if fits(sizes)
    ]


def pieces(extent: int, step: int) -> list[tuple[int, int, int]]:
    """The start, stop and step of a loop over whole tiles, and of one over what is left."""
    whole = extent - extent % step
    return [(0, whole, step)] + ([(whole, extent, extent - whole)] if whole < extent else [])


def _cycles(nest: Nest, tile: dict[Expr, int]) -> float:
    """For one element and one term, on a core that loads and multiplies twice in a cycle."""
    in_loop = [
        x
        for x in nest.reduced
        if x.operation not in _FREE and not x.counters.isdisjoint(nest.inner)
    ]
    terms = math.prod(counter.detail for counter in nest.inner)
    parts = list(itertools.product(*(pieces(c.detail, step) for c, step in tile.items())))
    total = 0.0
    for part in parts:
        steps = {counter: step for counter, (_, _, step) in zip(tile, part, strict=True)}
        copies = [
            (x, math.prod(step for c, step in steps.items() if c in x.counters)) for x in in_loop
        ]
        loads = sum(count for x, count in copies if x.operation == "load")
        others = sum(count for x, count in copies if x.operation not in ("load", "mul"))
        cycles = max(loads / 2, others / 2, _LATENCY) + 0.1 * loads + 0.5 + 4 / terms
        total += cycles * math.prod((stop - start) // step for start, stop, step in part)
    # Each further piece is more code to compile.
    return total / math.prod(counter.detail for counter in tile) * (1 + 0.02 * len(parts))
