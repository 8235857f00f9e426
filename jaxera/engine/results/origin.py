"""What a result was computed with: the implementation, device, precision and versions."""

import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import jax

PROVENANCE = ("implementation", "device", "precision", "versions")


@cache
def origin(implementation: str, precision: str, device: "jax.Device") -> np.ndarray:
    """JSON text in an array, so that it is saved with the numbers that it describes."""
    versions = " ".join(f"{name}=={version(name)}" for name in ("jaxera", "jax", "flax", "optax"))
    facts = {"implementation": implementation, "device": device.device_kind}
    return np.array(json.dumps(facts | {"precision": precision, "versions": versions}))


def join_origins(origins: Iterable[np.ndarray]) -> dict[str, str]:
    """Every value that each fact took, since a run may resume on another machine."""
    distinct = [json.loads(text) for text in set(map(str, origins))]
    return {key: ", ".join(sorted({facts[key] for facts in distinct})) for key in distinct[0]}
