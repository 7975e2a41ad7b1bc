"""How long work reports back. To cancel the work, raise from the callback."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # steps done, steps in all


def silent(done: int, total: int) -> None:
    """Report nothing."""


def part_of(progress: Progress, part: int, parts: int) -> Progress:
    """Return the callback for one of several equal jobs."""
    return lambda done, total: progress(part * total + done, parts * total)
