"""Views over the full circle: the equivariance error of every layer, and one object's score, class and box."""

import numpy as np

from eqyolo.explain.equivariance import ANGLES, errors_by_angle, layer_errors
from eqyolo.explain.names import LAYER_STRIDES, LAYERS, SKIP_CONNECTIONS
from eqyolo.explain.subject import Subject
from eqyolo.explain.sweep import full_turn
from eqyolo.figures.colours import ERROR, Scale
from eqyolo.figures.sheet import Block, Chart, Diagram, Node, Series, Sheet
from eqyolo.figures.views.naming import by_model
from eqyolo.figures.views.options import ViewOptions
from eqyolo.progress import Progress, part_of

DIAGRAM_COLUMNS = (0, 0, 1, 0, 1, 0, 1, 0, 1, 2, 2, 2.5, 3, 4, 3, 4)  # of LAYERS; a row holds one stride


def _diagram(errors: list[np.ndarray], scale: Scale, chosen: str) -> Diagram:
    nodes = []
    for index, (layer, column) in enumerate(zip(LAYERS, DIAGRAM_COLUMNS, strict=True)):
        values = [float(own[index]) for own in errors]
        nodes.append(
            Node(layer, column, np.log2(LAYER_STRIDES[layer]) - 1, values, [scale.hex(value) for value in values])
        )
    edges = [(index, index + 1) for index in range(len(LAYERS) - 1)]
    return Diagram(nodes, edges + [(LAYERS.index(start), LAYERS.index(end)) for start, end in SKIP_CONNECTIONS], chosen)


def equivariance(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    angle, column = subjects[0].canvas.angle, LAYERS.index(options.layer)
    positions, angles = [float(index) for index in range(len(LAYERS))], [float(each) for each in ANGLES]
    by_layer, by_angle, here, arrays = [], [], [], []
    for side, subject in enumerate(subjects):
        circle, now = errors_by_angle(subject, progress=part_of(progress, side, len(subjects))), layer_errors(subject)
        name = subject.model.name
        for label, dashed, layers, around in (
            (name, False, now.measured, circle.measured),
            (f"{name}, floor", True, now.floor, circle.floor),
        ):
            by_layer.append(Series(label, positions, layers.tolist(), side, dashed))
            by_angle.append(Series(label, angles, around[:, column].tolist(), side, dashed))
        here.append(now.measured)
        arrays.append(
            {
                "error": now.measured,
                "floor": now.floor,
                "error_by_angle": circle.measured,
                "floor_by_angle": circle.floor,
            }
        )
    scale = Scale(ERROR, 0, 1)
    charts = [
        Chart(f"By layer, at {angle:g}°", by_layer, "", "relative error", x_names=list(LAYERS), x_means="layer"),
        Chart(f"By angle, at {options.layer}", by_angle, "angle", "relative error", x_means="angle"),
    ]
    title = f"At {angle:g}°: " + " | ".join(subject.model.name for subject in subjects)
    blocks = [
        Block(title, [_diagram(here, scale, options.layer)], 1, legend=scale.legend("relative error")),
        Block("", charts, 2),
    ]
    notice = (
        "Each layer, turned back, against itself at 0°: 0 is exact. The dashed floor is what resampling alone causes."
    )
    notice += " Turn the picture to see." * (angle % 360 == 0)
    named = by_model(subjects, arrays) | {"layers": np.array(LAYERS), "angles": np.array(ANGLES)}
    return Sheet("Equivariance error", notice, blocks, named)


def circle(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    scores, classes, boxes, arrays, facts, worst = [], [], [], [], [], []
    for side, subject in enumerate(subjects):
        sweep = full_turn(subject, progress=part_of(progress, side, len(subjects)))
        name, names, angles = subject.model.name, subject.model.class_names, sweep.angles.tolist()
        label, called = names[sweep.class_index], [names[index] for index in sweep.best_classes]
        scores.append(
            Series(
                f"{name}: {label}", angles, sweep.scores.tolist(), side, notes=[f"best class {each}" for each in called]
            )
        )
        other = sweep.best_classes != sweep.class_index
        classes.append(Series(name, angles, sweep.best_scores.tolist(), side, notes=called))
        classes.append(
            Series(
                f"{name}: not {label}",
                sweep.angles[other].tolist(),
                sweep.best_scores[other].tolist(),
                side,
                notes=[each for each, differs in zip(called, other, strict=True) if differs],
                points_only=True,
            )
        )
        widths, heights = (sweep.boxes[:, 2:] - sweep.boxes[:, :2]).T.tolist()
        boxes += [Series(f"{name}, w", angles, widths, side), Series(f"{name}, h", angles, heights, side, dashed=True)]
        arrays.append(
            {
                "angles": sweep.angles,
                "scores": sweep.scores,
                "best_scores": sweep.best_scores,
                "best_classes": np.array(called),
                "boxes": sweep.boxes,
            }
        )
        below = (sweep.scores <= options.conf).mean()
        facts.append(
            f"{name}: lowest {sweep.scores.min():.2f} at {sweep.worst_angle:g}°; "
            f"under the threshold at {below:.0%} of the angles."
        )
        worst.append((float(sweep.scores.min()), sweep.worst_angle))

    def polar(title: str, series: list[Series], threshold: float | None = None) -> Chart:
        return Chart(title, series, polar=True, y_range=(0, 1), x_means="angle", threshold=threshold)

    blocks = [
        Block("", [polar("Score of its class", scores, options.conf)], 1),
        Block(
            "",
            [
                polar("Best class: dots where it is another", classes),
                Chart("Box, in pixels", boxes, polar=True, x_means="angle"),
            ],
            2,
        ),
    ]
    notice = "A circle means that the angle does not matter. Dents are where this object fades."
    return Sheet(
        "One object through 360°", notice, blocks, by_model(subjects, arrays), facts, {"worst_angle": min(worst)[1]}
    )
