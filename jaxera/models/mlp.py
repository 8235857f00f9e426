"""The dense network that the claims use."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxera.errors import require_choice, require_count, require_number

# Each maps 0 to 0, so a unit whose weights are all zero gets no gradient and stays out of the way.
ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "gelu": jax.nn.gelu,
    "silu": jax.nn.silu,
    "none": lambda x: x,
}

# Each row of weights draws from a key of its own, numbered row × this + layer. Any value above the
# most layers keeps those numbers apart, but another would give every seed other weights.
KEYS_PER_ROW = 512
NARROW = 32  # under XLA, layers with fewer units fill a vector only if the examples lie along it


class MLP(nn.Module):
    """`depth` hidden layers of `hidden` units each. With either at 0 the model is linear.

    Args:
        hidden: Units in each hidden layer.
        depth: Hidden layers.
        activation: "relu", "tanh", "gelu", "silu" or "none".
        outputs: For each example. By default a sweep takes it from its data.
        init_scale: Weights start He-normal times this, and biases at zero.
        first_deviation: Replaces the deviation of the first layer's weights.
    """

    hidden: int = 16
    depth: int = 1
    activation: str = "relu"
    outputs: int | None = None
    init_scale: float = 1.0
    first_deviation: float | None = None

    def __post_init__(self) -> None:
        require_count("hidden", self.hidden, least=0, most=2**20)
        require_count("depth", self.depth, least=0, most=256)
        require_number("init_scale", self.init_scale)
        require_choice("activation", self.activation, ACTIVATIONS)
        super().__post_init__()

    def sizes(self, features: int, units: Any = None) -> list[Any]:
        """The width of the input and of every layer."""
        depth = self.depth if self.hidden else 0
        return [features, *[self.hidden if units is None else units] * depth, self.outputs or 1]

    @nn.compact
    def __call__(self, inputs: jax.Array, units: jax.Array | None = None) -> jax.Array:
        """Map [..., features] to [..., outputs].

        Given `units`, which may be traced, `init` returns the weights of the network of that
        width, padded with zeros to this one's.
        """
        sizes = self.sizes(inputs.shape[-1])
        drawn = self.draw_layers(inputs.shape[-1], units) if self.is_initializing() else None
        examples_last = max(sizes[1:]) < NARROW
        x = inputs.reshape(-1, sizes[0])
        x = x.T if examples_last else x
        for index in range(len(sizes) - 1):
            if drawn:
                self.put_variable("params", f"layer_{index}", drawn[index])
            layer: Any = self.get_variable("params", f"layer_{index}")
            x = ACTIVATIONS[self.activation](x) if index else x
            x = self.dense(x, layer["kernel"], layer["bias"], examples_last)
        return (x.T if examples_last else x).reshape(*inputs.shape[:-1], -1)

    @nn.nowrap
    def dense(
        self, x: jax.Array, kernel: jax.Array, bias: jax.Array, transposed: bool
    ) -> jax.Array:
        """Map [example, in] to [example, out], or if `transposed` [in, example] likewise."""
        return kernel.T @ x + bias[:, None] if transposed else x @ kernel + bias

    @nn.nowrap
    def draw_layers(self, features: int, units: jax.Array | None) -> list[dict[str, jax.Array]]:
        """Each weight depends on its layer, row and column, and not on the layer's shape.

        The usual one draw per matrix would give other weights as soon as the width is padded.
        """
        padded, true = self.sizes(features), self.sizes(features, units)
        key = self.make_rng("params")
        names = [jnp.arange(rows) * KEYS_PER_ROW + index for index, rows in enumerate(padded[:-1])]
        noise = jax.vmap(
            lambda name: jax.random.normal(jax.random.fold_in(key, name), (max(padded[1:]),))
        )(jnp.concatenate(names))
        layers = []
        for index, (rows, columns) in enumerate(pairwise(padded)):
            deviation = self.init_scale * jnp.sqrt(2 / true[index])
            if index == 0 and self.first_deviation is not None:
                deviation = jnp.asarray(self.first_deviation)
            row, column = jnp.indices((rows, columns))
            real = (row < true[index]) & (column < true[index + 1])
            kernel = jnp.where(real, deviation * noise[:rows, :columns], 0)
            layers.append({"kernel": kernel, "bias": jnp.zeros(columns)})
            noise = noise[rows:]
        return layers
