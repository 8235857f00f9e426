"""The table of rules, and the interpreter that lowers a graph with them."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jaxera.engine.backends.lanes.expressions import Buffer
from jaxera.engine.backends.lanes.graph import Graph, Node, Value
from jaxera.engine.backends.lanes.tensors import Scope, Shape, Tensor
from jaxera.engine.backends.protocol import Unsuitable


class Site(NamedTuple):
    """What a rule gets before its operands and parameters."""

    scope: Scope
    results: list[Value]
    program: "Lowering"

    @property
    def shape(self) -> Shape:
        return self.results[0].shape

    @property
    def dtype(self) -> np.dtype:
        return self.results[0].dtype


RULES: dict[str, Callable[..., Tensor | Sequence[Tensor]]] = {}
LOOPS = ("while", "scan", "cond", "tiles")


def rule[Rule: Callable[..., Tensor | Sequence[Tensor]]](
    *primitives: str,
) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(primitives, function))
        return function

    return register


class Lowering:
    """One program on its way from a graph to statements."""

    def __init__(self, prepare: Callable[[Graph], Graph]) -> None:
        self.prepare = prepare  # rewrites each graph, a loop's body too, before it is lowered
        self.root = Scope()
        self.constants: dict[Buffer, np.ndarray] = {}

    def constant(self, array: np.ndarray) -> Tensor:
        first = array.flat[0] if array.size else array.dtype.type(0)
        if array.tobytes() == first.tobytes() * array.size:
            return self.root.filled(array.shape, first, array.dtype)
        buffer = Buffer(array.shape, array.dtype, varying=False, external=True)
        self.constants[buffer] = np.ascontiguousarray(array)
        return self.root.read(buffer)

    def run(self, scope: Scope, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
        uses = Counter(value for node in graph.nodes for value in node.inputs)
        uses.update(graph.outputs)
        known: dict[Value, Tensor] = {}

        def define(values: Sequence[Value], tensors: Sequence[Tensor]) -> None:
            for value, tensor in zip(values, tensors, strict=True):
                known[value] = tensor.settle() if uses[value] > 1 else tensor

        def read(value: Value) -> Tensor:
            if value not in known:
                assert value.constant is not None
                known[value] = self.constant(value.constant)
            return known[value]

        define(graph.inputs, inputs)
        for node in graph.nodes:
            define(node.outputs, self._apply(scope, node, [read(value) for value in node.inputs]))
        return [read(value) for value in graph.outputs]

    def _apply(self, scope: Scope, node: Node, operands: list[Tensor]) -> Sequence[Tensor]:
        if not any(math.prod(value.shape) for value in node.outputs):
            return [self.root.filled(value.shape, 0, value.dtype) for value in node.outputs]
        if node.primitive not in LOOPS:
            # What does not change in a loop is computed before it. No rule can trap.
            outer = max((x.scope for x in operands), key=lambda s: s.depth, default=self.root)
            # A loop that takes slices of an array reads each element about once.
            reach = 1 if node.primitive == "dynamic_slice" else 0
            for operand in operands:
                if operand.scope.depth + reach < outer.depth:
                    operand.settle()
            scope = outer
        function = _rule_for(node.primitive, frozenset(node.params))
        results = function(Site(scope, node.outputs, self), *operands, **node.params)
        return [results] if isinstance(results, Tensor) else results


@cache
def _rule_for(primitive: str, params: frozenset[str]) -> Callable[..., Any]:
    """A parameter that its rule does not name might change the meaning, and so is refused."""
    if primitive not in RULES:
        raise Unsuitable(f"it has no rule for the primitive {primitive}")
    if unknown := params - inspect.signature(RULES[primitive]).parameters.keys():
        raise Unsuitable(f"it has no rule for the primitive {primitive} with {min(unknown)}")
    return RULES[primitive]
