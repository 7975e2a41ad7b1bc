"""The last thing that the user did wins, in whatever order requests arrive or end."""

from playwright.sync_api import expect
from running_app import choose, turn, upload, wait_for_scene

from eqyolo_app.session import scenes
from eqyolo_app.session.store import Store


def wait_until(page, gate):
    while not gate.reached.is_set():
        page.wait_for_timeout(50)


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
