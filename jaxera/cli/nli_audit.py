"""`jaxera nli audit`"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import jaxera
from jaxera.cli.hosts import seed_range
from jaxera.cli.nli_flags import with_settings
from jaxera.cli.process import keep_all_freed_memory
from jaxera.nli.settings import SNLI


@with_settings("audit")
@dataclass(frozen=True)
class Command:
    """Test the NLI claims on many seeds, and print a verdict for each check.

    Repeat a stopped command to go on from what it saved.
    """

    names: Annotated[
        tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="[NAME ...]")
    ] = ()
    """Any of swap, state, direction, necessity, fixed-point, alignment, relation and encoder."""
    data: str = SNLI
    """A hub name or a folder, with training, validation and test splits."""
    labels: tuple[str, ...] = ()
    """What the label column's cells mean, as in 0=entailment 1=not_entailment."""
    splits: tuple[str, ...] = ()
    """Which splits to use, as in train=train_r1+train_r2 validation=dev_r2."""
    also_test: tuple[str, ...] = ()
    """More files of labelled pairs to score on, such as MultiNLI's."""
    seeds: int = 8
    """A verdict needs at least 6, and one over several controls 8."""
    first_seed: int = 0
    out: Path = Path("nli-audit")
    """Where to save, and to resume from."""
    finetune: bool = False
    """Train the encoder too, as the authors did. It is much slower."""
    preset: Literal["authors", "authors-tiny"] | None = None
    """With --finetune, the authors' recipe: on their BERT-base, or scaled to BERT-tiny."""
    model: Path | None = None
    """Audit this saved model. The models it is compared with train on its frozen encoder."""
    mlp_rate: float = 1.0
    """Without --finetune, multiplies the learning rate of the rule's MLP."""

    def run(self) -> None:
        if self.finetune:
            keep_all_freed_memory()
        options = asdict(self)
        seeds = seed_range(options.pop("seeds"), options.pop("first_seed"))
        study = jaxera.audit(*options.pop("names"), seeds=seeds, **options)
        print(study, f"Report: {self.out / 'report.html'}", sep="\n\n")
