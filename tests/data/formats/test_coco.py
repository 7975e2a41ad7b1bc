import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from pycocotools.coco import COCO

from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError

PICTURE = (100, 50)
CATEGORIES = [{"id": 18, "name": "bus"}, {"id": 3, "name": "car"}]


def coco(*changes, name="a.jpg", size=PICTURE, categories=CATEGORIES):
    """Return a file's content with one picture, and an annotation for each dict of changes."""
    usual = {"image_id": 42, "category_id": 18, "bbox": [40, 10, 20, 30]}
    return {
        "images": [{"id": 42, "file_name": name, "width": size[0], "height": size[1]}],
        "annotations": [usual | change for change in changes or [{}]],
        "categories": categories,
    }


@pytest.fixture
def read(write):
    def read_labels(content, picture=PICTURE):
        dataset = open_dataset(write({"labels.json": content, "a.jpg": picture}) / "labels.json")
        return dataset.items[0].labels, " ".join(dataset.notes)

    return read_labels


def test_labels_agree_with_pycocotools(write):
    random = np.random.default_rng(0)
    images = [{"id": 7 * n + 2, "file_name": f"{n}.jpg", "width": 100, "height": 50} for n in range(8)]
    annotations = [
        {
            "id": n,
            "image_id": images[random.integers(7)]["id"],
            "category_id": int(random.choice([3, 18])),
            "bbox": random.uniform(1, 25, 4).tolist(),
            "iscrowd": int(random.random() < 0.2),
        }
        for n in range(40)
    ]
    content = {"images": images, "annotations": annotations, "categories": CATEGORIES}
    root = write({"x.json": content, **{image["file_name"]: PICTURE for image in images}})
    dataset, reference = open_dataset(root), COCO(root / "x.json")
    assert (dataset.class_names, dataset.notes) == (("car", "bus"), ())
    for item, image in zip(dataset.items, images, strict=True):
        expected, boxes = reference.imgToAnns[image["id"]], item.labels.boxes
        sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
        assert_allclose(sized, np.reshape([each["bbox"] for each in expected], (-1, 4)), atol=1e-4)
        names = [reference.cats[each["category_id"]]["name"] for each in expected]
        assert [dataset.class_names[index] for index in item.labels.classes] == names
        assert item.labels.crowd.tolist() == [each["iscrowd"] == 1 for each in expected]


@pytest.mark.parametrize(
    ("file", "folder", "name"),
    [
        ("{}/_annotations.coco.json", "{}", "a.jpg"),
        ("annotations/instances_{}2017.json", "{}2017", "a.jpg"),
        ("annotations/{}.json", "images/{}", "a.jpg"),
        ("{}/labels.json", "{}/data", "C:\\old\\a.JPG"),
        ("{}/annotations/instances_default.json", "{}/images", "a.jpg"),
        ("{}.json", "{}_images", "/home/ann/a.jpg"),
    ],
)
def test_each_split_finds_its_own_pictures(write, file, folder, name):
    for split, size in {"train": (100, 60), "valid": (100, 70)}.items():
        root = write({file.format(split): coco(name=name, size=size), f"{folder.format(split)}/a.jpg": size})
    write({"settings.json": {"epochs": 3}})
    assert list_splits(root) == ("train", "val")
    assert [open_dataset(root, split).items[0].read().shape[0] for split in ("train", "val", None)] == [60, 70, 70]
    assert open_dataset(root / file.format("valid")).items[0].height == 70


def test_a_missing_picture_is_noted_and_not_replaced_by_its_namesake(write):
    content = coco(name="day1/a.jpg")
    content["images"].append({"id": 1, "file_name": "day2/a.jpg"})
    dataset = open_dataset(write({"x.json": content, "day2/a.jpg": PICTURE, "day2/b.jpg": PICTURE}))
    assert [(item.name, len(item.labels)) for item in dataset.items] == [("day2/a.jpg", 0)]
    assert "not on disk: 1 (day1/a.jpg)" in dataset.notes[0] and "b.jpg" in dataset.notes[1]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"b.jpg": PICTURE}, "none of its pictures"),
        ({"day1/a.jpg": PICTURE, "day2/a.jpg": PICTURE}, "'a.jpg' could be"),
        ({"a.jpg": PICTURE, "y.json": coco()}, "Several files"),
    ],
)
def test_pictures_or_labels_that_cannot_be_told_are_errors(write, files, cause):
    with pytest.raises(EqyoloError, match=cause):
        open_dataset(write({"x.json": coco(), **files}))


