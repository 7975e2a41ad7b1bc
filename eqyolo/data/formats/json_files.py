"""Data sets whose labels are in one JSON file for each split: COCO and xView."""

import re
from dataclasses import dataclass
from pathlib import Path

from eqyolo.data.classes import listing
from eqyolo.data.dataset import Dataset
from eqyolo.data.formats.coco import read_coco
from eqyolo.data.formats.disk import ALL, children, contains, read_json, split_in
from eqyolo.data.formats.fields import required
from eqyolo.data.formats.labelme import LABELME_SIGN
from eqyolo.data.formats.named_pictures import ANNOTATION_FOLDERS, find_pictures, split_of
from eqyolo.data.formats.reading import Reading
from eqyolo.data.formats.xview import read_xview
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

JSON_SUFFIXES = (".json", ".geojson")
XVIEW_SIGN = re.compile(b'"bounds_imcoords"')
COCO_SIGNS = (re.compile(b'"file_name"'), re.compile(b'"images"'))


@dataclass(frozen=True)
class JsonFiles:
    """A data set as the annotation files of each split. A split can be read only if it has exactly one."""

    splits: dict[str, list[Path]]

    def read(self, split: str, reading: Reading) -> Dataset:
        """Read one split's file, as COCO or as xView by its content."""
        file, *others = self.splits[split]
        if others:
            found = listing(map(str, self.splits[split]))
            raise EqyoloError(f"Several files could hold the labels ({found}). Give the path of one.")
        content = read_json(file)
        if isinstance(content, dict) and "images" in content:
            return read_coco(file, content, reading)
        if isinstance(content, dict) and "features" in content:
            return read_xview(file, content, reading)
        if isinstance(content, dict) and "shapes" in content:
            raise EqyoloError(f"{file} is LabelMe's file for one picture. Give the folder that holds them all.")
        raise EqyoloError(f"{file} is neither COCO JSON, which has 'images', nor xView GeoJSON, which has 'features'.")

    def pictures(self, split: str) -> list[Path]:
        """Return a split's pictures, without looking at its labels."""
        file = self.splits[split][0]
        content = read_json(file)
        with required(str(file)):
            if "images" in content:
                names = {str(image["file_name"]) for image in content["images"]}
            else:
                names = {str(feature["properties"]["image_id"]) for feature in content["features"]}
        return list(find_pictures(file, names, Notes()).values())


def find_json_files(root: Path) -> JsonFiles | None:
    """Look in a folder, in its splits' folders, and in the annotation folders of both."""
    folders = [root, *(path for path in children(root) if path.is_dir() and split_in(Path(path.name)))]
    folders += [path for folder in folders for path in children(folder) if path.name.lower() in ANNOTATION_FOLDERS]
    files = [path for each in dict.fromkeys(folders) for path in children(each) if path.suffix.lower() in JSON_SUFFIXES]
    # COCO itself keeps captions and keypoints beside its instances.
    files = [path for path in files if path.name.startswith("instances_")] or list(filter(_holds_labels, files))
    if len(files) == 1 and files[0].suffix.lower() == ".geojson":  # xView publishes labels for its train split only
        return JsonFiles({ALL: files})
    splits: dict[str, list[Path]] = {}
    for file in files:
        split = split_of(file) if split_in(file.relative_to(root)) else None
        splits.setdefault(split or ALL, []).append(file)
    return JsonFiles(splits) if splits else None


def _holds_labels(path: Path) -> bool:
    """Tell a split's annotation file from other JSON."""
    if any(word in path.name.lower() for word in ("coco", "annotations", "xview")):
        return not contains(path, LABELME_SIGN)
    return contains(path, XVIEW_SIGN) or all(contains(path, sign) for sign in COCO_SIGNS)
