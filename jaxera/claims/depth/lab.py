"""The live experiment: a stack of layers beside a single one, on the rings."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxera.claims.depth.claim import Depth
from jaxera.claims.labs import NOISES, Bench, fits_a_browser, window_on_rings
from jaxera.lesson.lab import Goal, Knob, Lab, Stop, View
from jaxera.lesson.planes import look_at_plane
from jaxera.models.collapsing import collapse

# The command trains the stack both ways, so this knob has no flag.
BETWEEN = Knob("activation", "Activation", [Stop("none", "None"), Stop("relu", "ReLU")], "none")
PROMPTS: dict[str, dict[str, Any]] = {
    "What changes with a ReLU between the same layers?": {"activation": "relu"},
    "Do eight linear layers beat one?": {"layers": 8},
    "Does depth make up for width?": {"activation": "relu", "layers": 8, "hidden": 2},
    "Can a rate be high enough to break training?": {"layers": 8, "learning_rate": 1e6},
}


def lab(claim: Depth, whole: bool) -> Lab | None:
    if not fits_a_browser(claim.hidden, claim.layers - 1, claim.points):
        return None
    bench, window = Bench(claim, whole), window_on_rings(claim.offset)

    def look(view: View) -> dict[str, jax.Array]:
        layers = view.variables["params"]
        seen = look_at_plane(window, view)
        seen |= {f"kernel{k}": layers[f"layer_{k}"]["kernel"] for k in range(len(layers))}
        if view.model.activation != "none":
            return seen
        (matrix, bias), points = collapse(layers), view.train[0]
        error = abs(points @ matrix + bias - view.model.apply(view.variables, points)).max()
        return seen | {"product": jnp.append(matrix, bias), "error": error}

    return bench.lab(
        bench.shaping("layers", "Layers", (2, 3, 5, 8)),
        bench.shaping("hidden", "Width", (1, 2, 3, 4, 6, 8)),
        BETWEEN,
        bench.knob("noise", "Noise", NOISES),
        setup=claim.setup(),
        arms=lambda layers, hidden, activation: {
            "main": {"depth": layers - 1, "hidden": hidden, "activation": activation},
            "baseline": {"depth": 0, "hidden": 0},
        },
        look=look,
        score=lambda arms: arms["main"]["test_accuracy"] - arms["baseline"]["test_accuracy"],
        paired=True,
        goal=Goal(
            f"come within {claim.same_margin:g} of a single layer’s accuracy",
            "Test accuracy, minus a single layer’s",
            {-0.2: "−0.2", 0: "0", 0.2: "+0.2", 0.4: "+0.4", 0.6: "+0.6"},
            above=-claim.same_margin,
            below=claim.same_margin,
        ),
        prompts=PROMPTS,
        facts={"window": window},
    )
