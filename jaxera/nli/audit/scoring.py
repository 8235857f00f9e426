"""Takes each measure of each model once, and keeps it, so that judging again trains nothing."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

from jaxera.claims.study import SCORES
from jaxera.engine.planning.sizing import workers
from jaxera.engine.results.origin import origin
from jaxera.errors import InputError
from jaxera.nli.audit.evidence import Measure, PairScores
from jaxera.nli.audit.subject import Subject, Vectors
from jaxera.nli.data.pairs import Pairs, digest_pairs
from jaxera.progress import say
from jaxera.storage.archives import read_if_whole, write_arrays


def trained(subject: Subject, test: Vectors) -> PairScores:
    """What is measured on every model."""
    ran_on = origin("xla", "default", jax.local_devices()[0])
    return {"trained": subject.predict(test), "epoch": np.array(subject.epoch), "origin": ran_on}


@dataclass(frozen=True)
class Scores:
    """A file for each model, seed, measure and test set."""

    folder: Path
    seeds: list[int]
    tests: list[str]  # a digest of each test set

    @classmethod
    def of(cls, folder: Path, seeds: np.ndarray, tests: Sequence[Pairs]) -> "Scores":
        if others := {int(p.name) for p in folder.glob(f"{SCORES}/*/[0-9]*")} - {*seeds}:
            raise InputError(
                f"{folder} also holds seed {min(others)}; "
                "ask for all of its seeds or more, or choose a new output folder"
            )
        return cls(folder, seeds.tolist(), [digest_pairs(test)[:12] for test in tests])

    def path(self, model: str, seed: int, measure: Measure, test: str) -> Path:
        return self.folder / SCORES / model / str(seed) / f"{measure.__name__}-{test}.npz"

    def add(self, model: str, subject: Subject, measures: Sequence[Measure]) -> None:
        for test, vectors in zip(self.tests, subject.tests, strict=True):
            for measure in measures:
                if not read_if_whole(path := self.path(model, subject.seed, measure, test)):
                    write_arrays(path, measure(subject, vectors))

    def missing(self, model: str, measures: Sequence[Measure]) -> list[int]:
        return [
            s for s in self.seeds if not all(self.one(model, s, measures, t) for t in self.tests)
        ]

    def one(self, model: str, seed: int, measures: Sequence[Measure], test: str) -> PairScores:
        parts = [read_if_whole(self.path(model, seed, measure, test)) for measure in measures]
        return {k: x for part in parts for k, x in part.items()} if all(parts) else {}

    def read(self, model: str, measures: Sequence[Measure]) -> list[PairScores]:
        """For each test set, what the measures found, stacked over the seeds."""
        by_test = [[self.one(model, s, measures, test) for s in self.seeds] for test in self.tests]
        return [{k: np.stack([one[k] for one in found]) for k in found[0]} for found in by_test]


@dataclass(frozen=True)
class Scorer:
    subjects: Callable[[str, list[int]], Iterator[Subject]]  # trains these seeds of a model
    saved: Scores
    progress: bool

    def scores(self, model: str, measures: Sequence[Measure]) -> list[PairScores]:
        """As `Scores.read`, after training and scoring the seeds that are missing."""

        def score(subject: Subject) -> None:
            self.saved.add(model, subject, measures)
            if self.progress:
                say(f"Scored {model}, seed {subject.seed}")

        if missing := self.saved.missing(model, measures):
            pool = ThreadPoolExecutor(len(workers()))
            try:
                list(pool.map(score, self.subjects(model, missing)))
            finally:
                pool.shutdown(cancel_futures=True)
        return self.saved.read(model, measures)
