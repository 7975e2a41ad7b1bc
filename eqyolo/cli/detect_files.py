"""The files that `eqyolo detect --out` writes: drawings, GeoJSON and YOLO-OBB labels."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2

from eqyolo.data.classes import listing, plain
from eqyolo.data.dataset import Picture
from eqyolo.data.formats.pairing import NAME_FILES
from eqyolo.data.formats.yolo_yaml import find_description, read_names
from eqyolo.data.pictures import PICTURE_SUFFIXES, LoadedPicture
from eqyolo.data.pictures.opening import open_file
from eqyolo.errors import EqyoloError
from eqyolo.figures.drawing import draw_detections
from eqyolo.files import replacing, write_file
from eqyolo.inference.detections import Detections
from eqyolo.inference.geojson import as_geojson
from eqyolo.inference.model import Model
from eqyolo.inference.oriented import obb_label_text
from eqyolo.progress import say

MAX_DRAWN_SIDE = 8192  # of the turned picture; a larger one is drawn smaller, to bound the memory
LABEL_WORDS = re.compile("label|annotation", re.IGNORECASE)


@dataclass(frozen=True)
class PictureFiles:
    """One picture's outputs. Only a georeferenced picture has `geojson`, and only `--oriented` writes `labels`."""

    drawing: Path
    geojson: Path | None
    labels: Path | None


class DetectFiles:
    """The outputs of one `detect --out`, all known before any picture is run.

    Args:
        out: The folder.
        images: The pictures, as the user named them.
        model: Gives the class names, and the fill round a turned picture.
        angle: What the pictures are turned by, in degrees.
        oriented: Whether to write YOLO-OBB labels, with a `classes.txt`.
    """

    def __init__(self, out: Path, images: Sequence[str], model: Model, angle: float, oriented: bool) -> None:
        self.model, self.angle, self.oriented = model, angle, oriented
        self.files = [
            PictureFiles(
                out / f"{stem}-detected.jpg",
                out / f"{stem}.geojson" if _is_georeferenced(image) else None,
                out / "labels" / f"{stem}.txt" if oriented else None,
            )
            for image, stem in zip(images, _distinct_stems(images), strict=True)
        ]
        # Beside the labels' folder, not in it, where a picture called `classes` would put its own labels.
        self.class_list = out / "classes.txt" if oriented and not self._joins_same_classes(out) else None

    @property
    def paths(self) -> list[Path]:
        """Every file that may be written, for `claim_outputs`."""
        return list(filter(None, [self.class_list, *(path for each in self.files for path in vars(each).values())]))

    def write(self, index: int, picture: LoadedPicture, found: Detections) -> None:
        """Write the files of `images[index]`, given that picture and its detections."""
        files, size = self.files[index], (picture.pixels.shape[1], picture.pixels.shape[0])
        if files.labels:
            write_file(files.labels, obb_label_text(found, size, self.angle))
        if self.class_list:
            write_file(self.class_list, "".join(f"{plain(name)}\n" for name in self.model.class_names))
        self._draw(picture.pixels, found, files.drawing)
        if files.geojson and picture.georeference:
            try:
                collection = as_geojson(found, picture.georeference, size, self.angle, self.oriented)
            except EqyoloError as error:
                say(f"{files.geojson} was not written. {error}")
            else:
                write_file(files.geojson, json.dumps(collection))

    def _draw(self, picture: Picture, found: Detections, path: Path) -> None:
        if (zoom := MAX_DRAWN_SIDE / max(found.size)) < 1:
            size = max(round(picture.shape[1] * zoom), 1), max(round(picture.shape[0] * zoom), 1)
            picture, found = cv2.resize(picture, size, interpolation=cv2.INTER_AREA), found.scaled(zoom)
        with replacing(path) as partial:
            drawn = draw_detections(picture, found, self.angle, self.model.conventions.fill, self.oriented)
            drawn.save(partial, quality=92)

    def _joins_same_classes(self, out: Path) -> bool:
        """Return whether the folder names the model's classes already. Refuse a data set that has others.

        Labels hold numbers, so a new list would rename its classes, and without one ours would get its names.
        """
        if not out.is_dir():
            return False
        own = [plain(name) for name in self.model.class_names]
        in_a_split = (out / "images").is_dir() or out.resolve().name in ("images", "labels")
        description = find_description(out) or (find_description(out.resolve().parent) if in_a_split else None)
        lists = [out / name for name in NAME_FILES if (out / name).is_file()]
        names = (description and description.names) or (read_names(lists[0]) if lists else {})
        same = [plain(name) for name in names.values()] == own
        written = {each.labels for each in self.files}
        others = [path for path in _label_files(out) if path not in written]
        if foreign := next(
            (path for path in others if path.suffix != ".txt" or "labels" not in path.resolve().parts), None
        ):
            raise EqyoloError(
                f"{out} holds a data set, and new labels would be read in place of its own, such as {foreign}. "
                "Choose an empty --out."
            )
        if not same and (description or others):
            known = f" ({listing(names.values())})" if names else ""
            raise EqyoloError(
                f"{out} holds a data set, whose classes{known} are not those of {self.model.name} ({listing(own)}). "
                "Choose an empty --out."
            )
        return same


def _label_files(folder: Path) -> list[Path]:
    """Return the files, down to two folders deep, that are named as labels of any format are."""
    files = [path for pattern in ("*.*", "*/*.*", "*/*/*.*") for path in folder.glob(pattern)]
    pictures = {path.stem for path in files if path.suffix.lower() in PICTURE_SUFFIXES}
    return [
        path
        for path in files
        if path.suffix.lower() in (".txt", ".xml", ".json")
        and path.name not in NAME_FILES
        and (path.stem in pictures or LABEL_WORDS.search(f"{folder.resolve().name}/{path.relative_to(folder)}"))
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def _is_georeferenced(image: str) -> bool:
    with suppress(EqyoloError), open_file(Path(image), image) as raster:  # a bad picture is reported in its turn
        return raster.locate() is not None
    return False


def _distinct_stems(images: Sequence[str]) -> list[str]:
    stems: dict[str, str] = {}
    for number, image in enumerate(images, start=1):
        stem = Path(image).stem
        while stem.casefold() in stems:
            stem = f"{stem}-{number}"
        stems[stem.casefold()] = stem
    return list(stems.values())
