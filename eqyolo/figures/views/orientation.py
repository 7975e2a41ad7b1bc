"""Views of Eq-YOLO's orientations: the 8 channels, the strongest of them, and the filters behind them."""

from dataclasses import fields

import cv2
import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.explain.filters import eight_filters
from eqyolo.explain.orientation import Field, Orientations, orientations
from eqyolo.figures.blocks import Block, Legend, Thumbnail
from eqyolo.figures.chart import Chart, Series
from eqyolo.figures.colours import CYCLIC, NEUTRAL, POSITIVE, ColourScale, colour_table
from eqyolo.figures.painting import SUBPIXEL_BITS, WHITE, Viewport
from eqyolo.figures.sheet import Sheet
from eqyolo.figures.views.request import ViewRequest
from eqyolo.inference.observation import UNIT_VECTORS
from eqyolo.models.architecture import ORIENTATIONS

DEGREES = [45 * orientation for orientation in range(ORIENTATIONS)]
ARROWS_ACROSS = 20


def _field_of(request: ViewRequest, size: int) -> tuple[int, Orientations, Viewport, Viewport]:
    """Return the rightmost side that has orientations, its field, and viewports at 0° and at the present angle."""
    side = max(request.subjects)
    subject = request.subjects[side]
    result = orientations(subject, request.layer(side), request.options.field)
    upright, turned = Viewport.for_all({0: subject.turned(0), 1: subject}, size, request.options.close_up).values()
    return side, result, upright, turned


def _sheet(title: str, notice: str, blocks: list[Block], result: Orientations, layer: str) -> Sheet:
    nearest = result.expected_shift + (result.measured_shift - result.expected_shift + 4) % ORIENTATIONS - 4
    fact = (
        f"Expected shift {result.expected_shift:.2f} orientations, measured {nearest:z.2f}. "
        f"Stabilised, the field differs from 0° by {result.error:.1%}."
    )
    arrays = {each.name: np.asarray(getattr(result, each.name)) for each in fields(result)}
    return Sheet(title, notice, blocks, arrays, [fact], {"field": result.field, "layers": (layer,)})


def channels(request: ViewRequest) -> Sheet:
    """Draw one field's 8 channels, raw or stabilised, and their difference from 0°."""
    side, result, upright, turned = _field_of(request, 208)
    layer, stabilised = request.layer(side), request.options.stabilised
    viewport, shown = (upright, result.stabilised) if stabilised else (turned, result.raw)
    scale = ColourScale(POSITIVE, float(result.upright.min()), float(result.upright.max()))
    signed = ColourScale.symmetric(max(scale.high, -scale.low))
    thumbnails = [
        Thumbnail(viewport.heat(channel, scale, smooth=True), f"{degrees}°")
        for degrees, channel in zip(DEGREES, shown, strict=True)
    ]
    differences = [Thumbnail(upright.heat(each, signed, smooth=True)) for each in result.stabilised - result.upright]
    title = f"{request.names[side]}, {layer}, field {result.field}: {'stabilised' if stabilised else 'raw'}"
    blocks = [
        Block(title, thumbnails, 4, side, legend=Legend.of(scale, "activation")),
        Block("Stabilised, less the same at 0°", differences, 8, legend=Legend.of(signed, "difference")),
    ]
    notice = (
        "Turned back and shifted back, an equivariant field stands still while the picture turns."
        if stabilised
        else "Turn the picture by 45°, and each pattern moves on to the next channel."
    )
    return _sheet("The 8 orientation channels", notice, blocks, result, layer)


def _hues_and_arrows(viewport: Viewport, field: Field, most: float) -> Picture:
    """Hue and arrow give the strongest orientation; brightness and length, by how much it passes the mean."""
    fine = np.stack([viewport.sample(channel, smooth=True) for channel in field])
    strongest, strength = fine.argmax(axis=0), ((fine.max(axis=0) - fine.mean(axis=0)) / most).clip(0, 1)
    cover, hues = np.sqrt(strength[..., None]), colour_table(CYCLIC)[strongest * 256 // ORIENTATIONS]
    picture = (hues * cover + 90 * viewport.underlay() * (1 - cover)).astype(np.uint8)
    step = viewport.size // ARROWS_ACROSS
    for row, col in np.argwhere(strength[step // 2 :: step, step // 2 :: step] > 0.15) * step + step // 2:
        half = UNIT_VECTORS[strongest[row, col]] * np.sqrt(strength[row, col]) * step / 2
        tail, tip = ((np.array([col, row]) + np.outer([-1, 1], half)) * 2**SUBPIXEL_BITS).astype(int).tolist()
        cv2.arrowedLine(picture, tail, tip, WHITE, 1, cv2.LINE_AA, SUBPIXEL_BITS, 0.4)
    return viewport.mark_cell(picture)


def strongest(request: ViewRequest) -> Sheet:
    """Draw a field's strongest orientation as hues and arrows, and its 8 channels under the cell as a rose."""
    side, result, upright, turned = _field_of(request, 440)
    layer, angle = request.layer(side), request.angle
    most = max(float((result.upright.max(axis=0) - result.upright.mean(axis=0)).max()), 1e-9)
    thumbnails = [
        Thumbnail(_hues_and_arrows(upright, result.upright, most), "at 0°"),
        Thumbnail(_hues_and_arrows(turned, result.raw, most), f"at {angle:g}°"),
    ]
    expected = [(each + angle) % 360 for each in DEGREES]
    roses = [
        Series(f"at {angle:g}°", DEGREES, result.rose.tolist(), side, "line+points"),
        Series("expected: the rose at 0°, turned", expected, result.upright_rose.tolist(), NEUTRAL, dashed=True),
    ]
    legend = Legend(CYCLIC, "0°", "360°", "strongest orientation")
    blocks = [
        Block(f"{request.names[side]}, {layer}, field {result.field}", thumbnails, 2, side, legend=legend),
        Block("", [Chart(f"The 8 channels under cell {turned.subject.cell}", roses, polar=True)]),
    ]
    return _sheet("The strongest orientation", "The arrows and the rose turn with the picture.", blocks, result, layer)


def filters(request: ViewRequest) -> Sheet:
    """Draw 8 filters of each model: an Eq-YOLO's are turned copies of one."""
    field, blocks, arrays = request.options.field or 0, [], {}
    for side, subject in request.subjects.items():
        layer, turned = request.layer(side), subject.model.has_orientations
        weights = eight_filters(subject.model, layer, field)
        scale, in_colour = ColourScale.symmetric(float(np.abs(weights).max()) or 1), weights.shape[1] == 3
        if in_colour:
            pictures = (127.5 + 127.5 * weights / scale.high).transpose(0, 2, 3, 1).astype(np.uint8)
        else:
            pictures = scale.colours(weights[:, 0])
        thumbnails = [
            Thumbnail(
                picture.repeat(32, axis=0).repeat(32, axis=1),
                f"{DEGREES[index]}°" if turned else f"channel {ORIENTATIONS * field + index}",
            )
            for index, picture in enumerate(pictures)
        ]
        title = f"{request.names[side]}, {layer}: {'one filter, in 8 turned copies' if turned else 'separate filters'}"
        blocks.append(Block(title, thumbnails, 4, side, legend=None if in_colour else Legend.of(scale, "weight")))
        arrays[side] = {"filters": weights}
    notice = "Eq-YOLO learns a filter once and uses it at 8 angles. An ordinary network must learn each one."
    notice += " Mid grey is a weight of 0." * in_colour
    return Sheet("Learnt filters", notice, blocks, request.by_side(arrays), chosen={"field": field, "layers": (layer,)})
