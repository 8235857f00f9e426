"""The live experiment: one large network on few or many noisy points."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxera.claims.generalisation.claim import Generalisation
from jaxera.claims.labs import Bench, fits_a_browser
from jaxera.lesson.lab import Goal, Lab
from jaxera.lesson.planes import Window, look_at_plane

WINDOW = Window(-2.1, -2.1, 4.2)
FLIPPED = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5)
PROMPTS: dict[str, dict[str, Any]] = {
    "What does it learn from 20 points?": {"points": 20},
    "Are 2,000 enough?": {"points": 2000},
    "Would stopping early close the gap?": {"steps": 100},
    "Would a smaller network?": {"hidden": 4},
    "Is there a gap when no label is wrong?": {"flipped": 0.0},
}


def lab(claim: Generalisation, whole: bool) -> Lab | None:
    if not fits_a_browser(claim.hidden, claim.depth, max(claim.points)):
        return None
    bench, setup, xs = Bench(claim, whole), claim.setup(), np.linspace(-2.1, 2.1, 60)
    shares = {share: f"{100 * share:g}%" for share in (*FLIPPED, claim.flipped)}
    truth = np.c_[xs, setup["data"].amplitude * np.sin(setup["data"].frequency * xs)]
    return bench.lab(
        bench.shaping("points", "Points", (10, 20, 50, 100, 200, 500, 1000, 2000), first=200),
        bench.knob("flipped", "Mislabelled", FLIPPED, texts=shares),
        bench.shaping("hidden", "Width", (4, 8, 16, 64)),
        setup=setup,
        arms=lambda points, hidden: {"main": {"points": points, "hidden": hidden}},
        look=partial(look_at_plane, WINDOW),
        score=lambda arms: arms["main"]["test_loss"] - arms["main"]["train_loss"],
        goal=Goal(
            f"end with their two losses within {claim.gap_margin:g} of each other",
            "Test loss minus training loss (log scale)",
            {-0.1: "−0.1", 0: "0", 0.1: "0.1", 1: "1", 10: "10", 30: ""},
            above=-claim.gap_margin,
            below=claim.gap_margin,
            linear_within=0.05,
        ),
        seeds=64,
        prompts=PROMPTS,
        facts={
            "window": WINDOW,
            "truth": truth.round(3).tolist(),
            "floors": [[share, replace(claim, flipped=share).noise_floor] for share in shares],
        },
    )
