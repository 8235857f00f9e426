"""Does Adam beat SGD with momentum, once each has its own tuned learning rate?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import optax
from xarray import Dataset

import jaxera


@dataclass(frozen=True)
class ValidatedSine(jaxera.Sine):
    """Rates are chosen on a split of their own, so that the test split stays unseen."""

    def splits(self, key: jax.Array) -> dict[str, Any]:
        return super().splits(key) | {
            "validation": super().splits(jax.random.fold_in(key, 1))["test"]
        }


class Optimisers(jaxera.Claim):
    statement = "Adam beats SGD with momentum, when each has its rate tuned."

    def run(self, sweep: jaxera.Sweep) -> Dataset:
        return sweep(
            jaxera.MLP(hidden=16, depth=2),
            ValidatedSine(),
            over={
                "optimizer": {"sgd": partial(optax.sgd, momentum=0.9), "adam": optax.adam},
                "learning_rate": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3],
            },
            batch_size=32,
            steps=500,
        )

    def checks(self, runs: Dataset) -> Iterator[jaxera.Check]:
        rates = {name: jaxera.rank(runs.sel(optimizer=name)).index[0] for name in ("sgd", "adam")}
        sgd, adam = (runs.sel(optimizer=name, learning_rate=rate) for name, rate in rates.items())
        statement = f"Adam at {rates['adam']} has a lower test loss than SGD at {rates['sgd']}"
        yield jaxera.compare(sgd, adam, "test_loss", statement=statement)


print(jaxera.verify(Optimisers(), seeds=64, out="results/optimisers"))
