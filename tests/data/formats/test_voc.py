import numpy as np
import pytest
from numpy.testing import assert_allclose

from eqyolo.data.open import list_splits, open_dataset
from eqyolo.errors import EqyoloError

PICTURE = (100, 50)
TURN = np.arctan2(3, 4)  # of a 10×5 box about (45, 22.5), clockwise, which gives these corners:
CORNERS = [[42.5, 17.5], [50.5, 23.5], [47.5, 27.5], [39.5, 21.5]]


def tags(**fields):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in fields.items())


BOX = tags(bndbox=tags(xmin=40, ymin=20, xmax=50, ymax=25))
NUMBERED = "".join(tags(**{f"x{n}": x, f"y{n}": y}) for n, (x, y) in enumerate(CORNERS, 1))
DIOR = ("left_top", "right_top", "right_bottom", "left_bottom")


def voc(*shapes, name="car", size=PICTURE, more=""):
    objects = "".join(tags(object=tags(name=name) + shape) for shape in shapes or [BOX])
    return tags(annotation=tags(size=tags(width=size[0], height=size[1])) + more + objects)


def cvat(degrees):
    return BOX + tags(attributes=tags(attribute=tags(name="rotation", value=degrees)))


@pytest.fixture
def read(write):
    def read_labels(content, picture=PICTURE):
        dataset = open_dataset(write({"JPEGImages/a.jpg": picture, "Annotations/a.xml": content}))
        return dataset.items[0].labels, " ".join(dataset.notes)

    return read_labels


def test_boxes_difficulty_and_parts(read):
    hand = tags(part=tags(name="hand", bndbox=tags(xmin=1, ymin=1, xmax=2, ymax=2)))
    labels, notes = read(voc(hand + BOX, tags(difficult=1, bndbox=tags(ymax=" 9.5 ", xmax="8,5", xmin=1, ymin=2))))
    assert labels.boxes.tolist() == [[40, 20, 50, 25], [1, 2, 8.5, 9.5]]
    assert (labels.crowd.tolist(), labels.oriented.tolist(), notes) == ([False, True], [False, False], "")


@pytest.mark.parametrize(
    "content",
    [
        voc(tags(robndbox=tags(cx=45, cy=22.5, w=10, h=5, angle=TURN))),
        voc(tags(robndbox=tags(cx=45, cy=22.5, w=5, h=10, angle=TURN + np.pi / 2)) + BOX),
        voc(tags(robndbox=tags(cx=45, cy=22.5, w=10, h=5, angle=np.degrees(TURN)))),
        voc(tags(robndbox=tags(cx=45, cy=22.5, h=10, w=5, angle=TURN)), more=tags(polarization="HH")),
        voc(tags(rotated_bndbox=tags(rotated_bbox_theta=85) + NUMBERED)),
        voc(
            tags(
                rotated_bndbox=tags(
                    rotated_bbox_cx=45,
                    rotated_bbox_cy=22.5,
                    rotated_bbox_w=10,
                    rotated_bbox_h=5,
                    rotated_bbox_theta=np.degrees(TURN),
                )
            )
        ),
        voc(
            tags(
                angle=37,
                robndbox="".join(tags(**{f"x_{n}": x, f"y_{n}": y}) for n, (x, y) in zip(DIOR, CORNERS, strict=True)),
            )
        ),
        voc(tags(polygon=NUMBERED) + BOX),
        voc(tags(bndbox=NUMBERED)),
        voc(tags(polygon="".join(tags(pt=tags(x=x, y=y)) for x, y in CORNERS))),
        voc(tags(points="".join(tags(point=f"{x},{y}") for x, y in [*CORNERS, CORNERS[0]]))),
        voc(cvat(np.degrees(TURN))),
        tags(
            HRSC_Image=tags(
                HRSC_Objects=tags(
                    HRSC_Object=tags(Class_ID=100000013, mbox_cx=45, mbox_cy=22.5, mbox_w=10, mbox_h=5, mbox_ang=TURN)
                )
            )
        ),
    ],
    ids="roLabelImg tall degrees RSDD SSDD SSDD-theta DIOR polygon bndbox pt FAIR1M CVAT HRSC".split(),  # noqa: SIM905
)
def test_every_rotated_form_gives_the_same_corners(read, content):
    labels, _ = read(content)
    assert_allclose(sorted(labels.corners[0].round(3).tolist()), sorted(CORNERS))
    assert_allclose(labels.boxes, [[39.5, 17.5, 50.5, 27.5]])
    assert labels.oriented.all()


def test_cvats_rotation_of_zero_alone_is_not_oriented(read):
    assert read(voc(cvat(0.0)))[0].oriented.tolist() == [False]
    assert read(voc(cvat(0.0), cvat(10)))[0].oriented.tolist() == [True, True]


@pytest.mark.parametrize(
    "shape",
    [BOX + tags(angle=30), BOX.replace("</bndbox>", tags(theta=0.4) + "</bndbox>"), BOX + tags(rotbox=tags(a=1))],
)
def test_an_angle_in_an_unknown_form_stops_the_opening(read, shape):
    with pytest.raises(EqyoloError, match=r"a\.xml, object 2: .*angle"):
        read(voc(BOX, shape))


