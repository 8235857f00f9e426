"""`jaxera.write_lesson`: the small claims on one page, which trains them in the browser."""

import inspect
import os
from functools import partial
from pathlib import Path

from jaxera.claims import SMALL_CLAIMS
from jaxera.claims.claim import Claim
from jaxera.lesson.page import Chapter, write_chapters
from jaxera.lesson.player import Player


def write_lesson(out: str | os.PathLike[str] = "lesson.html") -> Path:
    """Write one file that trains the four claims live, with no server, network or Python.

    Args:
        out: The file to write. One that exists is replaced only if it is a lesson.

    Returns:
        Its path.
    """
    claims = [kind() for kind in SMALL_CLAIMS.values()]
    players = [(claim, player_of(claim, whole=True)) for claim in claims]
    write_chapters([Chapter(c.statement, c.why, one) for c, one in players if one], Path(out))
    return Path(out)


def player_of(claim: Claim, whole: bool = False) -> Player | None:
    """For a built-in claim, whose folder has the player's scene."""
    if type(claim).lab is Claim.lab:
        return None
    assets = Path(inspect.getfile(type(claim))).parent
    return Player(claim.name, repr([claim, whole]), assets, partial(claim.lab, whole))
