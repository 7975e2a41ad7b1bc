"""The last thing that the user did wins, in whatever order requests arrive or end."""

import re

from playwright.sync_api import expect
from running_app import choose, ready, turn, upload, wait_for_scene, wait_until

from eqyolo.data.digits import ten_digits
from eqyolo.figures.views import circle
from eqyolo.models.checkpoint import save_checkpoint
from eqyolo_app.session import scenes
from eqyolo_app.session.store import Store


def test_of_two_quick_model_choices_the_second_stays(page, hold):
    gate = hold(Store, "model", when=lambda store, visitor, name: name == "digits-yolo-aug")
    choose(page, "Left model", "digits-yolo-aug")
    wait_until(page, gate)
    choose(page, "Left model", "digits-eq-aug")
    page.wait_for_selector('.panel[data-model="digits-eq-aug"]')
    gate.set()
    page.wait_for_timeout(700)
    turn(page, 5)
    assert page.locator(".panel").first.get_attribute("data-model") == "digits-eq-aug"
    expect(page.get_by_label("Left model")).to_have_value("digits-eq-aug")


def test_neither_a_broken_upload_nor_a_choice_of_model_discards_a_picture_that_is_loading(page, hold, digits_file):
    gate, broken = hold(scenes, "fit"), digits_file.with_name("broken.png")
    broken.write_bytes(b"")
    upload(page, digits_file)
    wait_until(page, gate)
    upload(page, broken)
    expect(page.locator(".toast-body")).to_contain_text("broken.png")
    choose(page, "Left model", "digits-yolo-aug")
    page.wait_for_selector('.panel[data-model="digits-yolo-aug"]')
    gate.set()
    wait_for_scene(page, "four.png", "digits-yolo-aug")

    held = []  # nor does a slow upload replace what was chosen after it
    page.route("**/upload*", lambda route: held.append(route))
    with page.expect_request("**/upload*"):
        upload(page, digits_file)
    page.get_by_role("button", name="Digits", exact=True).click()
    wait_for_scene(page, "digits ·", "digits-eq")
    with page.expect_response("**/queue/join*"):
        held[0].continue_()
    page.wait_for_timeout(1000)
    turn(page, 5)
    expect(page.locator("#scene-name")).to_contain_text("digits ·")


def test_an_uploaded_model_does_not_discard_a_picture_that_is_loading(page, hold, digits_file, shipped, tmp_path):
    save_checkpoint(shipped("aerial-eq").checkpoint, tmp_path / "cars.safetensors")
    gate = hold(scenes, "fit", when=lambda models, scene, *rest: scene.name == "four.png")
    upload(page, digits_file)
    wait_until(page, gate)
    upload(page, tmp_path / "cars.safetensors")
    expect(page.get_by_label("Left model")).to_have_value("cars.safetensors")
    gate.set()
    expect(page.locator("#scene-name")).to_contain_text("four.png")


def test_a_menu_that_only_loses_the_focus_chooses_nothing(page, hold, digits_file):
    page.get_by_role("button", name="Aerial photo").click()
    wait_for_scene(page, "Public Lab", "aerial-eq")
    gate = hold(scenes, "fit")
    upload(page, digits_file)
    wait_until(page, gate)
    page.get_by_label("Left model").focus()
    page.get_by_label("Left model").blur()
    turn(page, 5)
    gate.set()
    wait_for_scene(page, "four.png", "digits-eq")
    assert page.locator(".panel").first.get_attribute("data-model") == "digits-yolo"


def test_a_model_that_is_dropped_on_a_sides_dialog_goes_to_that_side(page, odd_model):
    choose(page, "Right model", "Your own…")
    expect(page.locator("#model-dialog")).to_be_visible()
    upload(page, odd_model)  # where a drop or a paste arrives
    expect(page.get_by_label("Right model")).to_have_value(re.compile("odd"))
    expect(page.get_by_label("Left model")).to_have_value(re.compile("-yolo$"))


def test_a_slow_view_gives_each_models_answer_before_its_first_picture(page, hold, shipped):
    gate = hold(circle, "object_at")
    page.get_by_role("tab", name="360°").click()
    strongest, *_ = shipped("digits-eq").detect(ten_digits(0)[0])
    expect(page.locator("#view")).to_contain_text(f"digits-eq: class {strongest.label}, score {strongest.score:.2f}")
    gate.set()
    expect(ready(page, "circle")).to_contain_text("lowest")
