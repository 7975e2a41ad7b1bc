import csv
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from running_app import choose, frames_of, open_view, ready, saved, settle, turn, wait_until

import eqyolo
from eqyolo.data.digits import ten_digits
from eqyolo.figures.views import draw
from eqyolo.figures.views.catalogue import VIEWS
from eqyolo_app.session import inspector

OVERPRINTED = """texts => {
    const boxes = texts.map(text => text.getBoundingClientRect());
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    return boxes.filter((box, index) => boxes.slice(0, index).some(other => overlap(box, other))).length;
}"""
# Gradio replaces a plot with each update, so this gives a place only once the same bar has stood for half a second.
BAR_OF = """layer => {
    const middle = element => (box => [box.x + box.width / 2, box.y + box.height / 2])(element.getBoundingClientRect());
    const row = [...document.querySelectorAll("#view .ytick")].find(tick => tick.textContent === layer);
    const gap = bar => Math.abs(middle(bar)[1] - middle(row)[1]);
    const [bar] = row ? [...document.querySelectorAll("#view .bars .point")].sort((a, b) => gap(a) - gap(b)) : [];
    return bar && performance.now() - (bar.seen ??= performance.now()) > 500 && middle(bar);
}"""


def plot(page, index=0):
    return page.locator("#view .plot .js-plotly-plot").nth(index)


def test_each_view_is_reached_by_clicks_and_fits_without_scrolling(visit):
    page = visit("#angle=45")
    for name, view in VIEWS.items():
        open_view(page, name)
        body = ready(page, name)
        expect(page.get_by_role("button", name="Run it again"), name).to_be_hidden()
        if view.has_charts:
            expect(plot(page).locator(".main-svg").first).to_be_visible()
        else:
            expect(body.locator("figure:visible").first).to_be_visible()
            expect(body.locator(".plot")).to_have_count(0)
        page.wait_for_function("view => view.scrollHeight <= view.clientHeight", arg=body.element_handle())


def test_a_click_on_a_detection_explains_it_and_the_selection_follows_the_turn(page, shipped):
    picture, labels = ten_digits(0)
    x1, y1, x2, y2 = labels.boxes[labels.classes == 3][0].tolist()
    canvas = page.locator(".stage canvas").nth(1)
    box = canvas.bounding_box()
    zoom = min(box["width"], box["height"]) / 134 / 2**0.5
    across, down = box["width"] / 2 + ((x1 + x2) / 2 - 67) * zoom, box["height"] / 2 + ((y1 + y2) / 2 - 67) * zoom
    canvas.click(position={"x": across, "y": down})
    for angle in (0, 90):
        turn(page, angle)
        three = next(found for found in shipped("digits-eq").detect(picture, angle) if found.label == "3")
        title = ready(page, "map", angle).locator("h3:visible").nth(1)
        expect(title).to_have_text(f"digits-eq: class 3, score {three.score:.2f}, cell {three.cell}")

    choose(page, "Output", "class")  # a class that was chosen for one object does not stick to the next
    choose(page, "Class", "5")
    expect(title).to_contain_text("class output: 5")
    page.locator(".found").nth(1).get_by_text(re.compile("^8")).click()
    expect(title).to_contain_text("class 8")
    expect(title).not_to_contain_text("output: 5")
    expect(page.get_by_label("Class", exact=True)).to_have_value("its best")


def test_a_clicked_cell_is_saved_with_the_librarys_numbers_in_every_format(page, shipped):
    page.locator('canvas[data-stride="16"]').first.click(position={"x": 70, "y": 90})
    cells = re.findall(r"cell (\d+),(\d+),(\d+)", ready(page, "map").inner_text())
    assert cells[0] == cells[1] and cells[0][0] == "16"
    assert Image.open(saved(page, "PNG")).width > 600
    assert saved(page, "PDF").read_bytes().startswith(b"%PDF")
    titled = saved(page, "SVG").read_text()
    page.get_by_label("Titles").uncheck()
    assert "<svg" in titled and len(saved(page, "SVG").read_text()) < len(titled)

    page.locator("#views").get_by_text("Sheet").click()
    ready(page, "saliency")
    choose(page, "Layer 1", "stem")
    expect(page.locator("#view")).to_contain_text("backbone.stem")
    arrays = np.load(saved(page, "NPZ"))
    options = eqyolo.ViewOptions(layers=("backbone.stem",))
    cell = eqyolo.Cell(*map(int, cells[0]))
    for key, values in eqyolo.look_inside(
        shipped("digits-eq"), ten_digits(0)[0], cell=cell, options=options
    ).arrays.items():
        np.testing.assert_allclose(arrays[f"right/{key}"], values, atol=1e-3 * np.abs(values).max())


