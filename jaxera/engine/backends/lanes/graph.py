"""From a jaxpr to a flat graph: calls inlined, equal operations merged and dead ones dropped."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jaxera.engine.backends.protocol import Unsuitable

_CALLS = {"jit", "closed_call", "core_call", "custom_jvp_call", "custom_vjp_call", "remat2"}
_IDENTITIES = {"copy", "stop_gradient", "optimization_barrier", "name", "stage", "device_put"}
_IDENTITIES |= {"random_wrap", "random_unwrap", "sharding_constraint"}
# Over an axis that `vmap` named, as Equinox's batch normalisation has, these are plain reductions.
_COLLECTIVES = {"psum": "reduce_sum", "pmax": "reduce_max", "pmin": "reduce_min"}
_KEY_METHODS = ("random_seed", "random_split", "random_fold_in", "random_bits")
# Hints, and what the results' types say again. A rule must name each other parameter that is set.
_UNNEEDED = {"sharding", "out_sharding", "weak_type", "unroll", "linear", "is_stable"}
_UNNEEDED |= {"indices_are_sorted", "unique_indices", "update_jaxpr", "update_consts"}
_UNNEEDED |= {"shape", "new_sizes", "sizes", "limit_indices", "slice_size", "branches_platforms"}
_UNNEEDED |= {"dtype", "new_dtype", "index_dtype", "out_dtype", "preferred_element_type"}


@dataclass(eq=False)
class Value:
    shape: tuple[int, ...]
    dtype: np.dtype
    constant: np.ndarray | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(eq=False)
class Node:
    primitive: str
    inputs: list[Value]
    outputs: list[Value]
    params: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Graph:
    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]


def read_jaxpr(jaxpr: Any) -> Graph:
    reader = _Reader()
    inputs = [_value_of(aval) for aval in jaxpr.in_avals]
    outputs = reader.inline(jaxpr, inputs)
    nodes, needed = [], set(outputs)
    for node in reversed(reader.nodes):
        if needed.intersection(node.outputs):
            needed.update(node.inputs)
            nodes.append(node)
    return Graph(inputs, nodes[::-1], outputs)


class _Reader:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.seen: dict[Any, Node] = {}
        self.scalars: dict[Any, Value] = {}

    def inline(self, closed: Any, inputs: Sequence[Value]) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, value in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            known[variable] = self.constant(value, variable.aval)

        def read(atom: Any) -> Value:
            return self.constant(atom.val, atom.aval) if isinstance(atom, Literal) else known[atom]

        for equation in jaxpr.eqns:
            results = self.equation(equation, [read(atom) for atom in equation.invars])
            known.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def constant(self, array: Any, aval: Any) -> Value:
        value = _value_of(aval)
        raw = jax.random.key_data(array) if _is_key(aval) else array
        value.constant = np.asarray(raw, value.dtype)
        if value.shape:
            return value
        return self.scalars.setdefault((value.dtype, value.constant.tobytes()), value)

    def equation(self, equation: Any, inputs: list[Value]) -> list[Value]:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            return self.inline(params.get("call_jaxpr") or params["jaxpr"], inputs)
        if equation.effects and name not in ("scan", "while", "cond"):
            raise Unsuitable(f"it has no rule for the primitive {name}, which has side effects")
        if name in _IDENTITIES:
            return inputs
        if name in _KEY_METHODS:
            raw = [jax.ShapeDtypeStruct(value.shape, value.dtype) for value in inputs]
            return self.inline(jax.make_jaxpr(_on_key_data(equation))(*raw), inputs)
        if name == "platform_index":
            ours = [names is None or "cpu" in names for names in params["platforms"]]
            return [self.constant(ours.index(True), equation.outvars[0].aval)]
        if name == "cond" and inputs[0].constant is not None:
            return self.inline(params["branches"][int(inputs[0].constant)], inputs[1:])
        if name in _COLLECTIVES and len(inputs) == 1 and {*map(type, params["axes"])} <= {int}:
            name = _COLLECTIVES[name]
        outputs = [_value_of(variable.aval) for variable in equation.outvars]
        if name == "convert_element_type" and inputs[0].dtype == outputs[0].dtype:
            return inputs
        node = Node(name, inputs, outputs, _needed_params(name, params))
        if name == "reshape" and (order := node.params.pop("dimensions", None)):
            order = (*order, *range(len(order), len(inputs[0].shape)))
            turned = Value(tuple(inputs[0].shape[axis] for axis in order), inputs[0].dtype)
            node.inputs = self.add(
                Node("transpose", inputs, [turned], {"permutation": order})
            ).outputs
        return self.add(_for_key_data(node, equation)).outputs

    def add(self, node: Node) -> Node:
        if node.primitive == "gt" and (rectified := self.seen.get(_key(node, "max"))):
            # x > c is max(x, c) > c, so a rectifier's gradient does not keep its input alive.
            node.inputs = [rectified.outputs[0], node.inputs[1]]
        try:
            first = self.seen.setdefault(_key(node, node.primitive), node)
        except TypeError:  # a parameter has no hash
            first = node
        if first is node:
            self.nodes.append(node)
        return first


def _key(node: Node, primitive: str) -> tuple[Any, ...]:
    types = [(value.shape, value.dtype) for value in node.outputs]
    decided_by_inputs = primitive == "max"
    return primitive, *node.inputs, *node.params.items(), *([] if decided_by_inputs else types)


def _needed_params(name: str, params: dict[str, Any]) -> dict[str, Any]:
    if name == "while":
        graphs = {part: read_jaxpr(params[f"{part}_jaxpr"]) for part in ("cond", "body")}
        return graphs | {part: params[part] for part in ("cond_nconsts", "body_nconsts")}
    if name == "cond":
        return {"branches": tuple(map(read_jaxpr, params["branches"]))}
    if name == "scan":
        consts, carry, _ = map(len, params["ft_in"].unpack())
        counts = {"consts": consts, "carried": carry, "length": params["length"]}
        return counts | {"body": read_jaxpr(params["jaxpr"]), "reverse": params["reverse"]}
    if name == "scatter" and params["update_jaxpr"] is not None:
        update = params["update_jaxpr"]
        if update.outvars != update.invars[1:]:
            raise Unsuitable("it has no rule for the primitive scatter with a function")
    needed = {key: x for key, x in params.items() if x is not None and key not in _UNNEEDED}
    if isinstance(needed.get("precision"), tuple | jax.lax.Precision):
        del needed["precision"]  # on a CPU, all of these mean float32
    if isinstance(needed.get("accuracy"), jax.lax.AccuracyMode):
        del needed["accuracy"]  # as for XLA, there is one way to compute each function
    return needed


def _value_of(aval: Any) -> Value:
    if _is_key(aval):
        return Value((*aval.shape, *aval.dtype._impl.key_shape), np.dtype(np.uint32))
    dtype = getattr(aval, "dtype", None)
    if not isinstance(dtype, np.dtype) or (dtype.kind not in "biu" and dtype != np.float32):
        raise Unsuitable(f"it computes in float32 and whole numbers, and not in {dtype or aval}")
    return Value(tuple(aval.shape), dtype)


def _is_key(aval: Any) -> bool:
    return hasattr(aval, "dtype") and jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key)


def _on_key_data(equation: Any) -> Callable[..., Any]:
    """The generator's own code for this operation, as a function of raw key data."""
    name, params = equation.primitive.name, equation.params
    if params.get("num_streams", 1) != 1 or params.get("order") is not None:
        raise Unsuitable("it has no rule for the primitive random_bits with streams or an order")
    first = equation.invars[0].aval
    generator = (equation.outvars[0].aval if name == "random_seed" else first).dtype._impl
    method = getattr(generator, name if name == "random_bits" else name.removeprefix("random_"))
    fixed = [params[key] for key in ("bit_width", "shape") if key in params]

    def function(*arguments: jax.Array) -> Any:
        return method(*arguments, *fixed)

    if name != "random_fold_in":
        for _ in first.shape:
            function = jax.vmap(function)
        return function
    return partial(_fold_in, method)


