"""Folders of pictures, with a file of labels for each picture or with none."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from eqyolo.data.classes import plain
from eqyolo.data.dataset import Dataset
from eqyolo.data.formats.annotations import LabelFile
from eqyolo.data.formats.assemble import STORED, UPRIGHT, Entry, assemble, header_or_note
from eqyolo.data.formats.disk import (
    ALL,
    UnreadableFileError,
    absolute,
    children,
    files_below,
    is_label_folder,
    is_picture,
    split_in,
    subfolders,
)
from eqyolo.data.formats.dota import read_dota
from eqyolo.data.formats.labelme import read_labelme
from eqyolo.data.formats.pairing import DOTA, LABELME, NAME_FILES, VOC, YOLO, Pairing, pair
from eqyolo.data.formats.reading import Reading
from eqyolo.data.formats.splits import TRAINVAL, enclosing, picture_folders, read_list, usual_splits
from eqyolo.data.formats.unread import first_unread, unread_error
from eqyolo.data.formats.voc import read_voc
from eqyolo.data.formats.yolo_rows import YoloRows, class_ids
from eqyolo.data.formats.yolo_yaml import MAX_CLASSES, DataYaml, find_description, read_names
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

Reader = Callable[[Path, Reading], LabelFile]
READERS: dict[str, Reader] = {DOTA: read_dota, VOC: read_voc, LABELME: read_labelme}
EXPECTED_SUFFIXES = (".txt", ".xml", ".json", ".yaml", ".yml", ".md", ".cache", ".names", ".db", ".ini")
DEGREES_SHARE = 0.1  # if more angles than this are over 2π, they are not radians


@dataclass(frozen=True)
class Folder:
    """A data set in the folder `root`, with its YAML file if it has one."""

    root: Path
    description: DataYaml | None
    only: Path | None = None  # the one folder to take labels from, if the user gave that

    @cached_property
    def splits(self) -> dict[str, list[Path]]:
        """The folders and list files of each split that is on disk."""
        if not self.description or not self.description.entries:
            return usual_splits(self.root) or {ALL: [self.root]}
        found = {}
        for split, entries in self.description.entries.items():
            if places := [place for entry in entries if (place := self.description.locate(entry, Notes()))]:
                found[split] = places
        if not found:
            raise self.description.not_found()
        return found

    def read(self, split: str, reading: Reading) -> Dataset:
        """Pair one split's pictures with their label files, and read those."""
        notes = reading.notes
        self._check_layout(split, notes)
        pictures = self.pictures(split, notes)
        pairs = pair(pictures, self._home, notes, self.only)
        self._check_unread(split, pairs, notes)
        for path in sorted(set(pairs.orphans).difference(self._label_files() if pairs.orphans else ())):
            notes.count("Label files passed over as they have no picture", path)
        above = os.path.commonpath([*{path.parent for path in pictures}, *self._folders(split)] or [self.root])
        entries = [
            Entry(path.relative_to(above).as_posix(), path, header, [])
            for path in _labelled_or_background(pictures, pairs, notes)
            if (header := header_or_note(path, notes))
        ]
        if not pairs.files:
            return assemble(entries, None, reading)
        names, fill = self._yolo(pairs, reading) if pairs.format == YOLO else self._named(pairs, reading)
        readable = []
        for entry in entries:
            try:
                if entry.path in pairs.files:
                    fill(entry, pairs.files[entry.path])
                readable.append(entry)
            except UnreadableFileError as error:
                reading.fault("Pictures left out as their label file cannot be read", str(error))
        return assemble(readable, names, reading)

    def pictures(self, split: str, notes: Notes | None = None) -> list[Path]:
        """Return a split's pictures, without looking at its labels."""
        notes, found = notes or Notes(), []
        for place in self.splits[split]:
            if not place.is_dir():
                found += [place] if is_picture(place) else read_list(place, self._base, notes)
        for folder in self._folders(split):
            for path in files_below(folder):
                if is_picture(path):
                    found.append(path)
                elif path.suffix.lower() not in EXPECTED_SUFFIXES:
                    notes.count("Files passed over as neither pictures nor labels", path)
        pictures: dict[Path, None] = {}
        for path in map(absolute, found):
            if path in pictures:
                notes.count("Pictures listed twice, and read once", path)
            pictures[path] = None
        if split == "train" and "val" in self.splits and self.splits[split][0].stem.lower() == TRAINVAL:
            held_out = set(self.pictures("val"))
            return [path for path in pictures if path not in held_out]
        return list(pictures)

    @cached_property
    def _base(self) -> Path:
        """The folder that the splits are in, which a YAML file can put elsewhere than beside itself."""
        return absolute((self.description and self.description.root) or self.root)

    @cached_property
    def _home(self) -> Path:
        """The whole data set's folder, of which the source may be one split."""
        return [self._base, *enclosing(self._base)][-1]

    def _folders(self, split: str) -> list[Path]:
        places = map(absolute, self.splits[split])
        return [folder for place in places if place.is_dir() for folder in picture_folders(place)]

    def _check_layout(self, split: str, notes: Notes) -> None:
        """Say what the splits leave out, and where their pictures are not as described."""
        if not self.description or not self.description.entries:
            if not all(place.is_file() for place in self.splits[split]):
                inside = {folder for each in self.splits for folder in self._folders(each)}
                for path in filter(is_picture, files_below(absolute(self.root))):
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

    def _check_unread(self, split: str, pairs: Pairing, notes: Notes) -> None:
        """Stop where pictures would pass for unlabelled, or for background, though labels lie near them."""
        if not self.description:
            for picture, (other, file) in pairs.unused.items():
                if other == YOLO or _survey(READERS[other], file).annotations:
                    raise EqyoloError(
                        f"{picture} has its labels in {file}, as {other}, but other pictures have theirs as "
                        f"{pairs.format}. Convert them to one format, or give the path of one folder of labels."
                    )
        if pairs.files or (split != ALL and not self.pictures(split)):
            return
        root = self._base
        files = files_below(root)
        if self._label_files():  # a test split often has no labels where the others do, so look only for its own
            places = () if self.only else self.splits[split]
            near = [absolute(place) for place in places if place.is_dir()]
            near += [folder for folder in subfolders(root) if is_label_folder(folder.name) and places]
            files = (
                file
                for folder in near
                for file in files_below(folder)
                if split_in(Path(os.path.relpath(file, root))) == split
            )
        if found := first_unread(files, root):
            raise unread_error(found)
        for outer in enclosing(root):
            near = [path for path in children(outer) if not path.is_dir() or is_label_folder(path.name)]
            files = (file for path in near for file in (files_below(path) if path.is_dir() else [path]))
            if found := first_unread(files, outer):
                notes.say(f"{found} looks like labels, and was not read. To use it, give the folder {outer}.")
                return

    def _label_files(self, format: str | None = None) -> list[Path]:
        """Return the label files of every split, so that each split gets the same classes."""
        return [path for pairs in self._all_pairs if format in (None, pairs.format) for path in pairs.files.values()]

    @cached_property
    def _all_pairs(self) -> list[Pairing]:
        found = []
        for split in self.splits:
            with suppress(EqyoloError):  # a split's faults are reported when it is opened
                found.append(pair(self.pictures(split), self._home, Notes(), self.only))
        return found

    def _given_names(self, pairs: Pairing) -> dict[str, str] | None:
        """Return the class names by id, from the nearest file that gives them."""
        if self.description and self.description.names:
            return self.description.names
        label_folders = dict.fromkeys(path.parent for path in pairs.files.values())
        outer = list(enclosing(self.root))
        for folder in outer:
            if (description := find_description(folder)) and description.names:
                return description.names
        for folder in [self.root, *label_folders, *(folder.parent for folder in label_folders), *outer]:
            for name in NAME_FILES:
                if (folder / name).is_file():
                    return read_names(folder / name)
        return None

    def _yolo(self, pairs: Pairing, reading: Reading) -> tuple[dict[str, str], Callable[[Entry, Path], None]]:
        """Return the class names, and the function that gives an entry its labels."""
        if not (names := self._given_names(pairs)):
            reading.notes.say("No data.yaml or classes.txt names the classes, so they are named by their numbers.")
            used = {0}
            for path in self._label_files(YOLO):
                with suppress(UnreadableFileError):
                    used |= {index for index in class_ids(path) if index < MAX_CLASSES}
            names = {str(index): str(index) for index in range(max(used) + 1)}
        described = self.description or next(filter(None, map(find_description, enclosing(self.root))), None)
        rows = YoloRows(names, described.keypoints, described.sixth_column) if described else YoloRows(names)

        def fill(entry: Entry, file: Path) -> None:
            header, stored = entry.header, reading.exif_labels == STORED
            entry.annotations = rows.read(
                file, (header.width, header.height) if stored else header.upright_size, reading
            )
            entry.frame = UPRIGHT

        return names, fill

    def _named(self, pairs: Pairing, reading: Reading) -> tuple[dict[str, str], Callable[[Entry, Path], None]]:
        """As `_yolo`, for the formats whose files name their classes."""
        read = READERS[str(pairs.format)]
        found: set[str] = set()
        angles: list[float] = []
        for path in self._label_files(pairs.format):
            surveyed = _survey(read, path)
            found |= {annotation.class_id for annotation in surveyed.annotations}
            angles += filter(None, surveyed.angles)
        given = self._given_names(pairs) or {}
        if given and found and found <= given.keys() - given.values():  # DOTA rows with numbers for names
            names = given
        else:
            names = {name: name for name in [*map(plain, given.values()), *sorted(found)]}
        if large := sum(abs(angle) > 2 * math.pi + 0.01 for angle in angles):
            degrees = large > DEGREES_SHARE * len(angles)
            unit = "degrees, clockwise" if degrees else "radians all the same"
            reading.notes.say(
                f"Of the {len(angles)} robndbox angles, {large} are over 2π, and they were read as {unit}."
            )
            read = partial(read_voc, degrees=degrees)

        def fill(entry: Entry, file: Path) -> None:
            content = read(file, reading)
            entry.annotations, entry.size = content.annotations, content.size
            entry.frame = UPRIGHT if pairs.format == LABELME else None  # LabelMe turns a picture before showing it

        return names, fill


def _survey(read: Reader, path: Path) -> LabelFile:
    """Read a file with no complaint."""
    with suppress(EqyoloError):
        return read(path, Reading())
    return LabelFile()


def _labelled_or_background(pictures: list[Path], pairs: Pairing, notes: Notes) -> list[Path]:
    """Leave out whole folders that have no labels, such as masks. Only in YOLO are those meant as background."""
    labelled_folders = {picture.parent for picture in pairs.files}
    kept = []
    for picture in pictures:
        if pairs.files and picture not in pairs.files:
            if pairs.format != YOLO and picture.parent not in labelled_folders:
                notes.count("Pictures left out as none in their folder has labels", picture)
                continue
            notes.count("Pictures with no label file, taken as background", picture)
        kept.append(picture)
    return kept
