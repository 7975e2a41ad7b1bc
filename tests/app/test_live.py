import re

import numpy as np
import pytest
from playwright.sync_api import expect
from running_app import settle, turn

from eqyolo.data.digits import ten_digits
from eqyolo.inference.detections import Cell

OPENING_PICTURE = ten_digits(0)[0]


def library_counts(shipped, angle, names=("digits-yolo", "digits-eq"), **settings):
    return [len(shipped(name).detect(OPENING_PICTURE, angle, **settings)) for name in names]


def tally(page, side):
    return {
        fate: int(count) for count, fate in re.findall(r"(\d+) ([a-z]+)", page.locator(".tally").nth(side).inner_text())
    }


def test_it_opens_on_a_result_and_one_click_shows_yolov8_lose_what_eq_yolo_keeps(page, shipped):
    assert settle(page, 0) == library_counts(shipped, 0)
    expect(page.locator(".figures").first).to_have_text(re.compile(r"3\.01 M parameters · \d+ ms"))
    upright = tally(page, 1)["found"]
    page.get_by_role("button", name="Turn it by 90°").click()
    assert settle(page, 90) == library_counts(shipped, 90)
    assert tally(page, 1) == {"found": upright, "kept": upright, "lost": 0, "relabelled": 0, "gained": 0}
    assert upright >= 9
    assert tally(page, 0)["kept"] <= 4


def test_the_slider_is_native_and_takes_keys_marks_and_typed_numbers(page, shipped):
    slider = page.get_by_label("Angle")
    assert [slider.get_attribute(name) for name in ("type", "min", "max")] == ["range", "0", "360"]
    for key, angle in (("ArrowRight", 1), ("Shift+ArrowRight", 16), ("PageUp", 61), ("End", 360), ("Home", 0)):
        slider.press(key)
        settle(page, angle)
    page.locator("#marks").get_by_text("135°").click()
    settle(page, 135)
    for typed, angle in (("22.5", 22.5), ("-90", 270)):
        page.get_by_label("Degrees", exact=True).fill(typed)
        assert settle(page, angle) == library_counts(shipped, angle)
        assert float(slider.input_value()) == angle


def test_play_turns_until_it_is_paused(page):
    page.get_by_label("Play").click()
    expect(page.locator(".panel").first).to_have_attribute("data-angle", re.compile(r"^[1-9]\d+$"))
    page.get_by_label("Pause").click()
    angle = page.get_by_label("Angle").input_value()
    page.wait_for_timeout(300)
    assert page.get_by_label("Angle").input_value() == angle
    settle(page, angle)


def test_both_panels_follow_a_drag_and_the_last_angle_wins(page, shipped):
    box = page.get_by_label("Angle").bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 11, middle)
    page.mouse.down()
    for share in (0.9, 0.2, 0.61):
        page.mouse.move(box["x"] + share * box["width"], middle, steps=25)
        angle = int(page.get_by_label("Angle").input_value())
        assert settle(page, angle) == library_counts(shipped, angle)  # while the button is still down
    page.mouse.up()
    assert settle(page, angle)


def test_the_picture_waits_for_its_boxes(page):
    held, canvas = [], page.locator(".stage canvas").first
    before = canvas.evaluate("canvas => canvas.toDataURL()")
    page.route("**/api/frame", lambda route: held.append(route))
    with page.expect_request("**/api/frame"):
        page.get_by_label("Angle").fill("70")
    page.wait_for_timeout(200)
    assert canvas.evaluate("canvas => canvas.toDataURL()") == before
    assert page.locator(".panel").first.get_attribute("data-angle") == "0"
    held[0].continue_()
    settle(page, 70)
    assert canvas.evaluate("canvas => canvas.toDataURL()") != before


def expect_counts(page, counts):
    for panel, count in zip(page.locator(".panel").all(), counts, strict=True):
        expect(panel).to_have_attribute("data-detections", str(count))


