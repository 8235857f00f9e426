"""What a back end is: a way to run one member's three functions for a whole block."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple, Protocol

import jax

from jaxera.engine.planning.groups import Group

# start(shared, varying) -> members, states
# advance(shared, members, states, steps) -> states, which may reuse the memory of those it took
# evaluate(shared, members, states, final) -> scores, finite
# All but `shared`, `steps` and `final` have a row for each member, and `np.asarray` reads them.
Program = Literal["start", "advance", "evaluate"]
PROGRAMS: tuple[Program, ...] = ("start", "advance", "evaluate")
type Compiling = Future[Callable[..., Any]]


class Unsuitable(Exception):
    """Why a back end cannot train a group, in words that follow "because"."""


class Plan(NamedTuple):
    """How a group's members are run. A resumed run reuses it, and so rounds the same way."""

    implementation: str
    size: int  # members in a block
    lanes: int  # members that step together


class Trial(NamedTuple):
    """One comparison with XLA, to be passed before a back end gives any result."""

    programs: tuple[Program, ...]
    precision: str  # to compile them at; XLA's is always "highest"
    rounding: Literal["float32", "tf32"]  # what their products then round to


class Backend(Protocol):
    name: str  # as `implementation=` takes it
    title: str  # in messages

    def require_suitable(self, group: Group, device: jax.Device) -> None:
        """Raise `Unsuitable` unless it is meant for this group and device."""

    def require_installed(self) -> None:
        """Raise `Unsuitable` if a library is missing."""

    def pays(self, group: Group, members: int, devices: Sequence[jax.Device]) -> bool:
        """Whether it should beat XLA. This is asked first, of any group, and must be quick."""

    def trials(self, group: Group) -> Sequence[Trial]:
        """What the check on first use compares."""

    def plan(self, group: Group, members: int, devices: Sequence[jax.Device]) -> Plan:
        """Size the blocks."""

    def takes_any_size(self, group: Group) -> bool:
        """Whether its programs run any number of members, and not only the plan's."""

    def place(self, array: Any, device: jax.Device) -> Any:
        """One of the data's shared arrays, as the programs take it."""

    def compile(self, program: Program, group: Group, plan: Plan, device: jax.Device) -> Compiling:
        """Trace now and compile in the background. Asking again costs nothing."""