def _fold_in(method: Callable[..., Any], keys: jax.Array, data: jax.Array) -> Any:
    if keys.ndim == 1 and not data.ndim:
        return method(keys, data)
    return jax.numpy.vectorize(method, signature="(k),()->(k)")(keys, data)


def _for_key_data(node: Node, equation: Any) -> Node:
    """An array of keys is held as their words, on one more axis that the parameters omit."""
    keys = [atom.aval for atom in (*equation.invars, *equation.outvars) if _is_key(atom.aval)]
    if not keys or node.primitive in ("scan", "while", "cond", "reshape", "squeeze"):
        return node
    rank, out_rank = equation.invars[0].aval.ndim, equation.outvars[0].aval.ndim
    words, params = keys[0].dtype._impl.key_shape, node.params
    match node.primitive:
        case "concatenate" | "stack" | "split" | "unstack" | "rev":
            pass
        case "broadcast_in_dim":
            params["broadcast_dimensions"] += (out_rank,)
        case "transpose":
            params["permutation"] += (rank,)
        case "slice":
            params["start_indices"] += (0,)
            params["strides"] = (*params.get("strides", (1,) * rank), 1)
        case "dynamic_slice":
            node.inputs = [*node.inputs, Value((), np.dtype(np.int32), np.zeros((), np.int32))]
        case "gather":
            numbers = params["dimension_numbers"]
            params["dimension_numbers"] = numbers._replace(
                offset_dims=(*numbers.offset_dims, out_rank)
            )
            params["slice_sizes"] += tuple(words)
            params["fill_value"] = 0
        case other:
            raise Unsuitable(f"it has no rule for the primitive {other} on random keys")
    return node
