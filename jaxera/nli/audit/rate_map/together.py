"""Several models in each step of the usual loop, from the same weights and on the same batches.

One small BERT leaves a GPU waiting between kernels, so a few cost little more than one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxera.nli.model import Model
from jaxera.nli.training.batches import Microbatch
from jaxera.nli.training.loop import Trainer
from jaxera.nli.training.step import Gradients, Stepper
from jaxera.nli.types import Params


class Lane(NamedTuple):
    """The settings in which models that step together may differ."""

    learning_rate: float
    alignment: float = 0.0
    scalars: bool = True


@dataclass(frozen=True)
class LaneStepper(Stepper):
    """Its weights, moments and gradients have the lanes along a first axis."""

    lanes: tuple[Lane, ...] = ()

    def single(self, lane: Lane) -> Stepper:
        (part, _, clip), *others = self.groups
        return replace(
            Stepper(*(getattr(self, one.name) for one in fields(Stepper))),
            classifier=self.classifier.clone(scalars=lane.scalars),
            terms=self.terms._replace(alignment=lane.alignment),
            groups=((part, lane.learning_rate, clip), *others),
        )

    def each(
        self, method: Callable[..., Any], *stacked: Any, in_turn: bool = False, **shared: Any
    ) -> Any:
        def one(own: tuple[Any, ...]) -> Any:
            return method(self.single(own[0]), *own[1:], **shared)

        inputs = jax.tree.map(lambda *values: np.array(values), *self.lanes), *stacked
        return jax.lax.map(one, inputs) if in_turn else jax.vmap(one)(inputs)

    def start(self, params: Params) -> optax.OptState:  # type: ignore[override]
        return jax.vmap(self.single(self.lanes[0]).start)(params)

    def gradients(self, params: Params, microbatches: Microbatch, keys: jax.Array) -> Gradients:
        """A CPU takes the lanes in turn, which is a third quicker there than batched products."""
        batch = {"microbatches": microbatches, "keys": keys}
        return self.each(Stepper.gradients, params, in_turn=self.one_by_one, **batch)

    def join(self, params: Params, parts: Sequence[Gradients]) -> tuple[jax.Array, Params]:
        """A lane that diverges stops no other, and shows when it is scored."""
        losses, gradients = self.each(Stepper.join, params, parts)
        return jnp.where(jnp.isfinite(losses), losses, 0).mean(), gradients

    def update(
        self, params: Params, moments: optax.OptState, gradients: Params, done: float
    ) -> tuple[Params, optax.OptState]:
        return self.each(Stepper.update, params, moments, gradients, done=done)


@dataclass
class LaneTrainer(Trainer):
    """Its `model` holds every lane's weights, and `after_epoch` does the scoring."""

    lanes: tuple[Lane, ...] = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.stepper = LaneStepper(**vars(self.stepper), lanes=self.lanes)
        self.params = jax.tree.map(lambda x: np.stack([x] * len(self.lanes)), self.params)
        self.moments = self.stepper.start(self.params)

    def validate(self, epoch: int, pairs: int) -> None:
        self.position.history["epochs"].append({"epoch": epoch})


def trainer_of(lanes: Sequence[Lane]) -> Callable[..., Trainer]:
    return partial(LaneTrainer, lanes=tuple(lanes))


def split(model: Model, lanes: Sequence[Lane]) -> list[Model]:
    """Each lane of a `LaneTrainer`'s model, as a model of its own."""
    weights = jax.device_get(model.params)
    return [
        replace(
            model,
            settings=replace(model.settings, **lane._asdict()),
            params=jax.tree.map(lambda x, at=at: x[at], weights),
        )
        for at, lane in enumerate(lanes)
    ]
