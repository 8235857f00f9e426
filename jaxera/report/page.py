"""Turns a saved folder into report.html."""

import html
import os
from pathlib import Path

from jaxera.claims.study import load_study
from jaxera.engine.store import load_sweep
from jaxera.files import read_json, read_manifest, write_text
from jaxera.ranking import rank


def write_report(folder: str | os.PathLike[str]) -> Path:
    folder = Path(folder)
    kind = read_manifest(folder)["kind"]
    if kind == "study":
        body = load_study(folder).table().to_html()
    elif kind == "sweep":
        body = rank(load_sweep(folder)).to_html()
    else:
        body = f"<pre>{html.escape(str(read_json(folder / 'history.json')['epochs']))}</pre>"
    write_text(folder / "report.html", f'<!doctype html><meta charset="utf-8">{body}')
    return folder / "report.html"
