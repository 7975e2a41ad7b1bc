"""The names of what can be explained. Imports no torch, so that the command line can list them."""

from collections.abc import Collection, Iterable

from eqyolo.errors import EqyoloError

TARGETS = ("x", "y", "w", "h", "score", "class")
ORIENTED_TARGETS = (*TARGETS, "angle")
MAX_SHIFT = 16  # pixels, either way, in the `shift` view


def check_names(kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    """Refuse any of `names` that is not `valid`, and list the valid ones. `kind` says what they name."""
    for name in names:
        if name not in valid:
            raise EqyoloError(f"There is no {kind} '{name}'. Choose from {', '.join(valid)}.")
