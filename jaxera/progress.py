"""Progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


def say(message: str) -> None:
    Console(stderr=True).print(message, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(
    title: str, total: float, done: int = 0, show: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yield a function, safe to call from any thread, that moves the bar on by some amount."""
    if not show:
        yield lambda amount: None
        return
    _, *columns = Progress.get_default_columns()
    with Progress(
        title.replace("{", "{{").replace("}", "}}").replace("[", r"\["),
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)