@pytest.mark.parametrize("stray", ["", tags(bndbox=""), BOX.replace("40", "NaN"), tags(robndbox=tags(cx=1))])
def test_one_stray_object_is_left_out(read, stray):
    labels, notes = read(voc(BOX, stray))
    assert len(labels) == 1 and "left out" in notes and "a.xml, object 2" in notes


@pytest.mark.parametrize("broken", ["", "<annotation><object>", "<html/>", voc(size=(70, 70))], ids=range(4))
def test_one_bad_file_loses_only_its_picture(write, broken):
    dataset = open_dataset(write({"a.jpg": PICTURE, "a.xml": voc(), "b.jpg": PICTURE, "b.xml": broken}))
    assert [item.name for item in dataset.items] == ["a.jpg"] and "b.xml" in dataset.notes[0]


def test_the_stated_size_scales_labels_or_is_ignored_if_zero(read):
    assert read(voc(size=(200, 100)))[0].boxes.tolist() == [[20, 10, 25, 12.5]]
    assert read(voc(size=(0, 0)))[0].boxes.tolist() == [[40, 20, 50, 25]]


@pytest.mark.parametrize(
    "content",
    [
        "\n<?xml version='1.0'?>\r\n" + voc(name="vélo"),
        voc(name="vélo").encode("utf-16"),
        ("<?xml version='1.0' encoding='ISO-8859-1'?>" + voc(name="vélo")).encode("latin-1"),
        "\ufeff" + voc(name="\n ve\u0301lo ").replace("<annotation>", "<annotation xmlns='urn:x' verified='yes'>"),
    ],
    ids=range(4),
)
def test_xml_is_read_however_it_was_saved(write, content):
    assert open_dataset(write({"a.jpg": PICTURE, "a.xml": content})).class_names == ("vélo",)


def test_an_entity_reads_no_other_file(write, tmp_path):
    content = f'<!DOCTYPE a [<!ENTITY x SYSTEM "file://{tmp_path}/name">]>' + voc(name="&x;")
    with pytest.raises(EqyoloError, match="not valid XML"):
        open_dataset(write({"ds/a.jpg": PICTURE, "ds/a.xml": content, "name": "car"}) / "ds")


@pytest.mark.parametrize(
    ("pictures", "labels", "lists"),
    [
        ("JPEGImages", "Annotations", "ImageSets/Main"),
        ("VOCdevkit/VOC2007/JPEGImages", "VOCdevkit/VOC2007/Annotations", "VOCdevkit/VOC2007/ImageSets/Main"),
        ("FullDataSet/AllImages", "FullDataSet/Annotations", "ImageSets"),
        ("JPEGImages-{}", "Annotations/Oriented Bounding Boxes", "ImageSets/Main"),
        ("images", "annotations/xmls", "splits"),
        ("images", "images", "."),
        ("{}", "{}", None),
        ("{}/images", "{}/annotations", None),
        ("images/{}", "annotations/{}", None),
        ("images/{}", "annotations", None),
        ("JPEGImages_{}", "Annotations_{}", None),
        ("{0}/{0}img", "{0}/{0}label", None),
    ],
)
def test_usual_layouts_give_their_splits_with_the_same_classes(write, pictures, labels, lists):
    for split, name in (("train", "bus"), ("test", "car")):
        files = {
            f"{pictures.format(split)}/{name}.1.jpg": PICTURE,
            f"{labels.format(split)}/{name}.1.xml": voc(name=name),
        }
        root = write(files | ({f"{lists}/{split}.txt": f"{name}.1\r\n"} if lists else {}))
    assert list_splits(root) == ("train", "test")
    for index, split in enumerate(("train", "test")):
        dataset = open_dataset(root, split)
        assert (dataset.class_names, dataset.notes) == (("bus", "car"), ())
        assert [item.labels.classes.tolist() for item in dataset.items] == [[index]]


def test_masks_are_not_pictures_and_trainval_holds_out_val(write):
    files = {f"JPEGImages/{n}.jpg": PICTURE for n in "abc"} | {f"Annotations/{n}.xml": voc() for n in "abc"}
    root = write({**files, "SegmentationClass/a.png": PICTURE})
    assert [item.name for item in open_dataset(root).items] == ["a.jpg", "b.jpg", "c.jpg"]
    write(
        {
            "ImageSets/Main/trainval.txt": "a\nb\nc\nlost",
            "ImageSets/Main/val.txt": "b",
            "ImageSets/Main/car_val.txt": "a -1",
        }
    )
    train = open_dataset(root, "train")
    assert [item.name for item in train.items] == ["a.jpg", "c.jpg"] and "line 4" in train.notes[0]


def test_pictures_labelled_in_two_formats_are_not_taken_for_background(write):
    root = write({"a.jpg": PICTURE, "a.txt": "0 .5 .5 .2 .2", "b.jpg": PICTURE, "b.xml": voc()})
    with pytest.raises(EqyoloError, match=r"b\.xml, as Pascal VOC, but other pictures have theirs as YOLO"):
        open_dataset(root)


def test_a_folder_that_holds_two_sets_is_an_error(write):
    with pytest.raises(EqyoloError, match=r"several data sets \(VOC2007, VOC2012\)"):
        open_dataset(write({f"VOC{year}/ImageSets/Main/val.txt": "" for year in (2007, 2012)}))
