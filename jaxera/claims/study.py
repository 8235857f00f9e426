"""What testing some claims found, and how it is saved."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import xarray as xr

from jaxera.claims import SMALL_CLAIMS
from jaxera.claims.claim import Claim
from jaxera.data.tables import write_csv
from jaxera.engine.results.dataset import to_table
from jaxera.engine.results.origin import PROVENANCE
from jaxera.errors import InputError
from jaxera.stats.metrics import with_facts_restored, with_facts_saved
from jaxera.stats.runs import as_runs
from jaxera.stats.saving import dump_check, load_check, summarise
from jaxera.stats.verdicts import Check
from jaxera.storage.files import atomic, read_json, read_manifest, write_json

# Which built-in claims a finding's is among. It is empty for a user's own.
Family = Literal["small", "nli", ""]
SLASH = "%2F"  # in a name such as acc/top1, since netCDF takes a slash for a group
OWN_SEEDS = "-own-seeds"  # marks the folder of a sweep that is the same whatever the study's seeds
SCORES = "scores"  # a study's sub-folder for what was measured on each seed


@dataclass(frozen=True)
class Finding:
    """One claim with its evidence. It holds no code, so it opens without the claim's."""

    name: str
    statement: str
    why: str
    method: str
    checks: list[Check]
    results: xr.Dataset | None
    command: str  # that reproduces it
    scope: str = ""  # what the verdicts hold for, where that needs saying
    family: Family = ""
    settings: dict[str, Any] = field(default_factory=dict)  # the fields of a small claim
    summary: str = ""  # of the first finding: what leads the whole study

    @classmethod
    def of(
        cls,
        claim: Claim,
        checks: Iterable[Check],
        results: xr.Dataset,
        command: str,
        scope: str = "",
        family: Family = "",
    ) -> "Finding":
        from jaxera.engine.planning.describe import describe  # opening a study needs no JAX

        named = [replace(check, claim=claim.name) for check in checks]
        prose = claim.name, claim.statement, claim.why, claim.method()
        settings = describe(vars(claim)) if family == "small" else {}
        return cls(*prose, named, results, command, scope, family, settings)

    def small_claim(self) -> Claim:
        """The built-in claim that found this, with the settings that it had."""
        fields = {k: tuple(v) if isinstance(v, list) else v for k, v in self.settings.items()}
        return SMALL_CLAIMS[self.name](**fields)


@dataclass(frozen=True)
class Study:
    """What `verify` and `audit` return. `study[name]` is one claim's finding.

    Args:
        findings: One for each claim, each with its `checks` and its `results`.
    """

    findings: list[Finding]

    @property
    def checks(self) -> list[Check]:
        return [check for finding in self.findings for check in finding.checks]

    def __getitem__(self, name: str) -> Finding:
        return {finding.name: finding for finding in self.findings}[name]

    def table(self) -> pd.DataFrame:
        """One row for each check."""
        rows = [(c.claim, c.statement, c.estimate, *c.interval, c.verdict) for c in self.checks]
        return pd.DataFrame(rows, columns=["claim", "check", "estimate", "low", "high", "verdict"])

    def __repr__(self) -> str:
        lines = [f"{finding.summary}\n" for finding in self.findings if finding.summary]
        for finding in self.findings:
            lines += [f"{finding.name}: {finding.statement}"]
            if finding.scope:
                lines += [f"  ({finding.scope})"]
            lines += [f"  {c.verdict:9}  {c.statement}: {c.evidence}" for c in finding.checks]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return self.table().to_html(index=False, float_format="{:.4g}".format)


def save_study(study: Study, folder: Path) -> None:
    """Write into a folder that the caller owns."""
    summary = summarise(study.checks)
    entries = []
    for finding in study.findings:
        entry: dict[str, Any] = {**vars(finding), "results": None}
        entry["checks"] = [dump_check(check) for check in finding.checks]
        if finding.results is not None:
            with atomic(path := folder / f"{finding.name}.nc") as scratch:
                # In memory first: HDF5 does not survive a full disk.
                saved = _renamed(with_facts_saved(finding.results), "/", SLASH)
                scratch.write_bytes(saved.to_netcdf(engine="h5netcdf"))
            entry["results"] = _checksum(path)
            if not (table := to_table(finding.results)).empty:
                write_csv(table, folder / f"{finding.name}.csv")
            about = {k: v for k, v in finding.results.attrs.items() if k in PROVENANCE}
            summary.setdefault("runs", {})[finding.name] = about
        entries.append(entry)
    write_json(folder / "study.json", {"findings": entries}, indent=None)
    write_json(folder / "summary.json", summary)


def load_study(folder: Path) -> Study:
    settings = read_manifest(folder, "study")["settings"]
    if not (folder / "study.json").exists():
        raise InputError(f"{folder} is unfinished; run its command again to go on")
    findings = []
    for entry in read_json(folder / "study.json")["findings"]:
        entry.setdefault("family", _family_in_version_1(entry))
        if entry["family"] == "small":
            entry.setdefault("settings", settings.get(entry["name"], {}))
        results = None
        if entry["results"]:
            if _checksum(path := folder / f"{entry['name']}.nc") != entry["results"]:
                raise InputError(f"{path} is damaged; the same command writes it again")
            saved = _renamed(xr.load_dataset(path, engine="h5netcdf"), SLASH, "/")
            results = with_facts_restored(as_runs(saved))
        checks = [load_check(check) for check in entry["checks"]]
        findings.append(Finding(**entry | {"checks": checks, "results": results}))
    return Study(findings)


def _family_in_version_1(entry: dict[str, Any]) -> Family:
    if entry["command"].startswith("jaxera nli audit"):
        return "nli"
    small = SMALL_CLAIMS.get(entry["name"])
    return "small" if small and entry["statement"] == small.statement else ""


def _renamed(results: xr.Dataset, old: str, new: str) -> xr.Dataset:
    names = [str(name) for name in results.variables]
    return results.rename({name: name.replace(old, new) for name in names if old in name})


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
