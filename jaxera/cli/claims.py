from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import jaxera
from jaxera.claims import SMALL_CLAIMS
from jaxera.claims.painter import painter_if_useful
from jaxera.cli.hosts import join_hosts, seed_range
from jaxera.engine.backends import Implementation
from jaxera.errors import require_choice
from jaxera.storage.stamps import is_stamped, stamp


@dataclass(frozen=True)
class _Options:
    """Test the small-network claims on many seeds, and print a verdict for each check."""

    names: Annotated[
        tyro.conf.Positional[tuple[str, ...]],
        tyro.conf.arg(metavar="[NAME ...]", help=f"Any of {', '.join(SMALL_CLAIMS)}; or all."),
    ] = ()
    seeds: int = 384
    first_seed: int = 0
    out: Path | None = None
    """Where to save, and to resume from. The default is a folder in results/."""
    implementation: Implementation = "auto"
    """lanes is for small models on a CPU, and triton for small MLPs on a GPU."""
    precision: Literal["default", "highest"] = "default"
    """Of matrix products. The default is TF32 on recent NVIDIA GPUs."""
    distributed: bool = False
    """Share the work with the other processes of this cluster job."""

    def run(self) -> None:
        for name in self.names:
            require_choice("claim", name, SMALL_CLAIMS)
        seeds = seed_range(self.seeds, self.first_seed)
        if self.distributed:
            join_hosts()
        title = "-".join(self.names) or "claims"
        out = self.out or Path("results", f"{title}-seeds-{seeds[0]}-{seeds[-1]}")
        claims = [getattr(self, name) for name in dict.fromkeys(self.names or SMALL_CLAIMS)]
        options = {"implementation": self.implementation, "precision": self.precision}
        asked = repr([claims, seeds, options])
        if not self.distributed and is_stamped(out, asked):
            study = jaxera.load(out)
        else:
            with painter_if_useful(self.distributed) as painter:
                from jaxera.claims.verify import run_study  # only now: the painter is importing too

                study = run_study(claims, seeds, out, options, painter)
            if not self.distributed:
                stamp(out, asked)
        print(study, f"Report: {out / 'report.html'}", sep="\n\n")


# Each claim's settings are flags under its name, as in --depth.layers.
Command = make_dataclass(
    "Command",
    [(name, claim, field(default_factory=claim)) for name, claim in SMALL_CLAIMS.items()],
    bases=(_Options,),
    namespace={"__doc__": _Options.__doc__},
    frozen=True,
)
