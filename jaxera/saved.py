"""What works on a saved run of any kind: opening it, merging several, and drawing it again."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from jaxera.claims import SMALL_CLAIMS
from jaxera.claims.study import OWN_SEEDS, SCORES, Finding, Study, load_study
from jaxera.engine.results.merge import common_manifest, merge_sweeps
from jaxera.engine.results.store import load_sweep
from jaxera.errors import InputError
from jaxera.progress import say
from jaxera.storage.files import MANIFEST, Folder, lock, own_folder, read_manifest
from jaxera.storage.reproduction import record_merge

if TYPE_CHECKING:  # matplotlib is imported only to draw
    from jaxera.report.parts import Page
    from jaxera.report.style import Sheet


def load(folder: Folder) -> xr.Dataset | Study:
    """Read what `sweep`, `verify` or `audit` saved, as it was returned.

    Args:
        folder: The run's `out`.
    """
    folder = Path(folder)
    return load_study(folder) if read_manifest(folder)["kind"] == "study" else load_sweep(folder)


def write_report(folder: Folder) -> Path:
    """Draw report.html and figures/ from saved results, and return the page's path.

    Args:
        folder: The `out` of a sweep, a study or an NLI model.
    """
    from jaxera.report.page import write_page

    folder = Path(folder)
    read_manifest(folder)  # or the lock would make a folder that does not exist
    with lock(folder):
        return write_page(_page_of(folder), folder)


def figures(source: Study | Finding | xr.Dataset | Folder) -> dict[str, Sheet]:
    """The report's matplotlib figures, by name.

    Args:
        source: A study, one of its findings, a sweep's results, or a saved folder.

    >>> import jaxera
    >>> runs = jaxera.sweep(jaxera.MLP(), jaxera.Rings(), steps=10, learning_rate=0.1)
    >>> jaxera.figures(runs)["sweep-best-loss"].axes[0].get_xlabel()
    'step'
    """
    from jaxera.report.page import figures_of

    return {k: v for section in _page_of(source).sections for k, v in figures_of(section).items()}


def _page_of(source: Study | Finding | xr.Dataset | Folder) -> Page:
    from jaxera.claims.pages import study_page
    from jaxera.report.sweeps import saved_sweep_page, sweep_page

    if isinstance(source, Finding):
        source = Study([source])
    if isinstance(source, Study):
        if any(finding.family == "nli" for finding in source.findings):
            from jaxera.nli.audit.rate_map.finding import RateMap
            from jaxera.nli.audit.run import CLAIMS

            return study_page(source, CLAIMS | {RateMap.name: RateMap})
        return study_page(source, SMALL_CLAIMS)
    if isinstance(source, xr.Dataset):
        return sweep_page(source, {}, {})
    folder = Path(source)
    manifest = read_manifest(folder)
    if manifest["kind"] == "nli-model":
        from jaxera.nli.training.figures import model_page

        return model_page(folder)
    if manifest["kind"] == "study":
        return _page_of(load_study(folder))
    return saved_sweep_page(folder)


def merge(folders: Sequence[Folder], out: Folder) -> xr.Dataset | Study | None:
    """Join runs that differ only in their seeds, and draw the report of the whole.

    Args:
        folders: The finished runs. They are left as they are.
        out: The folder to write.

    Returns:
        What `load(out)` would. Judging a claim of your own needs its code, so for those this
        joins the training and returns None; `verify` with `out` and all the seeds then trains
        nothing.
    """
    sources, out = [Path(folder) for folder in folders], Path(out)
    if not sources or out.resolve() in [source.resolve() for source in sources]:
        raise InputError("merging needs some folders to read, and another one to write")
    if read_manifest(sources[0])["kind"] == "study":
        return _merge_studies(sources, out)
    merge_sweeps(sources, out)
    write_report(out)
    return load_sweep(out)


def _merge_studies(sources: list[Path], out: Path) -> Study | None:
    settings = common_manifest(sources, "study")["settings"]
    studies = [load_study(source) for source in sources]
    sweeps = [path.parent.relative_to(sources[0]) for path in sources[0].glob(f"*/**/{MANIFEST}")]
    with own_folder(out, "study", settings):
        for part in sorted(sweeps):
            if read_manifest(sources[0] / part)["kind"] == "sweep":
                owners = sources[:1] if part.name.endswith(OWN_SEEDS) else sources
                merge_sweeps([source / part for source in owners], out / part)
        results = [f.results for study in studies for f in study.findings if f.results is not None]
        seeds = [
            seed for runs in results for seed in runs.coords.get("seed", xr.DataArray([])).values
        ]
        record_merge(out, sources, seeds)
        for source in sources:  # the NLI audit's verdicts need only these, and not its models
            if (source / SCORES).is_dir():
                shutil.copytree(source / SCORES, out / SCORES, dirs_exist_ok=True)
    if any(finding.family != "small" for study in studies for finding in study.findings):
        say(f"Joined the training. For verdicts, run the study again on {out} with all the seeds.")
        return None
    from jaxera.claims.verify import verify  # only this needs JAX

    runs = load_sweep(out / sweeps[0])
    claims = [finding.small_claim() for finding in studies[0].findings]
    return verify(*claims, seeds=runs["seed"].values, out=out, precision=runs.attrs["precision"])
