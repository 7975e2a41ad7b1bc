"""Visitors' files on disk: single uploads while they are read, data sets' folders, and audits' reports."""

import re
import shutil
import tempfile
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from starlette.requests import Request

from eqyolo.data.dataset import Dataset
from eqyolo.data.open import open_dataset
from eqyolo.data.yolo_yaml import YAML_SUFFIXES
from eqyolo.errors import EqyoloError

from .shelf import MAX_DATASETS, new_id

MAX_UPLOAD_BYTES = 1_000_000_000
MAX_FOLDER_BYTES = 2_000_000_000
MAX_FOLDER_FILES = 50_000
KEPT = {"folder": MAX_DATASETS, "audit": 12}


async def _receive(request: Request, path: Path, limit: int, refusal: str) -> int:
    if int(request.headers.get("content-length", 0)) > limit:
        raise EqyoloError(refusal)
    size = 0
    with path.open("wb") as file:
        async for chunk in request.stream():
            size += file.write(chunk)
            if size > limit:
                raise EqyoloError(refusal)
    return size


class Uploads:
    """Everything lies in one temporary folder, which goes when the app ends. Only the newest of each kind are kept."""

    def __init__(self) -> None:
        self._root = tempfile.TemporaryDirectory(prefix="eqyolo-", ignore_cleanup_errors=True)
        self._folders: dict[str, OrderedDict[str, Path]] = {kind: OrderedDict() for kind in KEPT}
        self._used: dict[Path, tuple[int, int]] = {}  # files, bytes

    def close(self) -> None:
        self._root.cleanup()

    @asynccontextmanager
    async def single_file(self, request: Request, name: str) -> AsyncIterator[Path]:
        path = Path(self._root.name, new_id())
        try:
            await _receive(
                request,
                path,
                MAX_UPLOAD_BYTES,
                f"{name} is too large: an upload may have {MAX_UPLOAD_BYTES / 1e9:g} GB.",
            )
            yield path
        finally:
            path.unlink(missing_ok=True)

    def new_folder(self, kind: str) -> str:
        folder_id, folders = new_id(), self._folders[kind]
        folders[folder_id] = Path(self._root.name, folder_id)
        folders[folder_id].mkdir()
        if len(folders) > KEPT[kind]:
            oldest = folders.popitem(last=False)[1]
            self._used.pop(oldest, None)
            shutil.rmtree(oldest, ignore_errors=True)
        return folder_id

    def folder(self, kind: str, folder_id: str) -> Path:
        if folder_id not in self._folders[kind]:
            raise EqyoloError(f"That {kind} is no longer kept.")
        return self._folders[kind][folder_id]

    async def add_to_folder(self, request: Request, folder_id: str, relative: str) -> None:
        folder = self.folder("folder", folder_id)
        path = _inside(folder, relative)
        files, used = self._used.get(folder, (0, 0))
        refusal = (
            f"A folder chosen in the page may have {MAX_FOLDER_FILES:,} files and {MAX_FOLDER_BYTES / 1e9:g} GB. "
            "For more, start the app with --data."
        )
        if files >= MAX_FOLDER_FILES:
            raise EqyoloError(refusal)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            size = await _receive(request, path, MAX_FOLDER_BYTES - used, refusal)
        except OSError as error:
            raise EqyoloError(f"Cannot keep {relative}: {error.strerror}.") from error
        files, used = self._used.get(folder, (0, 0))
        self._used[folder] = files + 1, used + size
        if path.suffix.lower() in YAML_SUFFIXES:  # its `path` names the folder's old place
            path.write_bytes(re.sub(rb"(?m)^path *:[ '\"]*(?:[/~]|\w:).*$", b"", path.read_bytes()))

    def open_folder(self, folder_id: str, name: str, split: str | None) -> Dataset:
        """Open an uploaded data set, which may name no picture but its own. Messages hide the temporary folder."""
        folder = self.folder("folder", folder_id)
        try:
            dataset = open_dataset(_inside(folder, name), split)
        except EqyoloError as error:
            raise EqyoloError(str(error).replace(f"{folder}/", "")) from error
        if not all(item.path and item.path.resolve().is_relative_to(folder.resolve()) for item in dataset.items):
            raise EqyoloError(f"{name} names pictures outside its folder. To open it, start the app with --data.")
        return replace(dataset, source=name, notes=tuple(note.replace(f"{folder}/", "") for note in dataset.notes))


def _inside(folder: Path, relative: str) -> Path:
    path = folder.joinpath(*PurePosixPath(relative).parts)
    if "\0" in relative or path == folder or not path.resolve().is_relative_to(folder.resolve()):
        raise EqyoloError(f"'{relative}' is not a path inside the folder.")
    return path
