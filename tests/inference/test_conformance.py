"""What every adapter must do, whatever is behind it."""

import gc
import json
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles.detectors import as_fixed_size, oriented_checkpoint, with_nms
from oracles.geometry import largest_gaps
from oracles.ultralytics_files import sample_pictures, write_yolov8

import eqyolo
from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.labels import Labels
from eqyolo.geometry.boxes import box_intersection
from eqyolo.geometry.rotated import corners_to_boxes
from eqyolo.inference.canvas import Canvas
from eqyolo.inference.loading import load
from eqyolo.inference.results import as_json
from eqyolo.models.checkpoint import save_checkpoint
from eqyolo.models.sources import locate

FUNCTIONS = """
import eqyolo
from oracles.detectors import find_bars, find_upright_bars

upright, oriented = (eqyolo.wrap(each, ["bar"]) for each in (find_upright_bars, find_bars))
"""
ADAPTERS = {  # the source, then its format, and whether it has cells and is oriented
    "upright.safetensors": ("eqyolo", True, False),
    "oriented.safetensors": ("eqyolo", True, True),
    "theirs.pt": ("ultralytics", True, False),
    "upright.onnx": ("onnx", True, False),
    "oriented.onnx": ("onnx", True, True),
    "fixed.onnx": ("onnx", True, False),
    "fixed-oriented.onnx": ("onnx", True, True),
    "nms.onnx": ("onnx", False, False),
    "fixed-nms.onnx": ("onnx", False, False),
    "mine.py:upright": ("function", False, False),
    "mine.py:oriented": ("function", False, True),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters")
    shutil.copy(locate("digits-yolo"), folder / "upright.safetensors")
    save_checkpoint(oriented_checkpoint(), folder / "oriented.safetensors")
    write_yolov8(folder / "theirs.pt")
    for name in ("upright", "oriented"):
        eqyolo.export_onnx(load(folder / f"{name}.safetensors"), folder / f"{name}.onnx")
    as_fixed_size(folder / "upright.onnx", folder / "fixed.onnx", 160)
    as_fixed_size(folder / "oriented.onnx", folder / "fixed-oriented.onnx", 160, batch=2)
    with_nms(folder / "upright.onnx", folder / "nms.onnx")
    with_nms(folder / "fixed.onnx", folder / "fixed-nms.onnx")
    (folder / "mine.py").write_text(FUNCTIONS)
    return folder


@pytest.fixture(scope="module", params=ADAPTERS)
def model(request, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)  # which loading the functions would leave there
        yield load(folder / request.param)


@pytest.fixture(scope="module")
def picture():
    return sample_pictures()[0][:141]


def same(found, other, tolerance=1e-3):
    return len(found) > 0 and max(largest_gaps(found, other.boxes, other.scores, other.classes)) < tolerance


def test_it_describes_itself(model):
    kind, has_cells, oriented = ADAPTERS[model.source.rpartition("/")[2]]
    assert (model.format, bool(model.strides), model.oriented) == (kind, has_cells, oriented)
    assert (model.why_no_cells is None) == has_cells and model.suppressed != has_cells
    assert (model.why_no_layers is None) == (model.network is not None) == (kind in ("eqyolo", "ultralytics"))
    assert model.path.is_file() and model.title and model.name in repr(model) and model.name in model.purpose


@pytest.mark.parametrize(("angle", "scale", "turns"), [(0, None, 1), (30, None, 1), (90, 1.2, 1), (10, None, 4)])
def test_detections_are_well_formed(model, picture, angle, scale, turns):
    found = model.detect(picture, angle, scale, conf=0.1, turns=turns, merge="max")
    assert len(found) and found.size == Canvas(model.resize(picture), angle).turned_size
    assert (np.diff(found.scores) <= 0).all() and 0.1 < found.scores.min() <= found.scores.max() <= 1
    assert (found.boxes >= 0).all() and (found.boxes <= found.size * 2).all()
    assert (found.boxes[:, 2:] > found.boxes[:, :2]).all()
    assert (found.cells is not None) == bool(model.strides) and (found.corners is not None) == model.oriented
    if model.oriented:
        assert np.mean(box_intersection(corners_to_boxes(found.corners), found.boxes) > 0) > 0.9
    entry = json.loads(json.dumps(as_json("a", found)))
    assert {"corners" in each for each in entry["detections"]} == {model.oriented}


def test_an_angle_is_the_turned_picture(model, picture):
    picture = picture[:140]  # Ultralytics puts an odd row of padding below, whichever way the picture lies
    assert same(model.detect(picture, 90, conf=0.1), model.detect(np.rot90(picture), conf=0.1))


def test_a_higher_threshold_only_drops_the_weaker(model, picture):
    found = model.detect(picture, conf=0.1)
    assert same(model.detect(picture, conf=0.3), found.take(found.scores > 0.3))
    nothing = model.detect(picture, conf=1, turns=8)
    assert not len(nothing) and (nothing.corners is not None) == model.oriented


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (33, 2)])
def test_any_size_runs(model, shape):
    assert model.detect(np.full((*shape, 3), 255, np.uint8), 90).size == shape


