"""The record of what was repaired or passed over while a data set was opened."""

from collections import Counter


class Notes:
    """Gathers events of one kind into one line, with their count and the first example."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, object] = {}

    def say(self, sentence: str) -> None:
        """Add a sentence as it is, once."""
        self._counts[sentence] = 0

    def count(self, kind: str, example: object, times: int = 1) -> None:
        """Count `times` events of one kind. Only the first `example` is kept."""
        self._counts[kind] += times
        self._examples.setdefault(kind, example)

    def times(self, kind: str) -> int:
        """Return how many events of a kind were counted."""
        return self._counts[kind]

    def lines(self) -> tuple[str, ...]:
        """Return one sentence for each kind. Bytes of a file's name that are not text are spelled out."""
        lines = (
            f"{kind}: {count} ({'first: ' if count > 1 else ''}{self._examples[kind]})." if count else kind
            for kind, count in self._counts.items()
        )
        return tuple(line.encode(errors="backslashreplace").decode() for line in lines)
