"""What the small claims' labs share: knobs made from a claim's fields, with the command's flags."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxera.claims.claim import Claim
from jaxera.claims.commands import flag_words
from jaxera.lesson.lab import Knob, Lab, Stop
from jaxera.lesson.planes import Window

RATES = (0.0001, 0.001, 0.003, 0.005, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0, 1e3, 1e6)
NOISES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
RING_POINTS = (10, 20, 50, 100)
STEPS = (10, 25, 50, 100, 200, 500, 1000, 2000, 5000)
_MOST_WEIGHTS = _MOST_ROWS = 20_000


@dataclass
class Bench:
    """Builds one claim's lab.

    A lesson's lab is `whole`. A report's has only the shapes of its run, which compile in a second.
    """

    claim: Claim
    whole: bool

    def shaping(self, field: str, label: str, offered: Iterable[Any], **options: Any) -> Knob:
        """A knob whose values may each need programs of their own."""
        return self.knob(field, label, offered if self.whole else (), **options)

    def knob(
        self,
        field: str,
        label: str,
        offered: Iterable[Any],
        first: Any = None,
        texts: Mapping[Any, str] | None = None,
    ) -> Knob:
        """It starts at the claim's own value; if the claim has several, the nearest to `first`."""
        setting = getattr(self.claim, field)
        several = isinstance(setting, tuple | list)
        own = list(setting) if several else [setting]

        def stop(value: Any) -> Stop:
            asked = tuple(sorted({*own, value})) if several else value
            return Stop(value, texts[value] if texts else _plain(value), self._flags(field, asked))

        values = dict.fromkeys([*offered, *own])
        stops = list(map(stop, values if isinstance(setting, str) else sorted(values)))
        return Knob(
            field, label, stops, min(own, key=lambda x: abs(x - first)) if several else setting
        )

    def lab(self, *knobs: Knob, **parts: Any) -> Lab:
        """With the knobs for the rate and the steps, which every claim has."""
        knobs += self.knob("learning_rate", "Rate", RATES), self.knob("steps", "Steps", STEPS)
        turned = {knob.name for knob in knobs}
        flags = [self._flags(k, v) for k, v in vars(self.claim).items() if k not in turned]
        if not self.whole:  # they may ask for other shapes
            del parts["prompts"]
        return Lab(
            name=self.claim.name,
            knobs=knobs,
            command=" ".join(["jaxera claims", self.claim.name, *filter(None, flags)]),
            **parts,
        )

    def _flags(self, field: str, value: Any) -> str:
        if value == getattr(type(self.claim), field):
            return ""
        return " ".join(flag_words({f"{self.claim.name}.{field}": value}))


def fits_a_browser(hidden: int, depth: int, rows: int) -> bool:
    return hidden * (hidden * (depth - 1) + 20) <= _MOST_WEIGHTS and rows <= _MOST_ROWS


def window_on_rings(offset: float) -> Window:
    return Window(-2.9, -2.9 - offset / 2, 5.8 + offset)


def _plain(value: float) -> str:
    return f"{value:,.0f}" if value == int(value) else np.format_float_positional(value)
