"""Find each picture's file of labels, and tell which format those files are in."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path

from eqyolo.data.classes import listing
from eqyolo.data.formats.disk import (
    LABEL_WORD,
    PICTURE_WORD,
    children,
    composed,
    contains,
    files_below,
    is_label_folder,
    is_picture,
    is_picture_folder,
    read_lines,
    split_in,
    split_named,
    subfolders,
)
from eqyolo.data.formats.dota import is_dota_line
from eqyolo.data.formats.labelme import LABELME_SIGN
from eqyolo.data.formats.voc import VOC_SIGN
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

YOLO, DOTA, VOC, LABELME = FORMATS = "YOLO", "DOTA", "Pascal VOC", "LabelMe"  # the preferred first
SIGNS = {".xml": (VOC, VOC_SIGN), ".json": (LABELME, LABELME_SIGN)}
NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
HORIZONTAL = re.compile("hbb|horizontal", re.IGNORECASE)  # DOTA and DIOR also give their boxes without the angles
SNIFFED_FILES = 10


@dataclass(frozen=True, eq=False)
class Source:
    """The files of one format in one folder, by stem."""

    folder: Path
    format: str
    files: dict[str, Path]
    distant: bool  # its name only resembles that of the pictures' own labels, as `labels_old` does


@dataclass
class Pairing:
    """Which label file belongs to which picture. `format` is one of `FORMATS`, or None if there are no labels."""

    format: str | None = None
    files: dict[Path, Path] = field(default_factory=dict)  # by picture
    orphans: list[Path] = field(default_factory=list)  # label files with no picture
    unused: dict[Path, tuple[str, Path]] = field(
        default_factory=dict
    )  # labels of other formats, for pictures with none


def pair(pictures: list[Path], home: Path, notes: Notes, only: Path | None = None) -> Pairing:
    """Return the label file of each picture that has one, in the data set at `home`, or in the folder `only`."""
    finder = _Finder(home, only)
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for picture in pictures:
        by_folder[picture.parent].append(picture)
    sources = {folder: finder.sources(folder) for folder in by_folder}
    every = [source for listed in sources.values() for source in listed]
    if not every:
        return Pairing()
    pairs = Pairing(min(every, key=lambda source: (source.distant, FORMATS.index(source.format))).format)
    claimed: dict[Path, Path] = {}
    chosen_files: dict[Path, None] = {}
    for folder, listed in sources.items():
        chosen = _choose([source for source in listed if source.format == pairs.format])
        chosen_files |= dict.fromkeys(path for source in chosen for path in source.files.values())
        for source in listed:
            if source not in chosen:
                notes.count(f"Folders of {source.format} labels not read (to read one, give its path)", source.folder)
        for picture in by_folder[folder]:
            stem = composed(picture.stem)
            if found := [source.files[stem] for source in chosen if stem in source.files]:
                _check_alike(picture, found)
                if claimed.setdefault(found[0], picture) != picture:
                    notes.count("Pictures that share a label file with another of the same name", picture)
                pairs.files[picture] = found[0]
            elif others := [source for source in listed if stem in source.files and source.format != pairs.format]:
                pairs.unused[picture] = others[0].format, others[0].files[stem]
    # A list picks some of a folder's pictures. The label files of the rest are no orphans.
    stems = {stem for folder in by_folder for stem in finder.picture_stems(folder)}
    pairs.orphans = [path for path in chosen_files if composed(path.stem) not in stems and not split_named(path.stem)]
    return pairs


def _choose(sources: list[Source]) -> list[Source]:
    sources = [source for source in sources if not source.distant] or sources
    names = {source: f"{source.folder.parent.name}/{source.folder.name}" for source in sources}
    return [source for source in sources if not HORIZONTAL.search(names[source])] or sources


def _check_alike(picture: Path, files: list[Path]) -> None:
    if len(files) > 1 and len({path.read_bytes() for path in files}) > 1:
        raise EqyoloError(
            f"{picture} has two label files that differ: {listing(map(str, files))}. Give the path of one's folder, "
            "or remove the other."
        )


class _Finder:
    """Looks for labels near each folder of pictures, and lists no folder twice."""

    def __init__(self, home: Path, only: Path | None) -> None:
        self.home, self.only = home, only
        self.children = cache(children)
        self.label_folders_in = cache(_label_folders_in)
        self.picture_stems = cache(lambda at: {composed(path.stem) for path in self.children(at) if is_picture(path)})
        self.files_in = cache(self._files_in)
        self.loose = cache(self._loose)

    def sources(self, folder: Path) -> list[Source]:
        """Return the folders that have a label file for some picture of this one: in it, or beside one above it."""
        found = self._matching(folder, dict.fromkeys([folder, *self.label_folders_in(folder)], False))
        named = [above for above in (folder, *folder.parents) if is_picture_folder(above.name)]
        for above in dict.fromkeys([*named, folder]):
            inner = folder.relative_to(above) if above in named else Path(folder.name)
            beside = {
                labels: _qualifier(labels.name) not in ("", _qualifier(above.name))
                for labels in self.label_folders_in(above.parent)
                if labels != above
            }
            # Outside the data set's own folder, only the plain counterpart of `images` can be trusted.
            inside = above.parent.is_relative_to(self.home)
            mirrors = {labels / inner: distant for labels, distant in beside.items() if inside or not distant}
            near = self._matching(folder, mirrors)
            if inside and not found and all(each.distant for each in near):
                loose = {at: distant for labels, distant in beside.items() for at in self.loose(labels, above)}
                if above != folder and self.picture_stems(above):  # files at the top are those pictures' own
                    loose = {at: distant for at, distant in loose.items() if at not in beside}
                near = self._matching(folder, mirrors | loose)
            if near:
                return found + near
        return found

    def _loose(self, labels: Path, pictures: Path) -> list[Path]:
        """Return the folders at any depth in `labels`, as `labelTxt-v1.5/DOTA-v1.5_val` is, that mirror no others."""
        below = {path.parent.relative_to(labels) for path in files_below(labels)}
        mirroring = {
            at for at in below if at.parts and any(self.picture_stems(top / at) for top in (pictures, pictures.parent))
        }
        return [labels / at for at in sorted(below - mirroring)]

    def _matching(self, folder: Path, candidates: dict[Path, bool]) -> list[Source]:
        found = []
        for candidate, distant in candidates.items():
            if (self.only and not candidate.is_relative_to(self.only)) or _of_another_split(candidate, folder):
                continue
            for suffix, files in self.files_in(candidate).items():
                matched = [path for stem, path in files.items() if stem in self.picture_stems(folder)]
                if matched and (format := _format_of(suffix, matched)):
                    found.append(Source(candidate, format, files, distant))
        return found

    def _files_in(self, folder: Path) -> dict[str, dict[str, Path]]:
        files: dict[str, dict[str, Path]] = defaultdict(dict)
        for path in self.children(folder):
            usable = path.name not in NAME_FILES and not path.name.lower().startswith(("readme.", "license."))
            if usable and path.suffix.lower() in (".txt", *SIGNS):
                files[path.suffix.lower()][composed(path.stem)] = path
        return files


def _label_folders_in(folder: Path) -> list[Path]:
    with suppress(PermissionError):  # a folder above the data set need not be the user's own
        return [path for path in subfolders(folder) if is_label_folder(path.name)]
    return []


def _qualifier(name: str) -> str:
    """Return what a folder's name says besides "pictures" or "labels": `test` for `JPEGImages_test`."""
    return re.sub(r"[\W_]", "", LABEL_WORD.sub("", PICTURE_WORD.sub("", name))).lower()


def _of_another_split(labels: Path, pictures: Path) -> bool:
    """Splits often reuse names such as 0001, so the labels of one must never serve another."""
    shared = next(above for above in (labels, *labels.parents) if pictures.is_relative_to(above))
    splits = {split_in(each.relative_to(shared)) for each in (labels, pictures)}
    return len(splits - {None}) > 1


def _format_of(suffix: str, files: Iterable[Path]) -> str | None:
    """Return the format that some files' content shows. XML and JSON beside a picture are often only its metadata."""
    if suffix in SIGNS:
        format, sign = SIGNS[suffix]
        return format if any(contains(path, sign) for path in islice(files, SNIFFED_FILES)) else None
    lines: list[str] = []
    for path in islice((path for path in files if path.is_file() and path.stat().st_size), SNIFFED_FILES):
        with suppress(EqyoloError):
            lines += [line for _, line in read_lines(path)[:SNIFFED_FILES]]
    return DOTA if lines and 2 * sum(map(is_dota_line, lines)) >= len(lines) else YOLO
