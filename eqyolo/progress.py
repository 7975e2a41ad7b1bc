"""How long work reports back. To cancel the work, raise from the callback."""

import html
import sys
import time
from collections.abc import Callable

Progress = Callable[[int, int], None]  # steps done, steps in all
Say = Callable[[str], None]  # gets one line for the user


def printable(text: str) -> str:
    """Spell out line breaks and terminal escapes, which a file or class name may hold."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def say(message: str) -> None:
    """Write one line to standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def silent(done: int, total: int) -> None:
    """Report nothing."""


def notebook_progress(title: str) -> Progress:
    """Return a callback that draws a bar in a notebook, and does nothing elsewhere."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return silent
    from IPython.display import DisplayHandle

    handle, first, drawn_at = DisplayHandle(), None, -float("inf")

    def draw(done: int, total: int) -> None:
        nonlocal first, drawn_at
        now = time.monotonic()
        if now - drawn_at < 0.5 and done < total:
            return
        show, first, drawn_at = handle.update if first else handle.display, first or (done, now), now
        text = f"{title}: {done:,} of {total:,}"
        if first[0] < done < total:
            text += f", about {(now - first[1]) * (total - done) / (done - first[0]) / 60:.1f} minutes left"
        bar = f'<progress value="{done}" max="{total}"></progress> {html.escape(text)}'
        show({"text/html": bar, "text/plain": text}, raw=True)

    return draw
