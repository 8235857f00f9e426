"""jaxera itself, through the call that users make."""

from collections.abc import Callable

import xarray as xr

import jaxera
from benchmarks.networks import Network


def whole_sweep(network: Network, members: int, implementation: str) -> Callable[[], xr.Dataset]:
    model = jaxera.MLP(hidden=network.sizes[1], depth=len(network.sizes) - 2)
    if network.embeds:
        model = model.clone(activation="none", first_deviation=0.1)
    sweep, data = jaxera.sweep, getattr(jaxera, network.data)()
    return lambda: sweep(
        model,
        data,
        steps=network.steps,
        seeds=members,
        learning_rate=network.learning_rate,
        batch_size=network.batch_size,
        record=1,  # the peers draw no curves, and leave their weights on the device
        keep=0,
        implementation=implementation,  # type: ignore[arg-type]
        progress=False,
    )
