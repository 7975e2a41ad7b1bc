import pytest

from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError

OBJECTS = [
    ("5.tif", 18, "10,5,20,15"),
    ("5.tif", 19, "-4,40,12,55"),
    ("5.tif", 73, "30,0,60,30"),
    ("5.tif", 75, "1,1,5,5"),
    ("5.tif", 18, "120,5,130,15"),
    ("1395.tif", 18, "10,5,20,15"),
]


@pytest.fixture
def xview(write):
    def write_xview(objects=OBJECTS, file="xView_train.geojson"):
        keys = ("image_id", "type_id", "bounds_imcoords")
        features = [{"properties": dict(zip(keys, values, strict=True))} for values in objects]
        return write({file: {"features": features}, "train_images/5.tif": (100, 50), "val_images/7.tif": (9, 9)})

    return write_xview


def named(dataset):
    (labels,) = (item.labels for item in dataset.items)
    return [(dataset.class_names[index], box) for index, box in zip(labels.classes, labels.boxes.tolist(), strict=True)]


@pytest.mark.parametrize("file", ["xView_train.geojson", "train_labels/xView_train.geojson"])
def test_the_published_flaws_are_repaired_and_noted(xview, file):
    root = xview(file=file)
    dataset = open_dataset(root)
    assert (list_splits(root), len(dataset.class_names)) == (("all",), 60)
    assert named(dataset) == [("Small Car", [10, 5, 20, 15]), ("Bus", [0, 40, 12, 50]), ("Building", [30, 0, 60, 30])]
    for note, example in zip(dataset.notes, ["features[3]", "1395.tif", "features[1]", "features[4]"], strict=True):
        assert example in note


def test_classes_are_chosen_and_merged_by_name_or_id(xview):
    dataset = open_dataset(xview(), classes={"Small Car": "vehicle", "19": "vehicle", "40": "ship"})
    assert dataset.class_names == ("vehicle", "ship")
    assert named(dataset) == [("vehicle", [10, 5, 20, 15]), ("vehicle", [0, 40, 12, 50])]
    assert "Labels left out as their class was not chosen: 2 (first: Building)." in dataset.notes


def test_an_id_of_the_users_own_is_an_error_until_it_is_named(xview):
    root = xview([("5.tif", 200, "1,2,3,4")])
    with pytest.raises(EqyoloError, match=r"features\[0\]: type_id 200"):
        open_dataset(root)
    assert named(open_dataset(root, classes={"200": "tent"})) == [("tent", [1, 2, 3, 4])]
