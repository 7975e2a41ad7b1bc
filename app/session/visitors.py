"""What each visitor has brought or made. It lies on disk, and only that visitor's requests can name it."""

import os
import secrets
import shutil
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import LRUCache

from eqyolo.data.dataset import Dataset
from eqyolo.inference.model import Model

if TYPE_CHECKING:
    from .audits import Audit

KEPT_PICTURES, KEPT_MODELS, KEPT_FOLDERS, KEPT_AUDITS = 12, 8, 4, 12


def new_id() -> str:
    """Return an id that cannot be guessed."""
    return secrets.token_urlsafe(16)


class Directory:
    """A folder that is deleted once nothing refers to it. So an audit keeps its data, whatever else is uploaded."""

    def __init__(self, parent: Path, prefix: str = "") -> None:
        self.path = parent / f"{prefix}{new_id()}"
        self.path.mkdir(mode=0o700)
        self.size = 0
        self.delete = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def add(self, source: Path, relative: str) -> Path:
        """Keep a file from Gradio's cache, which deletes its own copy soon."""
        target = self.path / relative
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(source, target)
        except OSError:
            shutil.copyfile(source, target)
        self.size += target.stat().st_size
        return target


@dataclass(frozen=True, eq=False)
class StoredPicture:
    """An uploaded or drawn picture, on disk."""

    name: str
    path: Path
    directory: Directory


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A visitor's model. The store loads it again if it had to make room for others."""

    name: str
    fingerprint: str
    class_names: tuple[str, ...]
    load: Callable[[], Model]
    directory: Directory | None = None


@dataclass(frozen=True, eq=False)
class StoredDataset:
    """An open data set, with the directory that holds it if it was uploaded."""

    dataset: Dataset
    directory: Directory | None = None


@dataclass(eq=False)
class Visitor:
    """One browser. Its tabs share this, and it outlasts reloads."""

    id: str = field(default_factory=new_id)
    pictures: LRUCache[str, StoredPicture] = field(default_factory=lambda: LRUCache(KEPT_PICTURES))
    models: LRUCache[str, StoredModel] = field(default_factory=lambda: LRUCache(KEPT_MODELS))
    datasets: LRUCache[str, StoredDataset] = field(default_factory=lambda: LRUCache(KEPT_FOLDERS))
    audits: dict[str, "Audit"] = field(default_factory=dict)
    last_seen: float = 0.0

    @property
    def has_work(self) -> bool:
        """Whether there is anything to lose by forgetting this visitor."""
        return bool(self.pictures or self.models or self.datasets or self.audits)

    @property
    def is_auditing(self) -> bool:
        """Whether one of their audits is running or waiting."""
        return any(not audit.job.future.done() for audit in list(self.audits.values()))
