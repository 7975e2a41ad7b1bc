"""Views of Eq-YOLO's orientations: the 8 channels, the strongest of them, and the filters behind them."""

import cv2
import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.explain.filters import eight_filters
from eqyolo.explain.names import LAYERS
from eqyolo.explain.orientation import Field, Orientations, orientations
from eqyolo.explain.subject import Subject
from eqyolo.figures.colours import CYCLIC, POSITIVE, Scale, colour_table
from eqyolo.figures.painting import SUBPIXEL_BITS, WHITE, Viewport
from eqyolo.figures.sheet import Block, Chart, Legend, Series, Sheet, Tile
from eqyolo.figures.views.naming import by_model
from eqyolo.figures.views.options import ViewOptions
from eqyolo.inference.observation import UNIT_VECTORS
from eqyolo.models.architecture import ORIENTATIONS
from eqyolo.progress import Progress

DEGREES = [45 * orientation for orientation in range(ORIENTATIONS)]
ARROWS_ACROSS = 20


def _equivariant(subjects: list[Subject]) -> tuple[int, Subject]:
    """Return the right-hand model, unless only the left one has orientations."""
    return max(enumerate(subjects), key=lambda pair: (pair[1].model.architecture.has_orientations, pair[0]))


def _shift_fact(result: Orientations) -> str:
    measured = result.expected_shift + (result.measured_shift - result.expected_shift + 4) % ORIENTATIONS - 4
    return (
        f"Expected shift {result.expected_shift:.2f} orientations, measured {measured:z.2f}. "
        f"Stabilised, the field differs from 0° by {result.error:.1%}."
    )


def _arrays(result: Orientations) -> dict[str, np.ndarray]:
    names = (
        "field",
        "raw",
        "stabilised",
        "upright",
        "rose",
        "upright_rose",
        "expected_shift",
        "measured_shift",
        "error",
    )
    return {name: np.asarray(getattr(result, name)) for name in names}


