"""Where the settings that a user leaves out come from: a preset, a saved model, or the job."""

from typing import Any

from jaxera.errors import InputError, require_choice
from jaxera.nli.settings import BERT_BASE, BERT_TINY, DYNAMICS, MINILM, STRUCTURE, Settings

CPU_PAIRS = 350_000  # about what BERT-tiny learns from in five minutes on two cores

AUTHORS_OPTIMISER = {
    "epochs": 5,
    "batch_size": 64,
    "encoder_learning_rate": 2e-5,
    "learning_rate": 1e-3,
    "warmup": 0.0,
    "dropout": 0.1,
    "noise": 0.01,
    "precision": "float32",
}
AUTHORS = {
    **AUTHORS_OPTIMISER,
    "encoder": BERT_BASE,
    "pooling": "cls",
    "head": "plain",
    "update": "learned",
    "schedule": "constant",
    "clip": 0.0,
    "encoder_clip": 0.0,
}
PRESETS: dict[str, dict[str, Any]] = {
    "authors": AUTHORS,
    # Adam moves a layer's output in proportion to rate × width, so both rates are × 768 / 128.
    "authors-tiny": {
        **AUTHORS,
        "encoder": BERT_TINY,
        "encoder_learning_rate": 1.2e-4,
        "learning_rate": 6e-3,
    },
    "joint": {
        **AUTHORS_OPTIMISER,
        "update": "energy",
        "alignment": 0.3,
        "limit": 30_000,
        "balanced": True,
        "clip": 5.0,
    },
    # One pass sees each pair once, so it needs no dropout.
    "minilm-cross": {
        "encoder": MINILM,
        "encoding": "cross",
        "epochs": 1,
        "batch_size": 64,
        "encoder_learning_rate": 1.5e-4,
        "dropout": 0.0,
    },
}
MAP_RATES = (1e-3, 2e-3, 4e-3, 6e-3, 1e-2)  # from the authors' own to past `authors-tiny`'s


def chosen(preset: str | None, options: dict[str, Any], start: Settings | None) -> dict[str, Any]:
    """The options that are not None, over the preset's, over those of the starting model."""
    if unknown := options.keys() - Settings.__dataclass_fields__.keys():
        raise InputError(f"unknown setting '{min(unknown)}'; see jaxera.nli.Settings")
    if preset is not None:
        require_choice("preset", preset, PRESETS)
    if preset == "joint" and start is None:
        raise InputError("the joint preset retrains a saved model; name it with --start-from")
    given = {name: value for name, value in options.items() if value is not None}
    if "encoder" in given:
        given["encoder"] = str(given["encoder"])
    values = PRESETS.get(preset or "", {}) | given
    if values.get("encoding", "separate") != "separate":
        values["pooling"] = given.get("pooling", "mean")
    if start is not None:
        structure = start.pick(*STRUCTURE)
        for name, value in structure.items():
            if given.get(name, value) != value:
                raise InputError(f"the starting model's {name} is {value!r}, and cannot change")
        values = start.pick(*DYNAMICS, "max_tokens") | values | structure
    Settings(**values)
    return values


def suited_defaults(choices: Settings, width: int, pairs: int, cpu: bool) -> dict[str, Any]:
    """Defaults that follow from the rule, the encoder's width, the data's size and the device."""
    values: dict[str, Any] = {"batch_size": 128 if cpu else 256}
    if cpu:
        values["epochs"] = min(3, max(1, round(CPU_PAIRS / pairs / (max(width, 128) / 128) ** 2)))
    values["batch_size"] = min(values["batch_size"], max(16, pairs // 100))  # enough steps
    if choices.encoding == "words":
        values["encoder_learning_rate"] = 3e-3
    elif width > 128:
        values |= {"encoder_learning_rate": round(0.064 / width, 5), "dropout": 0.1}
    if choices.update == "learned":
        values |= {"margin": 0.1, "false_neutral": 0.05}
    elif choices.update.startswith("energy"):
        values["alignment"] = 0.3
    return values
