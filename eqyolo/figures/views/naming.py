"""How views name models, cells and arrays."""

import numpy as np

from eqyolo.explain.subject import Subject


def answer_of(subject: Subject) -> str:
    return f"{subject.model.name}: class {subject.label}, score {subject.answer.scores[0]:.2f}, cell {subject.cell}"


def by_model(subjects: list[Subject], arrays: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Join the models' arrays. With two, their keys begin `left/` and `right/`."""
    prefixes = ("left/", "right/") if len(subjects) == 2 else ("",)
    return {prefix + key: values for prefix, own in zip(prefixes, arrays, strict=True) for key, values in own.items()}
