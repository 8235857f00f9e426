"""The templates of any page that has players, and the lesson: one page with all of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from jaxera.errors import InputError
from jaxera.lesson.player import Player
from jaxera.storage.files import write_text

_MARK = b'<meta name="generator" content="jaxera lesson">'


class Chapter(NamedTuple):
    statement: str
    why: str
    player: Player


def environment(folders: Mapping[str, Path], *packages: str) -> jinja2.Environment:
    """Finds the player's templates, those of `packages`, and each folder's under its name."""
    own = {name: jinja2.FileSystemLoader(folder) for name, folder in folders.items()}
    shared = [jinja2.PackageLoader(name, "assets") for name in (*packages, "jaxera.lesson")]
    found = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*shared, jinja2.PrefixLoader(own)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    found.filters["count"] = "{:,}".format
    return found


def write_chapters(chapters: Sequence[Chapter], path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the file, as in {path / 'lesson.html'}")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if _MARK not in file.read(1000):
                raise InputError(f"{path} exists and is not a lesson; choose another name")
    folders = {chapter.player.name: chapter.player.assets for chapter in chapters}
    players = [chapter.player.described() for chapter in chapters]
    template = environment(folders).get_template("lesson.html")
    write_text(path, template.render(chapters=chapters, players=players))
