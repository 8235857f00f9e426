"""What a page is made of. Every string here is plain text, which the template escapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import xarray as xr

from jaxera.lesson.player import Player
from jaxera.report.style import Sheet
from jaxera.stats.verdicts import Check


@dataclass(frozen=True)
class Plate:
    """A figure, saved as figures/<section>-<name>.png and .pdf."""

    name: str
    figure: Sheet
    caption: str


@dataclass(frozen=True)
class TextTable:
    caption: str
    header: list[str]
    rows: list[list[str]]
    marked: frozenset[int] = frozenset()  # rows to stress


@dataclass(frozen=True)
class Exhibit:
    """What one section shows besides its verdicts."""

    plates: list[Plate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what to notice, computed from the run
    tables: list[TextTable] = field(default_factory=list)
    lead: str = ""  # leads on from the claim before
    gist: str = ""  # the main result, as a clause of the conclusion
    reasons: Mapping[int, str] = field(default_factory=dict)  # likewise, if that check fails


class Judged(Protocol):
    """A claim's prose and verdicts, as the page reads them."""

    @property
    def statement(self) -> str: ...
    @property
    def why(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def scope(self) -> str: ...
    @property
    def command(self) -> str: ...
    @property
    def checks(self) -> Sequence[Check]: ...


@dataclass(frozen=True)
class Section:
    name: str
    exhibit: Exhibit
    finding: Judged | None = None  # a sweep or a trained model has no claim
    runs: xr.Dataset | None = None
    conclusion: str = ""
    player: Player | None = None


@dataclass(frozen=True)
class Page:
    title: str
    sections: list[Section]
    settings: Mapping[str, Any] = field(default_factory=dict)
    about: Mapping[str, str] = field(default_factory=dict)  # under the title
    commands: Sequence[str] = ()  # that made the run
    summary: str = ""  # of a whole study
