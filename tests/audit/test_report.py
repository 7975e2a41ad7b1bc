import csv
import json
import shlex
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest

from eqyolo.audit.run import audit
from eqyolo.audit.settings import AuditSettings

HOSTILE = ("<b>x</b>", "=1+1", '"><img src=x onerror=alert(1)>{{7*7}}</script>')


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
        data.items[index] = replace(item, labels=toy.truth())
        data.items[index].labels.classes[:] = index
    model = toy.model(names=names, said=lambda canvas: 2 * (canvas.angle == 90))
    settings = AuditSettings(step=90, remedies=False, class_map={"a b": HOSTILE[0]})
    return audit([model], data, tmp_path_factory.mktemp("hostile"), settings)


def csv_rows(result):
    with (result.out / "audit.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_report_opens_offline_with_every_part_and_fits_a_phone(page, digit_audit):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(digit_audit.report.as_uri())
    text = page.inner_text("body")
    assert all(sentence in text for sentence in digit_audit.verdict)
    assert page.locator("#angles .polar .curve").count() == 6 and page.locator(".remedies .dot").count() == 6
    assert page.locator(".class-card .polar:visible").count() == len(digit_audit.models[0].class_swings)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth) && document.images.length") >= 8
    assert page.locator("code").last.inner_text() == digit_audit.commands.audit_again
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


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
    assert page.locator("b, img[onerror]").count() == 0
    assert {"<b>x</b>", "'=1+1"} <= {row["class"] for row in csv_rows(hostile)}


def test_many_classes_are_folded_away_and_can_be_searched(page, hostile):
    page.goto(hostile.report.as_uri())
    assert page.locator(".class-card:visible").count() == 12
    page.fill("#class-filter", "CLASS 10")
    page.check("[value=recall]")
    assert page.locator(".class-card:visible h3").all_text_contents() == ["class 10"]
    assert page.locator(".class-card .polar:visible").get_attribute("data-figure") == "recall"


def test_a_strip_links_to_its_worst_angle_in_the_app_whose_command_is_shown(page, hostile):
    page.goto(hostile.report.as_uri())
    link = page.locator("a.app-link").first
    address = urlsplit(link.get_attribute("href"))
    assert address.netloc == "127.0.0.1:7860" and link.get_attribute("target") == "_blank"
    expected = {"item": "p 0&.png", "angle": "90", "scale": "1", "box": "18.0,42.0,78.0,54.0"}
    assert parse_qs(address.fragment) == {key: [value] for key, value in expected.items()} | {
        "model": ["my runs/best #1.pt"]
    }
    assert shlex.split(page.inner_text(".app-setup code")) == [
        *("eqyolo", "app", "--left", "my runs/best #1.pt", "--data", "toy", "--split", "test"),
        *("--class-map", "a b=<b>x</b>"),
    ]
    for typed in ("http://localhost:9000", "javascript:alert(1)"):
        page.fill("#app-address", typed)
        assert link.get_attribute("href") == f"http://localhost:9000/#{address.fragment}"


def test_served_by_the_app_the_report_links_to_that_origin(page, hostile):
    page.route("**/*", lambda route: route.fulfill(path=hostile.report))
    page.goto("http://localhost:9001/audits/first/report.html")
    assert page.locator("a.app-link").first.get_attribute("href").startswith("http://localhost:9001/#item=")
