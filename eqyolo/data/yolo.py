"""Folders of pictures, with or without YOLO label files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from eqyolo.data.classes import ClassChoice, Classes
from eqyolo.data.dataset import Dataset, Item
from eqyolo.data.disk import ALL, children, composed, files_below, header_or_note, is_picture, split_named
from eqyolo.data.marks import tidy
from eqyolo.data.notes import Notes
from eqyolo.data.pictures import read_picture
from eqyolo.data.yolo_rows import mark_of, read_rows
from eqyolo.data.yolo_yaml import MAX_CLASSES, Description, find_description, read_list, read_names
from eqyolo.errors import EqyoloError

PICTURE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
LABEL_FOLDERS = ("labels", "label")
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


@dataclass(frozen=True)
class YoloFolder:
    root: Path
    description: Description | None

    @cached_property
    def splits(self) -> dict[str, list[Path]]:
        """The folders and list files of each split that is on disk."""
        if not self.description or not self.description.entries:
            return _usual_splits(self.root) or {ALL: [self.root]}
        found = {}
        for split, entries in self.description.entries.items():
            if places := [place for entry in entries if (place := self.description.locate(entry, Notes()))]:
                found[split] = places
        if not found:
            listed = ", ".join(entry for entries in self.description.entries.values() for entry in entries)
            raise EqyoloError(f"{self.description.path}: none of its splits is on disk ({listed}).")
        return found

    def read(self, split: str, choice: ClassChoice, notes: Notes) -> Dataset:
        self._check_layout(split, notes)
        pictures = self._pictures(split, notes)
        label_files = _pair(pictures, notes)
        names = self._names(label_files, notes) if label_files else {}
        classes = Classes(names, choice if label_files else None, notes)
        keypoints = bool(self.description and self.description.keypoints)
        above = os.path.commonpath([*{path.parent for path in pictures}, *self._folders(split)] or [self.root])
        items = []
        for path in pictures:
            if header := header_or_note(path, notes):
                width, height = header.upright_size
                rows = read_rows(label_files[path]) if path in label_files else ()
                marks = [mark_of(row, width, height, names, keypoints, notes) for row in rows]
                labels = tidy(marks, width, height, classes, notes)
                name = path.relative_to(above).as_posix()
                items.append(Item(name, width, height, labels, partial(read_picture, path), path))
        return Dataset(str(self.root), split, classes.names, items, labelled=bool(label_files))

    def _check_layout(self, split: str, notes: Notes) -> None:
        """Say what the splits leave out, and where their pictures are not as described."""
        if not self.description or not self.description.entries:
            if not all(place.is_file() for place in self.splits[split]):
                inside = {folder for each in self.splits for folder in self._folders(each)}
                for path in filter(is_picture, files_below(_absolute(self.root))):
                    if inside.isdisjoint(path.parents):
                        notes.count("Pictures passed over as they are in no split's folder", path)
            return
        for other, entries in self.description.entries.items():
            for entry in entries:
                if not self.description.locate(entry, notes if other == split else Notes()):
                    if other == split:
                        raise EqyoloError(f"{self.description.path}: '{entry}', of the split {split}, is not on disk.")
                    notes.say(f"{self.description.path} gives '{entry}' for the split {other}, but it is not on disk.")
        if split != "train" and self.splits[split] == self.splits.get("train"):
            notes.say(f"The split {split} has the same pictures as train, so it is not held out.")

    def _folders(self, split: str) -> list[Path]:
        """Return the folders that a split's pictures are in, passing through one named `images`."""
        return [_picture_folder(place) for place in map(_absolute, self.splits[split]) if place.is_dir()]

    def _pictures(self, split: str, notes: Notes) -> list[Path]:
        found = []
        for place in self.splits[split]:
            if not place.is_dir():
                found += [place] if is_picture(place) else read_list(place, self.root, notes)
        for folder in self._folders(split):
            for path in files_below(folder):
                if is_picture(path):
                    found.append(path)
                elif path.suffix.lower() not in (".txt", ".yaml", ".yml", ".md", ".cache", ".names", ".db", ".ini"):
                    notes.count("Files passed over as neither pictures nor YOLO labels", path)
        pictures: dict[Path, None] = {}
        for path in map(_absolute, found):
            if path in pictures:
                notes.count("Pictures listed twice, and read once", path)
            pictures[path] = None
        return list(pictures)

    def _names(self, label_files: dict[Path, Path], notes: Notes) -> dict[str, str]:
        """Return the class names by id, from the nearest file that gives them."""
        if self.description and self.description.names:
            return self.description.names
        label_folders = dict.fromkeys(path.parent for path in label_files.values())
        outer = list(_enclosing(self.root))
        for folder in [self.root, *label_folders, *(folder.parent for folder in label_folders), *outer]:
            if folder in outer and (description := find_description(folder)) and description.names:
                return description.names
            for name in NAME_FILES:
                if (folder / name).is_file():
                    return read_names(folder / name)
        notes.say("No data.yaml or classes.txt names the classes, so they are named by their numbers.")
        count = 0
        for split in self.splits:  # all of them, so that each has the same classes
            for path in _pair(self._pictures(split, Notes()), Notes()).values():
                count = max([count, *(int(row.class_id) + 1 for row in read_rows(path))])
        return {str(index): str(index) for index in range(min(count, MAX_CLASSES))}


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  # resolving a link would take a picture away from its label


