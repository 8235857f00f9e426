"""A sweep's folder: one file for each finished block, and a checkpoint for each unfinished one."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from jaxera.data.tables import write_csv
from jaxera.engine.results.dataset import Record, join_records, to_table
from jaxera.engine.results.facts import facts_of_format_1
from jaxera.errors import InputError
from jaxera.stats.ranking import ranking_checks
from jaxera.stats.saving import summarise
from jaxera.storage.archives import read_arrays, write_arrays
from jaxera.storage.files import MANIFEST, read_manifest, write_json

INTERNAL = ("layouts", "trees", "scored_step")  # attributes that tell a reader nothing


@dataclass(frozen=True)
class Store:
    folder: Path | None  # None keeps nothing

    def read_blocks(self) -> list[Record]:
        paths = sorted(self.folder.glob("blocks/[0-9]*.npz")) if self.folder else []
        return [read_arrays(path) for path in paths]

    def read_progress(self) -> list[Record]:
        """The curves so far of the blocks under way, shaped like those of finished blocks."""
        paths = sorted(self.folder.glob("checkpoints/[0-9]*.npz")) if self.folder else []
        return [
            {name: x.T for name, x in read_arrays(path).items() if not name.startswith("state/")}
            for path in paths
        ]

    def drop_checkpoint(self, name: str) -> None:
        if self.folder:
            (self.folder / "checkpoints" / f"{name}.npz").unlink(missing_ok=True)

    def has_block(self, name: str) -> bool:
        return bool(self.folder and (self.folder / "blocks" / f"{name}.npz").exists())

    def write_block(self, name: str, record: Record) -> None:
        if self.folder:
            write_arrays(self.folder / "blocks" / f"{name}.npz", record)
            self.drop_checkpoint(name)

    def has_results(self) -> bool:
        patterns = (f"{part}/[0-9]*.npz" for part in ("blocks", "checkpoints"))
        return any(self.folder and any(self.folder.glob(pattern)) for pattern in patterns)

    def reopen(self, resumable: bool) -> None:
        """Make way for more steps. The results so far stay in `shorter/` until those are done."""
        assert self.folder
        checkpoints, shorter = self.folder / "checkpoints", self.folder / "shorter"
        checkpoints.mkdir(exist_ok=True)
        for path in list(self.folder.glob("states/[0-9]*.npz")):
            path.replace(checkpoints / path.name)
        if not resumable:
            shutil.rmtree(checkpoints)
        if (blocks := self.folder / "blocks").exists() and not (shorter / "blocks").exists():
            write_json(shorter / MANIFEST, read_manifest(self.folder))
            blocks.replace(shorter / "blocks")
        shutil.rmtree(blocks, ignore_errors=True)

    def finish(self, runs: xr.Dataset) -> None:
        if self.folder:
            for passed in ("checkpoints", "shorter"):
                shutil.rmtree(self.folder / passed, ignore_errors=True)
            write_csv(to_table(runs), self.folder / "sweep.csv")
            summary = summarise(ranking_checks(runs))
            about = {name: value for name, value in runs.attrs.items() if name not in INTERNAL}
            write_json(self.folder / "summary.json", summary | about)


def block_name(settings: np.ndarray, seeds: np.ndarray) -> str:
    """After its first member, which no other block has."""
    return f"{settings[0]}-{seeds[0]}"


def load_sweep(folder: Path) -> xr.Dataset:
    records, manifest = read_finished(folder), read_manifest(folder)
    return join_records(records, manifest["outline"] | facts_of_format_1(manifest))


def read_finished(folder: Path) -> list[Record]:
    manifest = read_manifest(folder, "sweep")
    records = Store(folder).read_blocks()
    done = sum(len(record["seed"]) for record in records)
    if "outline" not in manifest or done < manifest["members"]:
        raise InputError(
            f"{folder} is unfinished, with {done:,} models trained; run its sweep again to go on"
        )
    return records
