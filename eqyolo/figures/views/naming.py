"""How views name models, cells and arrays."""

from dataclasses import replace

import numpy as np

from eqyolo.explain.subject import Subject


def answer_of(subject: Subject) -> str:
    best = replace(subject, class_name=None)
    chosen = "" if subject.label == best.label else f" (class output: {subject.label})"
    return f"{subject.model.name}: class {best.label}, score {best.answer.scores[0]:.2f}, cell {subject.cell}{chosen}"


def by_model(subjects: list[Subject], arrays: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Join the models' arrays. With two, their keys begin `left/` and `right/`."""
    prefixes = ("left/", "right/") if len(subjects) == 2 else ("",)
    return {prefix + key: values for prefix, own in zip(prefixes, arrays, strict=True) for key, values in own.items()}
