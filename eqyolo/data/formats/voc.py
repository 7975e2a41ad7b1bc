"""One Pascal VOC XML file, with the rotated boxes that labelling tools and aerial data sets have added to it."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from eqyolo.data.classes import plain
from eqyolo.data.formats.annotations import Annotation, Box, LabelFile, is_upright_box, rotated_box
from eqyolo.data.formats.assemble import stated_size
from eqyolo.data.formats.disk import UnreadableFileError, read_bytes
from eqyolo.data.formats.fields import is_set, number, number_or_nan, numbers, refuse_angles
from eqyolo.data.formats.reading import Reading
from eqyolo.data.labels import Outline
from eqyolo.errors import EqyoloError

VOC_SIGN = re.compile(rb"<(annotation|HRSC_Image)[\s/>]", re.IGNORECASE)
ROTATED_TAGS = ("robndbox", "rotated_bndbox")
POLYGON_TAGS = ("polygon", "points", "segm")
DIOR_CORNERS = ("left_top", "right_top", "right_bottom", "left_bottom")
SIDES = ("xmin", "ymin", "xmax", "ymax")
REMEDY = "Write it as a robndbox with cx, cy, w, h and an angle in radians, clockwise"
RSDD_NOTE = "The angle of each robndbox was read as that of its side h, as in RSDD-SAR, whose files these resemble."
HRSC_NOTE = "HRSC2016's types of ship were read as one class, as in its usual benchmark."

Fields = dict[str, str]


def read_voc(path: Path, reading: Reading, degrees: bool = False) -> LabelFile:
    """Read a file. With `degrees`, the angle of a robndbox is not in radians, as it should be."""
    root = _parse(path)
    sizes = [(root.findtext(f"size/{side}"), root.findtext(f"img_size{side}")) for side in ("width", "height")]
    found = LabelFile(size=stated_size(*(number_or_nan(usual or hrsc) for usual, hrsc in sizes)))
    objects = [*root.iterfind("object"), *root.iterfind("objects/object"), *root.iter("hrsc_object")]
    for index, node in enumerate(objects, 1):
        where = f"{path}, object {index}"
        with reading.one_label(where):
            if not is_set(node.findtext("deleted")):
                from_radar = root.find("polarization") is not None
                if annotation := _Object(node, where, reading, degrees, from_radar, found.angles).annotation():
                    found.annotations.append(annotation)
    return found


def _parse(path: Path) -> Element:
    try:
        root = ElementTree.fromstring(read_bytes(path).lstrip())  # expat fetches no entity, and bounds their expansion
    except ElementTree.ParseError as error:
        cause = str(error).partition(":")[0]
        raise UnreadableFileError(
            f"{path}, line {error.position[0]}: this is not valid XML in UTF-8 ({cause})."
        ) from error
    except (ValueError, LookupError) as error:
        raise UnreadableFileError(f"{path}: its encoding cannot be read. Save the file as UTF-8.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # less any namespace
    if root.tag not in ("annotation", "hrsc_image"):
        raise UnreadableFileError(f"{path} is not Pascal VOC XML, which starts with <annotation>.")
    return root


class _Object:
    """One <object>, or one of HRSC2016's <HRSC_Object>."""

    def __init__(
        self, node: Element, where: str, reading: Reading, degrees: bool, from_radar: bool, angles: list[float]
    ) -> None:
        self.node, self.where, self.notes = node, where, reading.notes
        self.degrees, self.from_radar, self.angles = degrees, from_radar, angles
        self.fields = _fields(node)

    def annotation(self) -> Annotation | None:
        name, difficult = self._name(), is_set(self.fields.get("difficult"))
        if (outline := self._rotated_box()) is not None:
            return Annotation.of_polygon(self.where, name, outline, difficult)
        bndbox = _fields(self.node.find("bndbox"))
        polygons = [_points(bndbox), *(_polygon(each) for each in self.node if each.tag in POLYGON_TAGS)]
        outline = next((each for each in polygons if each is not None), None)
        box = _box(bndbox, SIDES) or _box(self.fields, tuple(f"box_{side}" for side in SIDES))
        if outline is not None and (box is None or not is_upright_box(outline)):
            return Annotation.of_polygon(self.where, name, outline, difficult)

        attributes = {
            (each.findtext("name") or "").strip(): each.findtext("value") for each in self.node.iterfind("*/attribute")
        }
        rotation = attributes.pop("rotation", None)
        for element in self.node.iter():
            refuse_angles({element.tag: element.text, **element.attrib}, self.where, REMEDY)
        refuse_angles(attributes, self.where, REMEDY)
        if unknown := [
            each.tag
            for each in self.node
            if len(each)
            and re.search("box|obb|quad", each.tag)
            and each.tag != "bndbox"
            and any(_fields(each).values())
        ]:
            raise EqyoloError(
                f"{self.where}: <{unknown[0]}> is not a known kind of box, and may hold an angle. {REMEDY}."
            )
        if box is None:
            if any(bndbox.values()):
                raise ValueError("bndbox must have xmin, ymin, xmax and ymax")
            self.notes.count("Labels left out as they have no box", self.where)
            return None
        if rotation:
            return Annotation.of_cvat_box(self.where, name, box, number(rotation, "rotation"), difficult)
        return Annotation(self.where, name, box, crowd=difficult)

    def _name(self) -> str:
        if self.node.tag == "hrsc_object":
            self.notes.say(HRSC_NOTE)
            return "ship"
        if not (name := plain(self.fields.get("name") or self.node.findtext("possibleresult/name") or "")):
            raise ValueError("the name is empty")
        return name

    def _rotated_box(self) -> Outline | None:
        if "mbox_ang" in self.fields:
            return rotated_box(*_numbers(self.fields, "mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang"))
        fields = next((found for tag in ROTATED_TAGS if any((found := _fields(self.node.find(tag))).values())), None)
        if fields is None:
            return None
        if (corners := _points(fields)) is not None:
            return corners
        if "rotated_bbox_theta" in fields:  # SSDD
            *box, theta = _numbers(fields, *(f"rotated_bbox_{part}" for part in ("cx", "cy", "w", "h", "theta")))
            return rotated_box(*box, math.radians(theta))  # type: ignore[call-arg]
        x, y, width, height, angle = _numbers(fields, "cx", "cy", "w", "h", "angle")
        if height > width and (self.from_radar or list(fields).index("h") < list(fields).index("w")):
            self.notes.say(RSDD_NOTE)
            width, height = height, width
        self.angles.append(angle)
        return rotated_box(x, y, width, height, math.radians(angle) if self.degrees else angle)


