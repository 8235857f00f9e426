"""Does dropout help a small convolutional network that has little, noisy data?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from xarray import Dataset

import jaxera


class ConvNet(nn.Module):
    dropout: float = 0.0

    @nn.compact
    def __call__(self, images: jax.Array, train: bool) -> jax.Array:
        features = nn.relu(nn.Conv(4, (3, 3), strides=2)(images)).reshape(len(images), -1)
        return nn.Dense(1)(nn.Dropout(self.dropout, deterministic=not train)(features))


@dataclass(frozen=True)
class Bars(jaxera.Data):
    """Noisy 8 × 8 images of one bar, which is upright in class 1."""

    task = "binary"

    def splits(self, key: jax.Array) -> dict[str, Any]:
        place_key, noise_key = jax.random.split(key)
        upright = jnp.arange(600) % 2
        line = jax.nn.one_hot(jax.random.randint(place_key, (600,), 0, 8), 8)
        images = jnp.where(upright[:, None, None], line[:, None, :], line[:, :, None])
        images = (images + 0.5 * jax.random.normal(noise_key, images.shape))[..., None]
        return {"train": (images[:100], upright[:100]), "test": (images[100:], upright[100:])}


class Dropout(jaxera.Claim):
    statement = "Dropout helps a network that would memorise its training set."

    def run(self, sweep: jaxera.Sweep) -> Dataset:
        return sweep(
            ConvNet(),
            Bars(),
            over={"dropout": [0.0, 0.5]},
            optimizer=optax.adamw,
            learning_rate=0.01,
            batch_size=32,
            steps=300,
        )

    def checks(self, runs: Dataset) -> Iterator[jaxera.Check]:
        plain, dropped = runs.sel(dropout=0.0), runs.sel(dropout=0.5)
        yield jaxera.compare(plain, dropped, "test_loss", statement="It lowers the test loss")
        yield jaxera.compare(dropped, plain, "test_accuracy", statement="It raises test accuracy")


print(jaxera.verify(Dropout(), seeds=32, out="results/dropout"))
