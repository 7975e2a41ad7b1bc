"""Which pictures of a folder belong to which split, where no YAML file says so."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from eqyolo.data.formats.disk import (
    absolute,
    children,
    composed,
    files_below,
    find_moved,
    is_label_folder,
    is_picture,
    is_picture_folder,
    native,
    on_disk,
    parts_of,
    read_lines,
    split_in,
    split_named,
    subfolders,
)
from eqyolo.data.notes import Notes

PLAIN_PICTURE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages", "allimages")
LIST_FOLDERS = ("imagesets", "splits")
TRAINVAL = "trainval"


def usual_splits(root: Path) -> dict[str, list[Path]]:
    """Return each split's folders or list file: `val/` or `images/val/`, else `val.txt`, else `val_images/`."""
    folders = subfolders(root)
    inner = [path for folder in folders if folder.name.lower() in PLAIN_PICTURE_FOLDERS for path in subfolders(folder)]
    stems = {path.stem for path in children(root) if is_picture(path)}  # `test.txt` may be the labels of `test.jpg`
    lists = [[path for path in children(each) if path.suffix.lower() == ".txt"] for each in (root, *list_folders(root))]
    for places in (folders + inner, *([path for path in each if path.stem not in stems] for each in lists)):
        if splits := _by_split({place: place.name if place.is_dir() else place.stem for place in places}):
            return splits
    if any(is_label_folder(folder.name) for folder in folders):
        named = [folder for folder in folders if is_picture_folder(folder.name)]
        return _by_split({folder: re.sub(r"(?i)(jpeg)?images?|imgs?|[\W_]", "", folder.name) for folder in named})
    return {}


def _by_split(words: dict[Path, str]) -> dict[str, list[Path]]:
    splits: dict[str, list[Path]] = {}
    for place, word in words.items():
        if split := split_named(word):
            splits.setdefault(split, []).append(place)
    if "train" not in splits and (both := [place for place, word in words.items() if word.lower() == TRAINVAL]):
        splits["train"] = both
    return splits


def list_folders(root: Path) -> list[Path]:
    """Return the folders that may hold a list of pictures for each split, as Pascal VOC's `ImageSets/Main` does."""
    found = [folder for folder in subfolders(root) if folder.name.lower() in LIST_FOLDERS]
    return [main for folder in found for main in subfolders(folder) if main.name.lower() == "main"] + found


def picture_folders(folder: Path) -> list[Path]:
    """Return where a folder keeps its pictures: in `images` if that has labels beside it, or else anywhere."""
    inner = subfolders(folder)
    for whole in inner:  # SSDD's test/all is repeated in test/inshore, and HRSC2016's FullDataSet in Train
        if whole.name.lower() in ("all", "fulldataset") and (found := picture_folders(whole)) != [whole]:
            return found
    named = [path for path in inner if is_picture_folder(path.name)]
    if named and any(is_label_folder(path.name) for path in inner):
        return [path for path in named if path.name.lower() in PLAIN_PICTURE_FOLDERS] or named
    return [folder]


def enclosing(folder: Path) -> Iterator[Path]:
    """Yield the folders round one that is part of a data set, such as `images/test`, up to the data set's own."""
    folder = absolute(folder)
    while folder.name.lower() in (*PLAIN_PICTURE_FOLDERS, "annotations") or split_named(folder.name):
        folder = folder.parent
        yield folder


def read_list(path: Path, root: Path, notes: Notes) -> list[Path]:
    """Return the pictures that a list names: by their paths, or as Pascal VOC does, by their names with no suffix."""
    pictures = []
    by_name: dict[str, Path] | None = None
    for number, line in read_lines(path):
        found = None
        if is_picture(native(line)):
            written = filter(on_disk, (path.parent / native(line), root / native(line), native(line)))
            found = next(written, None) or find_moved(parts_of(line), root)
        if not found:
            by_name = _by_name(root, split_in(Path(path.stem))) if by_name is None else by_name
            name = composed(native(line).as_posix())
            found = by_name.get(name) or by_name.get(re.sub(r"\s+1$", "", name))  # a class's list adds 1, or -1
        if found:
            pictures.append(found)
        else:
            notes.count("Pictures left out as they are not on disk", f"{path}, line {number}")
    return pictures


def _by_name(root: Path, split: str | None) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in picture_folders(root):
        for path in filter(is_picture, files_below(folder)):
            if split_in(path.parent.relative_to(root)) in (None, split):
                name = composed(path.relative_to(folder).as_posix())
                found.setdefault(name, path)
                found.setdefault(name.removesuffix(path.suffix), path)
    stems = Counter(composed(path.stem) for path in set(found.values()))
    return {stem: path for path in found.values() if stems[stem := composed(path.stem)] == 1} | found
