"""What a claim is. The command line reads claims for its flags, so this imports no JAX."""

from __future__ import annotations

import math
from collections.abc import Iterable
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from jaxera.errors import require_count, require_number

if TYPE_CHECKING:
    from xarray import Dataset

    from jaxera.lesson.lab import Lab
    from jaxera.report.parts import Exhibit
    from jaxera.stats.verdicts import Check

FRAMES = 16  # of a player, after the untrained one


class Sweep(Protocol):
    """`jaxera.sweep`, with the seeds and the output folder filled in."""

    def __call__(self, *arguments: Any, **options: Any) -> Dataset: ...


class Claim:
    """Subclass this with a `statement`, `run` and `checks`. Dataclass fields are its settings.

    Attributes:
        statement: What is claimed, in one sentence.
        why: Why it should hold, for the report.
        name: Names its files and its section of the report. By default the class's name in lower
            case.

    >>> import jaxera
    >>> class Learns(jaxera.Claim):
    ...     statement = "Eight units learn the rings."
    ...
    ...     def run(self, sweep):
    ...         return sweep(jaxera.MLP(hidden=8), jaxera.Rings(), steps=200, learning_rate=0.03)
    ...
    ...     def checks(self, runs):
    ...         yield jaxera.check_share("Most beat 90%", runs["test_accuracy"] > 0.9, above=0.5)
    >>> jaxera.verify(Learns(), seeds=16, progress=False).checks[0].verdict
    'holds'
    """

    name: ClassVar[str]
    statement: ClassVar[str]
    why: ClassVar[str] = ""
    subject: ClassVar[str] = "neural networks"  # for the title of the page
    order: ClassVar[float] = math.inf  # among the built-in claims beside it
    deciding: ClassVar[int | None] = None  # its first so many checks decide it; by default all

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    def run(self, sweep: Sweep) -> Dataset:
        """Train, and return a Dataset with all that the checks and the report need.

        Args:
            sweep: Call it as `jaxera.sweep`, once or several times, without `seeds` and `out`.
        """
        raise NotImplementedError

    def checks(self, runs: Any, /) -> Iterable[Check]:
        """Judge the results, with `check_mean`, `check_share` and `compare`.

        Args:
            runs: The Dataset that `run` returned, or the evidence of the NLI audit.
        """
        raise NotImplementedError

    def method(self) -> str:
        """How it was tested, for the report."""
        return ""

    def exhibit(self, runs: Dataset) -> Exhibit:
        """A built-in claim's figures and notes. By default they are those of any sweep.

        Args:
            runs: The results, as they were saved.
        """
        from jaxera.report import sweeps  # only now, because it imports matplotlib

        return sweeps.exhibit(runs)

    def lab(self, whole: bool) -> Lab | None:
        """A built-in claim's experiment for the browser, unless it has none or is too large.

        Args:
            whole: Whether to offer networks and data of shapes that `run` does not train.
        """
        return None


def claims_in[Kind: Claim](package: str, kind: type[Kind]) -> dict[str, type[Kind]]:
    """By name, the claim in the claim.py of each of a package's folders."""
    folders = [
        folder.name for folder in files(package).iterdir() if (folder / "claim.py").is_file()
    ]
    modules = [import_module(f"{package}.{folder}.claim") for folder in folders]
    claims = [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, kind)
        and value.__module__ == module.__name__
    ]
    return {claim.name: claim for claim in sorted(claims, key=lambda one: (one.order, one.name))}


def check_settings(claim: Claim) -> None:
    """Refuse a bad count or rate at once, and not after the claims before this one have run."""
    for field, setting in vars(claim).items():
        name = f"{claim.name}.{field}"
        if isinstance(getattr(type(claim), field), str):
            continue
        values = setting if isinstance(setting, tuple | list) else [setting]
        require_count(
            f"the number of different values in {name}", len(set(values)), len(values) or 1
        )
        require = (
            require_number if isinstance(getattr(type(claim), field), float) else require_count
        )
        for value in values:
            require(name, value)


def frames(steps: int) -> list[int]:
    """The steps to record: close together at first, when most of the learning happens."""
    return [round(steps * (frame / FRAMES) ** 2) for frame in range(FRAMES + 1)]
