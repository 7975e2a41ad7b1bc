"""What the readers share while they open one split."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from eqyolo.data.classes import ClassChoice
from eqyolo.data.dataset import ValueRange
from eqyolo.data.formats.fields import FIELD_ERRORS, explain
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

STRAY_FAULTS = 3  # this many may be left out of any set,
STRAY_SHARE = 0.01  # or this share of a large one


@dataclass
class Reading:
    """The user's choices, and the record of what was found.

    Attributes:
        choice: The class map.
        exif_labels: Whether labels lie on the `upright` or the `stored` picture, if the user said.
        value_range: The range for pictures of more than 8 bits, if the user gave one.
        shared_ranges: Chooses the whole data set's range for each type of sample. It reads pictures.
        notes: What was repaired or passed over.
        faults: A message for each label, or file, that could not be read.
    """

    choice: ClassChoice = None
    exif_labels: str | None = None
    value_range: ValueRange | None = None
    shared_ranges: Callable[[], Mapping[str, ValueRange]] = dict
    notes: Notes = field(default_factory=Notes)
    faults: list[str] = field(default_factory=list)

    @contextmanager
    def one_label(self, where: str) -> Iterator[None]:
        """Leave a malformed label out. An `EqyoloError` still refuses the data set."""
        try:
            yield
        except FIELD_ERRORS as error:
            self.fault("Labels left out as they cannot be read", explain(where, error))

    def fault(self, kind: str, message: str) -> None:
        """Record a label or a file that is left out: under its `kind` in the notes, and for `check_faults`."""
        self.faults.append(message)
        self.notes.count(kind, message.rstrip("."))

    def check_faults(self, sound: int) -> None:
        """Refuse a split whose faults, beside `sound` labels, are too many to be strays."""
        faults = len(self.faults)
        if faults > min(sound, max(STRAY_FAULTS, STRAY_SHARE * sound)):
            more = f" In all, {faults} labels or files have faults, too many to leave out." if faults > 1 else ""
            raise EqyoloError(self.faults[0] + more)
