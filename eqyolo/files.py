"""Writing files so that a kill never leaves half of one, and a class name never becomes a formula."""

import csv
import glob
import io
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from eqyolo.errors import EqyoloError

NAME_LENGTH = 40  # of a temporary file's stem: at four bytes a letter, still within a file system's limit


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block ends well."""
    check_target(path, overwrite=True)
    partial = path.with_name(f".{path.stem[:NAME_LENGTH]}.{secrets.token_hex(4)}.partial{path.suffix}")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a path that cannot take a file or that holds one which must stay."""
    with _writing(path):
        if path.exists() and not path.is_file():
            raise EqyoloError(f"Cannot write {path}: it is {'a folder' if path.is_dir() else 'not a regular file'}.")
        if in_the_way := next((parent for parent in path.parents if parent.is_file()), None):
            raise EqyoloError(f"Cannot write {path}: {in_the_way} is a file, not a folder.")
        if path.exists() and not overwrite:
            raise EqyoloError(f"{path} exists. Choose another --out, or replace it with --overwrite.")


def remove_partials(path: Path) -> None:
    """Delete what writers of `path` left when they were killed."""
    if len(path.stem) <= NAME_LENGTH:  # a shortened name may be another file's too
        for partial in path.parent.glob(f".{glob.escape(path.stem)}.{'?' * 8}.partial{glob.escape(path.suffix)}"):
            partial.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EqyoloError(f"Cannot write {path}: {error.strerror or error}.") from error


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Return a CSV in which a spreadsheet finds no formula: text that would start one gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(value) for value in row] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    starts_formula = isinstance(value, str) and (
        value[:1] in ("\t", "\r") or value.lstrip()[:1] in ("=", "+", "-", "@")
    )
    return f"'{value}" if starts_formula else value


def write_file(path: Path, contents: bytes | str) -> None:
    """Write atomically. A CSV gets a byte-order mark, without which Excel misreads UTF-8."""
    if isinstance(contents, str):
        contents = contents.encode("utf-8-sig" if path.suffix == ".csv" else "utf-8", "backslashreplace")
    with replacing(path) as partial:
        partial.write_bytes(contents)
