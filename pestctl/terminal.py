"""Messages, progress and tables. Nothing printed here is read as markup or as a terminal command."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
Update = Callable[[float, str], None]
SECONDS_BETWEEN_LINES = 15


def plain(text: str) -> str:
    """`text` with control characters and undecodable bytes spelt out."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def _is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def say(text: str) -> None:
    """A message on stderr, from the first process only."""
    if _is_first_process():
        print(plain(text), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress(label: str) -> Iterator[Update]:
    """Yield `update(share done, detail)`: a bar with the time left, or an occasional line when not on a terminal."""
    started = last_line = time.monotonic()

    def time_left(done: float) -> str:
        return f"{duration((time.monotonic() - started) * (1 - done) / done)} left" if done else ""

    def print_line(done: float, detail: str) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"{label}: {done:.0%}, {time_left(done)}  {detail}".rstrip())

    if not (sys.stderr.isatty() and _is_first_process()):
        yield print_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = [TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()]
    status = TextColumn("{task.fields[status]}", markup=False)
    with Progress(*columns, status, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(plain(label), total=1, status="")
        yield lambda done, detail: bar.update(task, completed=done, status=plain(f"{time_left(done)}  {detail}"))


def track(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """`items`, with progress shown."""
    with progress(label) as update:
        done = 0
        for item in items:
            yield item
            del item  # it may be large; enumerate would hold on to it too
            done += 1  # noqa: SIM113
            update(done / max(total, done), "")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """A result table on stdout. None is shown as a dash and floats with one decimal; pass text for anything else."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    def cell(value: object) -> str:
        return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else plain(str(value))

    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 250)
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, header in enumerate(headers):
        grid.add_column(plain(header), justify="right" if position else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(cell, row))
    if title:
        console.print(plain(title), style="bold")
    console.print(grid, "")
