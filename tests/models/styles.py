"""One network in each of the four styles: dense, optional batch norm and dropout, dense."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import nnx

import jaxera

STYLES = ["linen", "nnx", "equinox", "pair"]


class LinenNet(nn.Module):
    width: int = 16
    rate: float = 0.0
    norm: bool = False

    @nn.compact
    def __call__(self, x, is_train=False):
        x = nn.Dense(self.width)(x)
        if self.norm:
            x = nn.BatchNorm(use_running_average=not is_train, momentum=0.9)(x)
        return nn.Dense(1)(nn.Dropout(self.rate, deterministic=not is_train)(jnp.tanh(x)))


class NNXNet(nnx.Module):
    def __init__(self, width=16, rate=0.0, norm=False, *, rngs):
        self.first, self.last = nnx.Linear(2, width, rngs=rngs), nnx.Linear(width, 1, rngs=rngs)
        self.norm = nnx.BatchNorm(width, momentum=0.9, rngs=rngs) if norm else None
        self.drop = nnx.Dropout(rate, rngs=rngs)

    def __call__(self, x):
        x = self.first(x)
        return self.last(self.drop(jnp.tanh(self.norm(x) if self.norm else x)))


def equinox_net(width=16, rate=0.0, norm=False, *, key):
    first, last = jax.random.split(key)
    return eqx.nn.Sequential(
        [
            eqx.nn.Linear(2, width, key=first),
            *([eqx.nn.BatchNorm(width, "examples", momentum=0.9, mode="batch")] if norm else []),
            eqx.nn.Lambda(lambda x: jnp.tanh(x)),
            eqx.nn.Dropout(rate),
            eqx.nn.Linear(width, 1, key=last),
        ]
    )


def init(key, inputs, width=16):
    first, last = jax.random.split(key)
    return [
        (jax.random.normal(first, (inputs.shape[1], width)) * 0.7, jnp.zeros(width)),
        (),
        (jax.random.normal(last, (width, 1)) / width**0.5, 0.0),
    ]


def head(params, hidden, key, rate):
    hidden = jnp.tanh(hidden)
    if key is not None and rate:
        hidden *= jax.random.bernoulli(key, 1 - rate, hidden.shape) / (1 - rate)
    return hidden @ params[2][0] + params[2][1]


def apply(params, inputs, key=None, rate=0.0):
    return head(params, inputs @ params[0][0] + params[0][1], key, rate)


def init_with_state(key, inputs, width=16):
    return init(key, inputs, width), {"variance": jnp.ones(width), "mean": jnp.zeros(width)}


def apply_with_state(params, state, inputs, key=None, rate=0.0):
    hidden, used = inputs @ params[0][0], state
    if key is not None:
        used = {"mean": hidden.mean(0), "variance": hidden.var(0)}
        state = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, state, used)
    hidden = (hidden - used["mean"]) / jnp.sqrt(used["variance"] + 1e-5) + params[0][1]
    return head(params, hidden, key, rate), state


def network(style, norm=False):
    return {
        "linen": LinenNet(norm=norm),
        "nnx": jaxera.NNX(NNXNet, norm=norm),
        "equinox": jaxera.Equinox(equinox_net, norm=norm),
        "pair": (init_with_state, apply_with_state) if norm else (init, apply),
    }[style]


def run_in_own_library(style, trained, inputs, width=16, norm=False):
    if style == "linen":
        return LinenNet(width, norm=norm).apply(trained, inputs)
    if style == "pair":
        return apply_with_state(*trained, inputs)[0] if norm else apply(trained, inputs)
    if style == "nnx":
        return trained(inputs)
    return jax.vmap(lambda x: trained[0](x, trained[1])[0] if norm else trained(x))(inputs)