def channels(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    side, subject = _equivariant(subjects)
    result = orientations(subject, options.layer, options.field)
    upright, turned = Viewport.for_all([subject.turned(0), subject], 208, options.close_up)
    viewport, shown = (upright, result.stabilised) if options.stabilised else (turned, result.raw)
    scale = Scale(POSITIVE, float(result.upright.min()), float(result.upright.max()))
    reach = max(scale.high, -scale.low)
    signed = Scale.shared_by(np.array(reach), signed=True, root=False)

    def tiles(port: Viewport, field: Field, colours: Scale) -> list[Tile]:
        return [
            Tile(port.heat(channel, colours, smooth=True), f"{degrees}°")
            for degrees, channel in zip(DEGREES, field, strict=True)
        ]

    title = (
        f"{subject.model.name}, {options.layer}, field {result.field}: {'stabilised' if options.stabilised else 'raw'}"
    )
    difference = [Tile(tile.picture) for tile in tiles(upright, result.stabilised - result.upright, signed)]
    blocks = [
        Block(title, tiles(viewport, shown, scale), 4, side, legend=scale.legend("activation")),
        Block("Stabilised, less the same at 0°", difference, 8, legend=signed.legend("difference")),
    ]
    notice = (
        "Turned back and shifted back, an equivariant field stands still while the picture turns."
        if options.stabilised
        else "Turn the picture by 45°, and each pattern moves on to the next channel."
    )
    return Sheet(
        "The 8 orientation channels", notice, blocks, _arrays(result), [_shift_fact(result)], {"field": result.field}
    )


def _hues_and_arrows(viewport: Viewport, field: Field, most: float) -> Picture:
    """Hue and arrow give the strongest orientation; brightness and length, by how much it passes the mean."""
    fine = np.stack([viewport.sample(channel, smooth=True) for channel in field])
    strongest, strength = fine.argmax(axis=0), ((fine.max(axis=0) - fine.mean(axis=0)) / most).clip(0, 1)
    cover = np.sqrt(strength[..., None])
    picture = (
        colour_table(CYCLIC)[strongest * 256 // ORIENTATIONS] * cover + 90 * viewport.underlay() * (1 - cover)
    ).astype(np.uint8)
    step = viewport.size // ARROWS_ACROSS
    for row, col in np.argwhere(strength[step // 2 :: step, step // 2 :: step] > 0.15) * step + step // 2:
        half = UNIT_VECTORS[strongest[row, col]] * np.sqrt(strength[row, col]) * step / 2
        tail, tip = ((np.array([col, row]) + np.outer([-1, 1], half)) * 2**SUBPIXEL_BITS).astype(int).tolist()
        cv2.arrowedLine(picture, tail, tip, WHITE, 1, cv2.LINE_AA, SUBPIXEL_BITS, 0.4)
    return viewport.mark_cell(picture)


def strongest(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    side, subject = _equivariant(subjects)
    result = orientations(subject, options.layer, options.field)
    upright, turned = Viewport.for_all([subject.turned(0), subject], 440, options.close_up)
    most = max(float((result.upright.max(axis=0) - result.upright.mean(axis=0)).max()), 1e-9)
    angle = subject.canvas.angle
    tiles = [
        Tile(_hues_and_arrows(upright, result.upright, most), "at 0°"),
        Tile(_hues_and_arrows(turned, result.raw, most), f"at {angle:g}°"),
    ]
    degrees = [float(each) for each in DEGREES]
    roses = [
        Series(f"at {angle:g}°", degrees, result.rose.tolist(), side),
        Series(
            "expected: the rose at 0°, turned",
            [(each + angle) % 360 for each in degrees],
            result.upright_rose.tolist(),
            5,
            dashed=True,
        ),
    ]
    blocks = [
        Block(
            f"{subject.model.name}, {options.layer}, field {result.field}",
            tiles,
            2,
            side,
            legend=Legend(CYCLIC, "0°", "360°", "strongest orientation"),
        ),
        Block("", [Chart(f"The 8 channels under cell {subject.cell}", roses, polar=True)], 1),
    ]
    notice = "The arrows and the rose turn with the picture."
    return Sheet(
        "The strongest orientation", notice, blocks, _arrays(result), [_shift_fact(result)], {"field": result.field}
    )


def filters(subjects: list[Subject], options: ViewOptions, progress: Progress) -> Sheet:
    layer, field = options.layers[0] if options.layers else LAYERS[0], options.field or 0
    blocks, arrays = [], []
    for side, subject in enumerate(subjects):
        weights = eight_filters(subject.model, layer, field)
        scale = Scale.shared_by(weights, signed=True, root=False)
        in_colour = weights.shape[1] == 3
        pictures = (
            (127.5 + 127.5 * weights / (scale.high or 1)).transpose(0, 2, 3, 1).astype(np.uint8)
            if in_colour
            else scale.colours(weights[:, 0])
        )
        turned = subject.model.architecture.has_orientations
        captions = [
            f"{degrees}°" if turned else f"channel {ORIENTATIONS * field + index}"
            for index, degrees in enumerate(DEGREES)
        ]
        tiles = [
            Tile(picture.repeat(32, axis=0).repeat(32, axis=1), caption)
            for picture, caption in zip(pictures, captions, strict=True)
        ]
        title = f"{subject.model.name}, {layer}: {'one filter, in 8 turned copies' if turned else '8 separate filters'}"
        blocks.append(Block(title, tiles, 4, side, legend=None if in_colour else scale.legend("weight")))
        arrays.append({"filters": weights})
    notice = "Eq-YOLO learns a filter once and uses it at 8 angles. YOLOv8 must learn each one." + (
        " Mid grey is a weight of 0." if in_colour else ""
    )
    return Sheet(
        "Learnt filters", notice, blocks, by_model(subjects, arrays), chosen={"field": field, "layers": (layer,)}
    )
