"""What every data set looks like once it is open, whatever its format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from eqyolo.data.labels import Labels

Picture = UInt8[np.ndarray, "height width 3"]  # RGB, the right way up


@dataclass(frozen=True, eq=False)
class Item:
    """One picture of a data set. Its pixels stay on disk until `read` is called."""

    name: str  # unique in its data set: the path below the split's folder
    width: int
    height: int
    labels: Labels
    read: Callable[[], Picture]
    path: Path | None = None  # None for a generated picture


@dataclass(frozen=True, eq=False)
class Dataset:
    """One split of a data set."""

    source: str  # as the user would type it after --data
    split: str
    class_names: tuple[str, ...]
    items: Sequence[Item]
    labelled: bool = True  # false for a bare folder of pictures
    notes: tuple[str, ...] = ()  # whatever was repaired or passed over while reading, for the user to see
