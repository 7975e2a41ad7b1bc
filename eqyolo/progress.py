"""How long work reports back. To cancel the work, raise from the callback."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # steps done, steps in all


def silent(done: int, total: int) -> None:
    """Report nothing."""
