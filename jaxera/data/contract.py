"""What a sweep needs of its data, and the default losses and metrics."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxera.data.scales import Scale, Sharing
from jaxera.errors import InputError
from jaxera.models.contract import AnyModel, apply
from jaxera.models.trees import PyTree, Variables

type Batch = PyTree  # of arrays with the examples first; by default (inputs, targets)


class Loss(Protocol):
    def __call__(
        self, model: Any, variables: Variables, batch: Batch, key: jax.Array | None, /
    ) -> jax.Array | tuple[jax.Array, Variables]:
        """Each example's loss or their mean, alone or with the collections that changed.

        The key is None in evaluation.
        """


class Metrics(Protocol):
    def __call__(
        self, model: Any, variables: Variables, batch: Batch, key: None, /
    ) -> dict[str, jax.Array]:
        """Named values, for each example or for the whole batch."""


class Split(NamedTuple):
    """A split of large data: `Data.batch` turns some of its rows into examples.

    Args:
        rows: A pytree with one entry for each example, such as indices into the data's arrays.
        context: What else this member needs to read them, such as its scaler.
    """

    rows: PyTree
    context: PyTree = None


class Data:
    """Subclass this as a frozen dataclass, and write `splits`.

    A field that holds arrays stands once on each device, however many members read it.
    """

    #: "binary" or "multiclass" (integer targets) or "regression"; it picks the default loss.
    task: str | None = None
    #: How many numbers the model must give for each example, or for each place of a sequence.
    outputs: int = 1
    #: For a sweep that gives no batch_size. None is the full batch.
    default_batch_size: int | None = None
    #: Fields whose values may be traced, so that sweeping them compiles nothing new.
    traced: ClassVar[tuple[str, ...]] = ()
    #: The field that counts the training rows, if a smaller set is the start of a larger one. Its
    #: values then share a compilation. A subclass that makes other rows must declare it again.
    size_field: ClassVar[str | None] = None
    #: The range and direction of each metric of your own, by its name without the split's.
    metric_scales: ClassVar[Mapping[str, Scale]] = {}

    def splits(self, key: jax.Array) -> Mapping[str, Batch | Split]:
        """Return "train" and any other splits: each a pytree of examples, or a `Split`."""
        raise NotImplementedError

    def shared_rows(self) -> Mapping[str, Sharing] | None:
        """For each split whose rows the seeds have in common. None reads that from `splits`."""
        return None

    def batch(self, rows: PyTree, context: PyTree) -> Batch:
        """The examples that some rows of a split stand for, by default (inputs, targets)."""
        return rows

    def inputs(self, batch: Batch) -> PyTree:
        """The part of a batch that the model reads."""
        return batch[0]

    def loss(
        self, model: AnyModel, variables: Variables, batch: Batch, key: jax.Array | None
    ) -> Any:
        """Each example's loss, and the updated collections. The key is None in evaluation."""
        outputs, updates = apply(model, variables, self.inputs(batch), key)
        outputs, targets = self.aligned(outputs, batch[1])
        if self.task == "regression":
            return optax.squared_error(outputs, targets.astype(outputs.dtype)).mean(1), updates
        if self.task == "binary":
            losses = binary_cross_entropy(outputs[:, 0], targets.astype(outputs.dtype))
        else:
            # With the classes first, the sums over them run along the examples, in vector units.
            wanted = jax.nn.one_hot(targets.astype(int), self.outputs, dtype=outputs.dtype, axis=0)
            losses = optax.softmax_cross_entropy(outputs.T, wanted, axis=0)
        if key is None:
            losses = _nan_for_stray_labels(self, losses, targets, soft=True)
        return _by_example(losses, len(batch[1])), updates

    def metrics(
        self, model: AnyModel, variables: Variables, batch: Batch, key: None
    ) -> dict[str, jax.Array]:
        """Named values for each example, to be averaged over a split."""
        if self.task is None:
            return {}
        outputs, _ = apply(model, variables, self.inputs(batch))
        outputs, targets = self.aligned(outputs, batch[1])
        if self.task == "regression":
            return {"absolute_error": jnp.abs(outputs - targets).mean(1)}
        chosen = outputs[:, 0] > 0 if self.task == "binary" else outputs.argmax(1)
        right = _nan_for_stray_labels(self, chosen == targets, targets, soft=False)
        return {"accuracy": _by_example(right, len(batch[1]))}

    def aligned(self, outputs: jax.Array, targets: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Shapes that cannot broadcast: [n, 1] against [n] would silently score every pair.

        For regression both are [example, value]. Otherwise they are [label, logit] and [label],
        where an example may have several labels, as a sequence of tokens has.
        """
        name = type(self).__name__
        if self.task not in ("binary", "multiclass", "regression"):
            raise InputError(
                f"the task of {name} is {self.task!r}; set it to 'binary', "
                "'multiclass' or 'regression', or give a loss"
            )
        if self.task == "multiclass" and self.outputs < 2:
            raise InputError(f"set {name}.outputs to the number of classes")
        if not hasattr(outputs, "shape"):
            raise InputError(
                f"the model gives a {type(outputs).__name__}, which needs a loss of its own"
            )
        count, places = len(targets), _without_ones(targets.shape[1:])
        if self.task == "multiclass" and places:  # the order of places and classes matters
            needed = (*places, self.outputs)
            fits = _without_ones(outputs.shape[1:]) == needed
        else:
            needed = (self.outputs,)
            fits = math.prod(outputs.shape[1:]) == self.outputs
        if outputs.shape[:1] != (count,) or not fits:
            given = outputs.shape[1:] if outputs.shape[:1] == (count,) else "no"
            two = self.task == "binary" and given == (2,)
            hint = "; for one output a class, set the task to 'multiclass'" if two else ""
            raise InputError(
                f"the model gives {_by(given)} outputs for each example, "
                f"but {name} needs {_by(needed)}{hint}"
            )
        if self.task == "multiclass":
            return outputs.reshape(-1, self.outputs), targets.reshape(-1)
        if targets.size != outputs.size:
            raise InputError(f"{name} has {_by(places)} targets for each example; set its outputs")
        if self.task == "binary":
            return outputs.reshape(-1, 1), targets.reshape(-1)
        return outputs.reshape(count, -1), targets.reshape(count, -1)


def require_labels(data: Data, labels: np.ndarray, where: str, soft: bool = False) -> None:
    """Refuse labels that do not fit the task. `soft` allows binary ones between 0 and 1."""
    if (stray := labels[~_fit(data, labels, soft)]).size:
        classes = "0 and 1" if data.task == "binary" else f"0 to {data.outputs - 1:,}"
        raise InputError(
            f"{where} has the label {stray[0]:g}, but the labels of this {data.task} task "
            f"must be {classes}"
        )


def _fit(data: Data, labels: Any, soft: bool) -> Any:
    if labels.dtype == bool:
        return labels == labels
    in_range = (labels >= 0) & (labels <= (1 if data.task == "binary" else data.outputs - 1))
    if jnp.issubdtype(labels.dtype, jnp.integer) or (soft and data.task == "binary"):
        return in_range
    return in_range & (labels == labels.round())


def _nan_for_stray_labels(data: Data, scores: jax.Array, labels: jax.Array, soft: bool) -> Any:
    """Labels that a seed draws are known only as it runs. The engine looks into any NaN."""
    return jnp.where(_fit(data, labels, soft), scores, jnp.nan)


def _by_example(scores: jax.Array, count: int) -> jax.Array:
    return scores if len(scores) == count else scores.reshape(count, -1).mean(1)


def _without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _by(shape: Any) -> str:
    return shape if isinstance(shape, str) else " × ".join(map(str, shape)) or "1"


@jax.custom_jvp
def binary_cross_entropy(logits: jax.Array, targets: jax.Array) -> jax.Array:
    return optax.sigmoid_binary_cross_entropy(logits, targets)


# Differentiating Optax's form costs two logarithms and four exponentials per example, which is
# a third of a small network's step. The slope is only sigmoid(logit) - target.
binary_cross_entropy.defjvps(
    lambda change, _, logits, targets: change * (jax.nn.sigmoid(logits) - targets),
    lambda change, _, logits, targets: change * -logits,
)
