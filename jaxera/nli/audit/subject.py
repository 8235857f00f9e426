"""One trained classifier with the vectors it reads: all that a claim measures, in every mode."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxera.nli.dynamics.classifier import Classifier, Output, Pair
from jaxera.nli.dynamics.rules import UpdateRule
from jaxera.nli.dynamics.tiles import outputs, tiled
from jaxera.nli.model import initialise
from jaxera.nli.types import Array, Params, Scalar

FORMS: tuple[UpdateRule, ...] = ("energy", "energy-published")
ALPHAS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
BETAS = (1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
MLP = ("w1", "b1", "w2", "b2")  # the names of δ's weights
GRID_TILE = 32  # pairs at a time, since each is run at every α and β
DIVERGED = -1  # in place of a prediction


class Vectors(NamedTuple):
    u: np.ndarray
    v: np.ndarray
    labels: np.ndarray

    def first(self, count: int) -> "Vectors":
        return Vectors(*(values[:count] for values in self))


@dataclass(frozen=True, eq=False)
class Subject:
    classifier: Classifier
    params: Params
    validation: Vectors
    tests: list[Vectors]
    seed: int
    epoch: int  # whose weights these are

    def predict(
        self,
        pairs: Vectors,
        params: Params | None = None,
        beside: Vectors | None = None,
        **rule: Any,
    ) -> np.ndarray:
        """Labels, with `params` in place of some weights, and `rule` of some fields.

        With `beside`, the head takes all but the state from those pairs.
        """
        changed = self.classifier.clone(**rule)
        static = changed.clone(alpha=0.0, beta=0.0)
        weights = jax.device_put(self.params | (params or {}))
        function = partial(_predictions, static, weights, changed.alpha, changed.beta)
        if beside is None:
            return tiled(function, pairs.u, pairs.v)
        both = np.stack([pairs.u, beside.u], 1), np.stack([pairs.v, beside.v], 1)
        return tiled(lambda u, v: function(u[:, 0], v[:, 0], (u[:, 1], v[:, 1])), *both)

    def accuracy(self, params: Params | None = None) -> float:
        """On validation."""
        return float(np.mean(self.predict(self.validation, params) == self.validation.labels))

    def output(self, pairs: Vectors, **rule: Any) -> Output:
        return outputs(self.classifier.clone(**rule), self.params, pairs.u, pairs.v)

    @cached_property
    def untrained(self) -> Params:
        """Fresh weights for the controls. No training run draws them from this key."""
        seed = np.random.default_rng([self.seed, 1]).integers(2**31, dtype=np.int32)
        return initialise(self.classifier, self.validation.u.shape[1], seed)

    @cached_property
    def grid(self) -> np.ndarray:
        """Validation accuracy with descent on V in place of the rule, as [form, α, β]."""
        params, accuracies = jax.device_put(self.params), []
        for form in FORMS:
            function = partial(_grid_predictions, self.classifier.clone(update=form), params)
            found = tiled(function, self.validation.u, self.validation.v, GRID_TILE)
            accuracies.append((found == self.validation.labels[:, None, None]).mean(0))
        return np.stack(accuracies)

    def descent(self, beta: float | None = None) -> dict[str, Any]:
        """The form, α and β that do best on validation, at one β or at any."""
        grid = self.grid if beta is None else np.where(np.equal(BETAS, beta), self.grid, -1)
        form, row, column = np.unravel_index(grid.argmax(), grid.shape)
        return {"update": FORMS[form], "alpha": ALPHAS[row], "beta": BETAS[column]}


@partial(jax.jit, static_argnums=0)
def _predictions(
    classifier: Classifier,
    params: Params,
    alpha: Scalar,
    beta: Scalar,
    u: Array,
    v: Array,
    beside: Pair | None = None,
) -> jax.Array:
    logits = classifier.clone(alpha=alpha, beta=beta).read(params, u, v, beside=beside).logits
    finite = jnp.isfinite(logits).all(-1)
    return jnp.where(finite, logits.argmax(-1), DIVERGED).astype(np.int8)


@partial(jax.jit, static_argnums=0)
def _grid_predictions(classifier: Classifier, params: Params, u: Array, v: Array) -> jax.Array:
    alphas, betas = jnp.meshgrid(jnp.array(ALPHAS), jnp.array(BETAS), indexing="ij")
    at = partial(_predictions, classifier, params, u=u, v=v)
    return jax.vmap(at, out_axes=1)(alphas.ravel(), betas.ravel()).reshape(-1, *alphas.shape)
