"""The detections of many passes in one set of arrays, since on small pictures NumPy's calls cost more than its work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from eqyolo.inference.affine import Size
from eqyolo.inference.detections import Detections

STACK_BOXES = 20_000  # past this, a stack saves no more time and only takes memory

Element = TypeVar("Element")


def stack_passes(passes: Sequence[Detections]) -> Detections:
    """Return one pass after another, numbered in `pass_ids`. NMS and matching keep the passes apart."""
    pass_ids = np.repeat(np.arange(len(passes)), [len(found) for found in passes])
    return replace(Detections.concatenated(passes), pass_ids=pass_ids, octagons=None)


def split_passes(stack: Detections, sizes: Sequence[Size]) -> list[Detections]:
    """Undo `stack_passes`, given the size of each pass's turned picture."""
    plain = replace(stack, pass_ids=None)
    return [replace(plain.take(np.flatnonzero(stack.pass_ids == at)), size=size) for at, size in enumerate(sizes)]


def chunked(items: Iterable[Element], boxes_in: Callable[[Element], int]) -> Iterator[list[Element]]:
    """Yield runs of items that each fill one stack, given how to count an item's boxes."""
    run: list[Element] = []
    boxes = 0
    for item in items:
        run.append(item)
        boxes += boxes_in(item)
        if boxes >= STACK_BOXES:
            yield run
            run, boxes = [], 0
    if run:
        yield run
