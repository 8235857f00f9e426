"""`jaxera nli map`"""

from dataclasses import asdict, dataclass
from pathlib import Path

import jaxera
from jaxera.cli.hosts import seed_range
from jaxera.cli.process import keep_all_freed_memory
from jaxera.nli.presets import MAP_RATES
from jaxera.nli.settings import SNLI


@dataclass(frozen=True)
class Command:
    """Map where the swap survives: learning rates against epochs, under `authors-tiny`.

    Repeat a stopped command to go on from what it saved.
    """

    data: str = SNLI
    """A hub name or a folder, with training, validation and test splits."""
    out: Path = Path("nli-map")
    """Where to save, and to resume from."""
    seeds: int = 6
    """A verdict needs at least 6."""
    first_seed: int = 0
    rates: tuple[float, ...] = MAP_RATES
    """AdamW's rates for everything but the encoder. The preset's own is always one of them."""
    epochs: int | None = None
    """The longest training: 5. Each model is scored after every epoch."""
    encoder: str | None = None
    """Another BERT, or a folder that holds BERT-tiny."""
    limit: int | None = None
    """Train on at most this many pairs, the same for every seed."""

    def run(self) -> None:
        keep_all_freed_memory()
        options = asdict(self)
        seeds = seed_range(options.pop("seeds"), options.pop("first_seed"))
        study = jaxera.nli.map_swap(seeds=seeds, **options)
        print(study, f"Report: {self.out / 'report.html'}", sep="\n\n")
