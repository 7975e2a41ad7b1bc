"""The detections of many passes in one set of arrays, since on small pictures NumPy's calls cost more than its work.

Each pass is a sheet of the stack and has class numbers of its own, so its boxes never meet those of another.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from jaxtyping import Int

from eqyolo.inference.affine import Size
from eqyolo.inference.detections import Detections

STACK_BOXES = 20_000  # past this, a stack saves no more time and only takes memory

Sheet = TypeVar("Sheet")


def stack(sheets: Sequence[Detections]) -> Detections:
    """Return them sheet after sheet, without octagons."""
    class_count = len(sheets[0].class_names)
    return replace(
        sheets[0],
        boxes=np.concatenate([sheet.boxes for sheet in sheets]),
        scores=np.concatenate([sheet.scores for sheet in sheets]),
        classes=stack_classes([sheet.classes for sheet in sheets], class_count),
        cells=np.concatenate([sheet.cells for sheet in sheets]),
        octagons=None,
    )


def stack_classes(sheets: Sequence[Int[np.ndarray, " box"]], class_count: int) -> Int[np.ndarray, " box"]:
    return np.concatenate(sheets) + np.repeat(np.arange(len(sheets)) * class_count, [len(sheet) for sheet in sheets])


def sheet_of(stacked: Detections) -> Int[np.ndarray, " box"]:
    return stacked.classes // len(stacked.class_names)


def class_of(stacked: Detections) -> Int[np.ndarray, " box"]:
    """Return the indices into `class_names`."""
    return stacked.classes % len(stacked.class_names)


def unstack(stacked: Detections, sizes: Sequence[Size]) -> list[Detections]:
    """Return a sheet for each of these picture sizes."""
    sheets, plain = sheet_of(stacked), replace(stacked, classes=class_of(stacked))
    return [replace(plain.take(np.flatnonzero(sheets == sheet)), size=size) for sheet, size in enumerate(sizes)]


def stackfuls(sheets: Iterable[Sheet], boxes_in: Callable[[Sheet], int]) -> Iterator[list[Sheet]]:
    """Yield runs of sheets that each fill one stack."""
    run: list[Sheet] = []
    boxes = 0
    for sheet in sheets:
        run.append(sheet)
        boxes += boxes_in(sheet)
        if boxes >= STACK_BOXES:
            yield run
            run, boxes = [], 0
    if run:
        yield run
