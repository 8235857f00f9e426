"""Loops and conditions. As under `vmap`, a lane that has finished waits for the others."""

from collections.abc import Callable, Sequence

from jaxera.engine.backends.lanes import fusion
from jaxera.engine.backends.lanes.expressions import (
    BOOL,
    INT32,
    Buffer,
    Expr,
    Index,
    counters_over,
    where,
)
from jaxera.engine.backends.lanes.graph import Graph, Node
from jaxera.engine.backends.lanes.rules.shapes import pick, shifted, window
from jaxera.engine.backends.lanes.rules.table import Site, rule
from jaxera.engine.backends.lanes.statements import Assignment, Nest, Repeat
from jaxera.engine.backends.lanes.tensors import Scope, Tensor

type Flags = list[bool]  # for each of some values, whether it varies between members


def _repeat(
    scope: Scope,
    going: Tensor,
    initial: Sequence[Tensor],
    varying: Flags,
    body: Callable[[Scope, Tensor, list[Tensor]], Sequence[Tensor]],
) -> list[Tensor]:
    """While any lane is `going`: going, *carry = body(scope, going, carry)."""
    carry = list(map(scope.copy, [going, *initial], varying))
    inner = Scope(scope.depth + 1)
    flag, *old = map(inner.read, carry)
    results = body(inner, flag, old)
    # Each new value first gets a buffer of its own, since it may be read from any of the old.
    changed = [
        (inner.copy(new, buffer.varying), buffer)
        for new, before, buffer in zip(results, [flag, *old], carry, strict=True)
        if new is not before and 0 not in buffer.shape
    ]
    assert all(new.varying == buffer.varying for new, buffer in changed)
    for new, buffer in [
        pair for pair in changed if not fusion.store_in_place(inner.statements, *pair)
    ]:
        counters, index = counters_over(new.shape)
        inner.statements.append(Nest(counters, [Assignment(buffer, index, new.at(index))]))
    scope.add(Repeat(carry[0], inner.statements))
    return [scope.read(buffer) for buffer in carry[1:]]


def _counted(
    scope: Scope,
    length: int,
    initial: Sequence[Tensor],
    varying: Flags,
    body: Callable[[Scope, Expr, list[Tensor]], Sequence[Tensor]],
) -> list[Tensor]:
    def counting(inner: Scope, _: Tensor, carry: list[Tensor]) -> list[Tensor]:
        count = carry[0].first
        results = body(inner, count, carry[1:])
        return [_scalar(inner, count + 1 < length), _scalar(inner, count + 1), *results]

    going, zero = scope.filled((), length > 0, BOOL), scope.filled((), 0, INT32)
    return _repeat(scope, going, [zero, *initial], [False, False, *varying], counting)[1:]


def _scalar(scope: Scope, value: Expr) -> Tensor:
    return Tensor(scope, (), lambda _: value)


def _masked(scope: Scope, going: Tensor, new: Tensor, old: Tensor) -> Tensor:
    if new is old:
        return old
    return Tensor(
        scope, old.shape, lambda i: where(going.first, new.at(i), old.at(i)), new.cost + 1
    )


def _flags(tensors: Sequence[Tensor]) -> Flags:
    return [x.first.varying for x in tensors]


def _varying(graph: Graph, inputs: Flags) -> Flags:
    """Which of a graph's outputs may vary."""
    varying = {value for value, flag in zip(graph.inputs, inputs, strict=True) if flag}
    for node in graph.nodes:
        flags = _varying_results(node, [value in varying for value in node.inputs])
        varying.update(value for value, flag in zip(node.outputs, flags, strict=True) if flag)
    return [value in varying for value in graph.outputs]


def _varying_results(node: Node, inputs: Flags) -> Flags:
    if node.primitive != "scan":
        return [any(inputs)] * len(node.outputs)
    consts, end = node.params["consts"], node.params["consts"] + node.params["carried"]
    return _varying_in_loop(node.params["body"], inputs[:consts], inputs[consts:end], inputs[end:])


def _varying_in_loop(body: Graph, before: Flags, carry: Flags, after: Flags) -> Flags:
    """Of the body's outputs, of which the first are carried."""
    while True:
        outputs = _varying(body, before + carry + after)
        grown = [old or new for old, new in zip(carry, outputs, strict=False)]
        if grown == carry:
            return carry + outputs[len(carry) :]
        carry = grown


@rule("while")
def _while(
    site: Site, *operands: Tensor, cond: Graph, body: Graph, cond_nconsts: int, body_nconsts: int
) -> list[Tensor]:
    run, first = site.program.run, cond_nconsts + body_nconsts
    cond_consts, consts, initial = (
        operands[:cond_nconsts],
        operands[cond_nconsts:first],
        operands[first:],
    )
    varying = _varying_in_loop(body, _flags(consts), _flags(initial), [])
    [ragged] = _varying(cond, _flags(cond_consts) + varying)
    body = site.program.prepare(body)
    # Lanes that are still going agree on a counter, so it indexes without a gather. Its last
    # value differs, and is kept apart.
    agreed = [k for k, flag in enumerate(varying) if ragged and not flag]

    def iterate(inner: Scope, going: Tensor, carry: list[Tensor]) -> list[Tensor]:
        old, last = carry[: len(initial)], carry[len(initial) :]
        new = run(inner, body, [*consts, *old])
        [again] = run(inner, cond, [*cond_consts, *new])
        if not ragged:
            return [again, *new]
        last = [
            _masked(inner, going, new[k].settle(), x) for k, x in zip(agreed, last, strict=True)
        ]
        kept = [x if k in agreed else _masked(inner, going, x, old[k]) for k, x in enumerate(new)]
        return [_scalar(inner, going.first & again.first), *kept, *last]

    [going] = run(site.scope, cond, [*cond_consts, *initial])
    carry, flags = (
        [*initial, *(initial[k] for k in agreed)],
        [ragged, *varying, *[True] * len(agreed)],
    )
    results = _repeat(site.scope, going, carry, flags, iterate)
    for k, last in zip(agreed, results[len(initial) :], strict=True):
        results[k] = last
    return results[: len(initial)]


