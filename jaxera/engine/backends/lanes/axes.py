"""For each primitive, the axes along which it can be computed a slice at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxera.engine.backends.lanes.graph import Node, Value
from jaxera.engine.backends.lanes.rules.arithmetic import ELEMENTWISE
from jaxera.engine.backends.lanes.rules.generators import HASHES
from jaxera.engine.backends.lanes.rules.indexing import SCATTERS

type AxisOfEach = Sequence[int | None]
_REDUCTIONS = {f"reduce_{kind}" for kind in ("sum", "prod", "max", "min", "and", "or", "xor")}
_WINDOWS = ("reduce_window_sum", "reduce_window_max", "reduce_window_min", "select_and_scatter_add")
# These treat every axis alike but those in one parameter.
_ALONG = {"concatenate": "dimension", "sort": "dimension", "rev": "dimensions", "top_k": "axis"}
_ALONG |= dict.fromkeys(("split", "cumsum", "cumprod", "cummax", "cummin"), "axis")


class Link(NamedTuple):
    """One axis, as each operand and result has it. Where no result has it, it is summed over."""

    inputs: AxisOfEach
    outputs: AxisOfEach

    @property
    def axes(self) -> AxisOfEach:
        return [*self.inputs, *self.outputs]

    @property
    def kept(self) -> bool:
        return self.outputs[0] is not None


def links_of(node: Node) -> list[Link]:
    def long(values: list[Value], axes: AxisOfEach) -> AxisOfEach:
        pairs = zip(values, axes, strict=True)
        return [
            axis if axis is not None and value.shape[axis] > 1 else None for value, axis in pairs
        ]

    if not all(value.size for value in node.inputs + node.outputs):
        return []
    links = [Link(long(node.inputs, ins), [out] * len(node.outputs)) for ins, out in _pairs(node)]
    return [link for link in links if any(axis is not None for axis in link.inputs)]


def _pairs(node: Node) -> Iterator[tuple[AxisOfEach, int | None]]:
    name, params, shape = node.primitive, node.params, node.outputs[0].shape
    first = node.inputs[0].shape if node.inputs else ()

    def alike(axes: Iterator[int] | range) -> Iterator[tuple[AxisOfEach, int]]:
        return (([axis if x.shape else None for x in node.inputs], axis) for axis in axes)

    if name in ELEMENTWISE or name in HASHES:
        yield from alike(range(len(shape)))
    elif name in _ALONG:
        along = params[_ALONG[name]]
        excepted = along if isinstance(along, tuple) else (along,)
        yield from alike(axis for axis in range(len(shape)) if axis not in excepted)
    elif name in ("slice", "dynamic_slice"):
        yield from alike(axis for axis, size in enumerate(shape) if size == first[axis])
    elif name == "pad":
        yield from alike(
            a for a, padding in enumerate(params["padding_config"]) if not any(padding)
        )
    elif name in _WINDOWS:
        yield from alike(axis for axis in range(len(shape)) if _is_pointwise(params, axis))
    elif name == "broadcast_in_dim":
        yield from (([axis], out) for axis, out in enumerate(params["broadcast_dimensions"]))
    elif name == "transpose":
        yield from (([axis], out) for out, axis in enumerate(params["permutation"]))
    elif name in ("reshape", "squeeze"):
        starts = {math.prod(shape[:out]): out for out, size in enumerate(shape) if size > 1}
        for axis in range(len(first)):
            if math.prod(first[:axis]) in starts:
                yield [axis], starts[math.prod(first[:axis])]
    elif name == "stack":
        yield from (([a] * len(node.inputs), a + (a >= params["axis"])) for a in range(len(first)))
    elif name == "unstack":
        yield from (([out + (out >= params["axis"])], out) for out in range(len(shape)))
    elif name in _REDUCTIONS or name in ("argmax", "argmin"):
        kept = [axis for axis in range(len(first)) if axis not in params["axes"]]
        yield from (([axis], out) for out, axis in enumerate(kept))
        yield from (([axis], None) for axis in params["axes"] if name == "reduce_sum")
    elif name == "dot_general":
        yield from _product_pairs(node)
    elif name == "conv_general_dilated":
        x, kernel, out = params["dimension_numbers"]
        if params["batch_group_count"] == 1:
            yield [x[0], None], out[0]
        if params["feature_group_count"] == 1:
            yield [x[1], kernel[1]], None
    elif name == "gather" or name in SCATTERS:
        yield from _indexing_pairs(node)


def _is_pointwise(params: dict, axis: int) -> bool:
    steps = ("window_dimensions", "window_strides", "base_dilation")
    return not any(params["padding"][axis]) and all(
        params[s][axis] == 1 for s in steps if s in params
    )


def _product_pairs(node: Node) -> Iterator[tuple[AxisOfEach, int | None]]:
    summed, batch = node.params["dimension_numbers"]
    x_free, y_free = (
        [axis for axis in range(len(value.shape)) if axis not in (*summed[side], *batch[side])]
        for side, value in enumerate(node.inputs)
    )
    kept: list[AxisOfEach] = [list(pair) for pair in zip(*batch, strict=True)]
    kept += [[axis, None] for axis in x_free]
    kept += [[None, axis] for axis in y_free]
    yield from ((axes, out) for out, axes in enumerate(kept))
    yield from ((list(pair), None) for pair in zip(*summed, strict=True))


def _indexing_pairs(node: Node) -> Iterator[tuple[AxisOfEach, int | None]]:
    window, _, _, x_batch, indices_batch = node.params["dimension_numbers"]
    gathers = node.primitive == "gather"
    indexed = node.outputs[0] if gathers else node.inputs[2]
    batch = [axis for axis in range(len(indexed.shape)) if axis not in window]
    shared = dict(zip(indices_batch, x_batch, strict=True))
    for source, axis in enumerate(batch):
        if gathers:
            yield [shared.get(source), source], axis
        elif source in shared:
            yield [shared[source], source, axis], shared[source]
