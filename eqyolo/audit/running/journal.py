"""The records on disk. They keep memory flat, let replicas share the work, and let a killed audit resume."""

import io
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from eqyolo.audit.running.keys import RECORD_VERSION, model_key, version_1_key
from eqyolo.audit.running.models import AuditedModel
from eqyolo.audit.running.outcomes import OBJECT
from eqyolo.audit.running.records import Record
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Item
from eqyolo.errors import EqyoloError
from eqyolo.files import write_file

FOLDER = ".audit-journal"
TEMPORARY = "temporary-"  # begins the name of a journal that serves one run only
VERSION_1_NAMES = {"outlined": "outline_index", "fates": "objects", "marks": "matches", "mark_counts": "match_counts"}


@dataclass(frozen=True)
class Journal:
    """One model's records, each in a file that is named by `keys.picture_key`."""

    folder: Path

    def count(self) -> int:
        """Return how many records there are."""
        return sum(1 for _ in self.folder.glob("[!.]*.npz"))

    def write(self, key: str, record: Record) -> None:
        """Store a picture's record."""
        file, arrays = io.BytesIO(), {name: array for name, array in vars(record).items() if array is not None}
        np.savez(file, version=RECORD_VERSION, **arrays)
        write_file(self.folder / f"{key}.npz", file.getvalue())

    def find(self, key: str) -> Record | None:
        """Return a picture's record, unless there is none or a power cut has damaged it."""
        try:
            with (self.folder / f"{key}.npz").open("rb") as file, np.load(file) as stored:
                arrays = {VERSION_1_NAMES.get(name, name): stored[name] for name in stored if name != "version"}
            return Record(**arrays | {"objects": arrays["objects"].astype(OBJECT)})  # version 1 named a field otherwise
        except (OSError, ValueError, EOFError, KeyError, TypeError, BadZipFile):
            return None

    def read(self, key: str) -> Record:
        """Return a picture's record, which must be there."""
        record = self.find(key)
        if record is None:
            raise EqyoloError(
                f"A record is missing from {self.folder}. Under torchrun, the audit's folder must be one that every "
                "machine sees. The same command resumes."
            )
        return record


Journals = Mapping[AuditedModel, Journal]


@contextmanager
def open_journals(
    out: Path, models: Sequence[AuditedModel], plan: Plan, settings: AuditSettings, items: Sequence[Item]
) -> Iterator[list[Journal]]:
    """Yield each model's journal, and delete them if the block ends well. The caller must have claimed `out`.

    Args:
        out: The audit's folder.
        models: The audited models.
        plan: The trials.
        settings: Of the audit.
        items: All pictures of the split.
    """
    root = out / FOLDER
    keys = [model_key(audited, plan, settings, items) for audited in models]
    journals = [Journal(root / (key or f"{TEMPORARY}{index}")) for index, key in enumerate(keys)]
    _remove(list(root.glob(f"{TEMPORARY}*")), root)
    try:
        for audited, journal in zip(models, journals, strict=True):
            if not journal.folder.exists() and other_journals(out, journals):
                old = version_1_key(audited, plan, settings)
                if old and (root / old).is_dir():
                    (root / old).rename(journal.folder)
            journal.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EqyoloError(f"Cannot write in {out}: {error.strerror}.") from error
    try:
        yield journals
    except BaseException:
        useless = (one for one, key in zip(journals, keys, strict=True) if key is None or not one.count())
        _remove([journal.folder for journal in useless], root)
        raise
    _remove([journal.folder for journal in journals], root)


def other_journals(out: Path, own: Collection[Journal]) -> list[Path]:
    """Return the folders in which unfinished audits with other models or settings have records."""
    journals = (Journal(folder) for folder in (out / FOLDER).glob("*"))
    return [journal.folder for journal in journals if journal not in own and journal.count()]


def discard_all_journals(out: Path) -> None:
    """Delete the records of every unfinished audit in the folder `out`."""
    shutil.rmtree(out / FOLDER, ignore_errors=True)


def _remove(folders: Sequence[Path], root: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        root.rmdir()  # only if no other audit has records there