@rule("scan")
def _scan(
    site: Site,
    *operands: Tensor,
    body: Graph,
    consts: int,
    carried: int,
    length: int,
    reverse: bool,
) -> list[Tensor]:
    fixed, initial = operands[:consts], operands[consts : consts + carried]
    sequences = operands[consts + carried :]
    varying = _varying_in_loop(body, _flags(fixed), _flags(initial), _flags(sequences))
    stacks = [
        Buffer(result.shape, result.dtype, flag)
        for result, flag in zip(site.results[carried:], varying[carried:], strict=True)
    ]

    def iterate(inner: Scope, count: Expr, carry: list[Tensor]) -> list[Tensor]:
        step = Index(length - 1).plus(Index.of(count), -1) if reverse else Index.of(count)
        slices = [pick(inner, x, 0, step) for x in sequences]
        results = site.program.run(inner, site.program.prepare(body), [*fixed, *carry, *slices])
        for stack, x in zip(stacks, results[carried:], strict=True):
            inner.write(stack, x, lambda index: (step, *index))
        return results[:carried]

    carry = _counted(site.scope, length, initial, varying[:carried], iterate)
    return [*carry, *map(site.scope.read, stacks)]


@rule("cond")
def _cond(site: Site, which: Tensor, *operands: Tensor, branches: Sequence[Graph]) -> list[Tensor]:
    """Each branch is a loop that runs once if any lane takes it."""
    flags = [_varying(branch, _flags(operands)) for branch in branches]
    varying = [which.first.varying or any(column) for column in zip(*flags, strict=True)]
    results = [site.scope.filled(value.shape, 0, value.dtype) for value in site.results]
    chosen = which.settle().first.clip(0, len(branches) - 1)
    for number, branch in enumerate(branches):

        def once(
            inner: Scope, taken: Tensor, old: list[Tensor], branch: Graph = branch
        ) -> list[Tensor]:
            new = site.program.run(inner, site.program.prepare(branch), operands)
            masked = [_masked(inner, taken, *pair) for pair in zip(new, old, strict=True)]
            return [inner.filled((), False, BOOL), *masked]

        taken = _scalar(site.scope, chosen.equals(number))
        results = _repeat(site.scope, taken, results, [chosen.varying, *varying], once)
    return results


@rule("tiles")
def _tiles(
    site: Site,
    *operands: Tensor,
    parts: Sequence[tuple[Graph, int]],
    input_axes: Sequence[int | None],
    output_axes: Sequence[int | None],
) -> list[Tensor]:
    """Run each part's graph on so many slices of the operands, one after another.

    An operand without an axis is passed whole, and a result without one is summed.
    """
    varying = _varying(parts[0][0], _flags(operands))
    joined = {
        k: Buffer(result.shape, result.dtype, varying[k])
        for k, result in enumerate(site.results)
        if output_axes[k] is not None
    }
    summed = [k for k in range(len(site.results)) if k not in joined]
    totals = [site.scope.filled(site.results[k].shape, 0, site.results[k].dtype) for k in summed]
    done: list[tuple[Graph, int]] = []

    def start(count: Expr, side: str, k: int, axis: int) -> Index:
        *earlier, (now, _) = [(getattr(graph, side)[k].shape[axis], n) for graph, n in done]
        return Index(sum(size * n for size, n in earlier)).plus(Index.of(count), now)

    def iterate(inner: Scope, count: Expr, totals: list[Tensor]) -> list[Tensor]:
        graph, inputs = done[-1][0], list(operands)
        for k, axis in enumerate(input_axes):
            if axis is not None:
                corner = shifted(axis, start(count, "inputs", k, axis))(
                    (Index(),) * len(inputs[k].shape)
                )
                inputs[k] = window(inner, inputs[k], graph.inputs[k].shape, corner)
        results = site.program.run(inner, graph, inputs)
        for k, axis in enumerate(output_axes):
            if axis is not None:
                inner.write(joined[k], results[k], shifted(axis, start(count, "outputs", k, axis)))
        return [_sum(inner, total, results[k]) for k, total in zip(summed, totals, strict=True)]

    for graph, count in parts:
        done.append((graph, count))
        totals = _counted(site.scope, count, totals, [varying[k] for k in summed], iterate)
    results = dict(zip(summed, totals, strict=True)) | {
        k: site.scope.read(x) for k, x in joined.items()
    }
    return [results[k] for k in range(len(site.results))]


def _sum(scope: Scope, x: Tensor, y: Tensor) -> Tensor:
    return Tensor(scope, x.shape, lambda index: x.at(index) + y.at(index), y.cost + 1)
