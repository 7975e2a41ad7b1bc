"""Writing files so that nothing is lost.

A run claims its outputs before any work. It never replaces one of its inputs, replaces another file only when told
to, and shares no output with another run. A kill never leaves half of a file.
"""

import csv
import glob
import io
import json
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from eqyolo.errors import EqyoloError

NAME_LENGTH = 40  # of a temporary file's stem: at four bytes a letter, still within a file system's limit
CLAIM_TRIES = 4

_claimed: ContextVar[frozenset[Path]] = ContextVar("claimed", default=frozenset())


@contextmanager
def claim_outputs(
    outputs: Iterable[str | Path], *, inputs: Iterable[str | Path | None] = (), overwrite: bool = False
) -> Iterator[None]:
    """Hold files for this run while the block lasts. What an enclosing block has claimed is not checked again.

    Args:
        outputs: Every file that the run may write.
        inputs: Every file that it reads.
        overwrite: Whether an output may exist already.

    Raises:
        EqyoloError: An output is an input, exists without `overwrite`, cannot be written, or is another run's.
    """
    paths = {_real(Path(output)): Path(output) for output in outputs}
    paths = {real: path for real, path in paths.items() if real not in _claimed.get()}
    by_folder = defaultdict(list)
    for real, path in paths.items():
        check_target(path, overwrite=True)
        by_folder[real.parent].append(path)
    _refuse_inputs(paths, [Path(source) for source in inputs if source is not None])
    with ExitStack() as held:
        for folder, members in sorted(by_folder.items()):
            held.enter_context(_claim(folder, members))
        for path in paths.values():  # only now, since another run may have finished in the meantime
            check_target(path, overwrite)
        held.callback(_claimed.reset, _claimed.set(_claimed.get() | set(paths)))
        yield


def _real(path: Path) -> Path:
    """Resolve the folder alone: writing replaces a link, and not what it points to."""
    return Path(os.path.realpath(path.parent)) / path.name


def _refuse_inputs(outputs: dict[Path, Path], inputs: Sequence[Path]) -> None:
    def identity(path: Path) -> tuple[int, int] | None:
        with suppress(OSError, ValueError):
            status = path.stat()
            return status.st_dev, status.st_ino
        return None

    existing = {key: path for path in outputs.values() if (key := identity(path))}
    names = {real.name for real in outputs}
    for source in inputs:
        clash = outputs.get(_real(source)) if source.name in names else None
        if existing and not clash and (key := identity(source)):
            clash = existing.get(key)
        if clash:
            raise EqyoloError(f"{clash} is one of this run's inputs, which are never replaced. Choose another --out.")


@contextmanager
def _claim(folder: Path, paths: Sequence[Path]) -> Iterator[None]:
    """List the names in a hidden file beside them, and hold its lock. The system frees the lock of a killed run."""
    from filelock import FileLock  # it imports asyncio, which `--help` should not wait for

    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    claim = folder / f".eqyolo-{secrets.token_hex(8)}.claim"
    lock = FileLock(claim.with_suffix(".lock"), thread_local=False)
    try:
        with _writing(paths[0]):
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
            for _ in range(CLAIM_TRIES):
                write_file(claim, json.dumps([path.name for path in paths]))
                taken = _names_claimed_by_others(claim)
                if not (shared := [path for path in paths if path.name in taken]):
                    break
                claim.unlink()  # two runs that start together both step back, and one of them returns first
                time.sleep(secrets.randbelow(100) / 1000)
            else:
                raise EqyoloError(f"Another run is writing {shared[0]}. Wait for it, or choose another --out.")
        yield
    finally:
        lock.release()
        with suppress(OSError):
            _drop(claim)
            for each in new_folders:  # still empty if the run failed
                each.rmdir()


def _names_claimed_by_others(own: Path) -> set[str]:
    from filelock import FileLock, Timeout

    names: set[str] = set()
    for claim in set(own.parent.glob(".eqyolo-*.claim")) - {own}:
        try:
            FileLock(claim.with_suffix(".lock"), blocking=False).acquire().lock.release()
            _drop(claim)
        except (Timeout, PermissionError):
            with suppress(FileNotFoundError):
                names.update(json.loads(claim.read_text()))
    return names


def _drop(claim: Path) -> None:
    claim.unlink(missing_ok=True)
    claim.with_suffix(".lock").unlink(missing_ok=True)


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
