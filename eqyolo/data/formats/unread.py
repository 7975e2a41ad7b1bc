"""Recognise files that look like labels, so that a labelled set is never taken for a bare folder of pictures."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from eqyolo.data.formats.disk import contains, is_label_folder, is_picture
from eqyolo.errors import EqyoloError

READ_FORMATS = "YOLO, DOTA, Pascal VOC, LabelMe, COCO and xView"
_JSON = re.compile(
    rb'"(b_?box(es)?|bounding_?box(es)?|box2d|bndbox|annotations|shapes|regions|objects|features|polygons?|points|'
    rb'segmentation|rectanglelabels|x_?min)"\s*:\s*[\[{\d]',
    re.IGNORECASE,
)
_COLUMNS = rb"\b(x_?min|bbox(_\w+)?|x_?cent(er|re)|region_shape_attributes|bounds|geometry|x1\W+y1|x\W+y\W+w(idth)?)\b"
_ROW = rb"(?m)(^|[ \t,;(])(-?\d+(\.\d+)?(e[-+]?\d+)?[ \t,;()]+){3}-?\d+(\.\d+)?"
SIGNS = {
    ".xml": re.compile(rb"<(annotations?|object|bndbox|box|polygon|HRSC_Image)[\s>]"),
    ".txt": re.compile(_ROW, re.IGNORECASE),
    **dict.fromkeys((".json", ".jsonl", ".ndjson", ".geojson", ".manifest", ".odgt"), _JSON),
    **dict.fromkeys(
        (".csv", ".tsv"), re.compile(rb"\A[^\n]*" + _COLUMNS + rb"|\.(jpe?g|png|tiff?)\W+(\d+,){4}", re.IGNORECASE)
    ),
}
ALWAYS = (".tfrecord", ".record", ".shp", ".gpkg")
AUDIT_REPORT = "report.html"  # marks the folder of an audit, whose tables have boxes too
NEVER = ("readme", "license", "licence")


def first_unread(files: Iterable[Path], root: Path) -> Path | None:
    """Return a file that looks like labels, by its content or by the folder below `root` that it is in."""
    is_own_output = cache(lambda folder: (folder / AUDIT_REPORT).is_file())
    for path in files:
        suffix = path.suffix.lower()
        if path.name.lower().startswith(NEVER):
            continue
        if is_own_output(path.parent):
            continue
        if suffix in ALWAYS or (suffix in SIGNS and contains(path, SIGNS[suffix])):
            return path
        filed = path.is_relative_to(root) and any(map(is_label_folder, path.relative_to(root).parts[:-1]))
        if filed and (
            is_picture(path)
            or suffix in (".xml", ".json", ".geojson", ".mat", ".npy", ".npz", ".csv", ".parquet", ".pkl")
        ):
            return path
    return None


def unread_error(path: Path) -> EqyoloError:
    """Return the error for a file that `first_unread` found."""
    return EqyoloError(
        f"{path} looks like labels, but was not read: it is in none of the formats {READ_FORMATS}, or no picture of "
        "the same name is near it. Give a COCO file by its own path, and convert other formats. To use the pictures "
        "with no labels, give a folder that holds only them."
    )
