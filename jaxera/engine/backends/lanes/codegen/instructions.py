"""Writes LLVM's text for single operations, each in the outermost loop that has its operands."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from jaxera.engine.backends.lanes.expressions import BOOL, COMPARISONS

_ARITHMETIC = ("add", "sub", "mul", "div")


class Operand(NamedTuple):
    text: str
    type: str
    level: int = 0  # how many loops are open where it is defined

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def is_vector(self) -> bool:
        return self.type[0] == "<"


def scalar_type(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


def literal(value: np.generic) -> Operand:
    if value.dtype.kind == "f":
        return Operand(f"0x{struct.pack('>d', value).hex()}", scalar_type(value.dtype))
    return Operand(str(int(value)), scalar_type(value.dtype))  # type: ignore[call-overload]


class Writer:
    """The body of one function."""

    def __init__(self, lanes: int, declarations: dict[str, None]) -> None:
        self.lanes, self.declarations = lanes, declarations
        self._lines: list[list[str]] = [[]]  # for each open loop
        self._known: list[dict[str, Operand]] = [{}]
        self._names = 0

    @property
    def level(self) -> int:
        return len(self._lines) - 1

    def text(self) -> str:
        return "\n".join(self._lines[0])

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def type_of(self, scalar: str, vector: bool) -> str:
        return f"<{self.lanes} x {scalar}>" if vector else scalar

    def do(self, line: str) -> None:
        self._lines[-1].append(line)

    def value(self, type: str, code: str, *operands: Operand, pinned: bool = False) -> Operand:
        """The result of an instruction. One that is `pinned` is neither moved nor reused."""
        level = self.level if pinned else max([0, *(operand.level for operand in operands)])
        if pinned or code not in self._known[level]:
            self._known[level][code] = result = Operand(f"%{self.name()}", type, level)
            self._lines[level].append(f"{result.text} = {code}")
        return self._known[level][code]

    def splat(self, x: Operand) -> Operand:
        if x.is_vector:
            return x
        vector = self.type_of(x.type, True)
        if x.text[0] != "%":
            return Operand(f"splat ({x})", vector)
        first = self.value(vector, f"insertelement {vector} poison, {x}, i32 0", x)
        zeros = f"<{self.lanes} x i32> zeroinitializer"
        return self.value(vector, f"shufflevector {first}, {vector} poison, {zeros}", first)

    def shuffle(self, pair: Sequence[Operand], picks: Sequence[int]) -> Operand:
        """Those elements of two vectors of floats, laid end to end."""
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        code = f"shufflevector {pair[0]}, {pair[1]}, {mask}"
        return self.value(f"<{len(picks)} x float>", code, *pair)

    def operation(
        self, name: str, source: np.dtype, dtype: np.dtype, xs: Sequence[Operand]
    ) -> Operand:
        """`source` is the type of the last operand."""
        vector = any(x.is_vector for x in xs)
        xs = [self.splat(x) for x in xs] if vector else xs
        result, real = self.type_of(scalar_type(dtype), vector), source.kind == "f"
        sign = "s" if source.kind == "i" else "u"
        pair = f"{xs[0]}, {xs[-1].text}"
        if name in _ARITHMETIC and real:
            code = f"f{name} {'' if name == 'div' else 'contract '}{pair}"
        elif name in ("add", "sub", "mul", "and", "or", "xor", "shl"):
            code = f"{name} {pair}"
        elif name in ("div", "shr"):
            code = (
                f"{sign}div {pair}" if name == "div" else f"{'a' if sign == 's' else 'l'}shr {pair}"
            )
        elif name in COMPARISONS and real:
            code = f"fcmp {'une' if name == 'ne' else 'o' + name} {pair}"
        elif name in COMPARISONS:
            code = f"icmp {name if name in ('eq', 'ne') else sign + name} {pair}"
        elif name in ("convert", "bitcast"):
            if result == xs[0].type:
                return xs[0]
            code = f"{_cast(source, dtype) if name == 'convert' else name} {xs[0]} to {result}"
        elif name in ("select", "neg"):
            code = f"{'fneg' if name == 'neg' else name} {', '.join(map(str, xs))}"
        else:
            suffix = f"v{self.lanes}" * vector + f"f{8 * dtype.itemsize}"
            function = f"{result} @llvm.{name}.{suffix}"
            self.declarations[f"declare {function}({', '.join(x.type for x in xs)})"] = None
            code = f"call {function}({', '.join(map(str, xs))})"
        return self.value(result, code, *xs)

    @contextmanager
    def loop(
        self, start: int, stop: int | Operand, step: int, carried: list[Operand]
    ) -> Iterator[Operand]:
        """Yield the counter of a loop that runs at least once. The body updates `carried`."""
        if isinstance(stop, int) and start + step >= stop:
            yield Operand(str(start), "i64")
            return
        label, initial = self.name(), list(carried)
        self._lines.append([])
        self._known.append({})
        counter = Operand(f"%{label}.i", "i64", self.level)
        names = [Operand(f"%{self.name()}", x.type, self.level) for x in initial]
        carried[:] = names
        yield counter
        body, _ = self._lines.pop(), self._known.pop()
        steps = zip(
            [counter, *names],
            [str(start), *(x.text for x in initial)],
            [f"%{label}.next", *(x.text for x in carried)],
            strict=True,
        )
        self._lines[-1] += [
            f"br label %{label}.in\n{label}.in:\nbr label %{label}\n{label}:",
            *(
                f"{x.text} = phi {x.type} [{a}, %{label}.in], [{b}, %{label}.end]"
                for x, a, b in steps
            ),
            *body,
            f"br label %{label}.end\n{label}.end:\n%{label}.next = add nuw nsw {counter}, {step}",
            f"%{label}.more = icmp ne i64 %{label}.next, {getattr(stop, 'text', stop)}",
            f"br i1 %{label}.more, label %{label}, label %{label}.out\n{label}.out:",
        ]
        carried[:] = [x._replace(level=self.level) for x in carried]


def _cast(source: np.dtype, dtype: np.dtype) -> str:
    wider = dtype.itemsize > source.itemsize or source == BOOL
    if source.kind == dtype.kind == "f":
        return "fpext" if wider else "fptrunc"
    if source.kind == "f":
        return "fptosi" if dtype.kind == "i" else "fptoui"
    if dtype.kind == "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    return "trunc" if not wider else "sext" if source.kind == "i" else "zext"
