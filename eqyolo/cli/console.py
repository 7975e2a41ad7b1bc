"""Messages, progress bars and tables. Users' names pass through as plain text, never as markup."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from eqyolo.progress import Progress, printable, say

SECONDS_BETWEEN_LOG_LINES = 30


def print_json(result: object) -> None:
    """Write a result to standard output as strict JSON, which has no NaN."""
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Write a table to standard output, floats with three decimals. With no headings, only the title is written."""
    if title:
        print(printable(title))
    if not headings:
        return
    table = Table(box=None, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 240).print(table)


def _cell(value: object) -> str:
    if value is None:
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """Draw a bar on a terminal. In a log, write a line now and then."""
    if not sys.stderr.isatty():
        written_at = time.monotonic()

        def log(done: int, total: int) -> None:
            nonlocal written_at
            if time.monotonic() - written_at > SECONDS_BETWEEN_LOG_LINES:
                say(f"{title}: {done} of {total}")
                written_at = time.monotonic()

        yield log
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
