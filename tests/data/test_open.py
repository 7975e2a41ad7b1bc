import pytest

from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError

LABELLED = {"data.yaml": "names: ['1', '0', bus]", "a.png": (10, 10), "a.txt": "0 .1 .1 .2 .2\n1 .5 .5 .2 .2"}


def test_od_mnist_opens_its_test_split_by_default():
    assert list_splits("od-mnist") == ("train", "val", "test")
    assert (open_dataset("od-mnist").split, open_dataset("od-mnist", "valid").split) == ("test", "val")


def test_od_mnist_classes_can_be_merged():
    dataset = open_dataset("od-mnist", "val", {"6": "hook", "9": "hook", "0": "ring"})
    classes = [index for item in dataset.items for index in item.labels.classes]
    assert (dataset.class_names, classes.count(0), classes.count(1)) == (("hook", "ring"), 80, 40)
    assert "not chosen: 280" in dataset.notes[0]


def test_a_bare_folder_has_pictures_and_no_labels(write):
    root = write({"b.HEIC": (4, 6, 6), "more/a.png": (3, 2), "README.txt": "hello"})
    dataset = open_dataset(root)
    assert (dataset.source, dataset.split, dataset.labelled, dataset.class_names) == (str(root), "all", False, ())
    assert [(item.name, item.width, item.height) for item in dataset.items] == [("b.HEIC", 6, 4), ("more/a.png", 3, 2)]
    assert dataset.notes == ()
    with pytest.raises(EqyoloError, match="no classes to choose"):
        open_dataset(root, classes={"car": "car"})


def test_labels_that_are_not_read_are_noted(write):
    assert "a.xml" in open_dataset(write({"voc/a.png": (3, 2), "voc/a.xml": ""}) / "voc").notes[0]
    assert "x.coco.json was not read" in open_dataset(write({**LABELLED, "x.coco.json": {}})).notes[0]


def test_a_name_comes_before_an_id_in_a_choice_of_classes(write):
    dataset = open_dataset(write(LABELLED), classes={"0": "zero"})
    assert dataset.items[0].labels.boxes.tolist() == [[4, 4, 6, 6]]


@pytest.mark.parametrize(
    ("classes", "cause"),
    [({"tram": "x"}, r"no class 'tram'.*bus \(2\)"), ({"bus": "x", "2": "y"}, "two names"), ({"bus": ""}, "empty")],
)
def test_a_bad_choice_of_classes_is_an_error(write, classes, cause):
    with pytest.raises(EqyoloError, match=cause):
        open_dataset(write(LABELLED), classes=classes)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("nowhere", "does not exist"),
        ("a.png", "is one picture"),
        ("a.zip", "Unpack it"),
        ("empty", "no readable pictures"),
        ("broken", r"no readable pictures.*b\.png is empty"),
    ],
)
def test_what_is_not_a_data_set_is_an_error(write, source, cause):
    root = write({"a.png": (3, 2), "a.zip": "", "empty/.keep": "", "broken/b.png": ""})
    with pytest.raises(EqyoloError, match=f"{source}.*{cause}"):
        open_dataset(root / source)
