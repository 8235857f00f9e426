"""Which models the audit trains, and how. Both modes read their recipes from here."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from jaxera.errors import InputError, require_choice
from jaxera.nli.data.pairs import LABELS, Pairs, sample_pairs, sample_rows
from jaxera.nli.data.seen import held_out
from jaxera.nli.data.sources import Assignments, read_pairs
from jaxera.nli.model import Model
from jaxera.nli.presets import PRESETS, chosen
from jaxera.nli.settings import Settings

VALIDATION_PAIRS = 4096
FROZEN_EPOCHS = 2
JOINT_PAIRS = PRESETS["joint"]["limit"]

PAPER = {"update": "learned", "head": "plain", "margin": 0.1, "false_neutral": 0.05, "noise": 0.01}
NO_TERMS = {"margin": 0.0, "false_neutral": 0.0, "alignment": 0.0}
DESCENT = NO_TERMS | {"update": "energy", "alignment": PRESETS["joint"]["alignment"]}
# How each model differs from the paper's.
VARIANTS: dict[str, dict[str, Any]] = {
    "learned": {},
    "none": NO_TERMS | {"update": "none"},
    "energy": DESCENT,
    "joint": DESCENT,
    "joint-control": DESCENT | NO_TERMS,
    "projection": {"relation": "projection"},
    "product": {"relation": "product"},
    "hypothesis": {"relation": "hypothesis"},
    "words": {"encoding": "words", "pooling": "mean"},
}
RETRAINED = ("joint", "joint-control")  # these start from the same seed's "learned" model

OPTIONS = [field.name for field in fields(Settings) if field.metadata["audit"]]
ENCODER_OPTIONS = ("encoder_learning_rate", "dropout")  # those that need --finetune


@dataclass(frozen=True)
class Design:
    """The pairs that every model learns from and is chosen on, and the options they share."""

    train: Pairs
    validation: Pairs
    options: dict[str, Any]

    def options_of(self, variant: str) -> dict[str, Any]:
        return self.options | VARIANTS[variant]

    def splits_of(self, variant: str) -> dict[str, Pairs]:
        return {"train": self.train.take(self.rows_of(variant)), "validation": self.validation}

    def rows_of(self, variant: str) -> np.ndarray:
        """Its training rows. Joint retraining takes a balanced part, at most a third of them."""
        labels = self.train.labels
        if variant not in RETRAINED:
            return np.arange(len(labels))
        limit = max(len(LABELS), min(JOINT_PAIRS, len(labels) // 3))
        return sample_rows(self.train, Settings(limit=limit, balanced=True))


def retraining(start: Model) -> dict[str, Any]:
    """The options of `train` that joint retraining adds, when the encoder trains too."""
    optimiser = {"schedule": "cosine", "encoder_clip": 1.0, "clip": PRESETS["joint"]["clip"]}
    return {"start_from": start, **start.settings.pick("epochs", "batch_size"), **optimiser}


def read_options(preset: str | None, finetune: bool, options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - set(OPTIONS):
        raise InputError(f"the audit has no setting '{min(unknown)}'; use {', '.join(OPTIONS)}")
    if preset is not None:
        require_choice("preset for the audit", preset, ("authors", "authors-tiny"))
    if not finetune and (preset or given.keys() & set(ENCODER_OPTIONS)):
        name = "the authors' preset" if preset else min(given.keys() & set(ENCODER_OPTIONS))
        raise InputError(f"{name} is for training the encoder; add --finetune")
    values: dict[str, Any] = (
        PAPER | ({} if finetune else {"epochs": FROZEN_EPOCHS}) | chosen(preset, given, None)
    )
    return Settings(**values).pick(*values)


def design_of(splits: dict[str, Pairs], options: dict[str, Any]) -> Design:
    """Every seed gets the same pairs, so that the seeds vary the training alone."""
    train = sample_pairs(splits["train"], Settings(limit=options.get("limit")))
    require_all_labels(train, "the training pairs")
    validation = splits["validation"]
    if len(validation) > VALIDATION_PAIRS:  # whole premises, which are then encoded once
        group = premise_groups(validation)
        order = np.random.default_rng(0).permutation(group.max() + 1)[group].argsort(kind="stable")
        validation = validation.take(np.sort(order[:VALIDATION_PAIRS]))
    return Design(train, validation, options | {"limit": None})


def read_tests(
    data: str | Path,
    parts: dict[str, Pairs],
    seen: np.ndarray,
    others: Sequence[str | Path] = (),
    labels: Assignments = (),
) -> dict[str, Pairs]:
    if "test" not in parts:
        raise InputError(f"{data} has no labelled test split; name one with --splits test=NAME")
    tests = {"test": parts["test"]}
    for source in others:
        name = "/".join(Path(source).parts[-2:])
        tests[str(source) if name in tests else name] = read_pairs(source, labels=labels)
    tests = {name: held_out(pairs, seen, name) for name, pairs in tests.items()}
    for name, pairs in tests.items():
        require_all_labels(pairs, name)
    return tests


def premise_groups(pairs: Pairs) -> np.ndarray:
    number = {premise: index for index, premise in enumerate(dict.fromkeys(pairs.premises))}
    return np.array([number[premise] for premise in pairs.premises])


def require_all_labels(pairs: Pairs, name: str) -> None:
    if pairs.names != LABELS:
        raise InputError(f"the audit needs all three labels, and those of {name} are two-way")
    for label, word in enumerate(LABELS):
        if len(set(pairs.take(pairs.labels == label).premises)) < 2:
            raise InputError(f"the audit needs '{word}' under two or more premises in {name}")
