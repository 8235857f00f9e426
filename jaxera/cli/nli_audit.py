"""`jaxera nli audit`"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import jaxera
from jaxera.cli.hosts import seed_range
from jaxera.nli.settings import SNLI, Head, Pooling, Precision


@dataclass(frozen=True)
class Command:
    """Test the NLI claims on many seeds, and print a verdict for each check.

    Repeat a stopped command to go on from what it saved.
    """

    names: Annotated[
        tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="[NAME ...]")
    ] = ()
    """Any of swap, direction, necessity, fixed-point, alignment, relation and encoder; or all."""
    data: str = SNLI
    """A hub name or a folder, with training, validation and test splits."""
    also_test: tuple[str, ...] = ()
    """More files of labelled pairs to score on, such as MultiNLI's."""
    encoder: str | None = None
    """A BERT, by hub name or folder: BERT-tiny on a CPU, and BERT-base on an accelerator."""
    seeds: int = 8
    """A verdict needs at least 5."""
    first_seed: int = 0
    out: Path = Path("nli-audit")
    """Where to save, and to resume from."""
    finetune: bool = False
    """Train the encoder too, as the authors did. It is much slower."""
    preset: Literal["authors"] | None = None
    """With --finetune, the authors' encoder, pooling and optimiser."""
    model: Path | None = None
    """Audit this saved model. The models it is compared with train on its frozen encoder."""

    limit: int | None = None
    """Train on at most this many pairs, the same for every seed."""
    epochs: int | None = None
    """The most passes over the data: 2, or as in `nli train`. Validation picks the best."""
    batch_size: int | None = None
    """Pairs in a step: 128."""
    learning_rate: float | None = None
    """AdamW's rate for everything but the encoder: 0.001."""
    encoder_learning_rate: float | None = None
    """With --finetune, AdamW's rate for the encoder."""
    dropout: float | None = None
    """With --finetune, the encoder's dropout."""
    noise: float | None = None
    """The deviation of Gaussian noise on the first state in training: 0.01."""
    mlp_rate: float = 1.0
    """Without --finetune, multiplies the learning rate of the rule's MLP."""
    mlp_scale: float | None = None
    """Multiplies the initial output layer of the rule's MLP: 1."""
    pooling: Pooling | None = None
    """A sentence's vector: the mean of its tokens (the default), or its CLS token."""
    max_tokens: int | None = None
    """Cut longer sentences."""
    precision: Precision | None = None
    """The encoder's arithmetic: float32 on a CPU, and bfloat16 on an accelerator."""
    head: Head | None = None
    """`plain` (the default) is the paper's; `rich` can bypass the dynamics."""
    steps: int | None = None
    """Steps of the update rule: 6."""
    feedback: float | None = None
    """How far each step pulls the state back to the first one: 0."""
    margin: float | None = None
    """Weight of the anchor margin: 0.1."""
    false_neutral: float | None = None
    """Weight of the false-neutral term: 0.05."""
    alignment: float | None = None
    """Weight of alignment with the right anchor, under the learned rule: 0."""
    orthogonality: float | None = None
    """Weight of anchor orthogonality: 0."""

    def run(self) -> None:
        options = asdict(self)
        seeds = seed_range(options.pop("seeds"), options.pop("first_seed"))
        study = jaxera.audit(*options.pop("names"), seeds=seeds, **options)
        print(study, f"Report: {self.out / 'report.html'}", sep="\n\n")
