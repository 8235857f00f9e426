"""What a page is made of. Every string here is plain text, which the template escapes."""

from dataclasses import dataclass, field
from typing import Any

from jaxera.report.style import Sheet


@dataclass(frozen=True)
class Plate:
    """A figure, saved as figures/<section>-<name>.png and .pdf."""

    name: str
    figure: Sheet
    caption: str


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    marked: frozenset[int] = frozenset()  # rows to stress


@dataclass(frozen=True)
class Evidence:
    """What one section shows besides its verdicts."""

    plates: list[Plate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what to notice, computed from the run
    tables: list[Table] = field(default_factory=list)
    lead: str = ""  # leads on from the claim before
    player: dict[str, Any] | None = None  # see player.js
