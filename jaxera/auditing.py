"""`jaxera.audit`: from data and options to verdicts on the NLI claims."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxera.claims.audit.alignment import Alignment
from jaxera.claims.audit.design import (
    VARIANTS,
    design_of,
    premise_groups,
    read_options,
    require_all_labels,
)
from jaxera.claims.audit.direction import Direction
from jaxera.claims.audit.encoder import Encoder
from jaxera.claims.audit.evidence import AUDITED, AuditClaim, Evidence, Measure, trained
from jaxera.claims.audit.finetuned import Finetuned
from jaxera.claims.audit.fixed_point import FixedPoint
from jaxera.claims.audit.frozen import Frozen
from jaxera.claims.audit.necessity import Necessity
from jaxera.claims.audit.relation import Relation
from jaxera.claims.audit.scope import Scope
from jaxera.claims.audit.scoring import Scorer
from jaxera.claims.audit.swap import Swap
from jaxera.claims.study import Finding, Study, save_study
from jaxera.engine.grid import read_seeds
from jaxera.errors import InputError, require_choice, require_count, require_number
from jaxera.files import own_folder
from jaxera.nli.evaluation import as_model
from jaxera.nli.model import Model, pretrained
from jaxera.nli.pairs import Pairs, read_pairs, read_splits
from jaxera.nli.settings import SNLI
from jaxera.nli.training import digest
from jaxera.report.page import write_report

CLAIMS: dict[str, AuditClaim] = {
    claim.name: claim()
    for claim in (Swap, Direction, Necessity, FixedPoint, Alignment, Relation, Encoder)
}
MOST_SEEDS = 1000  # each keeps its weights at every epoch, and scores for every test pair
READING = ("encoder", "pooling", "max_tokens", "precision")  # what decides a sentence's vector


def audit(
    *names: str,
    out: str | Path,
    data: str | Path = SNLI,
    seeds: int | Iterable[int] = 8,
    also_test: Sequence[str | Path] = (),
    finetune: bool = False,
    model: Model | str | Path | None = None,
    preset: str | None = None,
    mlp_rate: float = 1.0,
    progress: bool = True,
    **options: Any,
) -> Study:
    """Test the named NLI claims, or all seven. The same call resumes an unfinished run.

    Args:
        out: The folder for the models, their scores and the report.
        data: A hub name or a folder, with training, validation and test splits.
        also_test: More labelled pairs to score on, such as MultiNLI's.
        finetune: Train the encoder too, as the authors did.
        model: A saved model to audit. The models it is compared with train on its frozen encoder.
        preset: "authors" is their recipe, for `finetune`.
        mlp_rate: Multiplies the learning rate of the rule's MLP, when the encoder is frozen.
        options: Fields of `jaxera.nli.Settings`, such as `encoder`, `epochs` or `limit`.
    """
    for name in names:
        require_choice("claim", name, CLAIMS)
    seeds, folder = read_seeds(seeds), Path(out)
    if names:  # the folder's report is rewritten, and must not lose the claims that it has
        names = tuple(n for n in CLAIMS if n in names or (folder / f"{n}.nc").exists())
    claims = [CLAIMS[name] for name in names or CLAIMS]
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
    splits, tests = read_data(data, also_test)
    if model is None:
        source = pretrained(**{name: choices.get(name) for name in READING})
    else:
        source = as_model(model)
        choices = read_options(None, False, source.settings.pick("head", "steps") | given)
    require_count("the audited model's steps", source.settings.steps)
    require_count("steps", choices.get("steps", 1))
    design = design_of(splits, choices | source.settings.pick("encoder"))

    identity = design.options | {
        "study": "nli audit",
        "encoder": source.fingerprint(["encoder"] if model is None else ["encoder", "classifier"]),
        "data": digest(design.train, design.validation),
        "finetune": finetune,
        "saved": None
        if model is None
        else source.settings.pick("update", "alpha", "beta", "steps"),
        "mlp_rate": float(mlp_rate),
    }
    flags = {"data": data, "also_test": also_test, "finetune": finetune, "preset": preset}
    flags |= {"model": "MODEL" if isinstance(model, Model) else model, **given}
    command = command_for(names, seeds, flags | {"mlp_rate": mlp_rate != 1 and mlp_rate})
    scope = Scope(source.settings, design, Path(data).name, finetune, saved=model is not None)
    with own_folder(folder, "study", identity):
        pairs = list(tests.values())
        trainer: Finetuned | Frozen = Finetuned(design, pairs, folder, progress)
        if not finetune:
            trainer = Frozen(design, source, pairs, seeds, folder, float(mlp_rate), progress)
        digests = [digest(test)[:12] for test in pairs]
        scorer = Scorer(trainer.subjects, folder, seeds.tolist(), digests, progress)
        evidence = gather(claims, scorer, tests, "saved" if scope.saved else "learned")
        study = Study([judge(claim, evidence, seeds, command, scope) for claim in claims])
        save_study(study, folder)
    write_report(folder)
    return study


def read_data(
    data: str | Path, others: Sequence[str | Path]
) -> tuple[dict[str, Pairs], dict[str, Pairs]]:
    splits = read_splits(data)
    if "test" not in splits:
        raise InputError(f"{data} has no labelled test split; the audit needs a folder with one")
    tests = {"test": splits["test"]}
    for source in others:
        name = "/".join(Path(source).parts[-2:])
        tests[str(source) if name in tests else name] = read_pairs(source)
    for name, pairs in tests.items():
        require_all_labels(pairs, name)
    return splits, tests


def gather(
    claims: Sequence[AuditClaim], scorer: Scorer, tests: Mapping[str, Pairs], audited: str
) -> dict[str, Evidence]:
    """Train and score the models that these claims need, and no others."""
    needs: dict[str, dict[Measure, None]] = {}
    for claim in claims:
        for name, _ in claim.conditions.values():
            measures = dict.fromkeys((trained, *claim.measures.get(name, ())))
            needs.setdefault(audited if name == AUDITED else name, {}).update(measures)
    needs.setdefault(audited, {trained: None})
    found = {m: scorer.scores(m, list(needs[m])) for m in ("saved", *VARIANTS) if m in needs}
    found[AUDITED] = found[audited]
    return {
        name: Evidence({m: x[index] for m, x in found.items()}, pairs.labels, premise_groups(pairs))
        for index, (name, pairs) in enumerate(tests.items())
    }


def judge(
    claim: AuditClaim, evidence: dict[str, Evidence], seeds: np.ndarray, command: str, scope: Scope
) -> Finding:
    """Every check on the test split, and the deciding one on each other test set."""
    (_, main), *others = evidence.items()
    checks = list(claim.checks(main))
    for name, other in others:
        first = next(claim.checks(other))
        checks.append(replace(first, statement=f"{first.statement}, on {name}"))
    rows = {name: (m, key) for name, (m, key) in claim.conditions.items() if key in main[m]}
    tables = [one.table(rows).assign(claim.details(one)) for one in evidence.values()]
    results = xr.concat(tables, "test_set", data_vars="all", coords=["diverged"])
    results = results.assign_coords(test_set=list(evidence), seed=seeds)
    origins = [json.loads(text) for text in np.unique(main[AUDITED]["origin"])]
    results.attrs = {key: ", ".join(sorted({o[key] for o in origins})) for key in origins[0]}
    checks = [replace(check, claim=claim.name) for check in checks]
    about = claim.name, claim.statement, claim.why, claim.method
    return Finding(*about, checks, results, command, scope.of(claim, main))


def command_for(names: Sequence[str], seeds: np.ndarray, flags: dict[str, Any]) -> str:
    words = ["jaxera", "nli", "audit", *names]
    for flag, value in (flags | {"seeds": len(seeds), "first_seed": seeds[0] or None}).items():
        values = list(value) if isinstance(value, list | tuple) else [value]
        if values and value is not None and value is not False:
            words += [f"--{flag.replace('_', '-')}", *([] if value is True else map(str, values))]
    gaps = np.ptp(seeds) >= len(seeds)  # which only Python can ask for
    return shlex.join(words) + (f"  # but with seeds={seeds.tolist()}" if gaps else "")
