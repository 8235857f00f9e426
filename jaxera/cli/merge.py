from dataclasses import dataclass
from pathlib import Path

import tyro

import jaxera


@dataclass(frozen=True)
class Command:
    """Join runs that differ only in their seeds, as from a cluster's array job."""

    folders: tyro.conf.Positional[tuple[Path, ...]]
    """The finished runs. They are left as they are."""
    out: Path

    def run(self) -> None:
        merged = jaxera.merge(self.folders, self.out)
        if isinstance(merged, jaxera.Study):
            print(merged, end="\n\n")
        if merged is not None:
            print(f"Report: {self.out / 'report.html'}")
