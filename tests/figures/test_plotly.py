"""The charts in a real browser, in a column as narrow as the page's."""

from itertools import combinations

import pytest

from eqyolo.figures.chart import closed_ring
from eqyolo.figures.plotly import CONFIG, to_plotly

WIDTH = 440
BOXES = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def page(browser, charts, tmp_path_factory):
    figures = [
        to_plotly(chart).to_html(CONFIG, include_plotlyjs=not index, full_html=False, div_id=name)
        for index, (name, chart) in enumerate(charts.items())
    ]
    path = tmp_path_factory.mktemp("plotly") / "charts.html"
    divs = "".join(f"<div>{figure}</div>" for figure in figures)
    path.write_text(f'<meta charset="utf-8"><body style="margin:0;width:{WIDTH}px">{divs}', encoding="utf-8")
    page = browser.new_page(viewport={"width": WIDTH, "height": 2400})
    page.goto(path.as_uri())
    page.wait_for_selector("#whiskers .legendtext")
    yield page
    page.close()


def overlap(one, other):
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 1 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 1


def middle(box):
    return (box["left"] + box["right"]) / 2, (box["top"] + box["bottom"]) / 2


@pytest.mark.parametrize(
    ("name", "point", "index", "value"),
    [("angle", ".point", 2, 180), ("shift", ".point", 14, 1), ("layer", ".point path", 7, "backbone.stage4_2")],
)
def test_a_click_gives_what_it_sets_and_the_value(page, name, point, index, value):
    page.evaluate(
        """id => document.getElementById(id).on("plotly_click", ({points}) => {
            window[`clicked_${id}`] = [document.getElementById(id).layout.meta.click, points[0].customdata]
        })""",
        name,
    )
    x, y = middle(page.eval_on_selector_all(f"#{name} {point}", BOXES)[index])
    page.mouse.move(x, y)
    page.wait_for_selector(f"#{name} .hovertext")
    page.mouse.click(x, y)
    assert page.wait_for_function(f"window.clicked_{name}").json_value() == [name, value]


def test_names_stay_text_in_titles_axes_and_hover_labels(page, odd_name):
    page.mouse.move(*middle(page.eval_on_selector_all("#angle .point", BOXES)[0]))
    page.wait_for_selector("#angle .hovertext")
    assert odd_name in page.text_content("#angle .hovertext")
    assert page.text_content("#shift .xtitle") == odd_name
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_the_diagrams_names_and_numbers_never_overprint(page):
    boxes = page.eval_on_selector_all("#layer .ytick text, #layer .bartext", BOXES)
    assert len(boxes) == 90
    assert not any(overlap(*pair) for pair in combinations(boxes, 2))
    assert all(box["left"] >= 0 and box["right"] <= WIDTH for box in boxes)


@pytest.mark.parametrize("name", ["angle", "shift", "bars"])
def test_legends_are_whole_and_clear_of_the_axes(page, name):
    entries = page.eval_on_selector_all(f"#{name} .legendtext", BOXES)
    axes = page.eval_on_selector_all(f"#{name} .xtitle, #{name} .xtick text, #{name} .angularaxistick text", BOXES)
    (frame,) = page.eval_on_selector_all(f"#{name}", BOXES)
    assert entries and all(
        box["left"] >= 0 and box["right"] <= WIDTH and box["bottom"] <= frame["bottom"] for box in entries
    )
    assert not any(overlap(entry, other) for entry in entries for other in (*entries, *axes) if other is not entry)


def test_a_polar_curve_follows_the_circle_between_its_points():
    angles, radii = closed_ring([90, 270], [1, 0.5])
    assert [radii[angles.index(angle)] for angle in (0, 90, 180, 270, 360)] == [0.75, 1, 0.75, 0.5, 0.75]
