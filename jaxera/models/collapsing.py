"""Linear layers multiplied out, on NumPy's arrays or on JAX's."""

from typing import Any


def collapse(layers: dict[str, Any]) -> tuple[Any, Any]:
    """The one matrix and bias that an MLP's "params" amount to without their activations.

    Args:
        layers: `variables["params"]` of one member.
    """
    first, *rest = (layers[f"layer_{index}"] for index in range(len(layers)))
    matrix, bias = first["kernel"], first["bias"]
    for layer in rest:
        matrix, bias = matrix @ layer["kernel"], bias @ layer["kernel"] + layer["bias"]
    return matrix, bias
