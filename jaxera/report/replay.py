"""The single seeds that a claim shows, with their networks evaluated in NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from jaxera.engine.results.weights import read_weights

_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0, out=x),
    "tanh": np.tanh,
    "none": lambda x: x,
}


@dataclass(frozen=True)
class Replay:
    """One member's network and scores at every recorded step."""

    title: str
    seed: int
    results: xr.Dataset
    layers: list[tuple[np.ndarray, np.ndarray]]  # kernel [frame, in, out] and bias [frame, out]
    inputs: np.ndarray
    targets: np.ndarray
    activation: str

    @property
    def steps(self) -> np.ndarray:
        return self.results.variables["step"].values

    def curve(self, metric: str) -> np.ndarray:
        return self.results.variables[f"{metric}_curve"].values  # far cheaper than a DataArray

    def logits(self, inputs: np.ndarray, frame: int) -> np.ndarray:
        x = inputs.astype(np.float32)
        for index, (kernel, bias) in enumerate(self.layers):
            x = (_ACTIVATIONS[self.activation](x) if index else x) @ kernel[frame]
            x += bias[frame]
        return np.where(np.isfinite(x), x, 0)

    def diverged(self, frame: int) -> bool:
        return not all(np.isfinite(part[frame]).all() for layer in self.layers for part in layer)

    def is_dead(self, frame: int) -> bool:
        """Whether every ReLU of the first layer is off at every training point."""
        kernel, bias = self.layers[0]
        return self.activation == "relu" and (self.inputs @ kernel[frame] + bias[frame] <= 0).all()


def replay(
    runs: xr.Dataset,
    title: str,
    seed: int,
    activation: str,
    rows: int | None = None,
    **setting: Any,
) -> Replay:
    weights, _ = read_weights(runs, True, setting | {"seed": seed})
    names = [f"layer_{index}" for index in range(len(weights) // 2)]
    layers = [(weights["params", x, "kernel"], weights["params", x, "bias"]) for x in names]
    results = runs.sel(setting | {"seed": seed, "snapshot_seed": seed})
    inputs, targets = (results[f"shown_{part}"].values[:rows] for part in ("inputs", "targets"))
    return Replay(title, seed, results, layers, inputs, targets, activation)


def typical_seed(runs: xr.Dataset, **setting: Any) -> int:
    return runs["shown_seed"].sel(setting | {"pick": "typical"}).item()


def some[Item](values: Sequence[Item], most: int) -> list[Item]:
    """Evenly chosen, with the first and the last."""
    return [values[i] for i in np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))]


def key_frames(count: int) -> list[int]:
    """Four frames that tell the story of a run, most of which happens early."""
    return sorted({round(share * (count - 1)) for share in (0, 0.2, 0.45, 1)})
