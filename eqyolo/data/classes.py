"""From the classes of a file to those of the data set, with the user's choice and merging."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

ClassChoice = Mapping[str, str] | None
LISTED = 12
UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f\ufeff\ud800-\udfff]")  # colour codes, controls, half characters


class Classes:
    """Numbers the data set's classes from 0: in the order of the choice, or else in that of `source`."""

    def __init__(self, source: Mapping[str, str], choice: ClassChoice, notes: Notes) -> None:
        """`source` maps the file's ids to its names. `choice` maps some of either to new names."""
        self.source = source = {class_id: plain(name) or class_id for class_id, name in source.items()}
        renamed = _chosen(source, choice) if choice else source
        self.names = tuple(dict.fromkeys(renamed.values()))
        positions = {name: index for index, name in enumerate(self.names)}
        self.indices = {class_id: positions[name] for class_id, name in renamed.items()}  # of the chosen ids only
        if not choice:
            for name, count in Counter(source.values()).items():
                if count > 1:
                    notes.count("Class names with several ids, each read as one class", name)
            for name, count in Counter(name.casefold() for name in self.names).items():
                if count > 1:
                    notes.count("Class names that differ only in capitals, kept apart (a class map merges them)", name)


def plain(name: str) -> str:
    """Return a class's name as a user would type it. Names are matched by equality, so unseen differences matter."""
    return " ".join(UNPRINTABLE.sub(" ", unicodedata.normalize("NFC", name)).split())


def listing(names: Iterable[str]) -> str:
    """Return the first few names, for a message."""
    every = list(names)
    return ", ".join(every[:LISTED]) + (f" and {len(every) - LISTED} more" if len(every) > LISTED else "")


def _chosen(source: Mapping[str, str], choice: Mapping[str, str]) -> dict[str, str]:
    renamed: dict[str, str] = {}
    for given, new_name in choice.items():
        key = str(given)
        # A name comes before an id: classes named 0 to 9 often have the ids 1 to 10.
        ids = [class_id for class_id, name in source.items() if name == plain(key)]
        if not ids and key not in source:
            known = listing(name if name == key else f"{name} ({key})" for key, name in source.items())
            raise EqyoloError(f"The data has no class '{key}'. Its classes, with their ids, are {known}.")
        if not new_name.strip():
            raise EqyoloError(f"The class '{key}' is given an empty name.")
        for class_id in ids or [key]:
            if (earlier := renamed.setdefault(class_id, new_name)) != new_name:
                raise EqyoloError(f"The class '{source[class_id]}' is given two names, '{earlier}' and '{new_name}'.")
    return renamed
