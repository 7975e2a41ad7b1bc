"""The models of an audit, each with a name of its own and its classes paired with the data's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from eqyolo.audit.settings import AuditSettings
from eqyolo.data.classes import listing
from eqyolo.data.dataset import Dataset, Item, Picture
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import ClassMatch, check_renames, find_class
from eqyolo.evaluation.evaluate import MAX_PROBED_PICTURES, shared_classes, training_overlap
from eqyolo.inference.model import Model
from eqyolo.inference.pairing import on_half_the_cores

PROBE_ANGLES = (0, 45, 90)


@dataclass(frozen=True, eq=False)
class AuditedModel:
    """A model, and how its answers are held against the data.

    Attributes:
        model: What is run.
        name: Unique in the audit.
        classes: Maps its classes to the data's, which are followed by those that only the model has.
        scored: The classes that both have.
        iou: The threshold of its NMS.
        labelled: If not, its own upright answers stand in for labels.
        rotated: Whether it is matched by rotated IoU.
        also_upright: Whether it is matched by upright boxes as well, to be compared with an upright model.
        notes: For the reader of its results.
    """

    model: Model
    name: str
    classes: ClassMatch
    scored: tuple[int, ...]
    iou: float
    labelled: bool
    rotated: bool
    also_upright: bool
    notes: tuple[str, ...]

    @property
    def source(self) -> str | None:
        """What loads it again. A function that comes from no file has nothing of the kind."""
        return None if self.model.format == "function" and self.model.path is None else self.model.source

    @cached_property
    def on_half_the_cores(self) -> Model | None:
        """The model for two passes at once, which keep the cores busy while boxes are matched."""
        return on_half_the_cores(self.model)


def prepare_models(models: Sequence[Model], dataset: Dataset, settings: AuditSettings) -> list[AuditedModel]:
    """Pair each model's classes with the data's, and decide how it is matched.

    Args:
        models: In the order in which they are reported.
        dataset: The pictures that will be audited.
        settings: Of the audit.

    Returns:
        An entry for each model.
    """
    if not models:
        raise EqyoloError("An audit needs at least one model.")
    renames = settings.renames or {}
    every_name = tuple(dict.fromkeys(name for model in models for name in model.class_names))
    data_names = dataset.class_names if dataset.labelled else _pooled_names(every_name, renames)
    check_renames(renames, every_name, data_names)
    rotated = [_is_rotated(model, dataset, settings) for model in models]
    prepared = []
    for model, name, is_rotated in zip(models, _names(models), rotated, strict=True):
        try:
            match = ClassMatch.by_name(model.class_names, data_names, renames)
        except EqyoloError as error:
            raise EqyoloError(f"{name}: {error}") from None
        if dataset.labelled:
            scored, notes = shared_classes(model, dataset, match), [*match.notes(), *training_overlap(model, dataset)]
        else:
            scored = sorted(set(match.data_class_of) - {-1})
            notes = [f"It lacks the other models' {listing(match.only_in_data)}."] if match.only_in_data else []
        if model.oriented and not is_rotated:
            notes.append("The labels are not oriented, so it is scored by the upright boxes round its own.")
        prepared.append(
            AuditedModel(
                model,
                name,
                _with_own_classes(match),
                tuple(scored),
                iou=model.conventions.iou if settings.iou is None else settings.iou,
                labelled=dataset.labelled,
                rotated=is_rotated,
                also_upright=is_rotated and dataset.labelled and not all(rotated),
                notes=tuple(f"{name}: {note}" for note in (*model.notes, *notes)),
            )
        )
    return prepared


def probe_pictures(items: Sequence[Item], count: int) -> Iterator[Picture]:
    """Yield up to `count` evenly spread pictures. One that cannot be read is passed over: the audit will report it."""
    for item in items[:: -(-len(items) // count)]:
        with suppress(EqyoloError):
            yield item.read()


def _is_rotated(model: Model, dataset: Dataset, settings: AuditSettings) -> bool:
    """Without labels, an oriented model's own answers are oriented labels."""
    pictures = probe_pictures(sorted(dataset.items, key=lambda item: not len(item.labels)), MAX_PROBED_PICTURES)
    while not model.knows_its_boxes and (picture := next(pictures, None)) is not None:
        for angle in PROBE_ANGLES:  # a function shows its kind of box only by returning one
            if not model.knows_its_boxes:
                model.detect(picture, angle, settings.scale, conf=0)
    return model.oriented and (dataset.oriented or not dataset.labelled)


def _names(models: Sequence[Model]) -> list[str]:
    """Return the models' own names if they all differ, and else names from their sources."""
    names = [model.name for model in models]
    return names if len(set(names)) == len(names) else distinct_names([model.source for model in models])


def distinct_names(sources: Sequence[str]) -> list[str]:
    """Return each file's name, with as many of its folders as tell it from the others."""
    paths = [PurePath(source).parts for source in sources]
    names: list[str] = []
    for position, parts in enumerate(paths):
        depth = 1
        while depth < len(parts) and any(other != parts and other[-depth:] == parts[-depth:] for other in paths):
            depth += 1
        repeats = paths[:position].count(parts)
        names.append(PurePath(*parts[-depth:]).as_posix() + (f" ({repeats + 1})" if repeats else ""))
    return names


def _pooled_names(model_names: Sequence[str], renames: Mapping[str, str]) -> tuple[str, ...]:
    """Return the classes of a folder with no labels: those of all the models, matched by name."""
    renamed = {find_class(old, model_names): new for old, new in renames.items()}
    pooled: list[str] = []
    for index, name in enumerate(model_names):
        if find_class(renamed.get(index, name), pooled) is None:
            pooled.append(renamed.get(index, name))
    return tuple(pooled)


def _with_own_classes(match: ClassMatch) -> ClassMatch:
    """Keep the classes that the data lacks: a car that is called a phone has the wrong class, and is not missed."""
    names = (*match.data_names, *match.only_in_model)
    own = iter(range(len(match.data_names), len(names)))
    return ClassMatch(match.model_names, names, tuple(next(own) if old < 0 else old for old in match.data_class_of))
