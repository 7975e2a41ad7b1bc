"""The 8 orientation channels of Eq-YOLO's fields."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from eqyolo.errors import EqyoloError
from eqyolo.explain.activations import Features, activation, orientation_shift, relative_error
from eqyolo.explain.layers import layer_of, network_of
from eqyolo.explain.resampling import on_picture, resample
from eqyolo.explain.subject import Subject
from eqyolo.models.architecture import ORIENTATIONS

SHIFT_RESOLUTION = 100  # parts of one orientation

Field = Float[np.ndarray, "8 row col"]


@dataclass(frozen=True, eq=False)
class Orientations:
    """One field at an angle, beside itself at 0°.

    Attributes:
        field: Its number in the layer.
        raw: On the turned picture's grid.
        stabilised: `raw` turned back and shifted back, on the upright picture's grid.
        upright: The field at 0°.
        rose: The mean of each orientation under the selected cell.
        upright_rose: The same at 0°.
        expected_shift: The angle in orientations, from 0 to 8.
        measured_shift: The shift along the orientations that fits best.
        error: The relative error between `stabilised` and `upright`.
    """

    field: int
    raw: Field
    stabilised: Field
    upright: Field
    rose: Float[np.ndarray, " 8"]
    upright_rose: Float[np.ndarray, " 8"]
    expected_shift: float
    measured_shift: float
    error: float


def as_fields(features: Features) -> Float[np.ndarray, "field 8 row col"]:
    """Group a layer's channels into fields."""
    return features.reshape(-1, ORIENTATIONS, *features.shape[1:])


def check_field(field: int, count: int, layer: str) -> None:
    """Refuse a field that a layer with `count` fields does not have."""
    if not 0 <= field < count:
        raise EqyoloError(f"There is no field {field} in {layer}. Its fields are 0 to {count - 1}.")


def orientations(subject: Subject, layer: str, field: int | None = None) -> Orientations:
    """Compare one field of a layer with itself at 0°; by default the field that varies most over the picture at 0°."""
    if not subject.model.has_orientations:
        raise EqyoloError(f"{subject.model.name} has no orientations: its channels do not turn together.")
    upright = subject.turned(0)
    now, before = activation(subject, layer), activation(upright, layer)
    mask = on_picture(upright, layer_of(network_of(subject.model), layer).stride, subject)
    if field is None:
        field = int(as_fields(before)[..., mask].var(axis=-1).mean(axis=1).argmax())
    check_field(field, len(now) // ORIENTATIONS, layer)
    raw, reference = np.ascontiguousarray(as_fields(now)[field]), as_fields(before)[field]
    turned_back = resample(raw, subject, upright)
    stabilised = np.einsum("ij,jhw->ihw", orientation_shift(-subject.canvas.angle), turned_back)

    centre = np.array(subject.cell.centre)
    centre_at_zero = subject.canvas.map_to(upright.canvas)[:2] @ (*centre, 1)
    return Orientations(
        field,
        raw,
        stabilised,
        reference,
        _rose(raw, subject, centre),
        _rose(reference, upright, centre_at_zero),
        subject.canvas.angle % 360 / 360 * ORIENTATIONS,
        measured_shift(turned_back[:, mask], reference[:, mask]),
        relative_error(stabilised[:, mask], reference[:, mask]),
    )


def _rose(field: Field, subject: Subject, point: np.ndarray) -> Float[np.ndarray, " 8"]:
    """Average each orientation over a cell-sized square round a point of the canvas."""
    stride = subject.window.size[0] // field.shape[-1]
    reach = max(subject.cell.stride, stride)
    x, y = point - (subject.window.left, subject.window.top)
    rows, cols = (
        np.clip(1 - np.abs((np.arange(count) + 0.5) * stride - at) / reach, 1e-9, None)
        for count, at in zip(field.shape[1:], (y, x), strict=True)
    )
    return rows @ field @ cols / (rows.sum() * cols.sum())


def measured_shift(turned_back: Float[np.ndarray, "8 cell"], upright: Float[np.ndarray, "8 cell"]) -> float:
    """Return the shift along the orientations that aligns the two best: the peak of their circular correlation."""
    spectrum = (np.fft.rfft(turned_back, axis=0) * np.fft.rfft(upright, axis=0).conj()).sum(axis=1)
    spectrum[-1] /= 2  # the highest frequency has no mirror twin until the spectrum is padded
    return float(np.fft.irfft(spectrum, ORIENTATIONS * SHIFT_RESOLUTION).argmax() / SHIFT_RESOLUTION)
