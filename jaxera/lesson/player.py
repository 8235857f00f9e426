"""A lab as the JSON that a page includes. Once that is kept on the disk, it needs no JAX."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxera.errors import InputError
from jaxera.storage.files import read_json, write_json
from jaxera.storage.machine import cache_folder
from jaxera.storage.stamps import digest_of_work

if TYPE_CHECKING:
    from jaxera.lesson.lab import Lab

POPULATIONS = (16, 64, 256, 1024)


@dataclass(frozen=True)
class Player:
    name: str
    identity: str  # tells this lab from any other that the same source code makes
    assets: Path  # a folder with scene.js, scene.css and sketch.html
    make_lab: Callable[[], Lab | None]

    def described(self, folder: Path | None = None, first_seed: int = 0) -> dict[str, Any] | None:
        """What assets/player.html and player.js need, or None if there is no lab.

        It is kept for as long as no code changes: in the user's cache, and in a run's `folder`.
        """
        digest = digest_of_work(self.identity)
        own = folder and folder / "players" / f"{self.name}.json"
        cached = cache_folder("lesson") / f"{self.name}-{digest}.json"
        if not (kept := _read(own, digest)):
            if not (kept := _read(cached, digest)):
                kept = {"digest": digest, "player": (lab := self.make_lab()) and _describe(lab)}
                with suppress(OSError):
                    write_json(cached, kept, indent=None)
            if own:
                write_json(own, kept, indent=None)
        first_seed = min(first_seed, 2**32 - POPULATIONS[-1])
        return kept["player"] and kept["player"] | {"firstSeed": first_seed}


def _read(path: Path | None, digest: str) -> dict[str, Any] | None:
    with suppress(OSError, InputError):
        if path and isinstance(kept := read_json(path), dict) and kept.get("digest") == digest:
            return kept
    return None


def _describe(lab: Lab) -> dict[str, Any]:
    from jaxera.lesson.build import build

    return {
        "name": lab.name,
        "knobs": [
            knob._asdict() | {"stops": [stop._asdict() for stop in knob.stops]}
            for knob in lab.knobs
        ],
        "shaping": [knob.name for knob in lab.shaping],
        "goal": lab.goal._asdict() | {"ticks": list(lab.goal.ticks.items())},
        "paired": lab.paired,
        "populations": POPULATIONS,
        "seeds": lab.seeds,
        "command": lab.command,
        "prompts": list(lab.prompts.items()),
        "facts": lab.facts,
        "built": build(lab),
    }
