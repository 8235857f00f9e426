"""Pairs per second in NLI training and prediction, beside transformers + PyTorch.

python -m benchmarks.nli --data SOURCE --encoder NAME

Each time is of a whole call from text, so it includes tokenising. Loading the encoder is left out.
"""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro

from benchmarks.timing import describe_machine, isolated, timed
from jaxera import nli
from jaxera.cli.process import keep_all_freed_memory
from jaxera.errors import InputError, require_count
from jaxera.nli.data.pairs import Pairs
from jaxera.nli.data.sources import read_pairs
from jaxera.nli.presets import suited_defaults
from jaxera.nli.settings import SNLI, Settings
from jaxera.progress import say
from jaxera.storage.files import write_json

NAMES = {
    "jaxera": "jaxera",
    "padded": "PyTorch, padded",
    "grouped": "PyTorch, grouped by length",
    "compiled": "PyTorch, grouped and compiled",
}
PeerName = Literal["padded", "grouped", "compiled"]


@dataclass(frozen=True)
class Benchmark:
    """Time one epoch and one prediction pass, with each contender in a process of its own."""

    data: str = SNLI
    encoder: str | None = None
    """BERT-tiny on a CPU, and BERT-base on an accelerator."""
    pairs: int | None = None
    """How many training pairs to time: 5,000 on a CPU, and 100,000 on an accelerator."""
    batch_size: int | None = None
    """The default of `jaxera nli train` for SNLI."""
    peers: tuple[PeerName, ...] | None = None
    """The default is padded and grouped, and compiled too on an accelerator."""
    out: Path = Path("results/benchmarks")
    """The folder for nli.json."""

    def run(self) -> None:
        os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # the first call must pay in full
        machine = isolated(describe_machine)
        cpu = machine["platform"] == "cpu"
        peers = ("padded", "grouped", *["compiled"] * (not cpu))
        peers = peers if self.peers is None else self.peers
        if peers and "torch" not in machine["versions"]:
            raise InputError("the peers need the `peers` extra; an empty --peers leaves them out")
        count = (5000 if cpu else 100_000) if self.pairs is None else self.pairs
        require_count("--pairs", count)
        pairs = whole_premises(read_pairs(self.data, "train"), count)
        settings = isolated(default_settings, self.encoder, self.batch_size, cpu)
        rows = []
        for name in ("jaxera", *peers):
            say(f"Timing {NAMES[name]}")
            rows.append(isolated(measure, name, settings, pairs))
        print(table(rows))
        print(f"\n{settings.encoder}, {len(pairs):,} pairs, batches of {settings.batch_size}")
        print(f"{machine['device']}, {machine['cores']} cores; {machine['versions']}")
        work = {"pairs": len(pairs), **settings.pick("encoder", "batch_size", "dropout")}
        write_json(self.out / "nli.json", {"machine": machine, **work, "measurements": rows})


def whole_premises(pairs: Pairs, count: int) -> Pairs:
    """A random sample in which premises repeat as often as they do in the data."""
    _, premise = np.unique(np.array(pairs.premises, object), return_inverse=True)
    shuffled = np.random.default_rng(0).permutation(len(pairs))[premise]
    return pairs.take(np.argsort(shuffled, kind="stable")[:count])


def default_settings(encoder: str | None, batch_size: int | None, cpu: bool) -> Settings:
    model = nli.pretrained(encoder=encoder)
    defaults = suited_defaults(model.settings, model.config.hidden_size, 550_000, cpu)
    defaults |= {"epochs": 1, "batch_size": batch_size or defaults["batch_size"]}
    return replace(model.settings, **defaults)


def measure(name: str, settings: Settings, pairs: Pairs) -> dict[str, Any]:
    keep_all_freed_memory()  # as `jaxera nli train` does, and the peers get the same
    tasks: dict[str, Any]
    if name == "jaxera":
        model = nli.pretrained(encoder=settings.encoder)
        # Turned round, since a pair that was trained on is never scored.
        few = Pairs(pairs.hypotheses[:10], pairs.premises[:10], pairs.labels[:10])
        splits = {"train": pairs, "validation": few}
        tasks = {
            "train": partial(nli.train, splits, start_from=model, progress=False, **vars(settings)),
            "predict": partial(nli.predict, model, pairs.premises, pairs.hypotheses),
        }
    else:
        from benchmarks.nli_peer import Peer

        peer = Peer(settings, grouped=name != "padded", compiled=name == "compiled")
        tasks = {"train": partial(peer.train, pairs), "predict": partial(peer.predict, pairs)}
    row: dict[str, Any] = {"contender": name}
    for task, call in tasks.items():
        first, second = timed(call)[0], timed(call)[0]
        best = min(first, second)
        row[task] = {"pairs_per_second": len(pairs) / best, "compile_seconds": first - best}
    return row


def table(rows: list[dict[str, Any]]) -> str:
    head = ["Training pairs/s", "Extra s at first", "Predicted pairs/s", "Extra s at first"]
    lines = [["", *head], ["--", *["--:"] * len(head)]]
    for row in rows:
        lines.append([NAMES[row["contender"]]])
        for found in row["train"], row["predict"]:
            lines[-1] += [f"{found['pairs_per_second']:,.0f}", f"{found['compile_seconds']:.1f}"]
    return "\n".join(
        f"| {name:29} | " + " | ".join(f"{cell:>17}" for cell in cells) + " |"
        for name, *cells in lines
    )


if __name__ == "__main__":
    try:
        tyro.cli(Benchmark).run()
    except InputError as error:
        raise SystemExit(f"benchmarks.nli: {error}") from None
