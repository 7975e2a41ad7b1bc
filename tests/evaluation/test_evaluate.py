import json
from dataclasses import replace

import pytest
from oracles.detectors import bar, bar_data, draw_bars, find_bars, find_upright_bars
from oracles.geometry import made_up
from PIL import Image

from eqyolo import EqyoloError, evaluate
from eqyolo.data.digits import od_mnist
from eqyolo.evaluation.class_match import ClassMatch
from eqyolo.inference.functions import wrap
from eqyolo.inference.passes import split_passes, stack_passes


@pytest.fixture(scope="module")
def digits():
    dataset = od_mnist("test")
    return replace(dataset, items=dataset.items[:25])


def relabelled(dataset, change, names):
    return replace(
        dataset, class_names=names, items=[replace(item, labels=change(item.labels)) for item in dataset.items]
    )


def test_names_match_loosely_but_an_exact_one_wins():
    match = ClassMatch.by_name(["Large Vehicle", "car", "CAR", "boat"], ["Car", "car", "large_vehicle", "tree"])
    assert match.data_class_of == (2, 1, -1, -1)
    assert (match.only_in_model, match.only_in_data) == (("CAR", "boat"), ("Car", "tree"))


@pytest.mark.parametrize("iou", [0.5, 1])  # 1 is the default of a model that needs no NMS
def test_classes_that_are_mapped_together_do_not_count_an_object_twice(iou):
    match = ClassMatch.by_name(["bus", "truck", "boat"], ["car", "large"], {"bus": "large", "truck": "large"})
    translated = match.translate(made_up([[0, 0, 9, 9]] * 3, [0.9, 0.8, 0.7], [2, 1, 0]), iou)
    assert [(each.label, each.score) for each in translated] == [("large", 0.8)]


def test_yolov8_loses_turned_digits_and_eq_yolo_keeps_them(shipped, digits):
    yolo, eq = (
        [evaluate(shipped(f"digits-{kind}"), digits, angle=a).map50 for a in (0, 90)] for kind in ("yolo", "eq")
    )
    assert min(yolo[0], eq[0]) > 0.85 and yolo[1] < 0.5
    assert eq[1] == pytest.approx(eq[0], abs=1e-3)


def test_classes_are_paired_by_name_or_by_map_never_by_position(shipped, digits):
    model, expected = shipped("digits-eq"), evaluate(shipped("digits-eq"), digits).map50
    backwards = relabelled(digits, lambda labels: replace(labels, classes=9 - labels.classes), (*"987654321", "zero"))
    unmapped = evaluate(model, backwards)
    assert [row.name for row in unmapped.classes] == list("987654321")
    assert len(unmapped.notes) == 2 and "zero" in unmapped.notes[1]
    assert evaluate(model, backwards, renames={"0": "zero"}).map50 == pytest.approx(expected)


def test_map_averages_only_the_classes_that_have_labels(shipped, digits):
    result = evaluate(shipped("digits-eq"), relabelled(digits, lambda each: each[each.classes < 2], digits.class_names))
    assert [row.ap50 is None for row in result.classes] == [False] * 2 + [True] * 8
    assert result.map50 == pytest.approx((result.classes[0].ap50 + result.classes[1].ap50) / 2) and result.map50 > 0.8


def test_what_cannot_be_scored_is_refused(shipped, digits):
    model = shipped("digits-eq")
    for dataset, renames, cause in (
        (replace(digits, class_names=tuple("abcdefghij")), None, "--map MODEL=DATA"),
        (digits, {"cat": "0"}, "the model has no class 'cat'"),
        (digits, {"0": "cat"}, "the data has no class 'cat'"),
        (replace(digits, labelled=False), None, "no labels"),
        (relabelled(digits, lambda labels: labels[labels.classes < 0], digits.class_names), None, "no label of any"),
    ):
        with pytest.raises(EqyoloError, match=cause):
            evaluate(model, dataset, renames=renames)


def test_passes_in_a_stack_keep_their_classes_and_never_suppress_each_other():
    match = ClassMatch.by_name(["bus", "truck", "boat"], ["car", "large"], {"bus": "large", "truck": "large"})
    stack = stack_passes([made_up([[0, 0, 9, 9]] * 2, [0.9, 0.8], classes) for classes in ([0, 1], [2, 1], [2, 2])])
    assert stack.classes.tolist() == [0, 1, 2, 1, 2, 2]
    passes = split_passes(match.translate(stack, iou=0.5), [(9, 9)] * 3)
    assert [[(each.label, each.score) for each in found] for found in passes] == [
        [("large", 0.9)],
        [("large", 0.8)],
        [],
    ]


def crosswise(picture):
    """Mirror each diagonal bar, which leaves its upright box as it is."""
    corners, scores, classes = find_bars(picture)
    return [(each - each.mean(axis=0)) * (-1, 1) + each.mean(axis=0) for each in corners], scores, classes


@pytest.mark.parametrize(
    ("function", "oriented_labels", "upright", "iou_type", "ap50"),
    [
        (find_bars, True, False, "rotated", 1),
        (crosswise, True, False, "rotated", 0),
        (crosswise, True, True, "upright", 1),
        (crosswise, False, False, "upright", 1),
        (find_upright_bars, True, False, "upright", 1),
    ],
)
def test_iou_is_rotated_where_model_and_labels_are_both_oriented(function, oriented_labels, upright, iou_type, ap50):
    data = bar_data((150, 90), [[bar(40, 45, 60, 10, 45), bar(110, 45, 60, 10, 135)], []], oriented_labels)
    result = evaluate(wrap(function, ["bar"]), data, angle=90, upright=upright)
    assert (result.iou_type, result.as_json()["iou_type"], result.map50) == (iou_type, iou_type, ap50)


def test_a_function_that_ignores_the_test_picture_is_still_scored_as_oriented():
    model = wrap(lambda picture: find_bars(picture) if picture.shape[0] < 200 else [], ["bar"])
    result = evaluate(model, bar_data((150, 90), [[], [bar(40, 45, 60, 10, 20)]]), angle=None)
    assert (result.iou_type, result.map50) == ("rotated", 1)


def test_the_command_scores_a_function_that_prints_and_says_which_iou_it_used(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    corners = bar(50, 50, 60, 10, 45)
    for folder in ("images", "labels"):
        (tmp_path / "data" / folder).mkdir(parents=True)
    Image.fromarray(draw_bars((100, 100), [corners])).save(tmp_path / "data/images/a.png")
    (tmp_path / "data/labels/a.txt").write_text(f"0 {' '.join(map(str, corners.ravel() / 100))}")
    (tmp_path / "data/classes.txt").write_text("bar")
    (tmp_path / "mine.py").write_text(
        "import eqyolo, oracles.detectors as known\n"
        "model = eqyolo.wrap(lambda rgb: print('thinking') or known.find_bars(rgb), ['bar'])\n"
    )
    command = "eval", "--model", f"{tmp_path / 'mine.py'}:model", "--data", tmp_path / "data", "--json"
    rotated, upright = (json.loads(cli(*command, *flags).out) for flags in ([], ["--upright"]))
    assert (rotated["iou_type"], rotated["map50"], upright["iou_type"]) == ("rotated", 1, "upright")
