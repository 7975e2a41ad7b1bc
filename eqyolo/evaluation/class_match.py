"""Matching a model's classes to a data set's, or to another model's, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqyolo.data.classes import listing, plain
from eqyolo.errors import EqyoloError
from eqyolo.inference.detections import Detections
from eqyolo.inference.tracking import second_guesses


def find_class(name: str, names: Sequence[str]) -> int | None:
    """Return the index of a name. Case, and space against hyphen or underscore, matter only where they must."""
    if name in names:
        return names.index(name)
    alike = [index for index, other in enumerate(names) if _loose(other) == _loose(name)]
    return alike[0] if len(alike) == 1 else None


def _loose(name: str) -> str:
    return plain(name.casefold().replace("-", " ").replace("_", " "))


def check_renames(renames: Mapping[str, str], model_names: Sequence[str], data_names: Sequence[str]) -> None:
    """Refuse a pair of names of which the model lacks the first or the data the second."""
    for model_name, data_name in renames.items():
        for name, names, owner in ((model_name, model_names, "model"), (data_name, data_names, "data")):
            if find_class(name, names) is None:
                raise EqyoloError(
                    f"--map {model_name}={data_name}: the {owner} has no class '{name}', only {listing(names)}."
                )


@dataclass(frozen=True)
class ClassMatch:
    """Which of the data's classes each of a model's stands for.

    Attributes:
        model_names: The model's classes.
        data_names: The data's.
        data_class_of: For each of the model's classes, an index into `data_names`, or -1 where the data has none.
    """

    model_names: tuple[str, ...]
    data_names: tuple[str, ...]
    data_class_of: tuple[int, ...]

    @classmethod
    def by_name(
        cls, model_names: Sequence[str], data_names: Sequence[str], renames: Mapping[str, str] | None = None
    ) -> "ClassMatch":
        """Pair classes by name, after `renames` from the model's names to the data's. Refuses if none pairs."""
        renamed = {find_class(old, model_names): new for old, new in (renames or {}).items()}
        found = [find_class(renamed.get(index, name), data_names) for index, name in enumerate(model_names)]
        if all(index is None for index in found):
            raise EqyoloError(
                f"No class name matches: the model has {listing(model_names)}, and the data has {listing(data_names)}. "
                "Pair them with --map MODEL=DATA."
            )
        return cls(tuple(model_names), tuple(data_names), tuple(-1 if index is None else index for index in found))

    @property
    def only_in_model(self) -> tuple[str, ...]:
        """The model's classes that have no partner."""
        return tuple(name for name, index in zip(self.model_names, self.data_class_of, strict=True) if index < 0)

    @property
    def only_in_data(self) -> tuple[str, ...]:
        """The data's classes that have no partner."""
        return tuple(name for index, name in enumerate(self.data_names) if index not in self.data_class_of)

    def notes(self) -> list[str]:
        """Return a line for the user on each side's classes that are left out."""
        notes = []
        if self.only_in_model:
            notes.append(
                f"The data has no class for the model's {listing(self.only_in_model)}: those detections are left out."
            )
        if self.only_in_data:
            notes.append(
                f"The model has no class for the data's {listing(self.only_in_data)}: those labels are left out."
            )
        return notes

    def translate(self, detections: Detections, iou: float | None = None) -> Detections:
        """Put detections under the data's classes, and drop those that have none.

        Args:
            detections: Of one pass, or a stack of several.
            iou: The NMS threshold. With it, classes that are mapped to one name suppress each other.

        Returns:
            The detections, in their order.
        """
        classes = np.array(self.data_class_of)[detections.classes]
        renamed = replace(detections, classes=classes, class_names=self.data_names).take(classes >= 0)
        matched = [index for index in self.data_class_of if index >= 0]
        if iou is None or len(set(matched)) == len(matched):
            return renamed
        if iou < 1:
            return renamed.with_nms(iou)
        # Its boxes are final, so only one that gives a stronger box another of the model's classes is a duplicate.
        former = detections.take(classes >= 0)
        return renamed.take(~second_guesses(former, within=renamed.groups))