def test_cost_is_saved_as_it_is_on_screen(visit):
    page = visit("#view=costs")
    ready(page, "costs")
    expect(plot(page).locator(".main-svg").first).to_be_visible()
    shown = plot(page).evaluate("plot => plot.data.filter(trace => trace.customdata).flatMap(trace => trace.y)")
    rows = list(csv.DictReader(io.StringIO(saved(page, "CSV").read_text("utf-8-sig"))))
    assert "ms" in rows[0]["chart"] or "ime" in rows[0]["chart"]
    assert [float(row["y"]) for row in rows if row["chart"] == rows[0]["chart"]] == pytest.approx(shown, rel=1e-4)


def test_360_degrees_sets_the_slider_follows_test_time_rotation_and_states_the_present_angle(visit, shipped, hold):
    page = visit("#view=circle")
    ready(page, "circle")
    area = plot(page).locator(".maindrag").bounding_box()
    page.mouse.click(area["x"] + area["width"] / 2, area["y"] + 0.2 * area["height"])
    settle(page, 90)
    strongest = next(iter(shipped("digits-eq").detect(ten_digits(0)[0])))
    expect(ready(page, "circle", 90)).to_contain_text(
        f"At 90°, digits-eq says {strongest.label} at {strongest.score:.2f}"
    )
    expect(plot(page).locator(".marker")).to_have_css("rotate", "0deg")

    def worst_angle():
        found = re.findall(r"lowest (\S+) at (\d+)°", ready(page, "circle").inner_text())
        return {angle for score, angle in found if score == min(found)[0]}

    # The button is pressed while the last object's plot is still on screen.
    first, gate = worst_angle(), hold(draw, "draw_view")
    page.locator(".found").nth(1).locator("button").nth(4).click()
    wait_until(page, gate)
    page.get_by_role("button", name="worst angle").click()
    page.wait_for_timeout(300)
    assert page.get_by_label("Angle", exact=True).input_value() == "90"
    gate.set()
    expect(page.get_by_label("Angle", exact=True)).not_to_have_value("90")
    assert page.get_by_label("Angle", exact=True).input_value() in worst_angle() != first

    turn(page, 90)
    one_pass = re.search(r"At 90°, digits-yolo.*", ready(page, "circle", 90).inner_text())[0]
    choose(page, "Left test-time rotation", "4 turns, best")
    expect(page.locator("#view")).not_to_contain_text(one_pass)


def test_the_diagram_picks_the_layer_and_no_field_outlives_its_layer(visit):
    page = visit("#view=equivariance&angle=90")
    ready(page, "equivariance")
    expect(plot(page).locator(".ytick")).to_have_count(16)
    assert plot(page).locator(".ytick text").evaluate_all(OVERPRINTED) == 0
    page.mouse.click(*page.wait_for_function(BAR_OF, arg="neck.out8").json_value(), delay=120)
    expect(page.get_by_label("Layer", exact=True)).to_have_value("neck.out8")
    page.locator("#views").get_by_text("8 channels").click()
    expect(ready(page, "channels")).to_contain_text("digits-eq, neck.out8, field")
    choose(page, "Field", "5")
    expect(page.locator("#view")).to_contain_text("field 5")

    page.get_by_role("button", name="Tour").click()  # its third step shows a layer with fewer fields
    for step, (angle, view) in enumerate(((90, "grids"), (0, "grids"), (90, "channels"), (0, "saliency")), start=1):
        expect(page.locator("#tour")).to_contain_text(f"{step} of 5")
        settle(page, angle)
        expect(ready(page, view).locator("figure:visible").first).to_be_visible()
        page.get_by_role("button", name="Next").click()
    page.wait_for_selector('.panel[data-model="aerial-eq"]')
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#tour")).to_be_hidden()
    page.goto(f"{page.url}#scene=digits:0&view=channels&layer=backbone.stem&field=70")
    expect(ready(page, "channels")).to_contain_text("backbone.stem, field")


