import base64
import re
import struct
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from oracles.folders import write_digits
from PIL import Image
from playwright.sync_api import expect
from running_app import running_app, settle, turn, wait_for_scene

from eqyolo.data.digits import od_mnist
from eqyolo.models.checkpoint import save_checkpoint

ODD_NAMES = ("<b>x</b>", "=1+1", "<img src=x onerror=alert(1)>", "${1}", "{{2}}", *"56789")


def upload(page, path):
    page.get_by_label("Picture file").set_input_files(path)


def zoom_of(page):
    return float(page.locator("output[for=zoom]").inner_text().rstrip("×"))


def test_a_16_bit_tiff_gives_the_answers_of_its_clean_twin(page, digit_scene, shipped, tmp_path):
    tifffile.imwrite(tmp_path / "deep.TIF", digit_scene.read() * np.uint16(257))
    upload(page, tmp_path / "deep.TIF")
    wait_for_scene(page, "deep.TIF", "digits-eq")
    assert zoom_of(page) == 1
    assert turn(page, 45) == [
        len(shipped(name).detect(digit_scene.read(), 45)) for name in ("digits-yolo", "digits-eq")
    ]


def test_a_picture_can_be_pasted(page, digits_file):
    page.evaluate(
        """text => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], "pasted.png"));
            document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
        }""",
        base64.b64encode(digits_file.read_bytes()).decode(),
    )
    wait_for_scene(page, "pasted.png", "digits-eq")
    expect(page.locator(".tally").nth(1)).to_contain_text("4 found")


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + chunk + struct.pack(">I", zlib.crc32(chunk)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    ("contents", "cause"), [(b"", "empty"), (b"words", "not a picture"), (png_header(30_000, 30_000), "limit")]
)
def test_a_bad_picture_gets_one_line_and_the_last_good_one_stays(page, tmp_path, contents, cause):
    counts = turn(page, 10)
    (tmp_path / "<b>bad.png").write_bytes(contents)
    upload(page, tmp_path / "<b>bad.png")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(f"<b>bad.png.*{cause}"))
    turn(page, 11)
    assert turn(page, 10) == counts


def test_a_drawn_digit_is_read_at_any_size(page):
    page.get_by_role("button", name="Draw a digit").click()
    pad = page.locator("#draw-dialog canvas").bounding_box()
    page.mouse.move(pad["x"] + 140, pad["y"] + 40)
    page.mouse.down()
    for x, y in ((290, 45), (200, 260)):
        page.mouse.move(pad["x"] + x, pad["y"] + y, steps=8)
    page.mouse.up()
    page.get_by_role("button", name="Use it").click()
    wait_for_scene(page, "drawing.png", "digits-eq")
    expect(page.locator(".found").nth(1).locator("button").first).to_have_text(re.compile("^7 ·"))


def test_when_nothing_is_found_it_says_what_the_model_looks_for(page, tmp_path):
    Image.new("RGB", (300, 200), (90, 120, 70)).save(tmp_path / "field.png")
    upload(page, tmp_path / "field.png")
    wait_for_scene(page, "field.png", "aerial-eq")
    expect(page.locator(".stage p").nth(1)).to_contain_text("aerial-eq was trained to find cars and large vehicles")


@pytest.mark.parametrize("enlargement", [0.75, 9])  # cars about 10 and 130 px long
def test_a_photo_opens_at_the_scale_of_its_cars(page, aerial_photo, tmp_path, enlargement):
    photo = cv2.resize(aerial_photo, None, fx=enlargement, fy=enlargement, interpolation=cv2.INTER_CUBIC)
    Image.fromarray(photo).save(tmp_path / "photo.jpg", quality=95)
    upload(page, tmp_path / "photo.jpg")
    wait_for_scene(page, "photo.jpg", "aerial-eq")
    assert 1.2 < zoom_of(page) * enlargement < 2.6
    assert min(settle(page, 0)) >= 5


def test_the_window_zooms_and_moves_over_the_overview(page, aerial_photo, shipped):
    page.get_by_role("button", name="Aerial photo").click()
    wait_for_scene(page, "Public Lab", "aerial-eq")
    questions = []
    page.on("request", lambda request: request.url.endswith("frame") and questions.append(request.post_data_json))
    page.get_by_label("Zoom", exact=True).fill("1")
    page.locator("#overview").press("ArrowLeft")
    stage = page.locator(".stage canvas").first.bounding_box()
    page.mouse.move(stage["x"] + 50, stage["y"] + 60)
    page.mouse.down()
    page.mouse.move(stage["x"] + 900, stage["y"] + 700, steps=4)
    page.mouse.up()
    counts = turn(page, 30)
    assert (questions[-1]["crop"], questions[-1]["scale"]) == ([0, 0, 160, 160], 2)
    assert counts == [
        len(shipped(name).detect(aerial_photo[:160, :160], 30, 2)) for name in ("aerial-yolo", "aerial-eq")
    ]


