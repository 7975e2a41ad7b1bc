"""Finding and reading a data set's files."""

import json
import mmap
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PureWindowsPath
from typing import Any

from eqyolo.data.pictures import PICTURE_SUFFIXES
from eqyolo.errors import EqyoloError

ALL = "all"
SPLIT_SPELLINGS = {"train": "train(ing)?", "val": "val(id|idation)?", "test": "test(ing)?"}
PICTURE_WORD = re.compile(r"(jpeg|all)?images?|imgs?|^jpe?gs?$|photos|pictures", re.IGNORECASE)
LABEL_WORD = re.compile(
    r"label(txt|me|s)?(?!l?ed|l?ing)|annotations?|annfiles?|(?<![a-z])(ann|anno|annot|xml|json|txt|gt)s?(?![a-z])",
    re.IGNORECASE,
)

_files_read: ContextVar[list[Path]] = ContextVar("files_read")


class UnreadableFileError(EqyoloError):
    """A file is not text, or not valid in its syntax. If it holds one picture's labels, only that picture is lost."""


def split_named(word: str) -> str | None:
    """Return the split that a folder's name stands for: `val` for `valid`, `Validation` or `val2017`."""
    for split, spelling in SPLIT_SPELLINGS.items():
        if re.fullmatch(spelling + r"(\d{4}|[-_ ]?(split|set))?", word, re.IGNORECASE):
            return split
    return None


def split_in(path: Path) -> str | None:
    """Return the split that a word of a path names, the last if there are several: `val` for `val_images/a`."""
    words = re.split(r"[\W_]+", path.as_posix())
    return next(filter(None, map(split_named, reversed(words))), None)


def is_picture_folder(name: str) -> bool:
    """Tell whether a folder's name says that it holds pictures, as `images` and `JPEGImages_test` do."""
    return bool(PICTURE_WORD.search(name)) and name.lower() != "imagesets"


def is_label_folder(name: str) -> bool:
    """Tell whether a folder's name says that it holds labels, as `labelTxt-v1.0` and `Annotations` do."""
    return bool(LABEL_WORD.search(name)) and not is_picture_folder(name)


def subfolders(folder: Path) -> list[Path]:
    """Return the folders among a folder's `children`."""
    return [folder / entry.name for entry in _entries(folder) if entry.is_dir()] if folder.is_dir() else []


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
    """Tell by a file's name alone whether it is a picture, other than the plot that training leaves."""
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.endswith(".curves.png")


def composed(name: str) -> str:
    """Return the one spelling of a name with accents: macOS stores them apart from their letters."""
    return unicodedata.normalize("NFC", name)


def parts_of(written: str) -> tuple[str, ...]:
    """Return the folders and the name in a path that may come from another system, less its drive or root."""
    path = PureWindowsPath(written)
    return path.parts[1:] if path.anchor else path.parts


def native(written: str) -> Path:
    """Return a path that may have been written on Windows, or start with `~`."""
    path = written.replace("\\", "/")
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def find_moved(parts: tuple[str, ...], folder: Path) -> Path | None:
    """Return the longest ending of a path that exists in a folder, short of dropping the name of its split."""
    for start, part in enumerate(parts):
        if ".." not in parts[start:] and on_disk(found := folder.joinpath(*parts[start:])):
            return found
        if split_named(part) and not any(map(split_named, parts[start + 1 :])):
            break
    return None


def absolute(path: Path) -> Path:
    """Return a path from the root, without `..` and with its links unresolved."""
    return Path(os.path.abspath(path))  # noqa: PTH100  # resolving a link would take a picture away from its label


def on_disk(path: Path) -> bool:
    """Tell whether a path exists. One from a user's file may be too long, or otherwise impossible."""
    return os.path.exists(path)  # noqa: PTH110  # Path.exists would raise


@contextmanager
def recording_reads() -> Iterator[list[Path]]:
    """Collect the path of each file that `read_bytes` reads meanwhile, so that no command writes over one."""
    token = _files_read.set([])
    try:
        yield _files_read.get()
    finally:
        _files_read.reset(token)


def read_bytes(path: Path) -> bytes:
    """Read a file, and list it for `recording_reads`."""
    _files_read.get([]).append(absolute(path))
    return path.read_bytes()


def contains(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Search a file without parsing it or holding it in memory: annotation files can have gigabytes."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if b"\0" in data[:4]:  # UTF-16
            return bool(pattern.search(data[:].replace(b"\0", b"")))
        return bool(pattern.search(data))


def read_text(path: Path) -> str:
    """Read a Unicode file, or raise `UnreadableFileError`."""
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8 or UTF-16, with or without a byte-order mark
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableFileError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Return the lines that are neither blank nor a comment, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_json(path: Path) -> Any:
    """Parse a JSON file, or raise `UnreadableFileError`."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UnreadableFileError(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise UnreadableFileError(
            f"{path}: this JSON is nested too deeply, or has a number that is too long."
        ) from error
