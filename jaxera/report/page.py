"""Writes a page as report.html, which needs no other file, and its figures beside it."""

import base64
import re
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from flax.traverse_util import flatten_dict

from jaxera.engine.results.origin import PROVENANCE
from jaxera.lesson.page import environment, player_of
from jaxera.report import style
from jaxera.report.glyphs import add_fonts
from jaxera.report.parts import Page, Section
from jaxera.report.spread import CHECKS_PER_FIGURE, evidence_text, spread_figure, strip
from jaxera.storage.files import atomic, write_text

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
        pictures = {k: v for section in page.sections for k, v in pictures_of(section).items()}
    for name, picture in pictures.items():
        for suffix, content in (("png", picture.png), ("pdf", picture.pdf)):
            with atomic(folder / "figures" / f"{name}.{suffix}") as scratch:
                scratch.write_bytes(content)
    embedded, room = {}, FIGURE_BYTES
    for name in (name for section in page.sections for name in _plates_of(section)):
        if (room := room - len(pictures[name].png)) > 0:
            embedded[name] = pictures[name].address
    write_text(folder / "report.html", render(page, embedded))
    return folder / "report.html"


@style.drawing()
def pictures_of(section: Section) -> dict[str, Picture]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return {name: _picture_of(sheet) for name, sheet in figures_of(section).items()}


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


def render(page: Page, pictures: dict[str, str]) -> str:
    parts = page.sections
    labs = {part.name: part.lab for part in parts if part.lab}
    templates = environment({name: lab.assets for name, lab in labs.items()}, "jaxera.report")
    templates.filters |= {"strip": strip, "evidence": evidence_text}
    players = {
        part.name: player_of(part.lab, int(part.runs["seed"][0]))
        for part in parts
        if part.lab and part.runs is not None
    }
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
        for path, value in flatten_dict(dict(settings)).items()
        if path[0] not in BOOKKEEPING and not axes.keys() & path and value not in (None, [])
    }
    texts = {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in (axes | fixed).items()
    }
    return {k: style.short(text, 300) for k, text in texts.items() if not FINGERPRINT.match(text)}
