"""What a block has recorded so far: one entry for each stop."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxera.engine.results.dataset import Record

type Entry = dict[str, np.ndarray]


@dataclass
class History:
    # Whose rows an entry holds of what only some members keep, as in "has_snapshots".
    holders: dict[str, np.ndarray]
    entries: list[Entry] = field(default_factory=list)

    def entry(self, scores: Mapping[str, Any], count: int) -> Entry:
        """The scores of the block's own `count` members, by their names in a record."""
        named = {k if k.startswith("parts/") else f"curve/{k}": x for k, x in scores.items()}
        return {name: self._held(name, np.asarray(x)[:count]) for name, x in named.items()}

    def add(self, entry: Entry, running: np.ndarray) -> None:
        """A member that has stopped keeps the values that it had."""
        if not running.all():
            entry = {name: np.array(values) for name, values in entry.items()}
            for name, values in entry.items():
                stopped = ~self._held(name, running)
                values[stopped] = self.entries[-1][name][stopped]
        self.entries.append(entry)

    def to_checkpoint(self) -> Record:
        return self.holders | _stacked(self.entries, 0)

    def restore(self, saved: Record) -> None:
        self.holders |= {name: saved[name] for name in self.holders if name in saved}
        curves = {name: x for name, x in saved.items() if name not in self.holders}
        stops = range(len(curves.get("finite", ())))
        self.entries = [{name: x[stop] for name, x in curves.items()} for stop in stops]

    def to_record(self, stops: int) -> Record:
        """The last entry stands for any stops beyond the block's end."""
        entries = self.entries + self.entries[-1:] * (stops - len(self.entries))
        return self.holders | _stacked(entries, 1)

    def _held(self, name: str, values: np.ndarray) -> np.ndarray:
        return values[self.holders.get(f"has_{name.partition('/')[0]}", slice(None))]


def _stacked(entries: list[Entry], axis: int) -> Record:
    names = entries[0] if entries else ()
    return {name: np.stack([entry[name] for entry in entries], axis) for name in names}