def _picture_folder(folder: Path) -> Path:
    inner = [path for path in children(folder) if path.name.lower() in PICTURE_FOLDERS and path.is_dir()]
    return inner[0] if len(inner) == 1 and _label_folders_in(folder) else folder


def _label_folders_in(folder: Path) -> list[Path]:
    spellings = [folder / spell(name) for name in LABEL_FOLDERS for spell in (str.lower, str.title, str.upper)]
    return [path for path in spellings if path.is_dir()][:1]


def _enclosing(folder: Path) -> Iterator[Path]:
    """Yield the folders round one that is part of a data set, such as `images/test`, up to the data set's own."""
    folder = _absolute(folder)
    while folder.name.lower() in PICTURE_FOLDERS or split_named(folder.name):
        folder = folder.parent
        yield folder


def _usual_splits(root: Path) -> dict[str, list[Path]]:
    """Find `train/`, else `images/train/`, else `train.txt`, and likewise the other splits."""
    inner = [path for folder in children(root) if folder.name.lower() in PICTURE_FOLDERS for path in children(folder)]
    folders = [path for path in children(root) + inner if split_named(path.name) and path.is_dir()]
    lists = [path for path in children(root) if path.suffix.lower() == ".txt" and split_named(path.stem)]
    if lists:  # `test.txt` may also be the label file of `test.jpg`
        stems = {path.stem for path in children(root) if is_picture(path)}
        lists = [path for path in lists if path.stem not in stems]
    splits: dict[str, list[Path]] = {}
    for place in folders or lists:
        splits.setdefault(split_named(place.stem) or ALL, []).append(place)
    return splits


def _pair(pictures: list[Path], notes: Notes) -> dict[Path, Path]:
    """Return the label file of each picture that has one."""

    @cache
    def texts_in(folder: Path) -> dict[str, Path]:
        texts = [path for path in children(folder) if path.suffix.lower() == ".txt"]
        return {composed(path.stem): path for path in texts if path.name not in NAME_FILES}

    label_folders = cache(_label_folders)
    paired: dict[Path, Path] = {}
    used: set[Path] = set()
    for picture in pictures:
        stem = composed(picture.stem)
        found = [texts_in(folder)[stem] for folder in label_folders(picture.parent) if stem in texts_in(folder)]
        if len(found) > 1 and len({path.read_bytes() for path in found}) > 1:
            raise EqyoloError(f"{picture} has two label files that differ, {found[0]} and {found[1]}. Remove one.")
        if found:
            if found[0] in used:
                notes.count("Pictures that share a label file with another of the same name", picture)
            paired[picture] = found[0]
            used.update(found)
    folders = dict.fromkeys(picture.parent for picture in pictures)
    # A list file picks some of a folder's pictures. The label files of the rest are no orphans.
    stems = {composed(path.stem) for folder in folders for path in children(folder) if is_picture(path)}
    for folder in dict.fromkeys(label_folder for each in folders for label_folder in label_folders(each)):
        for stem, path in texts_in(folder).items():
            if stem not in stems and not split_named(stem) and not stem.lower().startswith(("readme", "license")):
                if not paired and folder not in folders:
                    raise EqyoloError(f"{path} has no picture of the same name, and nor has any other label file.")
                notes.count("Label files passed over as they have no picture", path)
    for picture in pictures if paired else ():
        if picture not in paired:
            notes.count("Pictures with no label file, taken as background", picture)
    return paired


def _label_folders(folder: Path) -> list[Path]:
    """Return the folders that may hold the label files of a folder's pictures."""
    found = [folder, *_label_folders_in(folder)]
    for above in (folder, *folder.parents):
        if above.name.lower() in PICTURE_FOLDERS:
            return found + [labels / folder.relative_to(above) for labels in _label_folders_in(above.parent)]
    return found + [labels / folder.name for labels in _label_folders_in(folder.parent)]
