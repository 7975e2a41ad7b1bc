import re
import shutil
from urllib.parse import parse_qsl, urlencode

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from running_app import choose, frames_of, launched, ready, saved, settle, turn, upload, wait_for_scene

import eqyolo
from eqyolo_app.session.scheduler import Job


def run_audit(page, step="90°"):
    choose(page, "Step", step)
    page.get_by_role("button", name="Run the audit").click()


def report(page):
    return page.frame_locator("#report iframe")


def test_a_visitors_model_folder_and_audits_outlast_a_reload_and_back_and_are_theirs_alone(visit, folder, odd_model):
    page = visit()
    page.get_by_role("tab", name="Audit").click()
    page.get_by_role("button", name="Add your own model").click()
    upload(page, odd_model, "#model-upload")
    expect(page.get_by_label("Model", exact=True)).to_have_value(odd_model.name)
    upload(page, folder, ".folder")
    expect(page.get_by_label("Data set", exact=True)).to_have_value("my digits (test), 3 pictures")
    run_audit(page)
    expect(report(page).locator("body")).to_contain_text("<i>odd.safetensors fails under rotation")
    assert "'=1+1" in saved(page, "audit.csv").read_text("utf-8")
    page.get_by_label("Pictures").fill("2")
    run_audit(page, "45°")
    expect(page.get_by_label("Your audits")).to_have_value(re.compile("every 45°$"))

    page.reload()
    expect(page.get_by_label("Your audits")).to_have_value(re.compile("every 45°$"))
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Model", exact=True)).to_have_value(odd_model.name)
    newest = page.locator("#report iframe").get_attribute("src")
    page.get_by_label("Your audits").click()
    page.get_by_role("option", name="every 90°").click()
    expect(page.locator("#report iframe")).not_to_have_attribute("src", newest)
    expect(report(page).locator("a.app-link").first).to_be_attached()
    link = report(page).locator("a.app-link").first
    href = link.get_attribute("href")
    fields = dict(parse_qsl(href.partition("#")[2]))
    link.click()

    other_tab = page.context.new_page()  # as when the saved report is opened
    other_tab.goto(f"{page.url}#{href.partition('#')[2]}")
    for opened in (page, other_tab):
        wait_for_scene(opened, fields["item"], odd_model.name)
        settle(opened, fields["angle"])
        ready(opened, "circle")
    page.reload()
    wait_for_scene(page, fields["item"], odd_model.name)
    settle(page, fields["angle"])

    stranger = visit(f"#{href.partition('#')[2]}")
    expect(stranger.locator(".toast-body")).to_contain_text("No open data set has the picture")
    stranger.get_by_label("Left model").click()
    expect(stranger.get_by_role("option", name="digits-eq", exact=True)).to_be_visible()
    expect(stranger.get_by_role("option", name="odd")).to_have_count(0)


def test_the_form_keeps_its_models_pairs_only_those_that_suit_and_names_no_flag(page):
    page.get_by_role("tab", name="Audit").click()
    expect(page.get_by_label("Compare with")).to_have_value("digits-eq")
    choose(page, "Model", "aerial-yolo")
    expect(page.get_by_label("Compare with")).to_have_value("aerial-eq")
    page.get_by_role("tab", name="Explore").click()
    choose(page, "Left model", "digits-eq-aug")
    page.wait_for_selector('.panel[data-model="digits-eq-aug"]')
    page.get_by_role("tab", name="Audit").click()
    choose(page, "Data set", "od-mnist (test)")
    run_audit(page)
    expect(page.locator("#audit-messages")).to_contain_text("Pair them under “Classes named differently”")
    assert "--" not in page.locator("#audit").inner_text()
    expect(page.get_by_label("Model", exact=True)).to_have_value("aerial-yolo")


def test_an_audit_keeps_its_folder_and_blocks_nobody_and_can_be_cancelled(
    visit, app, hold, folder, odd_model, digits_file
):
    page, gate = visit(), hold(Job, "progress")
    upload(page, odd_model)
    page.wait_for_selector(f'.panel[data-model="{odd_model.name}"]')
    page.get_by_role("tab", name="Audit").click()
    upload(page, folder, ".folder")
    expect(page.get_by_label("Data set", exact=True)).to_have_value(re.compile("my digits"))
    run_audit(page)
    expect(page.locator("#audit-progress")).to_be_visible()

    backend, others = app.backend(), []
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    for _ in range(6):  # each uploads more folders than are kept, and starts an audit that stays unfinished
        others.append(other := backend.page(backend.open_tab(None, None, "")))
        for _ in range(5):
            other.gallery.add_folder(files, [str(path.relative_to(folder.parent)) for path in files])
        other.audits.change(dataset="od-mnist", second="", limit="1", step=90)
        other.audits.start()
    newcomer = visit()
    upload(newcomer, digits_file)
    wait_for_scene(newcomer, "four.png", "digits-eq")
    newcomer.get_by_role("tab", name="Audit").click()
    run_audit(newcomer)
    expect(newcomer.locator("#audit-messages")).to_contain_text("Waiting for other audits")
    newcomer.locator("#audit-progress").get_by_role("button", name="Cancel").click()
    expect(newcomer.locator("#audit-messages")).to_contain_text("Cancelled")

    for other in others:
        other.audits.cancel()
    page.reload()
    expect(page.locator("#audit-progress")).to_be_visible()
    gate.set()
    expect(report(page).locator("body")).to_contain_text("3 pictures")


def test_a_link_repeats_the_audits_pass_with_the_very_model_also_from_a_version_1_report(
    visit, shipped, aerial_photo, tmp_path
):
    picture = np.tile(aerial_photo, (2, 3, 1))[:455, :777]
    (tmp_path / "photos").mkdir()
    Image.fromarray(picture).save(tmp_path / "photos" / "wide.png")
    paths = [tmp_path / run / "best.safetensors" for run in ("a", "b")]
    for path, name in zip(paths, ("aerial-yolo", "aerial-eq"), strict=True):
        path.parent.mkdir()
        shutil.copy(shipped(name).path, path)
    model, scale = eqyolo.load(paths[1]), 1.2345678
    expected, box = model.detect(picture, 75, scale), model.detect(picture, 0, scale).boxes[0]
    old = {
        "item": "wide.png",
        "angle": 75,
        "scale": scale,
        "box": ",".join(f"{edge:.1f}" for edge in box),
        "model": paths[1],
    }
    new = old | {
        "model": "best.safetensors",
        "fingerprint": model.fingerprint,
        "conf": 0.25,
        "iou": model.conventions.iou,
    }

    with launched(*paths, tmp_path / "photos") as app:
        page = visit("#scene=digits:0", at=app.address)
        last_frame = frames_of(page)
        for fields in (new, old):
            turn(page, 1)
            page.goto(f"{app.address}/#{urlencode(fields)}")
            assert settle(page, 75)[0] == len(expected)
            shown = np.array([each["box"] for each in last_frame()["sides"][0]["objects"] if each["change"] != "lost"])
            assert len(shown) and np.abs(shown[:, None] - expected.boxes).max(axis=2).min(axis=1).max() < 1e-2
            expect(page.get_by_label("Left model")).to_have_value(f"best.safetensors · {model.fingerprint[:6]}")
            expect(page.get_by_label("Window", exact=True)).to_have_value("whole")
        page.goto(f"{app.address}/#{urlencode(new | {'fingerprint': '0' * 16})}")
        expect(page.locator(".toast-body")).to_contain_text("best.safetensors that is not loaded here")
