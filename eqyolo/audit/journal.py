"""The records on disk. They keep memory flat, let replicas share the work, and let a killed audit resume.

A record is named after everything that it depends on, so one of another model, picture or setting is never found.
"""

import hashlib
import io
import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from eqyolo.audit.entrants import Entrant
from eqyolo.audit.measure import Record
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Plan
from eqyolo.data.dataset import Item, Picture
from eqyolo.errors import EqyoloError
from eqyolo.files import write_file

FOLDER = ".audit-journal"
RECORD_VERSION = 1


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.shape, part.dtype)).encode())
            digest.update(np.ascontiguousarray(part).ravel().data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:20]


def picture_key(item: Item, picture: Picture) -> str:
    labels = item.labels
    return _digest(item.name, picture, labels.boxes, labels.classes, labels.crowd, *labels.outlines)


@dataclass(frozen=True)
class Journal:
    """One model's records."""

    folder: Path

    @classmethod
    def of(cls, out: Path, entrant: Entrant, plan: Plan, settings: AuditSettings) -> "Journal":
        model = entrant.model
        weights = (tensor.cpu().numpy() for tensor in model.checkpoint.detector.state_dict().values())
        key = _digest(
            (RECORD_VERSION, version("eqyolo"), model.architecture, model.conventions, model.device.type),
            (entrant.classes, entrant.scored, entrant.iou, entrant.labelled),
            (plan.trials, settings.scale, settings.conf),
            *weights,
        )
        return cls(out / FOLDER / key)

    def __len__(self) -> int:
        return sum(1 for _ in self.folder.glob("[!.]*.npz"))

    def write(self, key: str, record: Record) -> None:
        file = io.BytesIO()
        np.savez(file, **vars(record))
        write_file(self.folder / f"{key}.npz", file.getvalue())

    def find(self, key: str) -> Record | None:
        """Return a picture's record, unless there is none or a power cut has damaged it."""
        try:
            with (self.folder / f"{key}.npz").open("rb") as file, np.load(file) as arrays:
                return Record(**arrays)
        except (OSError, ValueError, EOFError, TypeError, BadZipFile):
            return None

    def read(self, key: str) -> Record:
        record = self.find(key)
        if record is None:
            raise EqyoloError(
                f"A record is missing from {self.folder}. Give each audit its own --out, and under torchrun one that "
                "every machine sees. The same command resumes."
            )
        return record


def open_journals(out: Path) -> None:
    """Make the folder now, so that an `out` that cannot be written is refused before any work."""
    try:
        (out / FOLDER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EqyoloError(f"Cannot write in {out}: {error.strerror}.") from error


def has_records(out: Path) -> bool:
    return any((out / FOLDER).glob("*/*.npz"))


def discard_journals(out: Path) -> None:
    shutil.rmtree(out / FOLDER, ignore_errors=True)
