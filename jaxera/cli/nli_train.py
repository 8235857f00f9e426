"""`jaxera nli train`"""

from dataclasses import asdict, dataclass
from pathlib import Path

import jaxera
from jaxera.cli.nli_flags import with_settings
from jaxera.cli.process import keep_all_freed_memory
from jaxera.nli.settings import SNLI, Preset


@with_settings("help")
@dataclass(frozen=True)
class Command:
    """Train the NLI energy model. Repeat a stopped command to go on from its last checkpoint.

    An option left at None comes from the preset, then from the starting model, and otherwise
    suits the encoder, the data and the device. The folder's model.json records every value.
    """

    out: Path = Path("nli-model")
    """The folder for the model and its report."""
    data: str = SNLI
    """A hub name, with any config after a colon, a folder of splits, or one file of pairs."""
    labels: tuple[str, ...] = ()
    """What the label column's cells mean, as in 0=entailment 1=not_entailment."""
    splits: tuple[str, ...] = ()
    """Which splits to use, as in train=train_r1+train_r2 validation=dev_r2."""
    preset: Preset | None = None
    """The authors' recipe, on BERT-base or BERT-tiny, or their retraining of --start-from.
    minilm-cross is for accuracy on a CPU."""
    start_from: Path | None = None
    """A saved model to train further."""
    freeze: bool = False  # here, so that it is a switch and takes no value
    """Leave the encoder's weights as they are."""
    save_every: float = 30.0
    """Seconds between checkpoints."""
    distributed: bool = False
    """Train across the hosts of a cluster job, each running this same command."""

    def run(self) -> None:
        keep_all_freed_memory()
        options = asdict(self)
        if options.pop("distributed"):
            from jaxera.cli.hosts import join_hosts

            join_hosts()
        import jax

        from jaxera.nli.evaluation import summary

        model = jaxera.nli.train(**options)
        if jax.process_index() == 0:
            print(f"Validation {summary(model.history['epochs'][-1]['validation'])}")
            print(f"Model: {self.out}\nReport: {jaxera.write_report(self.out)}")
