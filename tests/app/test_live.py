import re

import numpy as np
import pytest
from playwright.sync_api import expect
from running_app import choose, frames_of, is_frame, launched, ready, settle, turn

import eqyolo
from eqyolo.data.digits import ten_digits
from eqyolo.inference.detections import Cell

OPENING_PICTURE = ten_digits(0)[0]
PIXELS = "canvas => canvas.toDataURL()"
# Notes what the last drawing on each canvas outlined, and where it put its tags.
SPY = """
const pen = CanvasRenderingContext2D.prototype;
for (const [name, note] of Object.entries({
  reset() { this.canvas.drawn = { outlines: [], tags: [] }; },
  beginPath() { this.points = []; },
  lineTo(...point) { this.points?.push(point); },
  closePath() { this.canvas.drawn?.outlines.push(this.points); },
  roundRect(x, y, width, height) { this.canvas.drawn?.tags.push([x, y, x + width, y + height]); },
})) {
  const original = pen[name];
  pen[name] = function (...values) { note.apply(this, values); return original.apply(this, values); };
}"""


def library_counts(shipped, angle, names=("digits-yolo", "digits-eq"), **settings):
    return [len(shipped(name).detect(OPENING_PICTURE, angle, **settings)) for name in names]


def tally(page, side):
    text = page.locator(".tally").nth(side).inner_text()
    return {change: int(count) for count, change in re.findall(r"(\d+) ([a-z]+)", text)}


def expect_counts(page, counts):
    for panel, count in zip(page.locator(".panel").all(), counts, strict=True):
        expect(panel).to_have_attribute("data-detections", str(count))


def test_it_opens_on_a_result_and_one_click_shows_yolov8_lose_what_eq_yolo_keeps(page, shipped):
    assert settle(page, 0) == library_counts(shipped, 0)
    expect(page.locator(".figures").first).to_have_text(re.compile(r"\d\.\d\d M parameters · \d+ ms"))
    for title in ("Roto-translation Equivariant YOLO for Aerial Images", "You Only Look 10647 Times"):
        expect(page.get_by_role("link", name=title)).to_be_visible()
    upright = tally(page, 1)["found"]
    page.get_by_role("button", name="Turn it by 90°").click()
    assert settle(page, 90) == library_counts(shipped, 90)
    assert tally(page, 1) == {"found": upright, "kept": upright, "lost": 0, "relabelled": 0, "gained": 0}
    assert upright >= 9
    assert tally(page, 0)["kept"] <= 4

    page.get_by_role("button", name="trained with rotation").click()
    page.wait_for_selector('.panel[data-model="digits-yolo-aug"]')
    assert tally(page, 0)["kept"] >= 7


def test_the_slider_is_the_first_tab_stop_and_takes_keys_marks_numbers_drags_and_play(page, shipped):
    slider = page.get_by_label("Angle")
    assert [slider.get_attribute(name) for name in ("type", "min", "max")] == ["range", "0", "360"]
    page.keyboard.press("Tab")
    expect(slider).to_be_focused()
    for key, angle in (("ArrowRight", 1), ("Shift+ArrowRight", 16), ("PageUp", 61), ("End", 360), ("Home", 0)):
        page.keyboard.press(key)
        settle(page, angle)
    page.locator("#marks").get_by_text("135°").click()
    settle(page, 135)
    for typed, angle in (("22.5", 22.5), ("-90", 270)):
        page.get_by_label("Degrees", exact=True).fill(typed)
        assert settle(page, angle) == library_counts(shipped, angle)
        assert float(slider.input_value()) == angle

    box = slider.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + 11, middle)
    page.mouse.down()
    for share in (0.9, 0.2, 0.61):
        page.mouse.move(box["x"] + share * box["width"], middle, steps=12)
        angle = int(slider.input_value())
        assert settle(page, angle) == library_counts(shipped, angle)  # while the button is still down
    page.mouse.up()

    page.get_by_label("Play").click()
    expect(page.locator(".panel").first).not_to_have_attribute("data-angle", str(angle))
    page.get_by_label("Pause").click()
    paused = slider.input_value()
    page.wait_for_timeout(300)
    assert slider.input_value() == paused
    settle(page, paused)


def test_the_picture_waits_for_its_boxes(page):
    held, canvas = [], page.locator(".stage canvas").first
    expect(page.get_by_label("Left model")).to_have_value("digits-yolo")
    before = canvas.evaluate(PIXELS)
    page.route("**/component_server/", lambda route: held.append(route))
    with page.expect_request(is_frame):
        page.get_by_label("Angle").fill("70")
    page.wait_for_timeout(200)
    assert canvas.evaluate(PIXELS) == before
    assert page.locator(".panel").first.get_attribute("data-angle") == "0"
    held[0].continue_()
    settle(page, 70)
    assert canvas.evaluate(PIXELS) != before


