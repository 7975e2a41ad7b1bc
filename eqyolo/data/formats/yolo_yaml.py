"""A YOLO data set's YAML file: its class names, and where each split's pictures really are."""

import json
import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from eqyolo.data.formats.disk import (
    absolute,
    children,
    find_moved,
    is_picture_folder,
    native,
    on_disk,
    parts_of,
    read_text,
    split_named,
)
from eqyolo.data.formats.yolo_rows import SIXTH_COLUMNS
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

YAML_SUFFIXES = (".yaml", ".yml")
USUAL_STEMS = ("data", "dataset")
NOTHING = ("", "~", "null", "Null", "NULL", "None")
MAX_CLASSES = 100_000
MAX_ALIASES = 24


@dataclass(frozen=True)
class DataYaml:
    """What a `data.yaml` says."""

    path: Path
    names: dict[str, str] | None  # by id
    entries: dict[str, list[str]]  # each split's folders or list files, as written
    base: str  # what the entries are relative to, as written
    keypoints: bool
    sixth_column: str | None
    from_roboflow: bool

    @cached_property
    def root(self) -> Path | None:
        """The folder that the entries start from: the first of `roots` that holds one of them."""
        return next(filter(self._holds_a_split, self.roots), None)

    @cached_property
    def roots(self) -> list[Path]:
        """Where `path` may point. Ultralytics tries the working folder, then its folder of data sets."""
        base, folder = native(self.base), self.path.parent
        if base.is_absolute():
            return [base]
        if base == Path():
            return [folder, Path()]
        return [
            base,
            *(store / base for store in (*_datasets_setting(), Path("datasets"))),
            folder / base,
            folder / "datasets" / base,
        ]

    def locate(self, entry: str, notes: Notes) -> Path | None:
        """Return what an entry points at. Entries are often wrong by `../`, or name the author's own disk."""
        written = (self.root or self.roots[0]) / native(entry)
        moved = self._moved(entry)
        if on_disk(written) and not (self.from_roboflow and moved):
            if moved and not written.samefile(moved) and not self.base and entry.startswith(".."):
                raise EqyoloError(f"{self.path}: '{entry}' could be {written} or {moved}. Write the full path.")
            for other in filter(None, (moved, *(root / native(entry) for root in self.roots if root != Path()))):
                if on_disk(other) and not written.samefile(other):
                    notes.say(f"{self.path} leads to {absolute(written)}, as in Ultralytics, and not to {other}.")
            return written
        if self.root and entry.startswith("../") and not moved and on_disk(self.root / native(entry[3:])):
            return self.root / native(entry[3:])
        if moved and not (on_disk(written) and written.samefile(moved)):
            notes.say(f"{self.path} gives {Path(native(self.base), native(entry))}, which was found at {moved}.")
        return moved

    def not_found(self) -> EqyoloError:
        """Return the error for a file none of whose splits is on disk."""
        if self.base and not any(map(on_disk, self.roots)):
            places = "" if len(self.roots) == 1 else " in the working folder, in datasets/, or beside that file"
            return EqyoloError(
                f"{self.path}: its path, {self.base}, does not exist{places}. Correct it, or remove it if the pictures "
                "are beside that file."
            )
        listed = ", ".join(str(Path(self.base, entry)) for entries in self.entries.values() for entry in entries)
        return EqyoloError(f"{self.path}: none of its splits is on disk ({listed}).")

    def _holds_a_split(self, root: Path) -> bool:
        entries = [entry for listed in self.entries.values() for entry in listed]
        if root == Path() and not self.base:  # YOLOv5 starts from the working folder; `images/val` could be anyone's
            entries = [entry for entry in entries if not self._moved(entry) and _names_its_set(entry)]
            return any(on_disk(native(entry)) for entry in entries)
        return any(on_disk(root / native(each)) for entry in entries for each in (entry, entry.removeprefix("../")))

    def _moved(self, entry: str) -> Path | None:
        """Look for an entry beside this file, if there is a sign that what lies there is the set that it describes."""
        folder, parts = self.path.parent, (*parts_of(self.base), *parts_of(entry))
        if not (found := find_moved(parts, folder)):
            return None
        dropped = [part for part in parts[: len(parts) - len(found.relative_to(folder).parts)] if part != ".."]
        if not dropped or self.from_roboflow or dropped[-1].lower() == absolute(folder).name.lower():
            return found
        if _names_its_set(found.relative_to(folder).as_posix()):
            return found
        start = self.base or entry
        elsewhere = bool(PureWindowsPath(start).anchor) or start.startswith(("..", "~"))
        return found if elsewhere and self.path.stem.lower() in USUAL_STEMS else None


