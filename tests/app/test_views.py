import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from running_app import settle, turn

import eqyolo
from eqyolo.data.digits import ten_digits
from eqyolo.explain.names import VIEW_NAMES

# group, title, tiles, charts
VIEWS = {
    "grids": ("Confidence", "Grids", 6, 0),
    "shift": ("Confidence", "Shift", 0, 2),
    "channels": ("Orientation", "8 channels", 16, 0),
    "strongest": ("Orientation", "Strongest", 2, 1),
    "filters": ("Orientation", "Filters", 16, 0),
    "equivariance": ("Orientation", "Error by layer", 0, 2),
    "map": ("Grad-CAM", "Map", 4, 0),
    "saliency": ("Grad-CAM", "Sheet", 48, 0),
    "average": ("Grad-CAM", "Average", 48, 0),
    "deletion": ("Grad-CAM", "Deletion", 0, 1),
    "randomisation": ("Grad-CAM", "Scrambled", 8, 0),
    "consistency": ("Grad-CAM", "Turned back", 6, 0),
    "circle": ("360°", None, 0, 3),
    "costs": ("Cost", None, 0, 3),
}


def ready(page, view):
    page.wait_for_selector(f"#view[data-view={view}]:not(.stale)")
    return page.locator("#view")


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path()


@pytest.mark.parametrize("view", VIEW_NAMES)
def test_each_view_is_reached_by_clicks_and_fits_without_scrolling(visit, view):
    group, title, tiles, charts = VIEWS[view]
    page = visit("#angle=45")
    page.locator("#groups").get_by_text(group).click()
    if title:
        page.locator("#views").get_by_text(title, exact=True).click()
    body = ready(page, view)
    assert (body.locator("figure").count(), body.locator(".chart").count()) == (tiles, charts), body.inner_text()
    assert body.locator("path[d*=NaN]").count() == 0
    assert body.evaluate("box => box.scrollHeight - box.clientHeight") == 0


def test_a_click_on_a_detection_explains_it_and_the_selection_follows_the_turn(page, shipped):
    picture, labels = ten_digits(0)
    x1, y1, x2, y2 = labels.boxes[labels.classes == 3][0]
    canvas = page.locator(".stage canvas").nth(1)
    box = canvas.bounding_box()
    zoom = min(box["width"], box["height"]) / np.hypot(134, 134)
    canvas.click(
        position={
            "x": float(box["width"] / 2 + ((x1 + x2) / 2 - 67) * zoom),
            "y": float(box["height"] / 2 + ((y1 + y2) / 2 - 67) * zoom),
        }
    )
    expect(ready(page, "map").locator("h3").first).to_contain_text("digits-yolo: class 3")
    for angle in (0, 90):
        turn(page, angle)
        page.wait_for_selector(f'#view[data-view-angle="{angle}"]:not(.stale)')
        three = next(found for found in shipped("digits-eq").detect(picture, angle) if found.label == "3")
        expect(page.locator("#view h3").nth(1)).to_have_text(
            f"digits-eq: class 3, score {three.score:.2f}, cell {three.cell}"
        )


def test_a_clicked_cell_is_saved_with_the_librarys_numbers(page, shipped):
    page.locator('canvas[data-stride="16"]').first.click(position={"x": 70, "y": 90})
    cells = re.findall(r"cell (\d+),(\d+),(\d+)", ready(page, "map").inner_text())
    assert cells[0] == cells[1] and cells[0][0] == "16"
    page.locator("#views").get_by_text("Sheet").click()
    ready(page, "saliency")
    page.get_by_label("Layer 1").select_option("backbone.stem")
    ready(page, "saliency").get_by_text("stem").first.wait_for()

    arrays = np.load(saved(page, "NPZ"))
    options = eqyolo.ViewOptions(layers=("backbone.stem",))
    expected = eqyolo.look_inside(
        shipped("digits-eq"), ten_digits(0)[0], cell=eqyolo.Cell(*map(int, cells[0])), options=options
    )
    for key, values in expected.arrays.items():
        np.testing.assert_allclose(arrays[f"right/{key}"], values, atol=1e-3 * np.abs(values).max())
    assert Image.open(saved(page, "PNG")).width > 1000


