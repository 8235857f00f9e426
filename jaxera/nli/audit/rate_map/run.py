"""`jaxera nli map`: from data to the grid of rates and epochs, and its report."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxera.claims.commands import command_line
from jaxera.claims.pages import study_page
from jaxera.claims.study import Study, save_study
from jaxera.engine.planning.grid import read_seeds
from jaxera.errors import require_count, require_number
from jaxera.nli.audit.design import design_of, read_options, read_tests
from jaxera.nli.audit.rate_map.finding import RateMap, finding_of
from jaxera.nli.audit.rate_map.training import Grid
from jaxera.nli.audit.run import MOST_SEEDS, READING
from jaxera.nli.audit.scoring import Scores
from jaxera.nli.data.pairs import digest_pairs
from jaxera.nli.data.seen import pair_hashes
from jaxera.nli.data.sources import read_splits
from jaxera.nli.model import pretrained
from jaxera.nli.presets import MAP_RATES
from jaxera.nli.settings import SNLI
from jaxera.report.page import write_page
from jaxera.storage import reproduction
from jaxera.storage.files import own_folder


def map_swap(
    out: str | Path,
    data: str | Path = SNLI,
    *,
    seeds: int | Iterable[int] = 6,
    rates: Sequence[float] = MAP_RATES,
    epochs: int | None = None,
    encoder: str | Path | None = None,
    limit: int | None = None,
    progress: bool = True,
) -> Study:
    """Map where the swap survives, under the preset "authors-tiny". The same call resumes.

    Args:
        out: The folder for the checkpoints, the scores and the report.
        data: A hub name or a folder, with training, validation and test splits.
        seeds: A count, or the seeds themselves.
        rates: AdamW's rates for everything but the encoder. The preset's own is always one.
        epochs: The longest training: 5. Each model is scored after every epoch.
        encoder: Another BERT, or a folder that holds BERT-tiny.
        limit: Train on at most this many pairs, the same for every seed.
        progress: Whether to show bars.
    """
    seeds, folder = read_seeds(seeds), Path(out)
    require_count("the number of seeds", len(seeds), most=MOST_SEEDS)
    for rate in rates:
        require_number("a rate", rate, 1e-8)
    given = {"epochs": epochs, "encoder": encoder, "limit": limit}
    flags = {"data": data, "rates": None if tuple(rates) == MAP_RATES else list(rates), **given}
    options, parts = read_options("authors-tiny", True, given), read_splits(data)
    rates = sorted({float(f"{rate:g}") for rate in (*rates, options["learning_rate"])})
    source = pretrained(**{name: options.get(name) for name in READING})
    design = design_of(parts, options)
    test = read_tests(data, parts, pair_hashes(design.train))["test"]
    digest = digest_pairs(design.train, design.validation)
    identity = {"study": "nli map", "encoder": source.fingerprint(), "data": digest, "rates": rates}
    with own_folder(folder, "study", design.options | identity):
        named = {"name": reproduction.shareable(str(data)), "digest": digest}
        reproduction.record(folder, [named], seeds)
        grid = Grid(design, rates, source, test, Scores.of(folder, seeds, [test]), progress)
        grid.fill()
        command = command_line("jaxera nli map", (), seeds, flags)
        study = Study([finding_of(grid, Path(data).name, command)])
        save_study(study, folder)
        write_page(study_page(study, {RateMap.name: RateMap}), folder)
    return study