def _names_its_set(entry: str) -> bool:
    """Tell `ships/images/val` from `images/val`, which every data set has."""
    return any(
        not (part == ".." or split_named(Path(part).stem) or is_picture_folder(part)) for part in parts_of(entry)
    )


def _datasets_setting() -> list[Path]:
    """Return the folder of data sets from the user's Ultralytics settings, if there are any."""
    usual = {"win32": "~/AppData/Roaming", "darwin": "~/Library/Application Support"}
    home = os.getenv("YOLO_CONFIG_DIR") or usual.get(sys.platform) or os.getenv("XDG_CONFIG_HOME") or "~/.config"
    try:
        return [Path(json.loads(Path(home, "Ultralytics/settings.json").expanduser().read_bytes())["datasets_dir"])]
    except (OSError, ValueError, KeyError, TypeError, RuntimeError):
        return []


def find_description(folder: Path) -> DataYaml | None:
    """Return the folder's data set description. Other YAML files, such as training settings, are not one."""
    paths = [path for path in children(folder) if path.suffix.lower() in YAML_SUFFIXES]
    found = [path for path in paths if path.stem.lower() in USUAL_STEMS]
    found = found or [path for path in paths if {"names", "nc"} & _load(path).keys()]
    if len(found) > 1:
        raise EqyoloError(f"{folder} has several descriptions ({', '.join(p.name for p in found)}). Give one's path.")
    return read_description(found[0]) if found else None


def read_description(path: Path) -> DataYaml:
    """Read a data set's YAML file. Its splits are not yet looked for on disk."""
    content = _load(path)
    entries: dict[str, list[str]] = {}
    for key, value in content.items():
        if split := split_named(key):
            listed = value if isinstance(value, list) else [value]
            if not all(isinstance(entry, str) for entry in listed):
                raise EqyoloError(f"{path}: '{key}' must be a path or a list of paths.")
            entries.setdefault(split, []).extend(listed)
    names = _names(content, path)
    if names is None and not entries:
        raise EqyoloError(f"{path} does not describe a data set: it has none of names, train, val and test.")
    if (sixth_column := content.get("sixth_column")) not in (None, *SIXTH_COLUMNS):
        raise EqyoloError(f"{path}: sixth_column must be one of {', '.join(SIXTH_COLUMNS)}, not {sixth_column!r:.40}.")
    base = str(content.get("path", ""))
    return DataYaml(path, names, entries, base, "kpt_shape" in content, sixth_column, "roboflow" in content)


def read_names(path: Path) -> dict[str, str]:
    """Return the names in a file such as `classes.txt`, which has one on each line."""
    lines = read_text(path).strip().splitlines()
    if not lines:
        raise EqyoloError(f"{path} is empty. It should have a class's name on each line.")
    return {str(index): line.strip() for index, line in enumerate(lines) if line.strip()}


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that classes named `no` or `007` stay so, and refuses a repeated key."""

    aliases = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.aliases > MAX_ALIASES:  # nested aliases expand exponentially
            raise yaml.MarkedYAMLError(problem=f"it has more than {MAX_ALIASES} aliases")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: dict[str, str] = {}
        for key, value in node.value:
            if seen.setdefault(str(key.value), str(value.value)) != str(value.value):
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _load(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_text(path).replace("\N{NO-BREAK SPACE}", " ").expandtabs(2), _TextLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise EqyoloError(f"{where}: this is not valid YAML ({problem}).") from error
    except RecursionError as error:
        raise EqyoloError(f"{path}: this YAML is nested too deeply.") from error
    if not isinstance(content, dict):
        return {}
    return {key.lower(): value for key, value in content.items() if value not in NOTHING}


def _is_index(text: object) -> bool:
    return isinstance(text, str) and text.isdecimal() and len(text) < 10


def _names(content: dict[str, Any], path: Path) -> dict[str, str] | None:
    names, count = content.get("names"), content.get("nc")
    if count is not None and not (_is_index(count) and int(count) <= MAX_CLASSES):
        raise EqyoloError(f"{path}: nc must be the number of classes, not {count!r:.40}.")
    if not names:
        return {str(index): str(index) for index in range(int(count))} if count else None
    if isinstance(names, str) and (listed := find_moved(parts_of(names), path.parent)) and listed.is_file():
        names = read_names(listed)
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        _is_index(key) and isinstance(name, str) and name for key, name in names.items()
    ):
        raise EqyoloError(f"{path}: names must be a list such as [car, bus], or a map such as {{0: car, 1: bus}}.")
    if count is not None and int(count) != len(names):
        raise EqyoloError(f"{path}: nc is {count}, but there are {len(names)} names. Correct one, or remove nc.")
    return {str(int(key)): names[key] for key in sorted(names, key=int)}