def test_cells_give_the_same_detections_or_one_line_on_why_not(model, picture):
    if not model.strides:
        with pytest.raises(eqyolo.EqyoloError, match="no cells"):
            model.observe(picture)
        return
    observation = model.observe(picture, 30)
    assert list(observation.detections(0.1)) == list(model.detect(picture, 30, conf=0.1))
    assert sum(observation.grid(stride).size for stride in model.strides) == len(observation.boxes)
    assert (observation.corners_at(np.arange(2)) is not None) == model.oriented


def test_batches_and_threads_give_what_single_calls_give(model, picture):
    canvases = [Canvas(model.resize(picture), angle) for angle in (20, 160, 200, 340)]
    expected = [model.detect_canvas(canvas, 0.1) for canvas in canvases]
    (batch,) = model.candidates(canvases, 0.1)
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(model.with_threads(1).detect_canvas, canvases, [0.1] * 4))
    for single, batched, other in zip(expected, batch, threaded, strict=True):
        assert same(single, model.suppress(batched, model.conventions.iou).clipped()) and same(single, other)


def test_it_scores_perfectly_on_its_own_answers(model, picture):
    found = model.detect(picture)
    labels = Labels.of_boxes(found.boxes, found.classes)
    if model.oriented:
        labels = Labels.of_outlines(list(found.corners), found.classes)
    data = Dataset("own", "test", model.class_names, [Item("a", 160, 141, labels, lambda: picture)])
    result = eqyolo.evaluate(model, data)
    assert (result.iou_type, result.map50) == ("rotated" if model.oriented else "upright", 1)


def test_a_renamed_copy_has_the_same_fingerprint_and_is_freed_when_dropped(model, folder, picture):
    copy = shutil.copy(model.path, folder / f"copy{model.path.suffix}")
    again = load(model.source.replace(str(model.path), str(copy)))
    assert again.fingerprint == model.fingerprint and same(again.detect(picture), model.detect(picture))
    assert model.fingerprint != load("digits-eq").fingerprint
    alive = weakref.ref(again)
    del again
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("name", ["upright", "oriented"])
def test_our_export_gives_its_checkpoints_detections(folder, picture, name):
    expected, found = (load(folder / f"{name}.{kind}").detect(picture, 25) for kind in ("safetensors", "onnx"))
    assert np.array_equal(found.cells, expected.cells) and found.scores == pytest.approx(expected.scores, abs=1e-4)
    shapes = [each.boxes if each.corners is None else each.corners for each in (found, expected)]
    assert len(found) and shapes[0] == pytest.approx(shapes[1], abs=1e-2)


@pytest.mark.parametrize("name", ["fixed.onnx", "fixed-nms.onnx"])
def test_a_fixed_input_sees_a_larger_picture_at_its_own_scale(folder, name):
    picture = np.tile(sample_pictures()[0], (2, 3, 1))
    expected = load(folder / "upright.onnx").detect(picture, conf=0.7)
    found = load(folder / name).detect(picture, scale=1, conf=0.5, iou=0.5)
    apart = np.abs(expected.boxes[:, None] - found.boxes).max(axis=-1).min(axis=1)
    assert len(expected) > 10 and np.mean(apart < 3) > 0.9 and len(found) < 1.6 * len(expected)