def test_the_polar_plot_sets_the_slider_and_knows_the_worst_angle(visit):
    page = visit("#view=circle")
    plot = ready(page, "circle").locator("svg").first
    plot.click(position={"x": plot.bounding_box()["width"] / 2, "y": 40})
    settle(page, 90)
    worst = re.search(r"digits-yolo: lowest \S+ at (\d+)°", page.locator("#view").inner_text()).group(1)
    page.get_by_role("button", name="worst angle").click()
    settle(page, worst)
    assert saved(page, "CSV").read_text("utf-8-sig").startswith("chart,series,x,y")
    assert Image.open(saved(page, "Full turn")).n_frames == 72


def test_the_diagram_picks_the_layer_for_other_views(visit):
    page = visit("#view=equivariance&angle=90")
    node = ready(page, "equivariance").get_by_role("button", name="neck.out8")
    assert node.locator("text").nth(1).text_content() == "0.00" != node.locator("text").first.text_content()
    node.click()
    page.locator("#views").get_by_text("8 channels").click()
    expect(ready(page, "channels")).to_contain_text("digits-eq, neck.out8, field")
    expect(page.locator("#view")).to_contain_text("Expected shift 2.00 orientations, measured 2.00")


def test_shifting_the_picture_reaches_the_models(visit):
    page = visit("#view=shift")
    ready(page, "shift")
    with page.expect_response("**/api/frame") as still:
        page.get_by_label("Shift the picture").fill("-8")
    with page.expect_response("**/api/frame") as moved:
        page.get_by_label("Shift the picture").fill("8")
    before, after = (response.value.json()["sides"][1]["selected"]["cell"] for response in (still, moved))
    assert 1 <= after["col"] - before["col"] <= 3


def test_long_work_shows_progress_leaves_the_slider_free_and_can_be_cancelled(visit):
    page = visit("#scene=aerial&scale=1.7&windowSide=640&view=circle")
    page.wait_for_selector("#view-progress progress[value]")
    turn(page, 20)
    page.locator("#view-progress").get_by_text("Cancel").click()
    expect(page.locator("#view")).to_contain_text("Cancelled")
    expect(page.locator("#view-progress")).to_be_hidden()


def test_a_link_restores_scene_models_angle_and_selection(page, visit):
    page.get_by_role("button", name="Digits", exact=True).click()
    page.get_by_label("Left model").select_option("digits-eq-aug")
    page.wait_for_selector('.panel[data-model="digits-eq-aug"]')
    counts = turn(page, 123)
    page.locator(".found").nth(1).locator("button").nth(3).click()
    titles = ready(page, "map").locator("h3").all_inner_texts()
    page.get_by_role("button", name="Copy link").click()
    page.wait_for_url("**#*")

    restored = visit(page.url[page.url.index("#") :])
    assert settle(restored, 123) == counts
    assert ready(restored, "map").locator("h3").all_inner_texts() == titles


def test_a_damaged_link_still_opens_the_page(visit):
    page = visit("#scene=nowhere&left=<b>&angle=x&view=none&object=1,2")
    assert min(settle(page, 0)) > 0
    expect(page.get_by_role("alert")).to_contain_text("does not have")


def test_each_step_of_the_tour_sets_the_page_up(page):
    page.get_by_role("button", name="Tour").click()
    for angle, view in ((90, "grids"), (0, "grids"), (90, "channels"), (0, "saliency")):
        settle(page, angle)
        ready(page, view)
        page.get_by_role("button", name="Next").click()
    page.wait_for_selector('.panel[data-model="aerial-eq"]')
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#tour")).to_be_hidden()


def test_a_save_outlasts_the_slider_and_a_change_of_view(visit):
    page = visit("#view=map")
    ready(page, "map")
    with page.expect_download() as download:
        page.get_by_role("button", name="Full turn").click()
        turn(page, 10)
        page.locator("#groups").get_by_text("Orientation").click()
    assert Image.open(download.value.path()).n_frames == 72