@pytest.fixture
def odd_model(shipped, tmp_path):
    save_checkpoint(replace(shipped("digits-yolo").checkpoint, class_names=ODD_NAMES), tmp_path / "<i>odd.safetensors")
    return tmp_path / "<i>odd.safetensors"


@pytest.fixture
def folder(tmp_path):
    """Three scenes as a YOLO data set, with the odd names."""
    description = write_digits(tmp_path / "my digits", {"test": 3})
    description.write_text(f"path: {description.parent}\ntest: images/test\nnames: {list(ODD_NAMES)}\n")
    return description.parent


def test_an_uploaded_model_runs_and_its_names_stay_text(page, odd_model, tmp_path):
    (tmp_path / "broken.pt").write_bytes(b"PK and no more")
    page.get_by_label("Left model").select_option("own")
    page.get_by_label("Checkpoint file").set_input_files(tmp_path / "broken.pt")
    expect(page.locator("#model-status")).to_contain_text("broken.pt is damaged")
    page.get_by_label("Checkpoint file").set_input_files(odd_model)
    page.wait_for_selector('.panel[data-model="<i>odd.safetensors"]')
    wait_for_scene(page, "Public Lab", "aerial-eq")  # a model that knows no digits gets the other sample and partner
    page.get_by_role("button", name="Digits", exact=True).click()
    wait_for_scene(page, "digits", "digits-eq")
    page.locator(".found").first.get_by_text("<b>x</b>").first.click()
    expect(page.locator("#view h3").first).to_contain_text("<i>odd.safetensors: class <b>x</b>")
    assert page.locator(".found b, .found img, #view b, #view h3 i").count() == 0


def test_a_folder_fills_the_gallery_and_its_labels_can_be_drawn(page, folder):
    page.get_by_label("Data set folder").set_input_files(folder)
    expect(page.locator("#gallery button")).to_have_count(3)
    expect(page.locator("#gallery rect")).to_have_count(12)
    page.locator("#gallery button").nth(1).click()
    wait_for_scene(page, "test-001.png", "digits-eq")
    with page.expect_response("**/api/frame") as response:
        turn(page, 90)
    x1, y1, x2, y2 = od_mnist("test").items[1].labels.boxes[0]
    assert response.value.json()["labels"][0]["box"] == pytest.approx([y1, 134 - x2, y2, 134 - x1], abs=0.01)


def test_the_audit_tab_reports_and_its_objects_open_at_their_worst_angle(visit, folder, odd_model):
    with running_app("--left", odd_model, "--data", folder) as (address, _):
        page = visit(at=address)
        page.get_by_role("button", name="Audit", exact=True).click()
        page.get_by_label("Compare with").select_option("")
        page.get_by_label("Degrees between passes").select_option("90")
        page.get_by_role("button", name="Run the audit").click()
        report = page.frame_locator("#audit-report iframe")
        expect(report.locator("body")).to_contain_text("<i>odd.safetensors fails under rotation")
        with page.expect_download() as download:
            page.get_by_role("link", name="audit.csv").click()
        assert "'=1+1" in download.value.path().read_text("utf-8")

        link = report.locator("a.app-link").first
        href, angle = link.get_attribute("href"), re.search(r"\d+(?=°)", link.inner_text()).group()
        link.click()
        for opened in (page, visit(href[href.index("#") :], at=address)):
            settle(opened, angle)
            opened.wait_for_selector("#view[data-view=circle]")
            expect(opened.locator("#scene-name")).to_contain_text(re.search(r"test-\d+", href).group())
        assert angle != "0"


def test_digits_photographed_on_paper_are_inverted_for_the_digit_models(page, digit_scene, tmp_path):
    ink = cv2.resize(digit_scene.read(), None, fx=6, fy=6, interpolation=cv2.INTER_CUBIC) / 255
    light = np.linspace(170, 225, len(ink))[:, None, None] * (1, 0.97, 0.9)
    Image.fromarray((light * (1 - 0.8 * ink)).astype(np.uint8)).save(tmp_path / "paper.jpg")
    upload(page, tmp_path / "paper.jpg")
    wait_for_scene(page, "inverted", "digits-eq")
    expect(page.locator(".tally").nth(1)).to_contain_text("4 found")
    read = [text[0] for text in page.locator(".found").nth(1).locator(".kept").all_inner_texts()]
    assert sorted(read) == sorted(map(str, digit_scene.labels.classes))


def test_a_model_chosen_while_a_picture_loads_does_not_discard_it(page, digits_file):
    held = []
    page.route("**/api/fit", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request("**/api/fit"):
        upload(page, digits_file)
    with page.expect_response("**/api/models/aerial-yolo"):
        page.get_by_label("Left model").select_option("aerial-yolo")
    held[0].continue_()
    wait_for_scene(page, "four.png", "aerial-yolo")
