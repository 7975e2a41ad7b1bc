"""Data sets whose labels are in one JSON file for each split: COCO and xView."""

import mmap
from dataclasses import dataclass
from pathlib import Path

from eqyolo.data.classes import ClassChoice, listing
from eqyolo.data.coco import read_coco
from eqyolo.data.dataset import Dataset
from eqyolo.data.disk import ALL, children, read_json, split_in
from eqyolo.data.named_pictures import ANNOTATION_FOLDERS, split_of
from eqyolo.data.notes import Notes
from eqyolo.data.xview import read_xview
from eqyolo.errors import EqyoloError

JSON_SUFFIXES = (".json", ".geojson")


@dataclass(frozen=True)
class JsonFiles:
    splits: dict[str, list[Path]]

    def read(self, split: str, choice: ClassChoice, notes: Notes) -> Dataset:
        file, *others = self.splits[split]
        if others:
            found = listing(map(str, self.splits[split]))
            raise EqyoloError(f"Several files could hold the labels ({found}). Give the path of one.")
        content = read_json(file)
        if isinstance(content, dict) and "images" in content:
            return read_coco(file, content, choice, notes)
        if isinstance(content, dict) and "features" in content:
            return read_xview(file, content, choice, notes)
        raise EqyoloError(f"{file} is neither COCO JSON, which has 'images', nor xView GeoJSON, which has 'features'.")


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
    """Tell an annotation file from other JSON without parsing it, which can take gigabytes."""
    if any(word in path.name.lower() for word in ("coco", "annotations", "xview")):
        return True
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b'"bounds_imcoords"') >= 0 or (data.find(b'"file_name"') >= 0 and data.find(b'"images"') >= 0)
