import pickle

import pytest

from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError

PICTURE, ROW, NAMES = (100, 50), "1 0.5 0.4 0.2 0.4\n", "names: [car, bus]\n"
ROBOFLOW = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\n" + NAMES


def pairs(images, labels, *splits):
    """Return a picture named after each split, with its label file."""
    files = {f"{images.format(split)}/{split}_1.jpg": PICTURE for split in splits}
    return files | {f"{labels.format(split)}/{split}_1.txt": ROW for split in splits}


def counts(dataset):
    return {item.name: len(item.labels) for item in dataset.items}


@pytest.mark.parametrize("description", ["classes.txt", "data.yaml"])
@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("images/{}", "labels/{}"),
        ("{}/images", "{}/labels"),
        ("Images/{}", "Labels/{}"),
        ("{}", "{}"),
        ("{}", "labels/{}"),
        ("{}", "{}/labels"),
    ],
)
def test_usual_layouts_need_no_paths(write, images, labels, description):
    names = "car\r\nbus\r\n\r\n" if description == "classes.txt" else NAMES
    root = write({description: names, **pairs(images, labels, "train", "valid")})
    dataset = open_dataset(root)
    assert list_splits(root) == ("train", "val")
    assert (dataset.split, dataset.class_names, dataset.notes) == ("val", ("car", "bus"), ())
    assert counts(dataset) == {"valid_1.jpg": 1}


@pytest.mark.parametrize(
    "paths",
    [
        "test: test/images",
        "test: test",
        "test: ../test/images",
        "test: [./test/images/]",
        "path: /content/drive/cars\ntest: test/images",
        "path: ../datasets/cars\ntest: test/images",
        "test: /home/ann/train/cars/test/images",
        r"test: C:\Users\Ann\cars\test\images",
        r"test: test\images",
        "test: test.txt",
        "test: lists/moved.txt",
    ],
)
def test_a_split_is_found_wherever_the_yaml_was_written(write, paths):
    lists = {"ds/test.txt": "./test/images/test_1.jpg\r\n", "ds/lists/moved.txt": "/old/test/images/test_1.jpg"}
    files = pairs("ds/{}/images", "ds/{}/labels", "train", "test")
    root = write({"ds/data.yaml": f"{NAMES}{paths}\nval:", **lists, **files}) / "ds"
    for source in (root, root / "data.yaml"):
        assert counts(open_dataset(source)) == {"test_1.jpg": 1}


def test_a_relative_path_key_may_start_from_the_working_folder(write, monkeypatch):
    files = pairs("sets/cars/images/{}", "sets/cars/labels/{}", "val")
    monkeypatch.chdir(write({"settings/cars.yaml": NAMES + "path: sets/cars\nval: images/val", **files}))
    assert counts(open_dataset("settings/cars.yaml")) == {"val_1.jpg": 1}


@pytest.mark.parametrize("store", ["work", "work/datasets", "work/cfg", "work/cfg/datasets", "elsewhere"])
def test_a_relative_path_key_is_looked_for_where_ultralytics_looks(write, monkeypatch, tmp_path, store):
    write({"settings/Ultralytics/settings.json": {"datasets_dir": str(tmp_path / "elsewhere")}})
    write({"work/cfg/s.yaml": NAMES + "path: ships\nval: images/val", "work/ships/notes.md": ""})
    write(pairs(store + "/ships/images/{}", store + "/ships/labels/{}", "val"))
    write(pairs("work/cfg/images/{}", "work/cfg/labels/{}", "val"))  # another set, beside the YAML file
    monkeypatch.chdir(tmp_path / "work")
    assert [item.path for item in open_dataset("cfg/s.yaml").items] == [tmp_path / store / "ships/images/val/val_1.jpg"]


def test_the_working_folder_comes_first_and_the_other_place_is_noted(write, monkeypatch):
    write({"cfg/s.yaml": NAMES + "path: ships\nval: images/val", "cfg/ships/images/val/other.jpg": PICTURE})
    monkeypatch.chdir(write(pairs("ships/images/{}", "ships/labels/{}", "val")))
    dataset = open_dataset("cfg/s.yaml")
    assert counts(dataset) == {"val_1.jpg": 1} and "not to cfg/ships/images/val" in dataset.notes[0]


@pytest.mark.parametrize(
    ("name", "paths", "cause"),
    [
        ("other.yaml", "path: datasets/ships\nval: images/val", "datasets/ships, does not exist"),
        ("data.yaml", "path: datasets/ships\nval: images/val", "datasets/ships, does not exist"),
        ("other.yaml", "path: /mnt/ships\nval: images/val", "/mnt/ships, does not exist"),
        ("other.yaml", "path: ../ships\nval: images/val", "ships, does not exist"),
        ("other.yaml", "val: datasets/ships/images/val", "none of its splits"),
        ("sub/data.yaml", "val: images/val", "none of its splits"),
    ],
)
def test_an_unrelated_set_is_never_opened_instead(write, monkeypatch, name, paths, cause):
    root = write({f"cars/{name}": NAMES + paths, **pairs("cars/images/{}", "cars/labels/{}", "val")}) / "cars"
    monkeypatch.chdir(root)
    with pytest.raises(EqyoloError, match=cause):
        open_dataset(name)