def test_a_click_on_the_shift_chart_moves_the_picture_under_the_grid(visit):
    page = visit("#view=shift")
    last_frame = frames_of(page)
    ready(page, "shift")
    page.get_by_label("range slider for Shift the picture").fill("-8")
    page.wait_for_timeout(100)
    turn(page, 360), turn(page, 0)
    assert last_frame()["shift"] == -8
    before = last_frame()["sides"][1]["selected"]["cell"]
    ready(page, "shift", 0)
    area = plot(page).locator(".nsewdrag").bounding_box()
    page.mouse.click(area["x"] + 0.8 * area["width"], area["y"] + area["height"] - 3, delay=120)
    expect(page.get_by_label("number input for Shift the picture")).to_have_value(re.compile(r"^\d+$"))
    assert last_frame()["shift"] > 4
    assert last_frame()["sides"][1]["selected"]["cell"] != before


def test_a_view_can_be_cancelled_is_retried_after_a_failure_and_follows_play_after_a_slow_reply(
    visit, hold, monkeypatch
):
    page, original, failures = visit(), draw.draw_view, [MemoryError()]

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return original(*arguments)

    monkeypatch.setattr(draw, "draw_view", flaky)
    open_view(page, "map")
    expect(ready(page, "map")).to_contain_text("Something went wrong (MemoryError)")
    page.get_by_role("button", name="Run it again").click()
    expect(page.locator("#view figure:visible").first).to_be_visible()

    gate = hold(inspector.Job, "progress")
    open_view(page, "deletion")
    expect(page.locator("#view-progress")).to_be_visible()
    page.locator("#view-progress").get_by_role("button", name="Cancel").click()
    page.wait_for_timeout(500)
    gate.set()
    expect(page.locator("#view")).to_contain_text("Cancelled")
    expect(page.locator("#view-progress")).to_be_hidden()

    open_view(page, "map")
    ready(page, "map")
    slow = hold(draw, "draw_view")
    page.get_by_label("Play").click()
    wait_until(page, slow)
    page.wait_for_timeout(600)
    slow.set()
    stamp = page.locator("#view [data-view=map]")
    for _ in range(3):
        expect(stamp).not_to_have_attribute("data-angle", stamp.get_attribute("data-angle"))
    expect(page.get_by_label("Pause")).to_be_visible()


def test_a_save_outlasts_the_slider_and_a_change_of_view(visit):
    page = visit("#view=map")
    with page.expect_download() as download:
        page.get_by_role("button", name="Full turn").click()
        turn(page, 10)
        page.get_by_role("tab", name="Confidence").click()
    assert Image.open(download.value.path()).n_frames == 72


def test_a_link_restores_scene_models_angle_and_selection_and_a_damaged_one_still_opens(page, visit):
    page.get_by_role("button", name="Digits", exact=True).click()
    choose(page, "Left model", "digits-eq-aug")
    page.wait_for_selector('.panel[data-model="digits-eq-aug"]')
    counts = turn(page, 123)
    page.locator(".found").nth(1).locator("button").nth(3).click()
    titles = ready(page, "map").locator("h3:visible").all_inner_texts()
    page.get_by_role("button", name="Copy link").click()
    page.wait_for_url("**#*")
    assert "scene=digits:1" in page.url

    restored = visit(page.url[page.url.index("#") :])
    assert settle(restored, 123) == counts
    assert ready(restored, "map").locator("h3:visible").all_inner_texts() == titles

    damaged = visit("#scene=nowhere&left=<b>&angle=x&view=none&object=1,2")
    assert min(settle(damaged, 0)) > 0
    expect(damaged.locator(".toast-body").first).to_contain_text("does not have")