def test_the_heading_that_roboflow_adds_is_not_a_class(write):
    heading = {"id": 0, "name": "vehicles", "supercategory": "none"}
    categories = [heading, *(each | {"supercategory": "vehicles"} for each in CATEGORIES)]
    assert open_dataset(write({"x.json": coco(categories=categories), "a.jpg": PICTURE})).class_names == ("car", "bus")


def test_numbers_may_be_text(read):
    labels, notes = read(coco({"image_id": "42", "category_id": 18.0, "bbox": ["40", "10", 20, 30], "iscrowd": "0"}))
    assert (labels.boxes.tolist(), labels.crowd.tolist(), notes) == ([[40, 10, 60, 40]], [False], "")


def test_polygons_are_kept_where_they_agree_with_their_box(read):
    labels, notes = read(
        coco(
            {"segmentation": [[50, 10.5, 60, 39.5, 40, 39.5]]},
            {"segmentation": [[40, 10, 45, 10, 44, 15], [60, 40, 55, 40, 56, 35]]},
            {"segmentation": [[0, 0, 9, 0, 9, 9]]},
            {"segmentation": {"counts": "abc", "size": [50, 100]}, "iscrowd": 1},
            {"segmentation": [[40, 10, 60, 10, 60, 40]], "bbox": []},
        )
    )
    assert_allclose(labels.boxes, [[40, 10, 60, 40]] * 5)
    assert_allclose(labels.outlines[0], [[50, 10], [60, 40], [40, 40]])
    assert sorted(labels.outlines[1].tolist()) == [[40, 10], [45, 10], [55, 40], [60, 40]]
    assert labels.outlines[2:4] == (None, None)
    assert "disagree with their bbox: 1" in notes


@pytest.mark.parametrize(
    ("change", "boxes", "note"),
    [
        ({"bbox": [90, -2, 12, 10]}, [[90, 0, 100, 8]], "clipped"),
        ({"bbox": [20, 20, -10, -5]}, [[10, 15, 20, 20]], "negative side"),
        ({"bbox": [5, 5, 0, 9]}, [], "no area"),
        ({"bbox": [], "segmentation": []}, [], "no box"),
        ({"bbox": None}, [], "no box"),
        ({"bbox": [1, None, 2, 3]}, [], "must be 4 numbers"),
        ({"category_id": 4}, [], "unknown category_id"),
        ({"bbox": [900, 10, 5, 5]}, [], "outside"),
        ({"image_id": 1}, [], "not among the images"),
    ],
)
def test_each_repair_is_noted_with_its_entry(read, change, boxes, note):
    labels, notes = read(coco({}, change))
    assert labels.boxes.tolist() == [[40, 10, 60, 40], *boxes]
    assert note in notes and "annotations[1]" in notes


def test_labels_follow_a_resized_picture(read):
    labels, notes = read(coco(), picture=(200, 100))
    assert labels.boxes.tolist() == [[80, 20, 120, 80]] and "scaled" in notes


def test_cvats_rotation_turns_a_box_clockwise_about_its_centre(read):
    labels, notes = read(
        coco(
            {"bbox": [30, 20, 40, 10], "attributes": {"rotation": 90.0}, "segmentation": []},
            {"bbox": [40, 20, 10, 5], "attributes": {"rotation": np.degrees(np.arctan2(3, 4))}},
            {"attributes": {"rotation": 0.0, "occluded": False}},
            {"attributes": {"rotation": 30}, "segmentation": {"counts": [1], "size": [50, 100]}},
        )
    )
    assert_allclose(labels.boxes[[0, 2, 3]], [[45, 5, 55, 45], [40, 10, 60, 40], [40, 10, 60, 40]])
    assert_allclose(labels.outlines[1], [[42.5, 17.5], [50.5, 23.5], [47.5, 27.5], [39.5, 21.5]], atol=1e-4)
    assert (labels.oriented.tolist(), notes) == ([True, True, True, False], "")


@pytest.mark.parametrize(
    "change", [{"attributes": {"rotation": 0}}, {"segmentation": [[40, 10, 60, 10, 60, 40, 40, 40, 40, 10]]}]
)
def test_what_merely_repeats_the_upright_box_is_not_oriented(read, change):
    labels, notes = read(coco(change))
    assert (labels.boxes.tolist(), labels.oriented.tolist(), notes) == ([[40, 10, 60, 40]], [False], "")


@pytest.mark.parametrize("bbox", [[0, 5, 25, 40], [-15, 5, 40, 40], [], [5, 25, 42, 14, 45]], ids=str)
def test_a_rotated_box_over_the_edge_keeps_its_corners_whatever_its_bbox(read, bbox):
    corners = [[-5, 5], [25, 35], [15, 45], [-15, 15]]
    labels, _ = read(coco({"bbox": bbox, "segmentation": [np.ravel(corners).tolist()]}))
    assert_allclose(sorted(labels.corners[0].round(3).tolist()), sorted(corners))
    assert_allclose(labels.boxes, [[0, 10, 25, 45]])


