"""The view of one object's score, class and box through 360°."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from eqyolo.evaluation.class_match import find_class
from eqyolo.explain.subject import Subject
from eqyolo.explain.sweep import ANGLES, SweepPoint, follower, object_at
from eqyolo.figures.blocks import Block
from eqyolo.figures.chart import Chart, Series, SeriesKind
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.request import ViewRequest
from eqyolo.geometry.rotated import rectangle_sides

MIN_CURVE_POINTS = 16  # fewer are drawn as dots, since a line through them would claim too much
MIN_LABEL_GAP = 25  # degrees between the names of other classes
MIN_LABELLED_SCORE = 0.2  # nearer the centre, names would overprint
NOTHING = "nothing"


@dataclass(frozen=True, eq=False)
class _Curves:
    """One model's results at some angles."""

    name: str
    subject: Subject
    class_index: int
    angles: Float[np.ndarray, " angle"]
    results: list[SweepPoint]

    @property
    def label(self) -> str:
        return self.subject.model.class_names[self.class_index]

    def best_class(self, result: SweepPoint) -> str:
        return self.subject.model.class_names[result.scores.argmax()] if result.scores.any() else NOTHING

    def arrays(self) -> dict[str, np.ndarray]:
        scores = np.array([each.scores for each in self.results])
        arrays = {
            "angles": self.angles,
            "scores": scores[:, self.class_index],
            "best_scores": scores.max(axis=1),
            "best_classes": np.array([self.best_class(each) for each in self.results]),
            "boxes": np.array([each.box for each in self.results]),
        }
        if any(each.corners is not None for each in self.results):
            missing = np.full((4, 2), np.nan)
            arrays["corners"] = np.array([missing if each.corners is None else each.corners for each in self.results])
        return arrays


def circle(request: ViewRequest) -> Sheet:
    """Draw the selected object's score, best class and box size at every 5°, and state them at the present angle."""
    iou = request.options.iou
    followers = {side: follower(subject) for side, subject in request.subjects.items()}
    # The present angle is run on the whole picture, so that its figures are the very ones that the panel shows.
    now = {side: object_at(replace(each, reach=None), request.angle, iou) for side, each in followers.items()}

    def draw(angles: list[float], results: dict[int, list[SweepPoint]]) -> Sheet:
        curves = {
            side: _Curves(request.names[side], each, _class_of(each, results[side]), np.array(angles), results[side])
            for side, each in followers.items()
        }
        return _sheet(request, curves, now)

    return request.sweep(ANGLES, lambda side, angle: object_at(followers[side], angle, iou), draw, periodic=True)


def _class_of(subject: Subject, results: list[SweepPoint]) -> int:
    """Return the chosen class, or the best at 0°, or where nothing is found at 0° the best over all angles."""
    chosen = None if subject.class_name is None else find_class(subject.class_name, subject.model.class_names)
    scores = results[0].scores if results[0].scores.any() else np.sum([each.scores for each in results], axis=0)
    return int(scores.argmax()) if chosen is None else chosen


def _sheet(request: ViewRequest, curves: dict[int, _Curves], now: dict[int, SweepPoint]) -> Sheet:
    conf, arrays = request.options.conf, {side: own.arrays() for side, own in curves.items()}
    scores, classes, sizes, present, summaries, worst = [], [], [], [], [], []
    for side, own in curves.items():
        values, angles, called = arrays[side], own.angles.tolist(), arrays[side]["best_classes"].tolist()
        kind: SeriesKind = "line" if len(angles) >= MIN_CURVE_POINTS else "points"
        notes = [f"best class {each}" for each in called]
        scores.append(Series(f"{own.name}: {own.label}", angles, values["scores"].tolist(), side, kind, notes=notes))
        classes.append(
            Series(own.name, angles, values["best_scores"].tolist(), side, kind, notes=called, in_legend=False)
        )
        classes.append(_other_classes(own, values, side))
        sizes += _sizes(own, values, side, kind)
        present.append(_at_present(own, now[side], request.angle))
        lowest = int(values["scores"].argmin())
        worst.append((float(values["scores"][lowest]), angles[lowest]))
        summaries.append(
            f"{own.name}: lowest {worst[-1][0]:.2f} at {angles[lowest]:g}°; under the threshold at "
            f"{(values['scores'] <= conf).mean():.0%} of the angles{' so far' * (len(angles) < len(ANGLES))}."
        )

    def polar(title: str, series: list[Series], **settings: Any) -> Chart:
        return Chart(title, series, polar=True, x_means="angle", x_now=request.angle % 360, **settings)

    dashed = " or ".join(dict.fromkeys("width" if "corners" in own else "h" for own in arrays.values()))
    blocks = [
        Block("", [polar("Score of its class", scores, y_range=(0, 1), threshold=conf)]),
        Block(
            "",
            [polar("Best class (dots: another)", classes, y_range=(0, 1)), polar(f"Box, px (dashed: {dashed})", sizes)],
            2,
        ),
    ]
    notice = "A circle means that the angle does not matter. Dents are where this object fades."
    facts, chosen = [*present, *summaries], {"worst_angle": min(worst)[1]}
    return Sheet("One object through 360°", notice, blocks, request.by_side(arrays), facts, chosen)


def _at_present(own: _Curves, result: SweepPoint, angle: float) -> str:
    best = own.best_class(result)
    if not result.scores.any():
        return f"At {angle:g}°, {own.name} does not find it."
    other = f", and {own.label} at {result.scores[own.class_index]:.2f}" * (best != own.label)
    return f"At {angle:g}°, {own.name} says {best} at {result.scores.max():.2f}{other}."


def _other_classes(own: _Curves, values: dict[str, np.ndarray], side: int) -> Series:
    other = (values["best_classes"] != own.label) & (values["best_scores"] > 0)
    angles, scores, called = (values[key][other].tolist() for key in ("angles", "best_scores", "best_classes"))
    labels, last = [], -np.inf
    for angle, score, name in zip(angles, scores, called, strict=True):
        has_room = angle - last >= MIN_LABEL_GAP and score >= MIN_LABELLED_SCORE
        labels.append(name if has_room else "")
        last = angle if has_room else last
    name = f"{own.name}: not {own.label}"
    return Series(name, angles, scores, side, "points", notes=called, labels=labels, in_legend=False)


def _sizes(own: _Curves, values: dict[str, np.ndarray], side: int, kind: SeriesKind) -> list[Series]:
    """Return the two sides of the box, at the angles where the model gives one."""
    found = values["best_scores"] > 0
    if "corners" in values:
        names, sides = ("length", "width"), rectangle_sides(values["corners"][found])
    else:
        names, sides = ("w", "h"), values["boxes"][found, 2:] - values["boxes"][found, :2]
    angles, kind = own.angles[found].tolist(), kind if found.all() else "points"
    return [
        Series(f"{own.name}, {name}", angles, each.tolist(), side, kind, dashed=bool(index), in_legend=False)
        for index, (name, each) in enumerate(zip(names, sides.T, strict=True))
    ]
