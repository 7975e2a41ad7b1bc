from dataclasses import replace

import numpy as np

import eqyolo
from eqyolo.figures.colours import Scale, colour_table


def test_class_names_stay_text_in_the_csv_and_the_png(shipped, digit_scene):
    names = tuple(f"=1+{digit} $\\nonsense$ <b>" for digit in range(10))  # as mathematics, this would not parse
    model = eqyolo.Model("odd", replace(shipped("digits-eq").checkpoint, class_names=names))
    sheet = eqyolo.look_inside(model, digit_scene.read(), "circle")
    assert sheet.png().startswith(b"\x89PNG")
    assert ",'=1+" in sheet.csv()
    assert ",=1+" not in sheet.csv()


def test_one_scale_serves_both_maps_and_zero_is_its_middle_or_its_start():
    faint, strong = np.array([0.0, 1.0]), np.array([-4.0, 2.0])
    signed, positive = (Scale.shared_by(faint, strong, signed=choice) for choice in (True, False))
    np.testing.assert_array_equal(signed.colours(np.array([-4.0, 0, 1, 4])), colour_table("berlin")[[0, 128, 191, 255]])
    np.testing.assert_array_equal(positive.colours(strong), colour_table("inferno")[[0, 255]])


def test_a_blank_map_takes_the_colour_of_zero():
    blank = np.zeros(1)
    np.testing.assert_array_equal(Scale.shared_by(blank, signed=True).colours(blank), colour_table("berlin")[[128]])
