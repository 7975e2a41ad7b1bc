"""Numbers and lists as the verdict and the report write them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return "1 picture" or "1,200 pictures"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def signed(value: float, digits: int = 2) -> str:
    """Return "+0.10" or "−0.10", and "0.00" for what rounds to nothing."""
    return f"{0:.{digits}f}" if round(value, digits) == 0 else f"{value:+.{digits}f}".replace("-", "−")


def joined(parts: Sequence[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def duration(seconds: float) -> str:
    """Return "12.3 ms" or "1.5 s"."""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
