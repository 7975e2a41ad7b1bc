"""The names of records: hashes of all that they depend on, so that no stale one is ever found."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from eqyolo.audit.running.models import AuditedModel, probe_pictures
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.data.dataset import Item, Picture
from eqyolo.evaluation.evaluate import AP_FLOOR

RECORD_VERSION = 2
PROBED_PICTURES = 3
NOT_THE_USERS = ("eqyolo", "eqyolo_app", "eqyolo_assets", "__main__", "__mp_main__")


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
    """Return the name of a picture's records, from its name, pixels and labels."""
    labels = item.labels
    unclipped = () if labels.unclipped is None else (labels.unclipped,)
    return _digest(item.name, picture, labels.boxes, labels.classes, labels.crowd, *labels.outlines, *unclipped)


def model_key(audited: AuditedModel, plan: Plan, settings: AuditSettings, items: Sequence[Item]) -> str | None:
    """Return the name of a model's journal.

    Args:
        audited: The model.
        plan: The trials.
        settings: Of the audit.
        items: All pictures of the split. A function is tried on a few of them.

    Returns:
        None for a function that comes from no file, since nothing can tell whether its code has changed.
    """
    model, classes = audited.model, audited.classes
    if audited.source is None:
        return None
    return _digest(
        (RECORD_VERSION, model.fingerprint, model.device.type),
        (classes.data_names, classes.data_class_of, audited.scored, audited.iou),
        (audited.labelled, audited.rotated, audited.also_upright, settings.scale, settings.conf),
        [(trial.condition, trial.angle) for trial in plan.trials],
        *((*_answers(audited, items, settings), *_user_code()) if model.format == "function" else ()),
    )


def _answers(audited: AuditedModel, items: Sequence[Item], settings: AuditSettings) -> Iterator[np.ndarray]:
    """Yield what a function finds in a few pictures, which changes with its weights and the libraries it calls."""
    for picture in probe_pictures(items, PROBED_PICTURES):
        found = audited.model.detect(picture, scale=settings.scale, conf=AP_FLOOR)
        yield from (found.boxes.round(2), found.scores.round(4), found.classes)


def _user_code() -> list[bytes]:
    """Return the source of every imported module that is not installed and not eqyolo's."""
    sources, stdlib = [], Path(sysconfig.get_path("stdlib"))
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or name.partition(".")[0] in NOT_THE_USERS:
            continue
        if "-packages" not in file and not Path(file).is_relative_to(stdlib):
            with suppress(OSError):
                sources.append(Path(file).read_bytes())
    return sorted(set(sources))


def version_1_key(audited: AuditedModel, plan: Plan, settings: AuditSettings) -> str | None:
    """Return the name that version 1 gave to a model's journal, or None if it could not run this model."""
    model = audited.model
    if model.format not in ("eqyolo", "ultralytics") or model.oriented or model.checkpoint is None:
        return None
    detector = model.checkpoint.detector
    architecture = _Spelt(
        "Architecture", detector.architecture, "kind classes size class_pooling box_readout band_limited"
    )
    conventions = _Spelt("Conventions", model.conventions, "fill scale letterbox")
    classes = _Spelt("ClassMatch", audited.classes, "model_names data_names data_class_of")
    trials = tuple(_Spelt("Trial", trial, "angle shift resampled turns") for trial in plan.trials)
    return _digest(
        (1, "0.1.0", architecture, conventions, model.device.type),
        (classes, audited.scored, audited.iou, audited.labelled),
        (trials, settings.scale, settings.conf),
        *(tensor.cpu().numpy() for tensor in detector.state_dict().values()),
    )


class _Spelt:
    """Has the `repr` that a dataclass had in version 1, whatever fields it has gained since."""

    def __init__(self, name: str, value: object, fields: str) -> None:
        self.text = f"{name}({', '.join(f'{field}={getattr(value, field)!r}' for field in fields.split())})"

    def __repr__(self) -> str:
        return self.text
