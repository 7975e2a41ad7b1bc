"""Comparing two pieces of work fairly on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """The median times of two pieces of work."""

    what: str
    against: str
    milliseconds: float
    against_milliseconds: float
    ratio: float  # the median of the rounds' own ratios


def seconds_of(work: Callable[[], object]) -> float:
    """Return how long one call takes, by the wall clock."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def summarise(what: str, against: str, rounds: list[tuple[float, float]]) -> Comparison:
    """Return the comparison of rounds that each hold both sides' seconds."""
    own, other = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
    return Comparison(what, against, own, other, statistics.median(first / second for first, second in rounds))


def take_turns(
    what: str, work: Callable[[], object], against: str, other: Callable[[], object], rounds: int
) -> Comparison:
    """Time both `rounds` times, each going first in every other round. Two more rounds before those warm the caches."""
    timings = []
    for index in range(rounds + 2):
        seconds = {side: seconds_of((work, other)[side]) for side in (index % 2, 1 - index % 2)}
        timings.append((seconds[0], seconds[1]))
    return summarise(what, against, timings[2:])
