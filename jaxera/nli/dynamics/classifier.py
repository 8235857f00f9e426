"""From sentence vectors u and v to logits. Knows nothing of the encoder."""

from functools import partial
from typing import NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxera.nli.dynamics import updates
from jaxera.nli.dynamics.potential import norm, unit
from jaxera.nli.dynamics.rules import UpdateRule
from jaxera.nli.settings import Head, RelationKind
from jaxera.nli.types import Array, Params, Scalar

Pair = tuple[jax.Array, jax.Array]  # u and v


class Output(NamedTuple):
    logits: jax.Array  # [pair, 3]
    path: jax.Array  # [pair, steps + 1, width]
    anchors: jax.Array  # [3, width]


def _uniform(fan_in: int, scale: Scalar = 1.0) -> nn.initializers.Initializer:
    """PyTorch's default for a linear layer's weights and biases, which the authors used."""
    return lambda key, shape, dtype=float: (
        scale * fan_in**-0.5 * jax.random.uniform(key, shape, dtype, -1, 1)
    )


def _dense(x: jax.Array, features: int, name: str) -> jax.Array:
    start = _uniform(x.shape[-1])
    return nn.Dense(features, kernel_init=start, bias_init=start, name=name)(x)


def field_of(params: Params) -> updates.Field:
    """The anchors and the MLP among a `Classifier`'s parameters."""
    return updates.Field(*(params[name] for name in updates.Field._fields))


def with_linear_head(params: Params, kernel: np.ndarray, bias: np.ndarray) -> Params:
    """With a head whose logits are `h @ kernel + bias`, since relu(x) − relu(−x) is x."""
    signs = np.kron([[1], [-1]], np.eye(len(bias)))
    output = np.zeros(params["output"]["kernel"].shape, np.float32)
    output[: len(signs)] = signs
    hidden = np.zeros(params["hidden"]["kernel"].shape, np.float32)
    hidden[: len(kernel)] = kernel @ output.T
    return params | {
        "hidden": {"kernel": hidden, "bias": (bias @ output.T).astype(np.float32)},
        "output": {"kernel": output, "bias": np.zeros(len(bias), np.float32)},
    }


class Classifier(nn.Module):
    """Start a state from u and v, move it by an update rule, and read the last state.

    Every rule has the same parameters, so `classifier.clone(update=...)` evaluates a trained
    model under another. The fields from `scalars` down may be traced values.
    """

    update: UpdateRule = "energy"
    steps: int = 6
    head: Head = "plain"
    relation: RelationKind = "difference"
    scalars: bool = True
    """Whether the head reads the scalars of u and v. Never under `relation="hypothesis"`."""
    alpha: Scalar = 0.05
    beta: Scalar = 20.0
    feedback: Scalar = 0.0
    noise: Scalar = 0.0
    """The deviation of Gaussian noise on h₀, added when `apply` is given a "dropout" key."""
    mlp_scale: Scalar = 1.0
    """Multiplies the initial output layer of δ."""

    @nn.compact
    def __call__(self, u: jax.Array, v: jax.Array, beside: Pair | None = None) -> Output:
        """With `beside`, the head takes all but the state from that other u and v."""
        h0 = self.first_state(self.visible(u), v)
        if self.has_rng("dropout"):
            h0 += self.noise * jax.random.normal(self.make_rng("dropout"), h0.shape, h0.dtype)
        field = self.field(h0.shape[-1])
        path = jax.vmap(
            partial(
                updates.run,
                self.update,
                field,
                steps=self.steps,
                alpha=self.alpha,
                beta=self.beta,
                feedback=self.feedback,
            )
        )(h0)
        u, v = beside or (u, v)
        features = self.features(path[:, -1], self.visible(u), v)
        hidden = nn.relu(_dense(features, h0.shape[-1], "hidden"))
        return Output(_dense(hidden, len(field.anchors), "output"), path, field.anchors)

    @nn.nowrap
    def read(
        self,
        params: Params,
        u: Array,
        v: Array,
        key: jax.Array | None = None,
        beside: Pair | None = None,
    ) -> Output:
        """`apply`, for bare weights. A key turns the noise on."""
        rngs = None if key is None else {"dropout": key}
        return cast(Output, self.apply({"params": params}, u, v, beside, rngs=rngs))

    def visible(self, u: jax.Array) -> jax.Array:
        return jnp.zeros_like(u) if self.relation == "hypothesis" else u

    def first_state(self, u: jax.Array, v: jax.Array) -> jax.Array:
        match self.relation:
            case "difference" | "hypothesis":
                return v - u
            case "product":
                return u * v
            case "projection":
                return _dense(jnp.concatenate([u, v], axis=-1), u.shape[-1], "projection")

    def field(self, width: int) -> updates.Field:
        return updates.Field(
            anchors=self.param("anchors", nn.initializers.normal(1.0), (3, width)),
            w1=self.param("w1", _uniform(width), (width, width)),
            b1=self.param("b1", _uniform(width), (width,)),
            w2=self.param("w2", _uniform(width, self.mlp_scale), (width, width)),
            b2=self.param("b2", _uniform(width, self.mlp_scale), (width,)),
        )

    def features(self, h: jax.Array, u: jax.Array, v: jax.Array) -> jax.Array:
        direction = unit(self.param("direction", nn.initializers.normal(1.0), (u.shape[-1],)))
        cosine = jnp.sum(unit(u) * unit(v), axis=-1)
        angles = [cosine, jnp.abs(cosine), cosine**2, unit(u) @ direction, unit(v) @ direction]
        scalars = jnp.stack([*angles, norm(v - u), norm(u), norm(v)], axis=-1)
        scalars = jnp.where(self.scalars & (self.relation != "hypothesis"), scalars, 0)
        bypass = [u, v, jnp.abs(u - v), u * v] if self.head == "rich" else []
        return jnp.concatenate([h, norm(h)[:, None], scalars, *bypass], axis=-1)