def test_thresholds_and_test_time_rotation_give_what_the_library_gives(page, shipped):
    turn(page, 120)
    page.get_by_label("Score above").fill("0.6")
    expect_counts(page, library_counts(shipped, 120, conf=0.6))
    page.get_by_label("Overlap up to").fill("0.95")
    expect_counts(page, library_counts(shipped, 120, conf=0.6, iou=0.95))
    page.goto(f"{page.url}#angle=120&conf=0.1&iou=0.5")
    page.get_by_label("Left test-time rotation").select_option("4")
    expect_counts(page, [library_counts(shipped, 120, conf=0.1, turns=4)[0], library_counts(shipped, 120, conf=0.1)[1]])


def test_the_augmented_yolov8_is_one_click_away(page):
    turn(page, 90)
    page.get_by_role("button", name="trained with rotation").click()
    page.wait_for_selector('.panel[data-model="digits-yolo-aug"]')
    assert tally(page, 0)["kept"] >= 7


def test_hovering_and_changing_the_grid_show_any_cell_with_no_request(page, shipped):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for side, name in enumerate(("digits-yolo", "digits-eq")):
        observation = shipped(name).observe(OPENING_PICTURE)
        expect(page.locator("#view h3").nth(side)).to_have_text(f"{name} looks 525 times")
        expect(page.locator("#view .fact").nth(side)).to_contain_text(
            f"{(observation.best_scores > 0.25).sum()} cells fire"
        )
        for stride in (8, 16, 32):
            page.locator(f'canvas[data-stride="{stride}"]').nth(side).hover(position={"x": 60, "y": 100})
            line = page.locator("#readout p").nth(side).inner_text()
            pattern = rf"cell {stride},(\d+),(\d+): class (\d), score (\S+), box (\d+)×(\d+) px"
            row, col, label, score, width, height = map(float, re.search(pattern, line).groups())
            index = observation.index(Cell(stride, int(row), int(col)))
            assert np.log(score) == pytest.approx(np.log(observation.best_scores[index]), abs=0.7)
            assert label == observation.scores[:, index].argmax()
            box = observation.boxes[index]
            assert [width, height] == pytest.approx(box[2:] - box[:2], abs=0.52)

    canvas, looks = page.locator(".stage canvas").first, set()
    for label, value in (("Grid", "8"), ("Grid", "32"), ("Boxes", "before"), ("Boxes", "after")):
        page.get_by_label(label, exact=True).select_option(value)
        looks.add(canvas.evaluate("canvas => canvas.toDataURL()"))
    assert len(looks) == 3
    assert not requests


def test_oriented_boxes_are_drawn_for_eq_yolo_and_explained_for_yolov8(page):
    canvas = page.locator(".stage canvas").nth(1)
    upright = canvas.evaluate("canvas => canvas.toDataURL()")
    page.get_by_label("Boxes", exact=True).select_option("oriented")
    assert canvas.evaluate("canvas => canvas.toDataURL()") != upright
    expect(page.locator(".stage p").first).to_contain_text("need Eq-YOLO's eight")


def test_two_visitors_get_their_own_answers_while_one_explains(visit, shipped):
    dragging, explaining = visit(), visit("#view=saliency&angle=30&left=digits-yolo-aug&right=digits-eq")
    for angle in range(5, 360, 50):
        assert turn(dragging, angle) == library_counts(shipped, angle)
    assert settle(explaining, 30) == library_counts(shipped, 30, ("digits-yolo-aug", "digits-eq"))
    strongest = next(iter(shipped("digits-eq").detect(OPENING_PICTURE)))
    expect(explaining.locator("#view h3").nth(1)).to_contain_text(f"digits-eq: class {strongest.label},")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_everything_fits_a_laptop_and_nothing_overflows_a_phone(visit, scheme):
    laptop, phone = visit(color_scheme=scheme), visit("#view=saliency", width=360, height=740, color_scheme=scheme)
    assert laptop.evaluate("document.documentElement.scrollHeight") == 900
    for selector in ("#angle", ".panel >> nth=0", ".panel >> nth=1", "#view .sheet"):
        expect(laptop.locator(selector)).to_be_in_viewport(ratio=1)
    phone.wait_for_selector("#view[data-view=saliency]")
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    expect(phone.locator("#angle")).to_be_in_viewport()
    red = int(re.search(r"\d+", laptop.evaluate("getComputedStyle(document.body).backgroundColor")).group())
    assert (red < 60) == (scheme == "dark")
