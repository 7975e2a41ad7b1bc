import base64
import re
import time
from importlib.resources import files

import cv2
import numpy as np
import pytest
from oracles.ultralytics_files import write_yolov8
from PIL import Image
from playwright.sync_api import expect
from running_app import choose, frames_of, launched, open_view, ready, settle, turn, upload, wait_for_scene

import eqyolo
from eqyolo.data.digits import od_mnist
from eqyolo.models.export import export_onnx


def zoom_of(page):
    return float(page.locator("#scale").inner_text().rstrip("×"))


def test_pictures_come_by_upload_paste_and_drawing_and_a_bad_one_leaves_the_last(
    page, digit_scene, digits_file, shipped, tmp_path
):
    pages = [Image.fromarray(digit_scene.read()[..., 0])] * 3
    pages[0].save(tmp_path / "stack.TIF", save_all=True, append_images=pages[1:])
    upload(page, tmp_path / "stack.TIF")
    wait_for_scene(page, "stack.TIF", "digits-eq")
    expect(page.locator("#notices")).to_contain_text("page")
    assert zoom_of(page) == 1
    counts = [len(shipped(name).detect(digit_scene.read(), 45)) for name in ("digits-yolo", "digits-eq")]
    assert turn(page, 45) == counts

    (tmp_path / "<b>bad.png").write_bytes(b"words")
    upload(page, tmp_path / "<b>bad.png")
    expect(page.locator(".toast-body")).to_contain_text(re.compile("<b>bad.png.*not a picture"))
    turn(page, 0)
    assert turn(page, 45) == counts

    page.evaluate(
        """text => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], "pasted.png"));
            document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
        }""",
        base64.b64encode(digits_file.read_bytes()).decode(),
    )
    wait_for_scene(page, "pasted.png", "digits-eq")

    turn(page, 0)
    page.get_by_role("button", name="Draw a digit").click()
    expect(page.locator("#pad")).to_be_visible()
    pad = page.locator("#pad canvas").bounding_box()
    page.mouse.move(pad["x"] + 140, pad["y"] + 40)
    page.mouse.down()
    for x, y in ((290, 45), (200, 260)):
        page.mouse.move(pad["x"] + x, pad["y"] + y, steps=8)
    page.mouse.up()
    page.get_by_role("button", name="Use it").click()
    wait_for_scene(page, "drawing.png", "digits-eq")
    expect(page.locator(".found").nth(1).locator("button").first).to_have_text(re.compile("^7 ·"))


def test_writing_on_a_desk_is_inverted_and_the_switch_undoes_that(page, digit_scene, tmp_path):
    ink = cv2.resize(digit_scene.read(), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC) / 255
    sheet = np.linspace(0.85, 1, len(ink))[:, None, None] * (236, 200, 150) * (1 - 0.8 * ink)
    photo = cv2.copyMakeBorder(sheet.astype(np.uint8), 60, 60, 90, 90, cv2.BORDER_CONSTANT, value=(110, 70, 40))
    Image.fromarray(photo).save(tmp_path / "paper.jpg")
    upload(page, tmp_path / "paper.jpg")
    wait_for_scene(page, "inverted", "digits-eq")
    expect(page.locator(".tally").nth(1)).to_contain_text("4 found")
    read = [text[0] for text in page.locator(".found").nth(1).locator(".kept").all_inner_texts()]
    assert sorted(read) == sorted(map(str, digit_scene.labels.classes))

    page.get_by_label("Writing on paper").uncheck()
    expect(page.locator("#scene-name")).not_to_contain_text("inverted")
    page.wait_for_selector('.panel[data-model="aerial-eq"]')
    page.get_by_label("Writing on paper").check()
    wait_for_scene(page, "inverted", "digits-eq")


