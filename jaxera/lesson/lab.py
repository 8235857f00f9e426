"""What a claim gives the player: the knobs to turn, the models to train, and what to look at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax

from jaxera.data.contract import Batch
from jaxera.engine.evaluate import Scores
from jaxera.models.mlp import MLP
from jaxera.models.trees import Variables


class Stop(NamedTuple):
    """One value of a knob."""

    value: float | str
    text: str
    flags: str = ""  # that give the command this value
    remark: str = ""  # that the reader needs at this value


class Knob(NamedTuple):
    name: str  # in the page's address
    label: str
    stops: list[Stop]
    first: float | str


class Goal(NamedTuple):
    """What one seed must reach, and the axis of the histogram that shows how near each came."""

    words: str  # completes "66% of seeds …"
    label: str
    ticks: dict[float, str]  # with their labels, from one end of the axis to the other
    above: float | None = None
    below: float | None = None
    linear_within: float | None = None  # beyond this distance from zero, the axis is logarithmic


class View(NamedTuple):
    """One member at one step, with its traced values."""

    model: MLP
    variables: Variables
    train: Batch
    rows: jax.Array  # how many of them are real
    units: jax.Array | None  # likewise
    lane: jax.Array  # all four lanes run the open seed, and may share its picture; otherwise 0


@dataclass(frozen=True)
class Lab:
    """One claim's experiment. An arm is one of the models that a seed trains side by side.

    The population trains the arm "main", and "baseline" too if the score is `paired`.
    """

    name: str
    setup: Mapping[str, Any]  # the sweep's model, data, learning_rate and batch_size
    knobs: Sequence[Knob]
    # From the knobs that are not traced, each arm's values for axes of that sweep.
    arms: Callable[..., Mapping[str, Mapping[str, Any]]]
    look: Callable[[View], dict[str, jax.Array]]  # for scene.js; the wall gets only "picture"
    score: Callable[[Mapping[str, Scores]], jax.Array]  # from each arm's scores
    goal: Goal
    command: str  # without the knobs' flags
    paired: bool = False
    seeds: int = 256
    narrow: Sequence[int] = ()  # widths at which padding stops, which costs programs and saves time
    prompts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # question -> knobs
    facts: Mapping[str, Any] = field(default_factory=dict)  # JSON for scene.js

    @property
    def shaping(self) -> list[Knob]:
        """The knobs that choose the programs. Each other one is an input of those programs."""
        traced = ("steps", "learning_rate", *self.setup["data"].traced)
        return [knob for knob in self.knobs if knob.name not in traced]
