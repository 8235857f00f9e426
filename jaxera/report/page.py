"""Writes a page as report.html, which needs no other file, and its figures beside it."""

import base64
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxera.engine.results.origin import PROVENANCE
from jaxera.lesson.page import environment
from jaxera.report import style
from jaxera.report.glyphs import add_fonts
from jaxera.report.parts import Page, Section
from jaxera.report.spread import CHECKS_PER_FIGURE, evidence_text, spread_figure, strip
from jaxera.storage.files import atomic, write_text
from jaxera.storage.forks import map_on_cores

FIGURE_BYTES = 3_000_000  # within the page; further figures are only saved as files
MOST_SETTINGS = 60
BOOKKEEPING = ("type", "over", "axes", "record", "keep", "snapshots", "programs", "constants")
FINGERPRINT = re.compile(r"\w+\[[\d, ]*\] [0-9a-f]{16}")


class Picture(NamedTuple):
    """A figure, as the contents of its two files and as the page's image."""

    png: bytes
    pdf: bytes
    address: str


def write_page(page: Page, folder: Path, pictures: dict[str, Picture] | None = None) -> Path:
    """Write into a folder that the caller owns. `pictures` are the page's, if they are drawn."""
    if pictures is None:
        pictures = pictures_of(*page.sections)
    for name, picture in pictures.items():
        for suffix, content in (("png", picture.png), ("pdf", picture.pdf)):
            with atomic(folder / "figures" / f"{name}.{suffix}") as scratch:
                scratch.write_bytes(content)
    embedded, room = {}, FIGURE_BYTES
    for name in (name for section in page.sections for name in _plates_of(section)):
        if (room := room - len(pictures[name].png)) > 0:
            embedded[name] = pictures[name].address
    write_text(folder / "report.html", render(page, embedded, folder))
    return folder / "report.html"


@style.drawing()
def pictures_of(*sections: Section) -> dict[str, Picture]:
    sheets = {name: sheet for section in sections for name, sheet in figures_of(section).items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return dict(zip(sheets, map_on_cores(_picture_of, list(sheets.values())), strict=True))


@style.drawing()
def warm_up() -> None:
    """Load the fonts and the modules that the first picture would wait for."""
    _picture_of(style.panel()[0])


def _picture_of(sheet: style.Sheet) -> Picture:
    """Where no installed font has a label's characters, the reader's browser draws the text."""
    png = sheet.png()
    kind, content = ("png", png) if add_fonts(sheet) else ("svg+xml", sheet.svg())
    return Picture(
        png, sheet.pdf(), f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    )


@style.drawing()
def figures_of(section: Section) -> dict[str, style.Sheet]:
    """By file name, with the spread over seeds, which the page itself draws beside each verdict."""
    figures, checks = _plates_of(section), section.finding.checks if section.finding else []
    for part, first in enumerate(range(0, len(checks), CHECKS_PER_FIGURE)):
        name = f"{section.name}-spread{part + 1 if part else ''}"
        figures[name] = spread_figure(checks[first : first + CHECKS_PER_FIGURE])
    return figures


def _plates_of(section: Section) -> dict[str, style.Sheet]:
    return {f"{section.name}-{plate.name}": plate.figure for plate in section.exhibit.plates}


def render(page: Page, pictures: dict[str, str], folder: Path | None = None) -> str:
    parts, players, assets = page.sections, {}, {}
    for part in parts:
        if part.player and part.runs is not None:
            described = part.player.described(folder, int(part.runs["seed"][0]))
            if described:
                players[part.name], assets[part.name] = described, part.player.assets
    templates = environment(assets, "jaxera.report")
    templates.filters |= {"strip": strip, "evidence": evidence_text}
    datasets = [part.runs for part in parts if part.runs is not None]
    checks = [check for part in parts if part.finding for check in part.finding.checks]
    return templates.get_template("page.html").render(
        players=players,
        sections=parts,
        pictures=pictures,
        tally=Counter(check.verdict for check in checks),
        title=page.title,
        summary=page.summary,
        about=page.about,
        commands=page.commands,
        settings=list(_settings_shown(page.settings).items())[:MOST_SETTINGS],
        provenance={
            key: ", ".join(sorted({str(runs.attrs[key]) for runs in datasets if key in runs.attrs}))
            for key in PROVENANCE
        },
        divergence=_divergence,
        style=style,
    )


def _divergence(section: Section) -> str:
    if section.runs is None or "diverged" not in section.runs.coords:
        return ""
    flags = section.runs["diverged"].values
    if not flags.any():
        return ""
    text = f"{flags.sum():,} of {flags.size:,} models diverged. Means and curves leave them out."
    return f"{text} They count against the claim." if section.finding else text


def _settings_shown(settings: Mapping[str, Any]) -> dict[str, str]:
    """Without the fingerprints of arrays, or the single values that a sweep's axes replaced."""
    axes = {axis: [label for label, _ in pairs] for axis, pairs in settings.get("over", {}).items()}
    fixed = {
        ".".join(path): value
        for path, value in _leaves_of(settings)
        if path[0] not in BOOKKEEPING and not axes.keys() & path and value not in (None, [])
    }
    texts = {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in (axes | fixed).items()
    }
    return {k: style.short(text, 300) for k, text in texts.items() if not FINGERPRINT.match(text)}


def _leaves_of(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Flax's `flatten_dict` would import JAX, which takes a fifth as long as a whole report."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves_of(inner, (*path, key))
    else:
        yield path, value