def test_thresholds_and_test_time_rotation_give_what_the_library_gives(page, shipped):
    turn(page, 120)
    page.get_by_label("number input for Score above").fill("0.6")
    expect_counts(page, library_counts(shipped, 120, conf=0.6))
    page.get_by_label("range slider for Overlap up to").fill("0.95")
    expect_counts(page, library_counts(shipped, 120, conf=0.6, iou=0.95))
    page.goto(f"{page.url}#angle=120&conf=0.1&turns=1,4max")
    expect(page.get_by_label("Right test-time rotation")).to_have_value("4 turns, best")
    choose(page, "Left test-time rotation", "4 turns, mean")
    left, right = (library_counts(shipped, 120, conf=0.1, turns=4, merge=merge) for merge in ("mean", "max"))
    expect_counts(page, [left[0], right[1]])

    page.goto(f"{page.url}#conf=1")  # the models know these digits, so their training is not to blame
    best = next(iter(shipped("digits-eq").detect(OPENING_PICTURE)))
    expect(page.locator(".stage p").nth(1)).to_contain_text(f"above 1.00. The best is {best.label} at {best.score:.2f}")


def test_hovering_shows_any_cell_with_no_request_and_the_menus_change_what_is_drawn(page, shipped):
    requests, last_frame = [], frames_of(page)
    page.on("request", lambda request: "component_server" in request.url and requests.append(request.url))
    for side, name in enumerate(("digits-yolo", "digits-eq")):
        observation, section = shipped(name).observe(OPENING_PICTURE), page.locator("#grids section").nth(side)
        expect(section).to_contain_text(f"{name} looks {len(observation.cells):,} times")
        expect(section).to_contain_text(f"{(observation.best_scores > 0.25).sum()} cells fire")
        for stride in observation.strides:
            section.locator(f'canvas[data-stride="{stride}"]').hover(position={"x": 60, "y": 70})
            line = page.locator("#readout p").nth(side).inner_text()
            pattern = rf"cell {stride},(\d+),(\d+): class (\d), score (\S+), box (-?\d+)×(-?\d+) px"
            row, col, label, score, width, height = map(float, re.search(pattern, line).groups())
            index = observation.index(Cell(stride, int(row), int(col)))
            assert np.log(score) == pytest.approx(np.log(observation.best_scores[index]), abs=0.7)
            assert label == observation.scores[:, index].argmax()
            box = observation.boxes[index]
            assert [width, height] == pytest.approx(box[2:] - box[:2], abs=0.55)
    assert not requests

    canvas = page.locator(".stage canvas").nth(1)
    for label, option in (("Grid", "stride 8"), ("Grid", "stride 32"), ("Boxes", "before NMS"), ("Boxes", "oriented")):
        before = canvas.evaluate(PIXELS)
        choose(page, label, option)
        page.wait_for_function("([canvas, old]) => canvas.toDataURL() !== old", arg=[canvas.element_handle(), before])
    expect(page.locator(".stage p").first).to_contain_text("gives only upright boxes")
    assert all(each["octagon"] for each in last_frame()["sides"][1]["objects"])


def test_no_tag_covers_a_neighbouring_car(visit):
    places = np.array([(40 + 12 * col, 40 + 20 * row) for row in range(3) for col in range(4)])  # a full car park
    cars = np.hstack([places, places + np.array([10, 18])]).astype(float), np.full(12, 0.9), np.zeros(12, int)
    with launched(eqyolo.wrap(lambda picture: cars, class_names=["car"], name="park")) as app:
        page = visit("#scene=digits:0", at=app.address, script=SPY)
        drawn = page.locator(".stage canvas").first.evaluate("canvas => canvas.drawn")
    boxes = np.array([[*np.min(points, axis=0), *np.max(points, axis=0)] for points in drawn["outlines"]])
    assert len(boxes) == 12 and 2 <= len(drawn["tags"]) < 12
    for tag in np.array(drawn["tags"]):
        shared = np.minimum(boxes[:, 2:], tag[2:]) - np.maximum(boxes[:, :2], tag[:2])
        assert shared.min(axis=1).max() <= 1.01


def test_grad_cam_lies_over_both_panels_and_follows_the_pointer(page):
    canvases, asked = page.locator(".stage canvas").all(), []
    plain = [canvas.evaluate(PIXELS) for canvas in canvases]
    last_frame = frames_of(page)
    page.locator("#settings").get_by_label("Grad-CAM").check()
    for canvas, before in zip(canvases, plain, strict=True):
        page.wait_for_function("([canvas, old]) => canvas.toDataURL() !== old", arg=[canvas.element_handle(), before])
    assert all(side["heat"] for side in last_frame()["sides"])
    for x in (150, 250):
        with page.expect_response(lambda reply: '"grad_cam"' in (reply.request.post_data or "")) as reply:
            canvases[0].hover(position={"x": x, "y": 220})
        asked.append([overlay["image"] for overlay in reply.value.json()["overlays"]])
    assert len({*asked[0], *asked[1]}) == 4
    expect(page.locator("#grids")).to_be_visible()  # pointing selects nothing


@pytest.mark.parametrize(("width", "height", "scheme"), [(1440, 900, "light"), (1366, 650, "dark")])
def test_everything_fits_a_laptop(visit, width, height, scheme):
    page = visit(width=width, height=height, color_scheme=scheme)
    for selector in ("#angle", ".panel >> nth=0", ".panel >> nth=1", "#settings", "#grids", "#save"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.999)
    assert page.evaluate("document.documentElement.scrollHeight") == height
    red = int(
        re.search(r"\d+", page.locator("#settings").evaluate("card => getComputedStyle(card).backgroundColor"))[0]
    )
    assert (red < 60) == (scheme == "dark")


def test_nothing_overflows_a_phone(visit):
    page = visit("#view=saliency", width=360, height=740)
    ready(page, "saliency")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#angle")).to_be_in_viewport()
