"""Every view, on every kind of model."""

import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from oracles.detectors import bar, draw_bars, find_bars, with_nms
from oracles.ultralytics_files import as_batch, sample_pictures
from oracles.ultralytics_oracle import ask

import eqyolo
from eqyolo.explain import costs
from eqyolo.explain.cropping import cropped
from eqyolo.explain.saliency import grad_cam
from eqyolo.explain.subject import SelectedCell
from eqyolo.figures.blocks import Thumbnail
from eqyolo.figures.chart import Diagram
from eqyolo.figures.colours import ColourScale
from eqyolo.figures.overlay import grad_cam_overlays
from eqyolo.figures.plotly import to_plotly
from eqyolo.figures.views import request
from eqyolo.figures.views.catalogue import VIEWS
from eqyolo.figures.views.draw import draw_view, subjects_for
from eqyolo.figures.views.options import ViewOptions, choices_for, fit_options
from eqyolo.inference.functions import wrap
from eqyolo.inference.loading import model_of
from eqyolo.inference.runtime import OnnxRuntime
from eqyolo.models.network import Network

LONG_VIEWS = ("shift", "equivariance", "saliency", "average", "deletion", "randomisation", "circle", "costs")


@pytest.fixture(autouse=True)
def small_costs(monkeypatch):
    monkeypatch.setattr(costs, "SIDE", 64)


@pytest.fixture(scope="module")
def digits(shipped):
    return [shipped("digits-yolo"), shipped("digits-eq")]


@pytest.fixture(scope="module")
def bars():
    return wrap(find_bars, ["bar"], "bars")


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """A P2 network, and an oriented, end-to-end one with attention; then a P6 one."""
    folder = tmp_path_factory.mktemp("theirs")
    models = {"yolov8n-p2": {}, "yolo26n-obb": {"end_to_end": True}, "yolov8n-p6": {}}
    ask("families", folder, models=models, batch=as_batch(sample_pictures(64)), pictures=dict.fromkeys(models, ()))
    return [eqyolo.load(folder / f"{name}.pt") for name in models]


def check(sheet, view):
    assert sheet.complete and sheet.blocks and bool(sheet.charts) == VIEWS[view].has_charts
    numbers = [values for values in sheet.arrays.values() if values.dtype.kind == "f"]
    assert numbers and all(np.isfinite(values).all() for values in numbers)
    assert "--" not in " ".join([sheet.notice, *sheet.facts])  # the page shows these, and has no flags
    for item in (item for block in sheet.blocks for item in block.items):
        assert item.picture.dtype == np.uint8 if isinstance(item, Thumbnail) else to_plotly(item).data


def test_the_list_of_views_imports_no_torch():
    code = "import sys, eqyolo.figures.views.catalogue, eqyolo.figures.plotly; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_draws_the_shipped_pair_and_long_ones_fill_in(digits, picture, view, monkeypatch):
    monkeypatch.setattr(request, "FIRST_PARTIAL_SECONDS", 0)
    models, partial = [model_of(model.name, model.checkpoint) for model in digits] if view == "costs" else digits, []
    sheet = eqyolo.look_inside(models, picture, view, angle=45, partial=partial.append)
    check(sheet, view)
    assert partial or view not in LONG_VIEWS
    for coarse in partial[:1]:
        assert not coarse.complete and coarse.blocks and all(to_plotly(chart) for chart in coarse.charts)


@pytest.mark.parametrize(
    ("view", "points", "values"), [("circle", "angles", "scores"), ("deletion", "shares", "by_map")]
)
def test_a_partial_sheet_holds_some_of_the_final_points(digits, picture, monkeypatch, view, points, values):
    monkeypatch.setattr(request, "FIRST_PARTIAL_SECONDS", 0)
    monkeypatch.setattr(request, "SECONDS_BETWEEN_PARTIALS", 0)
    partial = []
    final = eqyolo.look_inside(digits[1], picture, view, partial=partial.append).arrays
    assert [len(sheet.arrays[points]) for sheet in partial] == list(range(1, len(final[points])))
    coarse = partial[3].arrays
    assert np.ptp(coarse[points]) >= 0.75 * np.ptp(final[points])
    np.testing.assert_array_equal(coarse[values], final[values][np.isin(final[points], coarse[points])])


@pytest.mark.parametrize("view", [name for name, view in VIEWS.items() if view.sweeps])
def test_two_sides_run_at_once_can_be_cancelled_and_give_what_they_give_in_turn(digits, picture, view, monkeypatch):
    def cancel(done, total):
        raise InterruptedError

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with pytest.raises(InterruptedError):
        eqyolo.look_inside(digits, picture, view, progress=cancel)
    together = eqyolo.look_inside(digits, picture, view).arrays
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    in_turn = eqyolo.look_inside(digits, picture, view).arrays
    numbers = [key for key in in_turn if in_turn[key].dtype.kind == "f"]
    assert {"left", "right"} <= {key.partition("/")[0] for key in numbers}
    for key in numbers:
        np.testing.assert_allclose(together[key], in_turn[key], atol=1e-4)


