"""`jaxera.verify`: train each claim's sweeps, judge them, and save the study."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxera.claims import SMALL_CLAIMS
from jaxera.claims.claim import Claim
from jaxera.claims.commands import claim_command, is_small
from jaxera.claims.lesson import player_of
from jaxera.claims.painter import Painter
from jaxera.claims.study import OWN_SEEDS, Family, Finding, Study, save_study
from jaxera.engine.planning.describe import describe, fields_of
from jaxera.engine.planning.grid import read_seeds
from jaxera.engine.running.identity import adopt, saved_settings
from jaxera.engine.sweep import sweep
from jaxera.errors import InputError, require_choice
from jaxera.storage import hosts, reproduction
from jaxera.storage.files import MANIFEST, Folder, read_manifest


def verify(
    *claims: Claim | str,
    seeds: int | Iterable[int] = 384,
    out: Folder | None = None,
    **options: Any,
) -> Study:
    """Test claims on many seeds. With none given, the four small-network claims.

    Args:
        claims: Instances of `Claim`, or the names of built-in ones.
        seeds: A count, or the seeds themselves.
        out: A folder for the report, the tables and the full results, and to resume from.
        options: Go to every sweep, such as `implementation` or `precision`.

    Returns:
        Each claim's checks and results.

    >>> import jaxera
    >>> study = jaxera.verify(jaxera.claims.Activations(hidden=(8,)), seeds=16, progress=False)
    >>> study.checks[-1].statement, study.checks[-1].verdict
    ('With 8 units, more than half of the seeds close the ring', 'holds')
    """
    chosen = _read_claims(claims or list(SMALL_CLAIMS))
    return run_study(chosen, seeds, None if out is None else Path(out), options)


def run_study(
    claims: Sequence[Claim],
    seeds: int | Iterable[int],
    folder: Path | None,
    options: dict[str, Any],
    painter: Painter | None = None,
) -> Study:
    seeds = read_seeds(seeds)
    # Only names and plain settings: each sweep guards its own, and checks may be reworded freely.
    settings = {claim.name: _settings_of(claim) for claim in claims}
    saved = saved_settings(folder, "study", settings)
    for claim in filter(is_small, claims):  # a field that is newer than the folder had its default
        for name in settings[claim.name].keys() - saved.get(claim.name, settings[claim.name]):
            if getattr(claim, name) == getattr(type(claim), name):
                del settings[claim.name][name]
    settings = adopt(saved, dict(sorted(settings.items())))
    with hosts.lead_folder(folder, "study", settings) as manifest:
        study = Study([])
        for claim in claims:
            study.findings.append(_examine(claim, seeds, folder, options))
            if painter:
                painter.send(study.findings[-1])
        with hosts.together():
            if folder and manifest:
                parts = [
                    read_manifest(x.parent) for x in sorted(folder.glob(f"runs/*/*/{MANIFEST}"))
                ]
                data = reproduction.joined(part.get("reproduce", {}) for part in parts)["data"]
                reproduction.record(folder, data, seeds)
                _publish(study, folder, painter)
    return study


def _publish(study: Study, folder: Path, painter: Painter | None) -> None:
    save_study(study, folder)
    if painter:
        for finding in study.findings:  # here, where their programs are already traced
            if finding.family and (player := player_of(finding.small_claim())):
                player.described(folder)
        painter.send(folder)
    if not (painter and painter.wrote_page()):
        from jaxera.claims.pages import study_page  # only now, because it imports matplotlib
        from jaxera.report.page import write_page

        write_page(study_page(study, SMALL_CLAIMS), folder)


def _read_claims(claims: Iterable[Claim | str]) -> list[Claim]:
    chosen: dict[str, Claim] = {}
    for claim in claims:
        if isinstance(claim, str):
            require_choice("claim", claim, SMALL_CLAIMS)
            claim = SMALL_CLAIMS[claim]()
        if not isinstance(claim, Claim) or not hasattr(claim, "statement"):
            raise InputError(f"{claim!r} is not an instance of jaxera.Claim with a statement")
        if not re.fullmatch(r"\w[\w-]*", claim.name):
            raise InputError(f"a claim's name takes letters, digits, - and _, not {claim.name!r}")
        if chosen.setdefault(claim.name, claim) != claim:
            raise InputError(f"two claims are named {claim.name!r}")
    return list(chosen.values())


def _settings_of(claim: Claim) -> dict[str, Any]:
    return describe(fields_of(claim)) if dataclasses.is_dataclass(claim) else {}


def _examine(
    claim: Claim, seeds: np.ndarray, folder: Path | None, options: dict[str, Any]
) -> Finding:
    calls = itertools.count()

    def bound_sweep(*arguments: Any, **settings: Any) -> xr.Dataset:
        name = f"{next(calls)}{OWN_SEEDS if 'seeds' in settings else ''}"
        settings = {"progress": claim.name, "seeds": seeds} | settings | options
        return sweep(*arguments, out=folder and folder / "runs" / claim.name / name, **settings)

    results = claim.run(bound_sweep)
    if not isinstance(results, xr.Dataset):
        raise InputError(f"{type(claim).__name__}.run must return a Dataset, as `sweep` does")
    command = claim_command(claim, seeds, options.get("precision", "default"))
    family: Family = "small" if is_small(claim) else ""
    return Finding.of(claim, claim.checks(results), results, command, family=family)
