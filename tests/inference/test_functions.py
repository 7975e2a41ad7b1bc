import sys
from types import SimpleNamespace

import numpy as np
import pytest
import supervision
import torch
from oracles.detectors import bar
from oracles.geometry import polygon_iou

from eqyolo.errors import EqyoloError
from eqyolo.inference.functions import wrap
from eqyolo.inference.loading import load, load_file

PICTURE = np.random.default_rng(0).integers(256, size=(61, 83, 3), dtype=np.uint8)
BOXES, SCORES, CLASSES = np.array([[1.0, 2, 30, 40], [5, 6, 20, 30]]), np.array([0.5, 0.75]), np.array([0, 1])
TENSORS = torch.tensor(BOXES, requires_grad=True), torch.tensor(SCORES).bfloat16(), torch.tensor(CLASSES)


def detect(result, **keywords):
    return wrap(lambda picture: result, ["car", "bus"], "mine", **keywords).detect(PICTURE)


@pytest.mark.parametrize(
    "result",
    [
        (BOXES, SCORES, CLASSES),
        [BOXES.tolist(), SCORES.tolist(), CLASSES.tolist()],
        (BOXES.astype(np.uint8), SCORES[:, None], CLASSES.astype(float)),
        TENSORS,
        [dict(zip(("boxes", "scores", "labels"), TENSORS, strict=True))],
        supervision.Detections(BOXES, confidence=SCORES, class_id=CLASSES),
        [SimpleNamespace(obb=None, boxes=SimpleNamespace(xyxy=BOXES, conf=SCORES, cls=CLASSES))],
    ],
)
def test_every_form_of_result_gives_the_same_detections(result):
    rows = [(each.label, each.score, each.box, each.cell) for each in detect(result)]
    assert rows == [("bus", 0.75, (5, 6, 20, 30), None), ("car", 0.5, (1, 2, 30, 40), None)]


@pytest.mark.parametrize("result", [[], ([], [], []), (np.zeros((0, 4, 2)), [], []), supervision.Detections.empty()])
def test_finding_nothing_is_no_error(result):
    assert not len(detect(result))


def test_the_function_gets_the_picture_itself_whole_and_may_write_on_it():
    seen, large = [], np.zeros((2000, 3001, 3), np.uint8)

    def predict(picture):
        seen.append(picture.copy())
        picture[:] = 1
        return []

    model = wrap(predict, {"0": "car", 2: "bus"})
    for picture, angle in ((PICTURE, 0), (PICTURE, 90), (large, 0)):
        model.detect(picture, angle)
    assert len(seen) == 3 and all(map(np.array_equal, seen, (PICTURE, np.rot90(PICTURE), large)))
    assert (model.name, model.class_names) == ("predict", ("car", "1", "bus"))


def test_its_boxes_are_final_unless_an_iou_is_given():
    twice = np.tile(BOXES[:1], (2, 1)), SCORES, [0, 0]
    assert (len(detect(twice)), len(detect(twice, iou=0.5))) == (2, 1)
    assert len(wrap(lambda picture: twice, ["car"]).detect(PICTURE, iou=0.5)) == 1


def test_corners_in_any_order_give_their_rectangle():
    corners = bar(40, 30, 40, 10, 25)
    found = detect(([corners[[0, 2, 1, 3]], corners[::-1]], SCORES, CLASSES))
    assert polygon_iou(found.corners, corners) == pytest.approx(1, abs=1e-4)


