import csv
import json
from dataclasses import replace
from urllib.parse import parse_qs, parse_qsl, urlsplit

import pytest

from eqyolo.audit.report.page import app_link
from eqyolo.audit.run import audit
from eqyolo.audit.running.outcomes import Outcome
from eqyolo.audit.settings import AuditSettings
from eqyolo.geometry.boxes import box_iou
from eqyolo.geometry.rotated import corners_to_boxes

HOSTILE = ("<b>x</b>", "=1+1", '"><img src=x onerror=alert(1)>{{7*7}}</script>')
NAME = 'my runs/<i>$best$ <a href="x">#1.pt'


@pytest.fixture
def page(browser):
    """A page on which any error, or any request but for the report, fails the test."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))
    yield page
    page.close()
    assert not trouble


@pytest.fixture(scope="module")
def hostile(toy, tmp_path_factory):
    """An audit of 14 classes, in which the first is taken for the third at 90°."""
    names = (*HOSTILE, *(f"class {number}" for number in range(11)))
    data = toy.data(len(names), names)
    for index, item in enumerate(data.items):
        data.items[index] = replace(item, labels=toy.truth(class_index=index))
    model = toy.model(names=names, said=lambda seen: 2 * (seen.angle == 90), name=NAME)
    settings = AuditSettings(step=90, remedies=False)
    return audit([model], data, tmp_path_factory.mktemp("hostile"), settings)


def wait_for_charts(page):
    page.wait_for_function(
        "() => [...document.querySelectorAll('.plot')].every(one => !one.checkVisibility() || one.data)"
    )


def hover(page, point):
    """Return the label that a chart shows for a point."""
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.locator(".hovertext").text_content()


def csv_rows(result):
    with (result.out / "audit.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_report_opens_offline_with_every_part_and_fits_a_phone(page, digit_audit):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(digit_audit.report.as_uri())
    text = page.inner_text("body")
    assert all(sentence in text for sentence in digit_audit.verdict)
    wait_for_charts(page)
    assert page.locator("#angles .js-plotly-plot").count() == 3 and page.locator("#remedies .point").count() == 6
    assert page.locator(".class-card .js-plotly-plot:visible").count() == len(digit_audit.models[0].class_swings)
    assert page.locator("svg:not(.plot svg, .frame svg, #js-plotly-tester)").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth) && document.images.length") >= 8
    assert page.locator("code").last.inner_text() == digit_audit.commands.audit_again
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_chart_shows_the_audits_numbers_on_hovering_and_zooms(page, digit_audit):
    page.goto(digit_audit.report.as_uri())
    wait_for_charts(page)
    label = hover(page, page.locator("#verdict .point").nth(2))
    assert "digits-yolo" in label and f"90°: {digit_audit.models[0].at(90).ap50.value:.2f}"[:-1] in label
    chart = page.locator("#failures .plot").first
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + 150, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 150, steps=3)
    page.mouse.up()
    low, high = chart.evaluate("chart => chart.layout.xaxis.range")
    assert 0 < low < high < 270


def test_an_oriented_models_report_says_how_it_is_scored_and_plots_its_headings(page, toy, tmp_path):
    models = [toy.model(tilt=lambda seen: 8 * (seen.heading == 45), name="oriented"), toy.model(name="upright")]
    page.goto(audit(models, toy.data(6), tmp_path, AuditSettings(step=45, remedies=False)).report.as_uri())
    wait_for_charts(page)
    assert "exact rotated IoU" in page.inner_text("#angles") and "dashed line" in page.inner_text("#angles")
    assert "45°: 8.00" in hover(page, page.locator("#axes .plot").nth(1).locator(".point").nth(1))
    assert page.locator(".kinds .suppressed").count() == 0


def test_a_notebook_shows_the_verdict_and_a_plot_and_the_repr_is_short(page, hostile):
    page.set_content(hostile._repr_html_())
    assert all(sentence in page.inner_text("body") for sentence in hostile.verdict)
    assert page.evaluate("document.images[0].naturalWidth") > 300 and page.locator("b, i, a, img[onerror]").count() == 0
    assert len(repr(hostile)) < 300 and len(repr(hostile.models)) < 200


def test_json_and_csv_hold_the_same_numbers(digit_audit):
    document = json.loads((digit_audit.out / "audit.json").read_text())
    rows = [row for row in csv_rows(digit_audit) if (row["condition"], row["class"]) == ("turn", "")]
    assert [(row["model"], float(row["angle"]), float(row["ap50"]), float(row["ap50_low"])) for row in rows] == [
        (model["name"], angle["angle"], angle["map50"], angle["map50_interval"][0])
        for model in document["models"]
        for angle in model["angles"]
    ]
    assert document["verdict"] == digit_audit.verdict


def test_hostile_class_names_stay_text(page, hostile):
    page.goto(hostile.report.as_uri())
    assert set(HOSTILE) <= set(page.locator(".class-card h3").all_text_contents())
    assert f"as {HOSTILE[2]}" in page.locator(".outcome").all_text_contents()
    wait_for_charts(page)
    assert hover(page, page.locator("#verdict .point").first).startswith(NAME)
    assert page.locator("b, i, img[onerror], svg a").count() == 0
    assert {"<b>x</b>", "'=1+1"} <= {row["class"] for row in csv_rows(hostile)}


def test_many_classes_are_folded_away_and_can_be_searched(page, hostile):
    page.goto(hostile.report.as_uri())
    assert page.locator(".class-card:visible").count() == 12
    page.fill("#class-filter", "CLASS 10")
    page.check("[value=recall]")
    assert page.locator(".class-card:visible h3").all_text_contents() == ["class 10"]
    page.locator(".class-card:visible").scroll_into_view_if_needed()
    assert page.locator(".class-card .js-plotly-plot:visible").get_attribute("data-metric") == "recall"


def test_a_strip_links_to_its_worst_angle_in_the_app_whose_command_is_shown(page, hostile):
    page.goto(hostile.report.as_uri())
    link = page.locator("a.app-link").first
    address = urlsplit(link.get_attribute("href"))
    assert address.netloc == "127.0.0.1:7860" and link.get_attribute("target") == "_blank"
    expected = {"item": "p 0&.png", "angle": "90", "scale": "1.0", "box": "18.0,42.0,78.0,54.0", "model": NAME}
    expected |= {"fingerprint": hostile.models[0].fingerprint, "conf": "0.25", "iou": "1.0", "label": HOSTILE[0]}
    assert parse_qs(address.fragment) == {key: [value] for key, value in expected.items()}
    assert "eqyolo_app.build(left=model, dataset=dataset)" in page.inner_text(".app-setup code")
    for typed in ("http://localhost:9000", "javascript:alert(1)"):
        page.fill("#app-address", typed)
        assert link.get_attribute("href") == f"http://localhost:9000/#{address.fragment}"


def test_a_link_holds_all_that_repeats_the_pass_that_the_strip_shows(digit_audit, digits, shipped):
    items, model = {item.name: item for item in digits.items}, digit_audit.models[0]
    for unstable in model.unstable:
        link = dict(parse_qsl(urlsplit(app_link(unstable, model, digit_audit.models[1], 0.25)).fragment))
        assert (link["fingerprint"], link["other"]) == (
            shipped("digits-yolo").fingerprint,
            shipped("digits-eq").fingerprint,
        )
        angle, scale, conf, iou = (float(link[key]) for key in ("angle", "scale", "conf", "iou"))
        found = shipped("digits-yolo").detect(items[link["item"]].read(), angle, scale, conf, iou)
        (shown,) = (at for at in unstable.angles if at.angle == angle)
        on_it = found.take(box_iou(found.boxes, corners_to_boxes(shown.label_corners)) >= 0.5)
        assert (link["label"] in [one.label for one in on_it]) == (shown.outcome == Outcome.FOUND)
