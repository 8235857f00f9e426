"""Fonts for the characters, such as Chinese ones, that the figures' own fonts lack."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_fonts(figure: Figure) -> bool:
    """Lend each text any installed fonts that it needs. Return whether all can now be drawn."""
    whole = True
    for text in _texts_in(figure):
        if text.get_text().isascii():
            continue
        families = list(text.get_fontfamily())
        for character in sorted(set(text.get_text()) - {"\n"}):
            if any(ord(character) in _characters(_file_of(family)) for family in families):
                continue
            if family := _family_with(character):
                families.append(family)
            else:
                whole = False
        text.set_fontfamily(families)
    return whole


def _texts_in(artist: Artist) -> Iterator[Text]:
    """`findobj` would make the ticks of hidden axes too, which takes as long as drawing them."""
    if isinstance(artist, Text):
        yield artist
    for child in artist.get_children():
        if child.get_visible():
            yield from _texts_in(child)


@cache
def _family_with(character: str) -> str | None:
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        # matplotlib's last resort has every character, as a box.
        regular = font.weight == 400 and not font.name.startswith("Last Resort")
        if regular and Path(font.fname).exists() and ord(character) in _characters(font.fname):
            return font.name
    return None


def _file_of(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]))


@cache
def _characters(file: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(file).get_charmap())