def test_a_photo_opens_at_the_scale_of_its_cars_and_a_portrait_whole(page, aerial_photo, shipped, tmp_path):
    last_frame = frames_of(page)
    photo = cv2.resize(aerial_photo, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    Image.fromarray(photo).save(tmp_path / "photo.jpg", quality=95)
    upload(page, tmp_path / "photo.jpg")
    wait_for_scene(page, "photo.jpg", "aerial-eq")
    assert 1.1 < zoom_of(page) * 3 < 2.8
    assert min(settle(page, 0)) >= 5
    expect(page.locator("#notices")).to_be_hidden()

    upload(page, str(files("eqyolo_assets") / "samples" / "everyday.jpg"))
    wait_for_scene(page, "everyday.jpg", "aerial-eq")
    assert last_frame()["window"] == [0, 0, 512, 512]
    assert zoom_of(page) <= 1
    expect(page.locator("#notices")).to_contain_text("trained to find cars")
    expect(page.get_by_role("button", name="Download YOLOv8n")).to_be_visible()


def test_the_notice_of_a_copied_link_outlasts_the_next_frames_but_not_for_ever(visit):
    page = visit("#scene=digits", permissions=["clipboard-write"])
    page.clock.set_fixed_time(now := time.time())
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#status")).to_have_text("Link copied.")
    turn(page, 20)
    assert page.locator("#status").inner_text() == "Link copied."
    page.clock.set_fixed_time(now + 10)
    turn(page, 40)
    expect(page.locator("#status")).to_have_text("")


def test_the_window_zooms_and_moves_and_a_link_copied_after_a_drag_is_exact(visit, aerial_photo, shipped):
    page = visit("#scene=aerial&scale=1.7&angle=30", permissions=["clipboard-read", "clipboard-write"])
    last_frame = frames_of(page)
    page.get_by_label("range slider for Zoom").fill("1.05")
    expect(page.locator("#scale")).to_have_text("2.1×")
    page.locator("#overview").press("ArrowLeft")
    stage = page.locator(".stage canvas").first.bounding_box()
    page.mouse.move(stage["x"] + 150, stage["y"] + 160)
    page.mouse.down()
    page.mouse.move(stage["x"] + 113.3, stage["y"] + 187.7, steps=4)
    page.mouse.up()
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#status")).to_have_text("Link copied.")
    assert page.evaluate("navigator.clipboard.readText()") == page.url

    frame = last_frame()
    left, top, width, height = frame["window"]
    assert (width, height) == (154, 154) and left + top > 0
    expected = shipped("aerial-eq").detect(aerial_photo[top : top + height, left : left + width], 30, 2.07)
    boxes = [each["box"] for each in frame["sides"][1]["objects"] if each["change"] != "lost"]
    np.testing.assert_allclose(boxes, expected.boxes, atol=1e-2)

    restored = visit(page.url[page.url.index("#") :])
    again = frames_of(restored)
    turn(restored, 31), turn(restored, 30)
    assert (again()["window"], again()["sides"][1]["objects"]) == (frame["window"], frame["sides"][1]["objects"])


def test_an_uploaded_model_runs_and_its_names_stay_text(page, odd_model, tmp_path):
    (tmp_path / "broken.pt").write_bytes(b"PK and no more")
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    choose(page, "Left model", "Your own…")
    for name, cause in (("broken.pt", "is damaged"), ("code.py", "is not a checkpoint")):
        upload(page, tmp_path / name, "#model-upload")
        expect(page.locator(".toast-body").filter(has_text=name)).to_contain_text(cause)
    assert not (tmp_path / "ran").exists()
    upload(page, odd_model, "#model-upload")
    page.wait_for_selector('.panel[data-model="<i>odd.safetensors"]')
    wait_for_scene(page, "Public Lab", "aerial-eq")  # a model that knows no digits gets the other sample and partner
    page.get_by_role("button", name="Digits", exact=True).click()
    wait_for_scene(page, "digits", "digits-eq")
    page.locator(".found").first.get_by_text("<b>x</b>").first.click()
    expect(ready(page, "map").locator("h3:visible").first).to_contain_text("<i>odd.safetensors: class <b>x</b>")
    open_view(page, "circle")
    expect(ready(page, "circle").locator(".legendtext").first).to_contain_text("<b>x</b>")
    choose(page, "Class", "${1}")
    expect(page.locator("#view .legendtext").first).to_contain_text("${1}")
    choose(page, "Class", "{{2}}")
    expect(page.locator("#view .legendtext").first).to_contain_text("{{2}}")
    assert page.locator(".found b, .found img, #view h3 b, #view h3 i, #view .fact *, #headline i").count() == 0


def test_a_model_without_cells_or_layers_says_why_and_the_other_side_still_shows(visit, shipped, tmp_path):
    def tilted(picture):
        found = shipped("digits-eq").detect(picture)
        return eqyolo.oriented_corners(found), found.scores, found.classes

    function = eqyolo.wrap(tilted, class_names=list("0123456789"), name="tilted", fill=0)
    with launched(function) as app:
        page = visit(at=app.address)
        last_frame = frames_of(page)
        assert min(turn(page, 30)) >= 5
        corners = np.array([each["outline"] for each in last_frame()["sides"][0]["objects"] if each["outline"]])
        assert np.abs(corners[:, 1] - corners[:, 0]).min(axis=1).max() > 3  # drawn as it lies, not upright
        expect(page.locator("#grids .side-0").first).to_contain_text(function.why_no_cells)
        expect(page.locator("#grids canvas[data-stride]")).to_have_count(3)
        page.locator(".found").first.locator("button").first.click()
        expect(ready(page, "map")).to_contain_text(function.why_no_layers)
        expect(page.locator("#view h3:visible").first).to_contain_text("digits-eq")

        export_onnx(shipped("digits-yolo").checkpoint, tmp_path / "digits.onnx")
        upload(page, tmp_path / "digits.onnx")
        page.wait_for_selector('.panel[data-model="digits.onnx"]')
        expect(ready(page, "map")).to_contain_text(eqyolo.load(tmp_path / "digits.onnx").why_no_layers)

        theirs = write_yolov8(tmp_path / "best.pt")
        upload(page, theirs)
        page.wait_for_selector('.panel[data-model="best.pt"]')
        expect(page.get_by_label("Window", exact=True)).to_have_value("160 px")  # its own letterbox
        ready(page, "map")
        page.get_by_label("Layer", exact=True).click()
        for layer in list(eqyolo.load(theirs).network.layers)[:2]:
            expect(page.get_by_role("option", name=layer, exact=True)).to_be_attached()


def test_a_folder_fills_the_gallery_and_its_labels_give_the_scale(page, folder, shipped, tmp_path):
    last_frame = frames_of(page)
    page.get_by_role("button", name="Gallery").click()
    expect(page.locator("#gallery img")).to_have_count(18)
    upload(page, folder, ".folder")
    expect(page.locator("#gallery img")).to_have_count(3)
    page.locator("#gallery img").nth(1).click()
    wait_for_scene(page, "test-001.png", "digits-eq")
    turn(page, 90)
    x1, y1, x2, y2 = od_mnist("test").items[1].labels.boxes[0]
    assert last_frame()["labels"][0]["box"] == pytest.approx([y1, 134 - x2, y2, 134 - x1], abs=0.01)

    # One large car in a corner of a road, whose lane marks would pass for cars if they were magnified.
    road, length = np.full((900, 1400, 3), 90, np.uint8), 3 * shipped("aerial-eq").object_size
    road[::40, :][:, np.arange(1400) % 24 < 9] = 255
    for part in ("images", "labels"):
        (tmp_path / "road" / part).mkdir(parents=True)
    Image.fromarray(road).save(tmp_path / "road" / "images" / "lanes.png")
    (tmp_path / "road" / "labels" / "lanes.txt").write_text(f"0 0.9 0.5 {length / 1400} {length / 2 / 900}")
    (tmp_path / "road" / "classes.txt").write_text("car")
    page.get_by_role("button", name="Gallery").click()
    upload(page, tmp_path / "road", ".folder")
    expect(page.locator("#gallery img")).to_have_count(1)
    page.locator("#gallery img").click()
    wait_for_scene(page, "lanes.png", "aerial-eq")
    assert zoom_of(page) == pytest.approx(1 / 3, rel=0.25)
    assert len(last_frame()["labels"]) == 1
