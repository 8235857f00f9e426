"""Each option of a model and its training, with its help and bounds. This imports no JAX."""

# ruff: noqa: RUF009

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from jaxera.errors import InputError, require_choice, require_count, require_number
from jaxera.nli.dynamics.rules import UpdateRule

SNLI = "stanfordnlp/snli"
BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
BERT_BASE = "google-bert/bert-base-uncased"
MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"  # unlike all-MiniLM, its card lists no NLI data
CHECKED_WIDTHS, CHECKED_BETAS = (2, 16, 128, 768), (0.1, 1.0, 20.0, 200.0)  # by `jaxera gradcheck`

Encoding = Literal["separate", "cross", "words"]
Pooling = Literal["mean", "cls"]
Head = Literal["plain", "rich"]
RelationKind = Literal["difference", "projection", "product", "hypothesis"]
Schedule = Literal["cosine", "constant"]
Precision = Literal["auto", "float32", "bfloat16"]
Preset = Literal["authors", "authors-tiny", "joint", "minilm-cross"]


def _option[Value](
    default: Value, help: str, bounds: tuple[float, ...] = (), audit: bool | str = False
) -> Value:
    """A field of `Settings`, and so a flag of `nli train` and a keyword of `train`.

    `bounds` are the least and the most. With `audit` the audit takes it too, under the same help
    or the one given; the other fields are what the audit's own models vary.
    """
    about = {"help": help, "bounds": bounds, "audit": help if audit is True else audit}
    return dataclasses.field(default=default, metadata=about)


@dataclass(frozen=True)
class Settings:
    """All that defines an NLI model and its training.

    `jaxera nli train --help` describes each argument. `train` replaces some of the defaults with
    values that suit the encoder, the data and the device.

    >>> Settings(update="learned", steps=3).pick("steps", "head")
    {'steps': 3, 'head': 'rich'}
    """

    encoder: str = _option(
        BERT_TINY,
        "A BERT, by hub name or folder: BERT-tiny on a CPU, and BERT-base on an accelerator.",
        audit=True,
    )
    encoding: Encoding = _option(
        "separate",
        "Read the sentences separately (the default), in one pass, or as mean word embeddings.",
    )
    pooling: Pooling = _option(
        "mean",
        "A sentence's vector: the mean of its tokens (the default), or its CLS token.",
        audit=True,
    )
    head: Head = _option(
        "rich",
        "`rich` (the default) also reads u and v, so it can bypass the dynamics; `plain` cannot.",
        audit="`plain` (the default) is the paper's; `rich` can bypass the dynamics.",
    )
    relation: RelationKind = _option(
        "difference",
        "The first state: v − u (the default), a projection of both, u ⊙ v, or v alone.",
    )
    scalars: bool = _option(True, "Whether the head reads the cosines and norms of u and v: True.")
    max_tokens: int | None = _option(
        None,
        "Cut longer sentences, or longer pairs in a cross-encoder.",
        bounds=(8, 8192),
        audit=True,
    )

    update: UpdateRule = _option(
        "energy", "The rule that moves the state: by default `energy`, the scaled gradient of V."
    )
    steps: int = _option(6, "Steps of the update rule: 6.", bounds=(0, 1000), audit=True)
    alpha: float = _option(0.05, "The step size of the energy rules: 0.05.")
    beta: float = _option(20.0, "The sharpness of V: 20.", bounds=(1e-6, 1e6))
    feedback: float = _option(
        0.0,
        "How far each step pulls the state back to the first one: 0.",
        bounds=(0, 1),
        audit=True,
    )

    margin: float = _option(
        0.0,
        "Weight of the anchor margin: 0.1 under `learned`, else 0.",
        audit="Weight of the anchor margin: 0.1.",
    )
    false_neutral: float = _option(
        0.0,
        "Weight of the false-neutral term: 0.05 under `learned`, else 0.",
        audit="Weight of the false-neutral term: 0.05.",
    )
    alignment: float = _option(
        0.0,
        "Weight of alignment with the right anchor: 0.3 under the energy rules, else 0.",
        audit="Weight of alignment with the right anchor, under the learned rule: 0.",
    )
    orthogonality: float = _option(0.0, "Weight of anchor orthogonality: 0.", audit=True)

    freeze: bool = _option(False, "Leave the encoder's weights as they are.")
    epochs: int = _option(
        3,
        "Passes over the data: 3, or fewer on a CPU for large data or a wide encoder.",
        bounds=(1, 10_000),
        audit="The most passes over the data: 2, or as in `nli train`. Validation picks the best.",
    )
    batch_size: int = _option(
        128,
        "Pairs in a step, on average, over all devices.",
        bounds=(1, 65_536),
        audit="Pairs in a step: 128.",
    )
    learning_rate: float = _option(
        1e-3,
        "AdamW's rate for everything but the encoder.",
        audit="AdamW's rate for everything but the encoder: 0.001.",
    )
    encoder_learning_rate: float = _option(
        5e-4,
        "AdamW's rate for the encoder: lower for a wider one.",
        audit="With --finetune, AdamW's rate for the encoder.",
    )
    schedule: Schedule = _option("cosine", "The rates after warm-up: cosine decay by default.")
    warmup: float = _option(
        0.06, "The fraction of training over which the rates rise: 0.06.", bounds=(0, 0.9)
    )
    weight_decay: float = _option(0.01, "AdamW's weight decay: 0.01.")
    clip: float = _option(
        1.0, "The longest gradient for everything but the encoder: 1. With 0, nothing is clipped."
    )
    encoder_clip: float = _option(1.0, "The longest gradient for the encoder: 1.")
    dropout: float = _option(
        0.0,
        "The encoder's dropout: 0.1, or 0 for one as narrow as BERT-tiny.",
        bounds=(0, 0.9),
        audit="With --finetune, the encoder's dropout.",
    )
    noise: float = _option(
        0.0,
        "The deviation of Gaussian noise on the first state: 0.",
        audit="The deviation of Gaussian noise on the first state in training: 0.01.",
    )
    mlp_scale: float = _option(
        1.0, "Multiplies the initial output layer of the `learned` rule's MLP: 1.", audit=True
    )
    precision: Precision = _option(
        "auto",
        "The encoder's arithmetic: float32 on a CPU, and bfloat16 on an accelerator.",
        audit=True,
    )
    seed: int = _option(
        0, "Sets the initial weights, the order of pairs and dropout: 0.", bounds=(0,)
    )
    limit: int | None = _option(
        None,
        "Train on at most this many pairs, drawn at random.",
        audit="Train on at most this many pairs, the same for every seed.",
    )
    balanced: bool = _option(False, "Train on equally many pairs of each label.")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            name, value = field.name, getattr(self, field.name)
            if get_origin(field.type) is Literal:
                require_choice(name, value, get_args(field.type))
            if field.type is float:
                require_number(name, value, *field.metadata["bounds"])
                object.__setattr__(self, name, float(value))  # NumPy's scalars are not JSON
            if field.type is int or (field.type == int | None and value is not None):
                require_count(name, value, *field.metadata["bounds"])
                object.__setattr__(self, name, int(value))
        if self.pooling == "cls" and self.encoding != "separate":
            raise InputError(f"encoding '{self.encoding}' has no CLS token for each sentence")

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


# Trained weights mean nothing under another value of these.
STRUCTURE = ("encoder", "encoding", "pooling", "head", "relation", "scalars")
DYNAMICS = ("update", "steps", "alpha", "beta", "feedback")
