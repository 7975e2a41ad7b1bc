"""Finding and reading a data set's files."""

import json
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from eqyolo.data.notes import Notes
from eqyolo.data.pictures import PICTURE_SUFFIXES, read_header
from eqyolo.data.pictures.pixels import Header
from eqyolo.errors import EqyoloError

ALL = "all"
SPLIT_SPELLINGS = {"train": "train(ing)?", "val": "val(id|idation)?", "test": "test(ing)?"}


def split_named(word: str) -> str | None:
    """Return the split that a folder's name stands for: `val` for `valid`, `Validation` or `val2017`."""
    for split, spelling in SPLIT_SPELLINGS.items():
        if re.fullmatch(spelling + r"(\d{4})?", word, re.IGNORECASE):
            return split
    return None


def split_in(path: Path) -> str | None:
    """Return the split that a word of a path names, the last if there are several: `val` for `val_images/a`."""
    words = re.split(r"[\W_]+", path.as_posix())
    return next(filter(None, map(split_named, reversed(words))), None)


def children(folder: Path) -> list[Path]:
    """Return what a folder holds, sorted, less the hidden files that systems and editors leave about."""
    return [folder / entry.name for entry in _entries(folder)] if folder.is_dir() else []


def files_below(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth in a folder, sorted. Links are followed, but not in circles."""

    def walk(current: Path, above: frozenset[Path]) -> Iterator[Path]:
        if (real := current.resolve()) not in above:
            for entry in _entries(current):
                if entry.is_dir():
                    yield from walk(current / entry.name, above | {real})
                else:
                    yield current / entry.name

    return walk(folder, frozenset())


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith(".") and entry.name != "__MACOSX"]
    return sorted(shown, key=lambda entry: entry.name)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def header_or_note(path: Path, notes: Notes) -> Header | None:
    try:
        return read_header(path)
    except EqyoloError as error:
        notes.count("Pictures left out as unreadable", str(error).rstrip("."))
        return None


def composed(name: str) -> str:
    """Return the one spelling of a name with accents: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name)


def parts_of(written: str) -> tuple[str, ...]:
    """Return the folders and the name in a path that may come from another system, less its drive or root."""
    path = PureWindowsPath(written)
    return path.parts[1:] if path.anchor else path.parts


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, with or without a byte-order mark
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise EqyoloError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Return the lines that are neither blank nor a comment, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise EqyoloError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
