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


def test_a_second_copy_of_the_labels_is_noted(write):
    assert "x.coco.json was not read" in open_dataset(write({**LABELLED, "x.coco.json": {}})).notes[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("annotations.xml", '<annotations><image name="a.png"><box label="car" xtl="1"/></image></annotations>'),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,3,2,car,0,0,1,1"),
        ("boxes.csv", "a.png,0,0,1,1,car"),
        ("via.json", {"a.png": {"filename": "a.png", "regions": [{"shape_attributes": {}}]}}),
        ("images/a.json", {"objects": [{"classTitle": "car"}]}),
        ("metadata.jsonl", '{"file": "a.png", "bbox": [[0, 0, 1, 1]]}'),
        ("gt/all.txt", "1,1,912,484,97,109,0,7,1"),
        ("Annotations/other_name.xml", "<annotation><object/></annotation>"),
        ("Annotations/a.xml", ""),
        ("labels/a.png", (3, 2)),
        ("train.tfrecord", b"\0"),
    ],
)
def test_files_that_look_like_labels_and_are_not_read_stop_the_opening(write, name, content):
    root = write({"images/a.png": (3, 2), name: content})
    with pytest.raises(EqyoloError, match=rf"{name} looks like labels, but was not read"):
        open_dataset(root)
    if not name.startswith("images"):
        dataset = open_dataset(root / "images")
        assert not dataset.labelled and name in dataset.notes[0]


def test_metadata_beside_pictures_is_not_taken_for_labels(write):
    files = {
        "a.xml": "<isd><IMD>1</IMD></isd>",
        "a.json": {"title": "a"},
        "log.csv": "time,lat,lon\n1,2,3",
        "a.pgw": "1",
    }
    files |= {"audit/report.html": "", "audit/objects.csv": "picture,x1,y1,x2,y2"}
    assert not open_dataset(write({"a.png": (3, 2), **files})).labelled


def test_notes_can_be_printed_whatever_a_files_name(write):
    (note,) = open_dataset(write({"a.png": (3, 2), "caf\udce9.png": ""})).notes
    assert b"caf\\udce9.png is empty" in note.encode()


def test_files_lists_all_that_is_read(write):
    files = {"classes.txt": "car", "val.txt": "images/a.png", "images/a.png": (3, 2), "labels/a.txt": "0 .5 .5 .5 .5"}
    root = write({**files, "notes.md": ""})
    assert set(open_dataset(root).files) == {root / name for name in files}


def test_a_data_set_prints_briefly_and_shows_its_text_as_text(write):
    expected = "Dataset('od-mnist', split='val', pictures=100, labels=400, classes=10, oriented=True, notes=0)"
    assert repr(open_dataset("od-mnist", "val")) == expected
    files = {"data.yaml": "names: ['<b>x']", '"><i>.png': (30, 20), '"><i>.txt': "0 .5 .5 .5 .5\n0 9 9 .1 .1"}
    html = open_dataset(write(files))._repr_html_()
    assert "<td>&lt;b&gt;x</td><td>1</td>" in html and html.count("<img") == 1 and "outside" in html
    assert "<b>" not in html and "<i>" not in html


@pytest.mark.parametrize("wrong", [{"exif_labels": "both"}, {"value_range": (5, 1)}, {"value_range": "01"}])
def test_a_bad_option_is_an_error(wrong):
    with pytest.raises(EqyoloError, match=r"exif_labels must|range is two numbers"):
        open_dataset("od-mnist", **wrong)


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