def _fields(node: Element | None) -> Fields:
    return {} if node is None else {child.tag: (child.text or "").strip() for child in node}


def _numbers(fields: Fields, *tags: str) -> list[float]:
    return [number(fields[tag].replace(",", "."), tag) for tag in tags]  # one number has no comma but a decimal one


def _box(fields: Fields, tags: tuple[str, ...]) -> Box | None:
    if not all(fields.get(tag) for tag in tags):
        return None
    x1, y1, x2, y2 = _numbers(fields, *tags)
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)


def _points(fields: Fields) -> Outline | None:
    """Return the points in x1, y1, x2 and so on, counted from 0 or 1, or in DIOR's x_left_top and so on."""
    endings = sorted((tag[1:] for tag in fields if re.fullmatch(r"x\d+", tag)), key=int)
    if "x_left_top" in fields:
        endings = [f"_{corner}" for corner in DIOR_CORNERS]
    return np.array([_numbers(fields, f"x{end}", f"y{end}") for end in endings]) if len(endings) > 2 else None


def _polygon(node: Element) -> Outline | None:
    """Return the points in numbered tags, in <pt> with <x> and <y>, or in <point> as "x,y"."""
    points = [
        _numbers(_fields(each), "x", "y") if len(each) else numbers(each.text, each.tag, 2)
        for each in node
        if each.tag == "pt" or each.tag.startswith("point")
    ]
    return np.array(points) if len(points) > 2 else _points(_fields(node))