def test_a_yaml_file_of_any_name_follows_the_folder_that_it_names(write):
    root = write(
        {"cars/x.yaml": NAMES + "path: /mnt/cars\nval: images/val", **pairs("cars/images/{}", "cars/labels/{}", "val")}
    )
    assert counts(open_dataset(root / "cars/x.yaml")) == {"val_1.jpg": 1}


def test_a_folder_named_like_pictures_inside_images_keeps_its_labels(write):
    files = pairs("images/val/flight/img", "labels/val/flight/img", "a") | pairs("images/val/b", "labels/val/b", "b")
    assert counts(open_dataset(write({"data.yaml": NAMES, **files}))) == {"b/b_1.jpg": 1, "flight/img/a_1.jpg": 1}


def test_labels_are_never_borrowed_from_another_split_or_from_outside_the_set(write):
    files = {"ds/images/val/1.jpg": PICTURE, "ds/images/train/1.jpg": PICTURE, "ds/labels/train/1.txt": ROW}
    root = write({**files, "photos/1.jpg": PICTURE, "project_labels/x/1.txt": ROW})
    assert not open_dataset(root / "ds", "val").labelled
    assert not open_dataset(root / "photos").labelled


def test_a_folder_of_backgrounds_borrows_no_labels_of_the_same_name(write):
    files = {f"images/{folder}1.jpg": PICTURE for folder in ("", "a/x/", "b/x/")}
    dataset = open_dataset(write({"data.yaml": NAMES, "labels/a/x/1.txt": ROW, "labels/1.txt": ROW, **files}))
    assert counts(dataset) == {"1.jpg": 1, "a/x/1.jpg": 1, "b/x/1.jpg": 0}


def test_an_older_copy_of_the_labels_is_not_mixed_in(write):
    files = {
        "images/b.jpg": PICTURE,
        "labels_old/b.txt": ROW,
        "labels_old/a_1.txt": "",
        **pairs("images", "labels", "a"),
    }
    dataset = open_dataset(write({"classes.txt": "car\nbus", **files}))
    assert counts(dataset) == {"a_1.jpg": 1, "b.jpg": 0} and "labels_old" in dataset.notes[0]


def test_a_path_that_fits_two_folders_is_an_error_unless_roboflow_wrote_it(write):
    root = write({"ds/data.yaml": ROBOFLOW, "test/images/b.jpg": PICTURE})
    write(pairs("ds/{}/images", "ds/{}/labels", "test"))
    with pytest.raises(EqyoloError, match="could be"):
        open_dataset(root / "ds")
    write({"ds/data.yaml": ROBOFLOW + "roboflow:\n  version: 1"})
    assert counts(open_dataset(root / "ds")) == {"test_1.jpg": 1}


def test_a_split_that_is_not_on_disk_is_noted_and_never_replaced_by_another_folder(write):
    root = write({"data.yaml": ROBOFLOW, "images/x.jpg": PICTURE, **pairs("{}/images", "{}/labels", "train", "valid")})
    dataset = open_dataset(root)
    assert dataset.split == open_dataset(root, "Validation").split == "val"
    assert "for the split test, but it is not on disk" in " ".join(dataset.notes)
    with pytest.raises(EqyoloError, match=r"no split 'test'.*train, val"):
        open_dataset(root, "test")


def test_the_default_split_is_one_with_labels(write):
    root = write({"data.yaml": NAMES, "images/test/a.jpg": PICTURE, **pairs("images/{}", "labels/{}", "val")})
    assert open_dataset(root).notes == ("The split test has no labelled pictures, so val was opened.",)
    assert not open_dataset(root, "test").labelled


def test_a_split_that_is_not_held_out_is_noted(write):
    root = write({"data.yaml": NAMES + "train: images\nval: images", **pairs("images", "labels", "a")})
    assert "same pictures as train" in open_dataset(root).notes[0]


def test_a_split_of_several_folders_keeps_names_unique(write):
    files = {"a/images/1.jpg": PICTURE, "b/images/1.jpg": PICTURE, "b/labels/1.txt": ROW}
    root = write({"data.yaml": NAMES + "val: [a/images, b/images]", **files})
    assert counts(open_dataset(root)) == {"a/images/1.jpg": 0, "b/images/1.jpg": 1}


@pytest.mark.parametrize("part", ["test", "test/images"])
def test_one_folder_of_a_data_set_finds_its_labels_and_names(write, part):
    root = write({"data.yaml": ROBOFLOW, **pairs("{}/images", "{}/labels", "train", "test")})
    dataset = open_dataset(root / part, "test")
    assert (dataset.split, dataset.class_names, counts(dataset)) == ("all", ("car", "bus"), {"test_1.jpg": 1})


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("names: [no, 007, 1.10, null]", ("no", "007", "1.10", "null")),
        ("\ufeffnames:\r\n\t1: 卡车\r\n\t0: <b>x</b>\r\n", ("<b>x</b>", "卡车")),
        ("names: {'0': car, '1': '=1+1'}".encode("utf-16"), ("car", "=1+1")),
        ("names:\xa0[large\xa0 car, ' cafe\u0301 ']", ("large car", "caf\u00e9")),
        ('names: ["\\e[32mcar\\e[0m", "bus\\0\\ud800"]', ("car", "bus")),
        ('names: [car, "\\0"]', ("car", "1")),
        ("nc: 3", ("0", "1", "2")),
    ],
)
def test_class_names_stay_text(write, text, names):
    assert open_dataset(write({"data.yaml": text, **pairs("images", "labels", "a")})).class_names == names