def test_a_box_in_the_fill_round_a_turned_picture_is_dropped():
    assert not len(wrap(lambda picture: ([[0, 0, 9, 9]], [0.9], [0]), ["car"]).detect(PICTURE, 45))


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (None, "returned None. It must give .boxes, scores, class_ids"),
        ((BOXES, SCORES), "a tuple of 2"),
        (np.zeros((2, 6)), r"one array of shape \(2, 6\)"),
        ({"boxes": BOXES}, "type dict"),
        ((np.ones((2, 5)), SCORES, CLASSES), r"boxes of shape \(2, 5\). They must be n×4"),
        ((BOXES[None], SCORES, CLASSES), r"shape \(1, 2, 4\)"),
        ((BOXES, SCORES[:1], CLASSES), r"2 boxes, but scores of shape \(1,\)"),
        ((BOXES, SCORES, ["car", "bus"]), "class ids that are not an array of numbers"),
        (([[1, 2, 3, 4], [1]], SCORES, CLASSES), "boxes that are not an array"),
        ((BOXES * np.nan, SCORES, CLASSES), "not all finite"),
        ((BOXES, CLASSES, SCORES), "The order is boxes, scores, class ids"),
        ((BOXES, SCORES * 100, CLASSES), "the score 50"),
        ((BOXES, SCORES, CLASSES + 1), "class id 2, but class_names has only the ids 0 to 1"),
        ((BOXES, SCORES, CLASSES - 1), "class id -1"),
        (([[30, 30, 10, 10]], [0.9], [0]), "not a width and a height"),
        ((BOXES / 83, SCORES, CLASSES), "pixels of its 83×61 picture"),
        (supervision.Detections(BOXES), "no `confidence`"),
    ],
)
def test_a_wrong_result_gets_one_line_that_names_the_cause(result, cause):
    with pytest.raises(EqyoloError, match=f"^mine .*{cause}"):
        detect(result)


def test_an_exception_is_quoted_with_its_place():
    def predict(picture):
        raise ValueError("no\nweights")

    with pytest.raises(
        EqyoloError, match=r"83×61 picture, raised ValueError: no weights \(test_functions.py, line"
    ) as e:
        wrap(predict, ["car"]).detect(PICTURE)
    assert isinstance(e.value.__cause__, ValueError)


def test_boxes_of_both_kinds_are_refused():
    results = iter([(BOXES, SCORES, CLASSES), ([bar(9, 9, 8, 4, 0)], [0.9], [0])])
    with pytest.raises(EqyoloError, match="corners for one picture and upright boxes for another"):
        wrap(lambda picture: next(results), ["car", "bus"]).detect(PICTURE, turns=4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"predict": "model.pt"}, "takes a function"),
        ({"class_names": None}, "needs class_names"),
        ({"class_names": "car"}, "needs class_names"),
        ({"class_names": {"car": 0}}, "from ids"),
        ({"tile_size": 8}, "at least 64"),
        ({"iou": 2}, "between 0 and 1"),
    ],
)
def test_wrong_arguments_are_refused(arguments, cause):
    with pytest.raises(EqyoloError, match=cause):
        wrap(**{"predict": len, "class_names": ["car"]} | arguments)


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "its_neighbour.py").write_text("SCORE = 0.5")
    (tmp_path / "my model.py").write_text(
        "import eqyolo, its_neighbour\n"
        "print('loading')\n"
        "def predict(picture): return [[1, 2, 30, 40]], [its_neighbour.SCORE], [0]\n"
        "model = eqyolo.wrap(predict, ['car'], 'mine')\n"
        "if __name__ == '__main__': raise SystemExit\n"
    )
    yield tmp_path / "my model.py"
    sys.modules.pop("its_neighbour", None)


def test_a_file_names_a_model_and_its_fingerprint_follows_the_code(script, capsys):
    model = load(f"{script}:model")
    assert (model.name, model.source, model.path) == ("mine", f"{script}:model", script)
    assert model.detect(PICTURE).scores.tolist() == [0.5] and capsys.readouterr().out == ""
    assert load(f"{script}:model").fingerprint == model.fingerprint
    script.with_name("its_neighbour.py").write_text("SCORE = 0.6")
    assert load(f"{script}:model").fingerprint != model.fingerprint


def test_a_file_that_gives_no_model_says_why(script):
    broken, failing = script.with_name("broken.py"), script.with_name("failing.py")
    broken.write_text("model = (")
    failing.write_text("\nimport no_such_module")
    for source, cause in (
        (script, "Say which model"),
        (f"{script}:other", "has no 'other'. Its models are model"),
        (f"{script}:predict", "is a function, not a model"),
        (f"{script.with_name('gone.py')}:model", "does not exist"),
        (f"{broken}:model", "SyntaxError"),
        (f"{failing}:model", r"ModuleNotFoundError.*\(failing.py, line 2\)"),
    ):
        with pytest.raises(EqyoloError, match=cause):
            load(source)


def test_load_file_never_runs_python(tmp_path):
    path = tmp_path / "evil.py:model"
    for each in (path, tmp_path / "evil.py"):
        each.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(EqyoloError, match="not a"):
        load_file(path, str(path))
    assert not (tmp_path / "ran").exists()