def test_the_two_models_passes_round_the_circle_overlap(digits, picture, monkeypatch):
    meeting, run, met = threading.Barrier(2), OnnxRuntime.__call__, []

    def meet_and_run(runtime, pixels):
        if threading.current_thread() is not threading.main_thread() and len(met) < 2:
            met.append(meeting.wait(timeout=20))
        return run(runtime, pixels)

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(OnnxRuntime, "__call__", meet_and_run)
    eqyolo.look_inside(digits, picture, "circle")
    assert sorted(met[:2]) == [0, 1]


def test_cost_is_not_measured_again(digits, picture):
    first, second = (eqyolo.look_inside(digits, picture, "costs") for _ in range(2))
    assert first.csv() == second.csv()


def test_the_circle_states_class_and_score_at_the_present_angle(digits, picture):
    found = next(iter(digits[1].detect(picture, angle=37, conf=0.05)))
    sheet = eqyolo.look_inside(digits[1], picture, "circle", angle=37)
    assert sheet.facts[0].startswith(f"At 37°, digits-eq says {found.label} at {found.score:.2f}")
    assert {chart.x_now for chart in sheet.charts} == {37}


def test_the_circle_follows_each_sides_turns_and_other_views_say_that_they_do_not(digits, picture):
    subjects = subjects_for([digits[0]] * 2, picture, turns=[1, 4], merge="max")
    sheet = draw_view("circle", subjects)
    one, four = sheet.arrays["left/scores"], sheet.arrays["right/scores"]
    np.testing.assert_allclose(np.roll(four, 18), four, atol=1e-4)
    assert np.abs(np.roll(one, 18) - one).max() > 0.1 and four.mean() > one.mean()
    assert "digits-yolo, 4 turns" in sheet.charts[0].series[1].name
    assert "without test-time rotation" in draw_view("grids", subjects).facts[-1]


def test_the_circle_of_a_function_is_its_rotated_boxes(bars):
    picture = draw_bars((160, 120), [bar(50, 60, 60, 10, 30), bar(120, 60, 24, 24, 0)])
    subject = replace(subjects_for(bars, picture)[0], selection=SelectedCell(50, 60, 8))
    sheet = draw_view("circle", [subject])
    length, width = sheet.charts[2].series
    np.testing.assert_allclose(sheet.arrays["scores"], 0.9)
    np.testing.assert_allclose([length.y, width.y], [[60] * 72, [10] * 72], atol=2.5)


def test_a_function_that_finds_nothing_says_so(bars):
    sheet = eqyolo.look_inside(bars, np.zeros((40, 40, 3), np.uint8), "circle")
    assert sheet.facts[0] == "At 0°, bars does not find it."
    assert not sheet.arrays["scores"].any()
    assert sheet.render("svg")


@pytest.mark.parametrize("view", [name for name in VIEWS if name != "circle"])
def test_a_model_that_cannot_serve_a_view_gets_one_line_and_the_other_still_shows(
    bars, digits, picture, view, monkeypatch
):
    reason = VIEWS[view].why_not(bars)
    with pytest.raises(eqyolo.EqyoloError) as refusal:
        eqyolo.look_inside(bars, picture, view)
    assert str(refusal.value) == reason and "\n" not in reason
    if view not in ("equivariance", "average"):  # which take long, and lose a side as the others do
        sheet = eqyolo.look_inside([bars, digits[1]], picture, view)
        assert reason in sheet.facts and not any(key.startswith("left/") for key in sheet.arrays)
        assert all(block.side != 0 for block in sheet.blocks)


def test_a_model_with_nothing_to_average_leaves_the_other_to_show(shipped, digits, picture):
    sheet = eqyolo.look_inside([shipped("aerial-eq"), digits[1]], picture, "average")
    assert [block.side for block in sheet.blocks] == [1]
    assert sheet.facts[0].startswith("aerial-eq has no class")


def test_onnx_files_serve_the_views_that_they_can(digits, picture, tmp_path):
    eqyolo.export_onnx(digits[0], tmp_path / "cells.onnx")
    models = [
        eqyolo.load(tmp_path / "cells.onnx"),
        eqyolo.load(with_nms(tmp_path / "cells.onnx", tmp_path / "nms.onnx")),
    ]
    shift, own = (eqyolo.look_inside(each, picture, "shift") for each in (models, digits[0]))
    np.testing.assert_allclose(shift.arrays["left/scores"], own.arrays["scores"], atol=1e-3)
    assert models[1].why_no_cells in shift.facts
    circle = eqyolo.look_inside(models, picture, "circle").arrays
    assert circle["right/best_scores"][0] == pytest.approx(circle["left/best_scores"][0], abs=1e-3)