def test_ids_with_gaps_are_numbered_from_zero(write):
    dataset = open_dataset(write({"data.yaml": "names: {7: bus, 1: car}", **pairs("images", "labels", "a")}))
    assert (dataset.class_names, dataset.items[0].labels.classes.tolist()) == (("car", "bus"), [0])


def test_unnamed_classes_are_numbered_alike_in_every_split(write):
    root = write({**pairs("{}", "{}", "train", "val"), "train/train_1.txt": "2 0.5 0.5 0.1 0.1"})
    assert open_dataset(root, "val").class_names == open_dataset(root, "train").class_names == ("0", "1", "2")
    assert "named by their numbers" in open_dataset(root).notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("names: [car, bus]\nnc: 3", "nc is 3, but there are 2 names"),
        ("names:\n  0: car\n  0: bus", "line 3.*'0' is given twice"),
        ("nc: 2\nnames: [car, bus", "line 2.*not valid YAML"),
        ("names: car, bus", "names must be a list"),
        ("names: [car, bus]\nval: nowhere", "none of its splits is on disk"),
        ("names: [car, bus]\nval: [images, nowhere]", "'nowhere'.*not on disk"),
        ("nc: 2\nnames: [vélo, bus]".encode("cp1252"), "line 2.*UTF-8"),
        pytest.param("names: " + "[" * 1000, "nested too deeply", id="deep"),
        pytest.param("nc: " + "9" * 5000, "nc must be", id="long"),
        pytest.param("a: &a [x]\nnames: [" + "*a, " * 30 + "]", "aliases", id="aliases"),
        ("epochs: 3", "does not describe a data set"),
    ],
)
def test_a_bad_description_is_an_error(write, text, cause):
    with pytest.raises(EqyoloError, match=rf"data\.yaml.*{cause}"):
        open_dataset(write({"data.yaml": text, **pairs("images", "labels", "a")}))


def test_everything_passed_over_in_an_untidy_folder_is_noted(write):
    files = {
        "data.yaml": NAMES,
        "preview.png": PICTURE,
        "images/дрон 1.v2.JPG": PICTURE,
        "labels/дрон 1.v2.TXT": ROW,
        "images/day 2/cafe\u0301.png": PICTURE,
        "labels/day 2/caf\u00e9.txt": ROW,
        "images/empty.png": PICTURE,
        "labels/empty.txt": "",
        "images/missing.png": PICTURE,
        "images/broken.png": "oops",
        "images/clip.mp4": "",
        "labels/orphan.txt": ROW,
        "images/._empty.png": b"\0\5",
        "labels/._empty.txt": b"\0\5",
    }
    dataset = open_dataset(write({f"my ü [set]/{name}": content for name, content in files.items()}) / "my ü [set]")
    assert counts(dataset) == {"day 2/cafe\u0301.png": 1, "empty.png": 0, "missing.png": 0, "дрон 1.v2.JPG": 1}
    for example in ("preview.png", "clip.mp4", "orphan.txt", "background: 2", "broken.png is not a picture"):
        assert example in " ".join(dataset.notes)
    assert len(dataset.notes) == 5


def test_labels_that_are_ambiguous_or_match_nothing_are_errors(write):
    root = write({"data.yaml": NAMES, "images/a.jpg": PICTURE, "labels/a.jpg.txt": ROW})
    with pytest.raises(EqyoloError, match=r"a\.jpg\.txt looks like labels.*no picture of the same name"):
        open_dataset(root)
    write({"labels/a.txt": ROW, "images/a.txt": ""})
    with pytest.raises(EqyoloError, match="two label files that differ"):
        open_dataset(root)


def test_linked_pictures_keep_their_labels_and_a_circle_of_links_ends(write):
    root = write({"store/x.jpg": PICTURE, "ds/data.yaml": NAMES, "ds/labels/a.txt": ROW, "ds/images/.keep": ""})
    (root / "ds/images/a.jpg").symlink_to(root / "store/x.jpg")
    (root / "ds/images/again").symlink_to(root / "ds/images")
    assert counts(open_dataset(root / "ds")) == {"a.jpg": 1}


def test_pixels_are_read_late_and_from_any_process_or_working_folder(write, monkeypatch):
    monkeypatch.chdir(root := write({"ds/a.png": PICTURE}))
    item = pickle.loads(pickle.dumps(open_dataset("ds").items[0]))
    monkeypatch.chdir(root / "ds")
    write({"ds/a.png": (3, 2)})
    assert item.read().tolist() == [[[10, 20, 30]] * 3] * 2
