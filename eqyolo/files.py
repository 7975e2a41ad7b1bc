"""Writing files so that a kill never leaves half of one, and a class name never becomes a formula."""

import csv
import io
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from eqyolo.errors import EqyoloError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block ends well."""
    partial = path.with_name(f".{path.stem[:80]}.{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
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
