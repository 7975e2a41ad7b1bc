"""The view of every layer's equivariance error, at one angle and round the circle."""

import numpy as np

from eqyolo.explain.equivariance import ANGLES, MAX_SIDE, Equivariance, LayerErrors, is_too_large
from eqyolo.explain.layers import joined_names, network_of
from eqyolo.figures.blocks import Block, Legend
from eqyolo.figures.chart import Chart, Diagram, Node, Series, SeriesKind
from eqyolo.figures.colours import ERROR, ColourScale
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.request import ViewRequest

SCALE = ColourScale(ERROR, 0, 1)


def equivariance(request: ViewRequest) -> Sheet:
    """Draw the error of each layer on the network's diagram, and that of one layer against the angle."""
    measures = {side: Equivariance(subject) for side, subject in request.subjects.items()}
    now: dict[int, LayerErrors] = {}
    for side, measure in measures.items():
        now[side] = measure.at(request.angle)
        request.step(0, len(ANGLES), lambda: _sheet(request, now, [], {}))
    return request.sweep(
        ANGLES,
        lambda side, angle: measures[side].at(angle),
        lambda angles, results: _sheet(request, now, angles, results),
        periodic=True,
    )


def _diagrams(request: ViewRequest, now: dict[int, LayerErrors]) -> list[Block]:
    """Return one diagram for models that are wired alike, and otherwise one for each."""
    by_wiring: dict[tuple, list[int]] = {}
    for side in now:
        layers = network_of(request.subjects[side].model).layers.values()
        by_wiring.setdefault(tuple((layer.name, layer.stride, layer.inputs) for layer in layers), []).append(side)
    blocks = []
    for wiring, sides in by_wiring.items():
        rows = np.array([now[side].measured for side in sides]).T.tolist()
        nodes = [
            Node(name, stride, inputs, row, [SCALE.hex(each) for each in row])
            for (name, stride, inputs), row in zip(wiring, rows, strict=True)
        ]
        names = [request.names[side] for side in sides]
        title, diagram = f"At {request.angle:g}°: {' | '.join(names)}", Diagram(nodes, names, request.layer(sides[0]))
        blocks.append(Block(title, [diagram], legend=Legend.of(SCALE, "relative error")))
    return blocks


def _sheet(
    request: ViewRequest, now: dict[int, LayerErrors], angles: list[float], round_circle: dict[int, list[LayerErrors]]
) -> Sheet:
    own_layers = {side: list(network_of(request.subjects[side].model).layers) for side in now}
    layers = joined_names(own_layers.values())
    by_layer, by_angle, arrays = [], [], {}
    # A line through the quarter turns alone would hide the error between them.
    kind: SeriesKind = "line" if len(angles) == len(ANGLES) else "points"
    for side, own in own_layers.items():
        arrays[side] = {"layers": np.array(own)}
        for key, part, suffix in (("error", "measured", ""), ("floor", "floor", ", floor")):
            here = getattr(now[side], part)
            around = np.array([getattr(each, part) for each in round_circle.get(side, ())]).reshape(-1, len(own))
            name, chosen = request.names[side] + suffix, around[:, own.index(request.layer(side))]
            by_layer.append(
                Series(name, [layers.index(each) for each in own], here.tolist(), side, dashed=bool(suffix))
            )
            by_angle.append(Series(name, angles, chosen.tolist(), side, kind, dashed=bool(suffix)))
            arrays[side] |= {key: here, f"{key}_by_angle": around}
    angle, label, layer = request.angle, "relative error", request.layer(next(iter(now)))
    charts = [
        Chart(
            f"By layer, at {angle:g}°", by_layer, "", label, x_names=layers, x_means="layer", x_now=layers.index(layer)
        ),
        Chart(
            f"By angle, at {request.layer_title()}",
            by_angle,
            "angle",
            label,
            x_means="angle",
            x_now=angle % 360,
            x_unit="°",
        ),
    ]
    notice = (
        "Each layer, turned back, against itself at 0°: 0 is exact. The dashed floor is what resampling alone causes."
    )
    notice += " Turn the picture to see." * (angle % 360 == 0)
    is_part = any(map(is_too_large, request.subjects.values()))
    facts = [f"Measured over {MAX_SIDE}×{MAX_SIDE} of the model's pixels round the selection."] * is_part
    named = request.by_side(arrays) | {"layers": np.array(layers), "angles": np.array(angles)}
    blocks = [*_diagrams(request, now), Block("", charts[::-1])]
    return Sheet("Equivariance error", notice, blocks, named, facts, {"layers": (layer,)})
