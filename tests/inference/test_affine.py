import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from eqyolo.inference.affine import inverse, transform, turned_size, turning, turning_between
from eqyolo.inference.canvas import Canvas, Resized

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
sizes = st.tuples(st.integers(1, 20_000), st.integers(1, 20_000))
angles = st.sampled_from(range(-360, 361, 45)) | st.floats(-720, 720)


def corners_of(size):
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size


@seeded
@given(sizes, angles)
def test_a_turn_is_undone_by_its_inverse_and_fills_the_turned_size(size, angle):
    turned = transform(turning(size, angle), corners_of(size))
    np.testing.assert_allclose(transform(inverse(turning(size, angle)), turned), corners_of(size), atol=1e-6)
    margins = np.concatenate([turned.min(axis=0), turned_size(size, angle) - turned.max(axis=0)])
    assert (margins > -1e-5).all() and (margins < 0.5 + 1e-5).all()


@seeded
@given(sizes, angles, angles)
def test_turns_compose(size, first, second):
    there = turning_between(size, first, second)
    np.testing.assert_allclose(there @ turning(size, first), turning(size, second), atol=1e-6)
    np.testing.assert_allclose(inverse(there), turning_between(size, second, first), atol=1e-6)


@seeded
@given(sizes, sizes, angles, angles, st.sampled_from([1, 32, 64]), st.booleans())
def test_a_canvas_holds_its_picture_and_its_maps_undo_each_other(
    size, resized_size, angle, other, lattice, letterboxed
):
    pixels = np.broadcast_to(np.uint8(0), (*resized_size[::-1], 3))
    resized = Resized(pixels, size, 1, 0, letterboxed, lattice)
    canvas, turned = Canvas(resized, angle), Canvas(resized, other)
    assert not np.any(np.array(canvas.size) % lattice)
    assert (canvas.outline > -1e-5).all() and (canvas.outline < np.array(canvas.size) + 1e-5).all()
    np.testing.assert_allclose(transform(canvas.to_picture, canvas.outline), corners_of(size), atol=1e-2)
    np.testing.assert_allclose(transform(canvas.map_to(turned), canvas.outline), turned.outline, atol=1e-2)
