"""The models of an audit, each with a name of its own and its classes paired with the data's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import torch

from eqyolo.audit.settings import AuditSettings
from eqyolo.data.classes import listing
from eqyolo.data.dataset import Dataset
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.class_match import ClassMatch, check_renames, find_class
from eqyolo.evaluation.evaluate import shared_classes
from eqyolo.inference.model import Model


@dataclass(frozen=True, eq=False)
class Entrant:
    model: Model
    name: str
    classes: ClassMatch  # to the data's classes, followed by those that only the model has
    scored: tuple[int, ...]  # the classes that both have
    iou: float
    labelled: bool  # if not, its own upright answers stand in for labels
    notes: tuple[str, ...]

    @cached_property
    def on_half_the_cores(self) -> Model | None:
        """Two passes at once, each on half the cores, keep them busy while boxes are matched."""
        threads = torch.get_num_threads() // 2
        return self.model.with_threads(threads) if threads and self.model.device.type == "cpu" else None


def enter(models: Sequence[Model], dataset: Dataset, settings: AuditSettings) -> list[Entrant]:
    if not models:
        raise EqyoloError("An audit needs at least one model.")
    renames = settings.renames or {}
    every_name = tuple(dict.fromkeys(name for model in models for name in model.class_names))
    data_names = dataset.class_names if dataset.labelled else _pooled_names(every_name, renames)
    check_renames(renames, every_name, data_names)
    entrants = []
    for model, name in zip(models, distinct_names([model.source for model in models]), strict=True):
        try:
            match = ClassMatch.by_name(model.class_names, data_names, renames)
        except EqyoloError as error:
            raise EqyoloError(f"{name}: {error}") from None
        if dataset.labelled:
            scored, notes = shared_classes(model, dataset, match), match.notes()
        else:
            scored = sorted(set(match.data_class_of) - {-1})
            notes = [f"It lacks the other models' {listing(match.only_in_data)}."] if match.only_in_data else []
        iou = model.conventions.iou if settings.iou is None else settings.iou
        named = tuple(f"{name}: {note}" for note in notes)
        entrants.append(Entrant(model, name, _with_own_classes(match), tuple(scored), iou, dataset.labelled, named))
    return entrants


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
