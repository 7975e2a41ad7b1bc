"""Finished audits on disk. Imports no torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eqyolo.errors import EqyoloError

FORMAT_VERSION = 2
FILE_NAMES = ("report.html", "audit.json", "audit.csv")


@dataclass(frozen=True)
class StoredAudit:
    """An audit that was read back from its folder.

    Attributes:
        out: The folder.
        title: One line that names the models and the data.
        verdict: In plain sentences.
        document: The contents of its `audit.json`, in the present format whichever release wrote it.
    """

    out: Path
    title: str
    verdict: list[str] = field(repr=False)
    document: dict[str, Any] = field(repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        """The report, the JSON and the CSV."""
        return audit_files(self.out)

    @property
    def report(self) -> Path:
        """The HTML report."""
        return self.files[0]


def audit_files(out: Path) -> tuple[Path, ...]:
    """Return the paths of the report, the JSON and the CSV of an audit in the folder `out`."""
    return tuple(out / name for name in FILE_NAMES)


def read_audit(out: str | Path) -> StoredAudit:
    """Read a finished audit.

    Args:
        out: Its folder, or one of its three files.

    Returns:
        Its verdict and its numbers.

    Raises:
        EqyoloError: If there is no audit, or a later release wrote it.
    """
    out = Path(out).parent if Path(out).name in FILE_NAMES else Path(out)
    path = out / "audit.json"
    try:
        document = json.loads(path.read_bytes())
        if document["version"] > FORMAT_VERSION:
            raise EqyoloError(f"{path} was written by a later eqyolo. Upgrade to read it.")
        if document["version"] == 1:
            _upgrade_version_1(document)
        names, data = ", ".join(model["name"] for model in document["models"]), document["data"]
        title = f"{names} on {data['source']} ({data['pictures']:,} of {data['available']:,} pictures)"
        return StoredAudit(out, title, document["verdict"], document)
    except OSError as error:
        raise EqyoloError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError) as error:
        raise EqyoloError(f"{path} is not the JSON of an audit.") from error


def _upgrade_version_1(document: dict[str, Any]) -> None:
    """Add the keys of version 2. Version 1 knew only upright boxes, and stored no fingerprints."""
    document["version"] = 2
    document["settings"] |= {"value_range": None, "exif_labels": None}
    document["commands"]["retraining"] = []
    for model in document["models"]:
        model |= {"fingerprint": None, "iou_type": "upright", "upright_boxes": None, "axes": None}
