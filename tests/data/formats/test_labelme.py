import pytest

from eqyolo.data.open import open_dataset
from eqyolo.errors import EqyoloError

PICTURE, DIAMOND = (100, 50), [[20, 10], [30, 20], [20, 30], [10, 20]]


def labelme(*shapes, size=PICTURE):
    shapes = [{"label": "car", "shape_type": kind, "points": points, **dict(*more)} for kind, points, *more in shapes]
    return {
        "shapes": shapes,
        "imagePath": "..\\a.jpg",
        "imageWidth": size[0],
        "imageHeight": size[1],
        "imageData": None,
    }


@pytest.fixture
def read(write):
    def read_labels(*shapes, picture=PICTURE):
        dataset = open_dataset(write({"coco_1.jpg": picture, "coco_1.json": labelme(*shapes)}))
        return dataset.items[0].labels, " ".join(dataset.notes)

    return read_labels


@pytest.mark.parametrize(
    ("shape", "oriented"),
    [
        (("rectangle", [[30, 10], [10, 30]]), False),
        (("rectangle", [[10, 10], [30, 10], [30, 30], [10, 30]]), False),
        (("circle", [[20, 20], [26, 28]]), False),
        (("mask", [[10, 10], [30, 30]]), False),
        (("polygon", DIAMOND), True),
        ((None, DIAMOND), True),
        (("rotation", DIAMOND, {"direction": 0.785}), True),
        (("oriented_rectangle", DIAMOND), True),
    ],
)
def test_each_shape_gives_its_box(read, shape, oriented):
    labels, notes = read(shape)
    assert (labels.boxes.tolist(), labels.oriented.tolist(), notes) == ([[10, 10, 30, 30]], [oriented], "")


def test_the_polygons_of_a_group_are_one_object(read):
    far = [[x + 50, y] for x, y in DIAMOND]
    group, other = {"group_id": 0}, {"group_id": 0, "label": "bus", "difficult": True}
    labels, _ = read(("polygon", DIAMOND, group), ("polygon", far, group), ("polygon", far, other))
    assert (labels.boxes.tolist(), labels.crowd.tolist()) == ([[10, 10, 80, 30], [60, 10, 80, 30]], [False, True])


@pytest.mark.parametrize(
    "stray",
    [
        ("point", [[1, 1]]),
        ("polygon", []),
        ("polygon", DIAMOND[:2]),
        ("cuboid", DIAMOND),
        ("polygon", DIAMOND, {"label": "__ignore__"}),
    ],
)
def test_one_stray_shape_is_left_out(read, stray):
    labels, notes = read(("polygon", DIAMOND), stray)
    assert len(labels) == 1 and "left out" in notes and "shapes[1]" in notes


def test_an_angle_on_a_two_point_rectangle_stops_the_opening(read):
    with pytest.raises(EqyoloError, match="looks like an angle"):
        read(("rectangle", [[10, 10], [30, 30]], {"rotation": 30}))


def test_labels_are_on_the_picture_as_labelme_shows_it(read):
    assert read(("polygon", DIAMOND), picture=(*PICTURE, 3))[0].boxes.tolist() == [[10, 10, 30, 30]]


def test_labels_may_have_their_own_folder_but_one_file_is_not_a_set(write):
    root = write({"images/a.jpg": PICTURE, "annotations/a.json": labelme(("polygon", DIAMOND))})
    assert len(open_dataset(root).items[0].labels) == 1
    with pytest.raises(EqyoloError, match="Give the folder"):
        open_dataset(root / "annotations/a.json")