@pytest.mark.parametrize("view", [name for name, view in VIEWS.items() if view.needs != "orientations"])
def test_every_view_draws_networks_of_other_shapes(theirs, view):
    pair = theirs[1:] if view in ("grids", "equivariance", "saliency", "circle") else theirs[:2]
    subjects = subjects_for(pair, sample_pictures(64)[2][:44, :44], angle=20, scale=1)
    sheet = draw_view(view, subjects, ViewOptions(conf=0.001))
    check(sheet, view)
    assert {key.split("/")[0] for key in sheet.arrays} >= {"left", "right"}
    if view == "grids":
        assert [len(block.items) for block in sheet.blocks] == [3, 4]
    if view == "equivariance":
        diagrams = [item for block in sheet.blocks for item in block.items if isinstance(item, Diagram)]
        assert [[node.layer for node in each.nodes] for each in diagrams] == [
            list(each.network.layers) for each in pair
        ]
    if view == "saliency":
        assert [block.column_titles[-1] for block in sheet.blocks] == ["angle", "class"]


def test_a_layer_or_a_grid_that_one_model_lacks_becomes_its_nearest(theirs, picture):
    subjects = subjects_for(theirs[:2], picture, scale=1, cell=eqyolo.Cell(4, 5, 5))
    sheet = draw_view("map", subjects, ViewOptions(layers=(theirs[0].network.grid_layers[4],)))
    assert [subject.cell.stride for subject in subjects] == [4, 8]
    assert [values.shape for values in sheet.arrays.values()] == [(16, 16), (8, 8)]


def test_a_network_with_attention_sees_the_whole_picture(theirs):
    (subject,) = subjects_for(theirs[1], np.tile(sample_pictures(64)[2], (1, 24, 1)), scale=1)
    assert cropped(subject) is subject


@pytest.mark.parametrize("view", ["map", "deletion", "consistency"])
def test_the_angle_is_a_target_of_the_oriented_side_alone(oriented_eq, digits, view):
    options = ViewOptions(target="angle")
    sheet = eqyolo.look_inside([oriented_eq, digits[1]], sample_pictures(64)[2], view, angle=90, options=options)
    check(sheet, view)
    assert "digits-eq gives upright boxes, which have no angle." in sheet.facts
    assert view != "consistency" or sheet.arrays["left/correlation"] > 0.999


def test_stale_options_are_dropped_and_menus_come_from_the_models(digits, bars):
    stale = ViewOptions(layers=("neck.out64", "backbone.stem"), field=5, target="angle")
    assert fit_options("channels", digits, stale) == ViewOptions(layers=("backbone.stem",))
    choices = choices_for("channels", [bars, digits[1]], ViewOptions(layers=("backbone.stage8",)))
    assert choices.layers == tuple(digits[1].network.layers)
    assert choices.fields == digits[1].network.layers["backbone.stage8"].channels // 8
    assert choices_for("map", [bars]).layers == ()


def test_overlays_are_the_maps_in_place_and_a_new_cell_runs_no_forward_pass(digits, bars, picture, monkeypatch):
    subjects = subjects_for([digits[1], bars], picture, angle=30, scale=2)
    grad_cam_overlays(subjects)
    moved = [replace(subject, selection=SelectedCell(30, 36, 8)) for subject in subjects]
    values = grad_cam(moved[0], "backbone.stage4", "score")
    monkeypatch.setattr(Network, "run", None)
    overlay, missing = grad_cam_overlays(moved)
    assert missing is None and overlay.cell == moved[0].cell

    zoom = len(overlay.rgba) // len(values)
    expected = ColourScale.tint(values, signed=True).rgba(values)[..., 3]
    assert np.corrcoef(overlay.rgba[zoom // 2 :: zoom, zoom // 2 :: zoom, 3].ravel(), expected.ravel())[0, 1] > 0.95
    (x1, y1, x2, y2), (width, height) = overlay.box, moved[0].canvas.turned_size
    assert (x1 + x2, y1 + y2, x2 - x1) == pytest.approx((width, height, moved[0].canvas.size[0] / 2))


def test_a_long_thin_picture_at_45_degrees_costs_what_its_area_does(digits, monkeypatch):
    pixels, look = [], type(digits[1]).look

    def counting(model, canvas, window):
        pixels[-1] += window.size[0] * window.size[1]
        return look(model, canvas, window)

    monkeypatch.setattr(type(digits[1]), "look", counting)
    for length in (2_500, 7_500):
        pixels.append(0)
        subjects_for(digits[1], np.zeros((8, length, 3), np.uint8), angle=45)
    assert pixels[1] < 3.5 * pixels[0]
