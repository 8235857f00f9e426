"""Writes one loop nest as the body of a function that takes a pointer for each of its buffers."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack

from jaxera.engine.backends.lanes.codegen.instructions import Operand, Writer, literal, scalar_type
from jaxera.engine.backends.lanes.codegen.memory import cell_bytes, size_of, strides
from jaxera.engine.backends.lanes.codegen.registers import QUAD, choose_tile, pieces
from jaxera.engine.backends.lanes.codegen.targets import Target
from jaxera.engine.backends.lanes.expressions import (
    BOOL,
    FLOAT32,
    ZERO,
    Buffer,
    Expr,
    Index,
    Position,
    atoms_of,
    walk,
)
from jaxera.engine.backends.lanes.statements import Nest

type Offsets = dict[Expr, int]  # of one element from the corner of its tile
_CACHED_BYTES = 2**22  # the rows of a larger array come from memory
_ROWS_AHEAD = 2


def write_nest(nest: Nest, target: Target, declarations: dict[str, None]) -> str:
    writer = _NestWriter(nest, Writer(target.lanes, declarations))
    writer.loops(list(choose_tile(nest, target.registers).items()), {})
    return writer.out.text()


class _NestWriter:
    def __init__(self, nest: Nest, out: Writer) -> None:
        self.nest, self.out = nest, out
        self.pointers = {
            x: Operand(f"%p{k}", "ptr") for k, x in enumerate(nest.reads | nest.writes)
        }
        self.corner: dict[Expr, Operand] = {}
        self.steps: dict[Expr, int] = {}  # of the tile that is being written
        self.places: dict[tuple[Buffer, Position], Index] = {}  # in bytes, for a whole tile

    def loops(self, remaining: list[tuple[Expr, int]], tile: dict[Expr, int]) -> None:
        if not remaining:
            self.steps = tile
            offsets = itertools.product(*map(range, tile.values()))
            return self.tile([dict(zip(tile, each, strict=True)) for each in offsets])
        (counter, size), *rest = remaining
        for start, stop, step in pieces(counter.detail, size):
            with self.out.loop(start, stop, step, []) as self.corner[counter]:
                self.loops(rest, tile | {counter: step})

    def tile(self, elements: list[Offsets]) -> None:
        nest, out = self.nest, self.out
        names = [total.name for total in nest.totals]
        totals = [
            self.widened(literal(t.initial.detail), t.name.varying)
            for _ in elements
            for t in nest.totals
        ]

        def known(element: int) -> dict[Expr, Operand]:
            return dict(zip(names, totals[element * len(names) :], strict=False))

        if names:
            with ExitStack() as stack:
                for counter in nest.inner:
                    self.corner[counter] = stack.enter_context(
                        out.loop(0, counter.detail, 1, totals)
                    )
                updated = {}
                for element in self.held_side_fastest(elements):
                    values = self.evaluate(nest.reduced, elements[element], known(element))
                    updated[element] = [
                        self.widened(values[t.update], t.name.varying) for t in nest.totals
                    ]
                totals[:] = [x for element in range(len(elements)) for x in updated[element]]
        for element, offsets in enumerate(elements):
            values = self.evaluate(nest.stored, offsets, known(element))
            for buffer, index, value in nest.stores:
                self.store(buffer, self.addresses(buffer, index, offsets, values), values[value])

    def held_side_fastest(self, elements: list[Offsets]) -> list[int]:
        """Only the operands of the tile's shorter side then need to stay in registers."""
        last = elements[-1]
        longest = max(last, key=last.__getitem__, default=None)
        return sorted(range(len(elements)), key=lambda k: elements[k].get(longest, 0))  # type: ignore[arg-type]

    def widened(self, x: Operand, varying: bool) -> Operand:
        return self.out.splat(x) if varying else x

    def evaluate(
        self, exprs: list[Expr], offsets: Offsets, values: dict[Expr, Operand]
    ) -> dict[Expr, Operand]:
        out = self.out
        for x in exprs:
            if x.operation == "constant":
                values[x] = literal(x.detail)
            elif x.operation == "load":
                buffer, index = x.detail
                if along := self.gathered_along(buffer, index):
                    first = offsets | {along: offsets[along] - offsets[along] % QUAD}
                    quads = self.load_quads(self.addresses(buffer, index, first, values))
                    values[x] = quads[offsets[along] % QUAD]
                    if first == offsets and size_of(buffer, 1) > _CACHED_BYTES:
                        self.prefetch(buffer, index, offsets)
                else:
                    values[x] = self.load(buffer, self.addresses(buffer, index, offsets, values))
            elif x.operation not in ("counter", "total"):
                operands = [self.operand(argument, offsets, values) for argument in x.arguments]
                values[x] = out.operation(x.operation, x.arguments[-1].dtype, x.dtype, operands)
        return values

    def operand(self, x: Expr, offsets: Offsets, values: dict[Expr, Operand]) -> Operand:
        if x.operation != "counter":
            return values[x]
        narrow = self.out.value("i32", f"trunc {self.corner[x]} to i32", self.corner[x])
        return self.out.value("i32", f"add {narrow}, {offsets.get(x, 0)}", narrow)

    def addresses(
        self, buffer: Buffer, index: Position, offsets: Offsets, values: dict[Expr, Operand]
    ) -> list[Operand]:
        """Of the element, or of each lane's own if the index varies."""
        out, cell = self.out, cell_bytes(buffer)
        if (place := self.places.get((buffer, index))) is None:
            place = ZERO
            for axis, stride in zip(index, strides(buffer)[1:], strict=True):
                place = place.plus(axis, stride * cell * (out.lanes if buffer.varying else 1))
            self.places[buffer, index] = place
        fixed, terms = place.start, []
        for atom, factor in place.terms:
            term = self.corner[atom] if atom.operation == "counter" else values[atom]
            fixed += offsets.get(atom, 0) * factor
            if term.text[0] == "%" or term.is_vector:
                terms.append((term, factor))
            else:
                fixed += int(term.text) * factor
        gathered = any(term.is_vector for term, _ in terms)
        found = []
        for lane in range(out.lanes if gathered else 1):
            pointer = self.pointers[buffer]
            for term, factor in sorted(terms, key=lambda pair: pair[0].level):
                if term.is_vector:
                    term = out.value("i32", f"extractelement {term}, i32 {lane}", term)
                if term.type == "i32":
                    term = out.value("i64", f"zext {term} to i64", term)
                step = out.value("i64", f"mul nsw {term}, {factor}", term)
                pointer = out.value("ptr", f"getelementptr i8, {pointer}, {step}", pointer, step)
            if last := fixed + (lane * cell if buffer.varying else 0):
                pointer = out.value("ptr", f"getelementptr i8, {pointer}, i64 {last}", pointer)
            found.append(pointer)
        return found

    def load(self, buffer: Buffer, addresses: list[Operand]) -> Operand:
        out, cell = self.out, _cell_type(buffer)
        whole = out.type_of(cell, buffer.varying or len(addresses) > 1)
        pinned = self.nest.ordered and buffer in self.nest.writes
        if len(addresses) == 1:
            code = f"load {whole}, {addresses[0]}, align {self.alignment(buffer)}"
            value = out.value(whole, code, addresses[0], pinned=pinned)
        else:
            value = Operand("poison", whole)
            for lane, address in enumerate(addresses):
                one = out.value(cell, f"load {cell}, {address}", address, pinned=pinned)
                value = out.value(whole, f"insertelement {value}, {one}, i32 {lane}", value, one)
        if buffer.dtype != BOOL:
            return value
        code = f"icmp {'ne' if buffer.external else 'slt'} {value}, zeroinitializer"
        return out.value(out.type_of("i1", value.is_vector), code, value)

    def gathered_along(self, buffer: Buffer, index: Position) -> Expr | None:
        """The counter along which each lane reads whole quads of its own row of a shared array."""
        atoms = atoms_of(index)
        if buffer.varying or buffer.dtype != FLOAT32 or buffer in self.nest.writes:
            return None
        if not any(atom.varying for atom in atoms):
            return None
        for counter, factor in index[-1].terms:
            alone = sum(counter in atom.counters for atom in atoms) == 1
            if factor == 1 and alone and self.steps.get(counter, 1) % QUAD == 0:
                return counter
        return None

    def load_quads(self, addresses: list[Operand]) -> list[Operand]:
        """One load for each lane and a transposition, where each element would take a load."""
        out, quad = self.out, f"<{QUAD} x float>"
        loaded = [out.value(quad, f"load {quad}, {x}, align 1", x) for x in addresses]
        rows = []
        for lane in range(QUAD):  # each row holds every fourth lane's quad
            parts, width = loaded[lane::QUAD], QUAD
            while len(parts) > 1:
                width *= 2
                parts = [out.shuffle(pair, range(width)) for pair in itertools.batched(parts, 2)]
            rows += parts

        def mix(pair: Sequence[Operand], picks: Sequence[int]) -> Operand:
            """Within each quad. Picks from 4 on are the second's."""
            own = [pick % QUAD + pick // QUAD * out.lanes for pick in picks]
            return out.shuffle(pair, [x + q for q in range(0, out.lanes, QUAD) for x in own])

        halves = [
            [mix(pair, picks) for pair in itertools.batched(rows, 2)]
            for picks in ((0, 4, 1, 5), (2, 6, 3, 7))
        ]
        return [mix(half, picks) for half in halves for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]

    def prefetch(self, buffer: Buffer, index: Position, offsets: Offsets) -> None:
        """Ask for the rows that a later turn of the loop will gather."""
        picking = [atom for atom in atoms_of(index) if atom.varying]
        loops = [c for c in self.corner if any(c in atom.counters for atom in picking)]
        if self.nest.totals or self.nest.ordered or not loops or self.steps[loops[-1]] > 1:
            return
        out, counter, now = self.out, loops[-1], self.corner[loops[-1]]
        later = out.value("i64", f"add {now}, {_ROWS_AHEAD}", now)
        within = out.value("i1", f"icmp slt {later}, {counter.detail}", later)
        self.corner[counter] = out.value("i64", f"select {within}, {later}, {now}", later)
        values = self.evaluate(list(walk(atoms_of(index))), offsets, {})
        out.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
        for address in self.addresses(buffer, index, offsets, values):
            out.do(f"call void @llvm.prefetch.p0({address}, i32 0, i32 3, i32 1)")
        self.corner[counter] = now

    def store(self, buffer: Buffer, addresses: list[Operand], value: Operand) -> None:
        out, cell = self.out, _cell_type(buffer)
        assert buffer.varying or not (value.is_vector or len(addresses) > 1)
        value = self.widened(value, buffer.varying)
        if buffer.dtype == BOOL:
            wide = out.type_of(cell, buffer.varying)
            value = out.value(
                wide, f"{'zext' if buffer.external else 'sext'} {value} to {wide}", value
            )
        if len(addresses) == 1:
            return out.do(f"store {value}, {addresses[0]}, align {self.alignment(buffer)}")
        for lane, address in enumerate(addresses):
            out.do(
                f"store {out.value(cell, f'extractelement {value}, i32 {lane}', value)}, {address}"
            )

    def alignment(self, buffer: Buffer) -> int:
        return min(cell_bytes(buffer) * self.out.lanes, 64) if buffer.varying else 1


def _cell_type(buffer: Buffer) -> str:
    return f"i{8 * cell_bytes(buffer)}" if buffer.dtype == BOOL else scalar_type(buffer.dtype)
