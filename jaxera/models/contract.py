"""What a sweep needs of a model, whichever library it is written in."""

from collections.abc import Callable
from typing import Any, Protocol, Self, runtime_checkable

import flax.linen as nn
import jax

from jaxera.errors import InputError
from jaxera.models.functions import Functions
from jaxera.models.linen import Linen
from jaxera.models.trees import PyTree, Variables


@runtime_checkable
class PureModel(Protocol):
    """Pure functions of `Variables`. An adapter gives them to another library's models."""

    def axes(self) -> list[str]:
        """The names that a sweep may vary."""

    def clone(self, **changes: Any) -> Self:
        """The same model with other values for some of its axes."""

    def init(self, key: jax.Array, inputs: PyTree) -> Variables:
        """Fresh variables for batches like `inputs`."""

    def run(
        self, variables: Variables, inputs: PyTree, key: jax.Array | None
    ) -> tuple[PyTree, Variables]:
        """A batch's outputs and the collections that changed. It trains only if it has a key."""

    @staticmethod
    def pack(own: Any, stateful: bool) -> Variables:
        """From what the model's own library holds its weights in."""

    @staticmethod
    def unpack(variables: Variables) -> Any:
        """Back to something that the model's own library can run."""


type AnyModel = nn.Module | PureModel  # a linen module stays as it is: losses call its own `apply`
type Pair = tuple[Callable[..., Any], Callable[..., Any]]


def read_model(model: AnyModel | Pair) -> AnyModel:
    """Check what a user gave as a model."""
    if isinstance(model, nn.Module | PureModel) and not isinstance(model, type):
        return model
    if isinstance(model, tuple | list) and len(model) == 2 and all(map(callable, model)):
        return Functions(*model)
    kind = model if isinstance(model, type) else type(model)
    bases = {base.__module__ for base in kind.__mro__}
    for package, adapter in (("flax.nnx", "NNX"), ("equinox", "Equinox")):
        if any(base.startswith(package) for base in bases):
            raise InputError(
                "each seed builds its own model, so give the class and its arguments: "
                f"jaxera.{adapter}({kind.__name__}, ...)"
            )
    raise InputError(
        "the model must be a flax.linen module, an (init, apply) pair, jaxera.NNX(...) or "
        f"jaxera.Equinox(...), not {model!r:.60}"
    )


def adapt(model: AnyModel) -> PureModel:
    return Linen(model) if isinstance(model, nn.Module) else model


def apply(
    model: AnyModel, variables: Variables, inputs: PyTree, key: jax.Array | None = None
) -> tuple[PyTree, Variables]:
    """Call a model in training or in evaluation, from a loss or a metric.

    Args:
        model, variables: As the loss or metric received them.
        inputs: A batch.
        key: With one the model is training: dropout draws from it, and batch statistics move.
            With None it is being evaluated.

    Returns:
        The outputs, and the collections that changed, which a loss returns beside its values.
    """
    return adapt(model).run(variables, inputs, key)
