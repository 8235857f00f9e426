from dataclasses import dataclass
from pathlib import Path

import tyro

import jaxera


@dataclass(frozen=True)
class Command:
    """Draw a saved run's report.html and figures again, without training."""

    folder: tyro.conf.Positional[Path]
    """The output folder of claims, sweep, merge, nli train or nli audit."""

    def run(self) -> None:
        print(f"Report: {jaxera.write_report(self.folder)}")
