"""The live experiment: a hidden layer beside a linear model, on the rings."""

from functools import partial
from typing import Any

from jaxera.claims.activations.claim import NAMES, Activations
from jaxera.claims.labs import NOISES, RING_POINTS, Bench, fits_a_browser, window_on_rings
from jaxera.lesson.lab import Goal, Lab
from jaxera.lesson.planes import look_at_plane

PROMPTS: dict[str, dict[str, Any]] = {
    "Can sixteen units do it without an activation?": {"hidden": 16, "activation": "none"},
    "Are two units ever enough?": {"hidden": 2},
    "How many units does every seed need?": {"hidden": 6},
    "What shape does tanh draw?": {"activation": "tanh"},
    "What does too high a rate do to ReLU units?": {"learning_rate": 10.0},
}


def lab(claim: Activations, whole: bool) -> Lab | None:
    if not fits_a_browser(max(claim.hidden), 1, claim.points):
        return None
    bench, window = Bench(claim, whole), window_on_rings(claim.offset)
    noise = bench.knob("noise", "Noise", NOISES)
    stops = [stop._replace(remark=claim.overlap(float(stop.value))) for stop in noise.stops]
    return bench.lab(
        bench.shaping("hidden", "Hidden units", (1, 2, 3, 4, 5, 6, 8, 12, 16), first=3),
        bench.shaping("activation", "Activation", NAMES, texts=NAMES),
        noise._replace(stops=stops),
        bench.shaping("points", "Points", RING_POINTS),
        setup=claim.setup(),
        arms=lambda hidden, activation, points: {
            "main": {"hidden": hidden, "activation": activation, "points": points},
            "baseline": {"hidden": 0, "activation": "none", "points": points},
        },
        look=partial(look_at_plane, window),
        score=lambda arms: arms["main"]["train_accuracy"],
        goal=Goal(
            f"reach {100 * claim.closed:g}% training accuracy",
            "Training accuracy",
            {tenths / 10: f"{tenths}0%" for tenths in range(4, 11)},
            above=claim.closing_accuracy,
        ),
        narrow=(4, 8) if whole else (),
        prompts=PROMPTS,
        facts={"window": window, "names": NAMES},
    )