@pytest.mark.parametrize(
    "change",
    [
        {"bbox": [50, 25, 20, 10, 30]},
        {"angle": 0.5},
        {"bbox": [50, 25, 20, 10, 30], "segmentation": [[40, 10, 60, 10, 60, 40, 40, 40]]},
        {"attributes": {"theta": "12"}},
        {"rbox": [1, 2, 3, 4, 5]},
    ],
    ids=str,
)
def test_an_angle_in_an_unknown_form_stops_the_opening(read, change):
    with pytest.raises(EqyoloError, match=r"annotations\[9\].*angle.*degrees or radians"):
        read(coco(*[{}] * 9, change))


def turned_set(write, orientation, size=PICTURE, stated=None, bbox=(5, 10, 20, 12)):
    """Write a picture whose stored pixels are white in `bbox`, with that label."""
    root = write({"x.json": coco({"bbox": list(bbox)}, size=stated or size)})
    image = Image.new("L", size)
    image.paste(255, (bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]))
    image.getexif()[0x0112] = orientation
    image.save(root / "a.jpg", "PNG", exif=image.getexif())
    return root


@pytest.mark.parametrize(
    ("orientation", "size", "stated"),
    [(3, PICTURE, None), (2, PICTURE, None), (6, (60, 60), None), (8, PICTURE, (0, 0))],
)
def test_an_exif_turn_that_the_size_does_not_show_is_left_to_the_user(write, orientation, size, stated):
    root = turned_set(write, orientation, size, stated)
    with pytest.raises(EqyoloError, match=r"a\.jpg has an EXIF turn.*--exif-labels upright.*--exif-labels stored"):
        open_dataset(root)
    item = open_dataset(root, exif_labels="stored").items[0]
    assert item.labels.boxes.tolist() == [list(Image.fromarray(item.read()).getbbox())]
    assert open_dataset(root, exif_labels="upright").items[0].labels.boxes.tolist() == [[5, 10, 25, 22]]


def test_labels_that_contradict_the_stated_size_are_left_to_the_user(write):
    root = turned_set(write, 6, stated=(50, 100), bbox=(70, 10, 20, 12))
    with pytest.raises(EqyoloError, match="EXIF turn"):
        open_dataset(root)
    item = open_dataset(root, exif_labels="stored").items[0]
    assert item.labels.boxes.tolist() == [list(Image.fromarray(item.read()).getbbox())]


def test_a_half_turn_is_read_as_the_sets_quarter_turns_are(write):
    content = coco({}, {"image_id": 1, "bbox": [0, 0, 10, 5]})
    content["images"].append({"id": 1, "file_name": "b.jpg", "width": 100, "height": 50})
    dataset = open_dataset(write({"x.json": content, "a.jpg": (*PICTURE, 6), "b.jpg": (*PICTURE, 3)}))
    assert dataset.items[1].labels.boxes.tolist() == [[90, 45, 100, 50]]
    assert "as the others' are: 1 (b.jpg)" in dataset.notes[0]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_before_the_exif_turn_follow_the_pixels(write, orientation):
    root = turned_set(write, orientation)
    item = open_dataset(root).items[0]
    assert (item.width, item.height) == (50, 100)
    assert item.labels.boxes.tolist() == [list(Image.fromarray(item.read()).getbbox())]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (coco({"category_id": 4}), r"annotations\[0\]: unknown category_id 4"),
        (coco({"bbox": [1, 2, 3]}), r"annotations\[0\]: bbox must be 4 numbers"),
        (coco({"bbox": [0.4, 0.2, 0.2, 0.6]}), "fractions"),
        (coco({"segmentation": [[1, 2, 3]]}), "x, y pairs"),
        (coco(categories=[{"id": 18, "name": None}]), r"categories\[0\]: the name is empty"),
        (coco(size=(80, 80)), "said to be 80×80 but is 100×50"),
        (coco() | {"annotations": [{"bbox": [1, 2, 3, 4]}]}, "'image_id' is missing"),
        (coco() | {"images": coco()["images"] * 2}, r"images\[1\].*earlier image"),
        (coco() | {"images": None}, "wrong type"),
        ('{\n"images": [,]}', "line 2.*not valid JSON"),
        ("[1, 2]", "neither COCO"),
    ],
)
def test_a_bad_file_is_an_error_that_names_the_entry(read, content, cause):
    with pytest.raises(EqyoloError, match=rf"labels\.json.*{cause}"):
        read(content)
