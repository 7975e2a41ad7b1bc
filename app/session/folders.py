"""A data set that a visitor has uploaded as a folder, and the gallery's thumbnails."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import yaml
from PIL import ImageColor

from eqyolo.data.dataset import Dataset, Item, Picture
from eqyolo.data.open import YAML_SUFFIXES, open_dataset
from eqyolo.errors import EqyoloError
from eqyolo.geometry.rotated import boxes_to_corners

from .captions import class_colour
from .images import shrink
from .visitors import Directory

MAX_FOLDER_BYTES = 2_000_000_000
MAX_FOLDER_FILES = 50_000
THUMBNAIL_SIDE = 240
ROOT_LINE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?['\"]?path['\"]? *:[^\r\n]*")
SPLIT_KEYS = {"train", "val", "valid", "validation", "test"}


def folder_bytes(files: Sequence[Path]) -> int:
    """Return the size of an uploaded folder. Raises `EqyoloError` past the limits."""
    size = sum(file.stat().st_size for file in files)
    if len(files) > MAX_FOLDER_FILES or size > MAX_FOLDER_BYTES:
        raise EqyoloError(
            f"A folder chosen in the page may have {MAX_FOLDER_FILES:,} files and {MAX_FOLDER_BYTES / 1e9:g} GB. "
            "Choose a part of it, such as one split, or give the whole to the app when it starts."
        )
    return size


def fill_folder(directory: Directory, files: Sequence[Path], paths: Sequence[str]) -> Path:
    """Lay uploaded files out as they lay on the visitor's disk, and return their top folder."""
    if len(files) != len(paths):
        raise EqyoloError("The browser did not say where the folder's files lie. Choose it again.")
    descriptions = []
    for file, relative in zip(files, paths, strict=True):
        parts = PurePosixPath(relative).parts
        if len(parts) < 2 or re.search(r"^/|[\0\\]|^\w:", relative) or ".." in parts:
            raise EqyoloError(f"'{relative}' is not a path inside the folder.")
        try:
            target = directory.add(file, relative)
        except OSError as error:
            raise EqyoloError(f"Cannot keep {relative}: {error.strerror}.") from error
        descriptions += [target] * (target.suffix.lower() in YAML_SUFFIXES)
    for description in descriptions:
        _confine(description, directory.path)
    return directory.path / PurePosixPath(paths[0]).parts[0]


def _confine(description: Path, top: Path) -> None:
    """Drop a data.yaml's `path`, unless that leads to a part of the upload, and refuse one whose splits lie outside."""
    text = description.read_bytes()
    try:
        entries = yaml.load(text, yaml.BaseLoader)  # every value stays a string
    except yaml.YAMLError:
        return  # the reader says what is wrong with it
    if not isinstance(entries, dict):
        return

    def place(start: Path, entry: object) -> Path:
        return (start / re.sub(r"^~|\\|\0", "/", str(entry))).resolve()

    top, root = top.resolve(), place(description.parent, entries.get("path", ""))
    root = root if root.is_relative_to(top) and root.is_dir() else description.parent.resolve()
    for split in SPLIT_KEYS & entries.keys():
        for entry in entries[split] if isinstance(entries[split], list) else [entries[split]]:
            if not place(root, entry).is_relative_to(top):
                raise EqyoloError(
                    f"{description.name} names {entry}, which is outside the folder. Make that path relative."
                )
    if "path" in entries:
        description.unlink()  # it is a link to Gradio's copy
        description.write_bytes(ROOT_LINE.sub(lambda _: b"path: " + json.dumps(str(root)).encode(), text))


def open_folder(folder: Path, exif_labels: str | None = None) -> Dataset:
    """Open an uploaded data set, which may name no file but its own. Messages hide the temporary folder."""
    hidden = f"{folder.parent}/"
    try:
        dataset = open_dataset(folder, exif_labels=exif_labels)
    except EqyoloError as error:
        raise EqyoloError(str(error).replace(hidden, "")) from error
    if not all(file.resolve().is_relative_to(folder.parent.resolve()) for file in dataset.files):
        raise EqyoloError(f"{folder.name} names files outside its folder. Choose a folder that holds them all.")
    return replace(dataset, source=folder.name, notes=tuple(note.replace(hidden, "") for note in dataset.notes))


def thumbnail(item: Item, dataset: Dataset, labelled: bool) -> tuple[Picture, str]:
    """Return a small copy of a picture, with its labels if asked, and its caption."""
    try:
        small = shrink(item.read(), THUMBNAIL_SIDE).copy()
    except EqyoloError:
        return np.zeros((8, 8, 3), np.uint8), f"{item.name} (unreadable)"
    if labelled:
        outlines = item.labels.corners if dataset.oriented else boxes_to_corners(item.labels.boxes)
        for outline, index in zip(outlines * small.shape[1] / item.width, item.labels.classes, strict=True):
            colour = ImageColor.getrgb(class_colour(dataset.class_names[index]))
            cv2.polylines(small, [np.rint(outline * 16).astype(np.int32)], True, colour, 1, cv2.LINE_AA, 4)
    return small, item.name
