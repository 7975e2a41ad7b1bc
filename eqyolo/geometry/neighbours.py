"""Finding the boxes that touch, at a cost that grows with their number and not with its square.

This is sweep and prune. The plane is cut into upright strips, each group's strips are put one below the other, and one
sort by the top edge then leaves each box next to those that it may touch.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Int

from eqyolo.geometry.boxes import Boxes

STRIP_WIDTH = 4  # in mean box widths
CHUNK = 1 << 17  # pairs that are tested at once

Indices = Int[np.ndarray, " index"]
Test = Callable[[Indices, Indices], Bool[np.ndarray, " index"]]


def neighbours(boxes: Boxes, groups: Indices, where: Test) -> tuple[Indices, Indices]:
    """Find the pairs of boxes that touch.

    Args:
        boxes: Upright boxes.
        groups: A number from 0 up for each box. Boxes of different groups never pair.
        where: Given the two index arrays of some touching pairs, marks those to keep.

    Returns:
        Two index arrays that hold each kept pair once, in either order.
    """
    if len(boxes) < 2:
        return _passing((), where)
    strips = _Strips(boxes, groups)
    entries = np.arange(len(strips.box))
    return _passing(strips.touching(entries, entries, entries + 1), where)


def neighbours_between(
    first: Boxes, first_groups: Indices, second: Boxes, second_groups: Indices, where: Test
) -> tuple[Indices, Indices]:
    """Find the boxes of one set that touch boxes of another.

    Args:
        first: Upright boxes.
        first_groups: A number from 0 up for each. Boxes of different groups never pair.
        second: The other boxes.
        second_groups: Their groups.
        where: Given the two index arrays of some touching pairs, marks those to keep.

    Returns:
        Each kept pair's index in `first`, and its index in `second`.
    """

    def pairs() -> Iterator[tuple[Indices, Indices]]:
        strips = _Strips(np.concatenate([first, second]), np.concatenate([first_groups, second_groups]))
        firsts, seconds = np.flatnonzero(strips.box < len(first)), np.flatnonzero(strips.box >= len(first))
        for one, other in strips.touching(firsts, seconds, seconds.searchsorted(firsts)):
            yield one, other - len(first)
        for other, one in strips.touching(seconds, firsts, firsts.searchsorted(seconds)):
            yield one, other - len(first)

    return _passing(pairs() if len(first) and len(second) else (), where)


class _Strips:
    """Has an entry for each strip that a box enters, from the top of the first strip to the bottom of the last."""

    def __init__(self, boxes: Boxes, groups: Indices) -> None:
        left, top, right, bottom = np.array(boxes.T, float, order="C")
        origin = left.min()
        width = max(STRIP_WIDTH * (right - left).mean(), (right.max() - origin) / len(boxes), 1)
        first_strip, last_strip = (((edge - origin) / width).astype(int) for edge in (left, right))
        box, strip = _ranges(first_strip, last_strip + 1)
        offset = (groups[box] * (last_strip.max() + 1) + strip) * (bottom.max() - top.min() + 1)
        order = np.argsort(top[box] + offset)
        self.box, offset = box[order], offset[order]
        self.top, self.bottom = top[self.box] + offset, bottom[self.box] + offset
        self.left, self.right = left[self.box], right[self.box]
        self.begins_here = strip[order] == first_strip[self.box]

    def touching(self, entries: Indices, others: Indices, next_other: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Yield the boxes of `entries` with those of the later `others` that they touch, chunk by chunk."""
        past = self.top[others].searchsorted(self.bottom[entries])
        totals = np.cumsum(np.maximum(past - next_other, 0))
        cuts = totals.searchsorted(np.arange(CHUNK, totals.max(initial=0), CHUNK))
        for start, stop in pairwise([0, *cuts, len(entries)]):
            one, other = _ranges(next_other[start:stop], past[start:stop])
            one, other = entries[start:stop][one], others[other]
            touch = (self.left[one] < self.right[other]) & (self.left[other] < self.right[one])
            touch &= self.begins_here[one] | self.begins_here[other]  # count a pair in its first shared strip only
            yield self.box[one[touch]], self.box[other[touch]]


def _passing(chunks: Iterable[tuple[Indices, Indices]], test: Test) -> tuple[Indices, Indices]:
    ones, others = np.hstack([np.zeros((2, 0), int), *(np.stack(pair)[:, test(*pair)] for pair in chunks)])
    return ones, others


def _ranges(starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """For starts (4, 7) and stops (6, 8), return each number's range (0, 0, 1) and the numbers (4, 5, 7)."""
    counts = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts + counts - np.cumsum(counts))[owners]
