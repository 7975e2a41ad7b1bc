"""What every data set looks like once it is open, whatever its format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from eqyolo.data.display import dataset_html, preview_html
from eqyolo.data.labels import Labels

Picture = UInt8[np.ndarray, "height width 3"]  # RGB, the right way up
ValueRange = tuple[float, float]  # the stored values that become black and white
PREVIEWS = 4
PREVIEW_PIXELS = 25_000_000  # a larger picture would keep a notebook waiting


@dataclass(frozen=True, eq=False)
class Item:
    """One picture of a data set. Its pixels stay on disk until `read` is called.

    Attributes:
        name: Unique in its data set: the path below the split's folder.
        width: In pixels, after any EXIF turn.
        height: Likewise.
        labels: Its objects.
        read: Returns its pixels, as uint8 RGB.
        path: Its file, or None for a generated picture.
    """

    name: str
    width: int
    height: int
    labels: Labels
    read: Callable[[], Picture] = field(repr=False)
    path: Path | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """One split of a data set.

    Attributes:
        source: As the user would type it after `--data`.
        split: `train`, `val`, `test`, or `all` where there are no splits.
        class_names: What `Labels.classes` indexes.
        items: Its pictures, with their labels.
        labelled: False for a bare folder of pictures.
        notes: Whatever was repaired or passed over while reading, for the user to see.
        other_files: What was read besides the items' pictures: labels, class names, lists and descriptions.
        value_range: The values that its pictures of more than 8 bits are stretched between, if it has any.
    """

    source: str
    split: str
    class_names: tuple[str, ...]
    items: Sequence[Item]
    labelled: bool = True
    notes: tuple[str, ...] = ()
    other_files: tuple[Path, ...] = ()
    value_range: ValueRange | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that was read to open the split, or that its items will read."""
        return tuple(dict.fromkeys([*self.other_files, *(item.path for item in self.items if item.path)]))

    @cached_property
    def oriented(self) -> bool:
        """Whether most objects, crowds aside, are rotated boxes or polygons."""
        flags = [item.labels.oriented[~item.labels.crowd] for item in self.items]
        return 2 * sum(map(np.count_nonzero, flags)) > sum(map(len, flags))

    def __repr__(self) -> str:
        objects = sum(len(item.labels) for item in self.items)
        labels = f"labels={objects}, classes={len(self.class_names)}, oriented={self.oriented}"
        contents = f"pictures={len(self.items)}, {labels if self.labelled else 'labelled=False'}"
        return f"Dataset({self.source!r}, split={self.split!r}, {contents}, notes={len(self.notes)})"

    def _repr_html_(self) -> str:
        """Show a few pictures with their labels, the classes' counts and the notes, in a notebook."""
        examples = [item for item in self.items if item.width * item.height <= PREVIEW_PIXELS]
        examples = [item for item in examples if len(item.labels)] or examples
        chosen = examples[:: max(1, len(examples) // PREVIEWS)][:PREVIEWS]
        classes = [index for item in self.items for index in item.labels.classes.tolist()]
        counts = np.bincount(np.array(classes, int), minlength=len(self.class_names))
        previews = [preview_html(item.name, item.read, item.labels) for item in chosen]
        return dataset_html(repr(self), previews, list(zip(self.class_names, counts.tolist(), strict=True)), self.notes)
