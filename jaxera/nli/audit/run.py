"""`jaxera.audit`: from data and options to verdicts on the NLI claims."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxera.claims.claim import claims_in
from jaxera.claims.commands import command_line, has_gaps
from jaxera.claims.pages import study_page
from jaxera.claims.study import Study, save_study
from jaxera.engine.planning.grid import read_seeds
from jaxera.errors import InputError, require_choice, require_count, require_number
from jaxera.nli.audit.claim import NliClaim
from jaxera.nli.audit.design import design_of, read_options, read_tests
from jaxera.nli.audit.finetuned import Finetuned
from jaxera.nli.audit.frozen import Frozen
from jaxera.nli.audit.judging import gather_evidence, judge
from jaxera.nli.audit.scope import AuditScope
from jaxera.nli.audit.scoring import Scorer, Scores
from jaxera.nli.audit.summary import summarise
from jaxera.nli.data.pairs import LABELS, digest_pairs
from jaxera.nli.data.seen import pair_hashes
from jaxera.nli.data.sources import Assignments, assignments, read_splits
from jaxera.nli.evaluation import as_model
from jaxera.nli.model import Model, pretrained
from jaxera.nli.settings import SNLI
from jaxera.report.page import write_page
from jaxera.storage import reproduction
from jaxera.storage.files import own_folder

CLAIMS = claims_in("jaxera.nli.audit", NliClaim)
MOST_SEEDS = 1000  # each keeps its weights at every epoch, and scores for every test pair
READING = ("encoder", "pooling", "max_tokens", "precision")  # what decides a sentence's vector


def audit(
    *names: str,
    out: str | Path,
    data: str | Path = SNLI,
    seeds: int | Iterable[int] = 8,
    also_test: Sequence[str | Path] = (),
    labels: Assignments = (),
    splits: Assignments = (),
    finetune: bool = False,
    model: Model | str | Path | None = None,
    preset: str | None = None,
    mlp_rate: float = 1.0,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Test the named NLI claims, or all eight. The same call resumes an unfinished run.

    Args:
        names: Any of swap, state, direction, necessity, fixed-point, alignment, relation and
            encoder.
        out: The folder for the models, their scores and the report.
        data: A hub name or a folder, with training, validation and test splits.
        seeds: A count, or the seeds themselves.
        also_test: More labelled pairs to score on, such as MultiNLI's.
        labels, splits: What the labels mean, and which splits to use, as in `nli.train`.
        finetune: Train the encoder too, as the authors did.
        model: A saved model to audit. The models it is compared with train on its frozen encoder.
        preset: For `finetune`: "authors" is their recipe, and "authors-tiny" that on BERT-tiny.
        mlp_rate: Multiplies the learning rate of the rule's MLP, when the encoder is frozen.
        progress: Whether to show bars.
        options: Fields of `jaxera.nli.Settings`, such as `encoder`, `epochs` or `limit`.
    """
    seeds, folder = read_seeds(seeds), Path(out)
    names = _read_names(names, folder)
    require_count("the number of seeds", len(seeds), most=MOST_SEEDS)
    require_number("mlp_rate", mlp_rate)
    if finetune and (model is not None or mlp_rate != 1):
        raise InputError(
            "--finetune trains its own models, and takes neither --model nor --mlp-rate"
        )
    given = {name: value for name, value in options.items() if value is not None}
    if model is not None and (fixed := given.keys() & set(READING)):
        raise InputError(f"a saved model has its own {min(fixed)}; leave that option out")
    choices = read_options(preset, finetune, given)
    also_test = [also_test] if isinstance(also_test, str | Path) else also_test
    reading = {"labels": assignments("labels", labels), "splits": assignments("splits", splits)}
    parts = read_splits(data, **reading)
    if model is None:
        source = pretrained(**{name: choices.get(name) for name in READING})
    else:
        source = as_model(model)
        if source.labels != LABELS:
            raise InputError("the audit needs all three labels, and this model is two-way")
        require_count("the audited model's steps", source.settings.steps)
        choices = read_options(None, False, source.settings.pick("head", "steps") | given)
    require_count("steps", choices.get("steps", 1))
    design = design_of(parts, choices | source.settings.pick("encoder"))
    seen = np.union1d(source.seen, pair_hashes(design.train))
    tests = read_tests(data, parts, seen, also_test, reading["labels"])

    flags: dict[str, Any] = {"data": data, "also_test": also_test, "finetune": finetune}
    flags |= {"preset": preset, "model": "MODEL" if isinstance(model, Model) else model, **given}
    flags |= {flag: [f"{k}={v}" for k, v in words.items()] for flag, words in reading.items()}
    flags["mlp_rate"] = None if mlp_rate == 1 else mlp_rate
    command = command_line("jaxera nli audit", names, seeds, flags)
    if has_gaps(seeds):
        command += f"  # but with seeds={seeds.tolist()}"
    claims = [CLAIMS[name]() for name in names or CLAIMS]
    scope = AuditScope(source.settings, design, Path(data).name, finetune, saved=model is not None)
    with own_folder(folder, "study", _identify(source, scope, mlp_rate)) as manifest:
        named = {"name": reproduction.shareable(str(data)), "digest": manifest["settings"]["data"]}
        reproduction.record(folder, [named], seeds)
        pairs = list(tests.values())
        trainer: Finetuned | Frozen = Finetuned(design, pairs, folder, progress)
        if not finetune:
            trainer = Frozen(design, source, pairs, seeds, folder, float(mlp_rate), progress)
        scorer = Scorer(trainer.subjects, Scores.of(folder, seeds, pairs), progress)
        evidence = gather_evidence(claims, scorer, tests, "saved" if scope.saved else "learned")
        first, *others = (judge(claim, evidence, seeds, command, scope) for claim in claims)
        study = Study([replace(first, summary=summarise(evidence["test"], scope)), *others])
        save_study(study, folder)
        write_page(study_page(study, CLAIMS), folder)
    return study


def _read_names(names: Sequence[str], folder: Path) -> tuple[str, ...]:
    """With those that the folder has already, since its report is rewritten. Empty means all."""
    for name in names:
        require_choice("claim", name, CLAIMS)
    return tuple(n for n in CLAIMS if n in names or (names and (folder / f"{n}.nc").exists()))


def _identify(source: Model, scope: AuditScope, mlp_rate: float) -> dict[str, Any]:
    """All that decides the models. More claims, seeds or test sets may join the same folder."""
    return scope.design.options | {
        "study": "nli audit",
        "encoder": source.fingerprint(["encoder", "classifier"] if scope.saved else ["encoder"]),
        "data": digest_pairs(scope.design.train, scope.design.validation),
        "finetune": scope.finetune,
        "saved": source.settings.pick("update", "alpha", "beta", "steps") if scope.saved else None,
        "mlp_rate": float(mlp_rate),
    }
