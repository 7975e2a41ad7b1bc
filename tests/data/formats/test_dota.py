import pytest
from numpy.testing import assert_allclose

from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError

PICTURE, POINTS = (100, 50), "20 10 30 20 20 30 10 20"
ROW, UPRIGHT = f"{POINTS} ship 0\n", "10 10 30 10 30 30 10 30 ship 0\n"


@pytest.mark.parametrize(
    ("text", "name", "difficult"),
    [
        (f"imagesource:GoogleEarth\r\ngsd:null\r\n{ROW}", "ship", False),
        (f"acquisition dates:2016/5/4\n{POINTS} small-vehicle 1", "small-vehicle", True),
        (f"{POINTS} ship 2", "ship", True),
        (f"{POINTS} ship", "ship", False),
        (f"{POINTS} oil tanker 0", "oil tanker", False),
        (f"{POINTS} 3 0", "3", False),
        (ROW.replace(" ", ".0, ", 8).replace("ship ", "ship, "), "ship", False),
        (ROW.replace(" ", "\t").encode("utf-16"), "ship", False),
    ],
)
def test_a_row_gives_its_corners_class_and_difficulty(write, text, name, difficult):
    dataset = open_dataset(write({"images/P1.png": PICTURE, "labelTxt/P1.txt": text}))
    labels = dataset.items[0].labels
    assert (dataset.class_names, labels.crowd.tolist(), labels.boxes.tolist()) == (
        (name,),
        [difficult],
        [[10, 10, 30, 30]],
    )
    assert_allclose(sorted(labels.corners[0].round(3).tolist()), [[10, 20], [20, 10], [20, 30], [30, 20]])


@pytest.mark.parametrize(
    ("pictures", "labels"),
    [
        ("{}/images", "{}/labelTxt"),
        ("{}/images", "{}/annfiles"),
        ("{}/images", "{}/labels"),
        ("{}/image", "{}/annotations"),
        ("{}/images", "{}/labelTxt-v1.0/labelTxt"),
        ("{0}/images", "{0}/labelTxt-v1.5/DOTA-v1.5_{0}"),
        ("{}/images/part1/images", "{}/labelTxt-v1.0/labelTxt"),
        ("{}split/images", "{}split/labelTxt"),
        ("images/{}", "labelTxt/{}"),
        ("{}", "{}"),
    ],
)
def test_usual_layouts(write, pictures, labels):
    for split, name in (("train", "tanker"), ("val", "ship")):
        root = write(
            {f"{pictures.format(split)}/1.png": PICTURE, f"{labels.format(split)}/1.txt": f"{POINTS} {name} 0"}
        )
    write({f"{pictures.format('test')}/1.png": PICTURE})
    dataset = open_dataset(root)
    assert (dataset.split, dataset.class_names, dataset.oriented) == ("val", ("ship", "tanker"), True)
    assert [item.labels.classes.tolist() for item in dataset.items] == [[0]]


def test_trainval_is_train_and_subsets_of_test_are_not_counted_twice(write):
    for part in ("trainval", "test/all", "test/inshore"):
        root = write({f"{part}/images/1.png": PICTURE, f"{part}/labelTxt/1.txt": ROW})
    assert list_splits(root) == ("train", "test") and len(open_dataset(root).items) == 1


def test_rotated_boxes_are_preferred_and_two_versions_are_left_to_the_user(write):
    root = write({"images/1.png": PICTURE, "labelTxt-v1.5/DOTA/1.txt": ROW, "labelTxt-v1.5/DOTA_hbb/1.txt": UPRIGHT})
    dataset = open_dataset(root)
    assert dataset.items[0].labels.outlines[0][0].tolist() == [20, 10] and "DOTA_hbb" in dataset.notes[0]
    write({"labelTxt-v1.0/1.txt": ROW + UPRIGHT})
    with pytest.raises(EqyoloError, match=r"two label files that differ.*path of one's folder"):
        open_dataset(root)
    assert len(open_dataset(root / "labelTxt-v1.0").items[0].labels) == 2
    assert len(open_dataset(root / "labelTxt-v1.5/DOTA").items[0].labels) == 1


def test_a_yaml_file_orders_the_classes(write):
    files = {
        "valid/images/1.png": PICTURE,
        "valid/labelTxt/1.txt": ROW,
        "valid/images/2.png": PICTURE,
        "valid/labelTxt/2.txt": "",
    }
    dataset = open_dataset(write({"data.yaml": "val: ../valid/images\nnames: [tug, ship]", **files}))
    assert (dataset.class_names, [item.labels.classes.tolist() for item in dataset.items]) == (
        ("tug", "ship"),
        [[1], []],
    )


@pytest.mark.parametrize(
    "stray",
    ["1 2 3 ship 0", POINTS, f"{POINTS} \0 0", f"{POINTS} ship 0.93", f"{POINTS} 5 6 ship 0", ROW.replace("30", "x")],
)
def test_one_stray_row_is_left_out(write, stray):
    dataset = open_dataset(write({"images/1.png": PICTURE, "labelTxt/1.txt": ROW + stray}))
    assert len(dataset.items[0].labels) == 1 and "1.txt, line 2" in dataset.notes[0]


def test_fractions_are_refused(write):
    with pytest.raises(EqyoloError, match="fractions"):
        open_dataset(write({"images/1.png": PICTURE, "labelTxt/1.txt": ".2 .1 .3 .2 .2 .3 .1 .2 ship 0"}))
