"""A YOLO data set's YAML file: its class names, and where each split's pictures really are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from eqyolo.data.disk import children, parts_of, read_lines, read_text, split_named
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

YAML_SUFFIXES = (".yaml", ".yml")
USUAL_STEMS = ("data", "dataset")
NOTHING = ("", "~", "null", "Null", "NULL", "None")
MAX_CLASSES = 100_000


@dataclass(frozen=True)
class Description:
    path: Path
    names: dict[str, str] | None  # by id
    entries: dict[str, list[str]]  # each split's folders or list files, as written
    base: str  # what the entries are relative to, as written
    keypoints: bool
    from_roboflow: bool

    def locate(self, entry: str, notes: Notes) -> Path | None:
        """Return what an entry points at. Entries are often wrong by `../`, or name the author's own disk."""
        folder = self.path.parent
        written = folder / _native(self.base) / _native(entry)
        if self.base and not (folder / _native(self.base)).exists() and not find_moved(parts_of(entry), folder):
            written = _native(self.base) / _native(entry)  # a YAML file kept among a project's settings
        moved = find_moved((*parts_of(self.base), *parts_of(entry)), folder)
        if written.exists() and not (self.from_roboflow and moved):
            if moved and not self.base and entry.startswith("..") and not written.samefile(moved):
                raise EqyoloError(f"{self.path}: '{entry}' could be {written} or {moved}. Write the full path.")
            return written
        if moved and not (written.exists() and written.samefile(moved)):
            notes.say(f"{self.path} gives {Path(_native(self.base), _native(entry))}, which was found at {moved}.")
        return moved


def find_moved(parts: tuple[str, ...], folder: Path) -> Path | None:
    """Return the longest ending of a path that exists in a folder, short of dropping the name of its split."""
    for start, part in enumerate(parts):
        if ".." not in parts[start:] and (found := folder.joinpath(*parts[start:])).exists():
            return found
        if split_named(part) and not any(map(split_named, parts[start + 1 :])):
            break
    return None


def find_description(folder: Path) -> Description | None:
    """Return the folder's data set description. Other YAML files, such as training settings, are not one."""
    paths = [path for path in children(folder) if path.suffix.lower() in YAML_SUFFIXES]
    found = [path for path in paths if path.stem.lower() in USUAL_STEMS]
    found = found or [path for path in paths if {"names", "nc"} & _load(path).keys()]
    if len(found) > 1:
        raise EqyoloError(f"{folder} has several descriptions ({', '.join(p.name for p in found)}). Give one's path.")
    return read_description(found[0]) if found else None


def read_description(path: Path) -> Description:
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
    return Description(
        path, names, entries, str(content.get("path", "")), "kpt_shape" in content, "roboflow" in content
    )


def read_names(path: Path) -> dict[str, str]:
    """Return the names in a file such as `classes.txt`, which has one on each line."""
    lines = read_text(path).strip().splitlines()
    if not lines:
        raise EqyoloError(f"{path} is empty. It should have a class's name on each line.")
    return {str(index): line.strip() for index, line in enumerate(lines) if line.strip()}


def read_list(path: Path, folder: Path, notes: Notes) -> list[Path]:
    """Return the pictures that a list file names, relative to itself or to the data set's folder."""
    pictures = []
    for number, line in read_lines(path):
        written = path.parent / _native(line)
        if found := written if written.exists() else find_moved(parts_of(line), folder):
            pictures.append(found)
        else:
            notes.count("Pictures left out as they are not on disk", f"{path}, line {number}")
    return pictures


class _TextLoader(yaml.BaseLoader):
    """Keeps every value as text, so that classes named `no` or `007` stay so, and refuses a repeated key."""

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
    if not isinstance(content, dict):
        return {}
    return {key.lower(): value for key, value in content.items() if value not in NOTHING}


def _names(content: dict[str, Any], path: Path) -> dict[str, str] | None:
    names, count = content.get("names"), content.get("nc")
    if count is not None and not (str(count).isdecimal() and int(count) <= MAX_CLASSES):
        raise EqyoloError(f"{path}: nc must be the number of classes, not {count!r}.")
    if not names:
        return {str(index): str(index) for index in range(int(count))} if count else None
    if isinstance(names, str) and (listed := find_moved(parts_of(names), path.parent)) and listed.is_file():
        names = read_names(listed)
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and isinstance(name, str) and name for key, name in names.items()
    ):
        raise EqyoloError(f"{path}: names must be a list such as [car, bus], or a map such as {{0: car, 1: bus}}.")
    if count is not None and int(count) != len(names):
        raise EqyoloError(f"{path}: nc is {count}, but there are {len(names)} names. Correct one, or remove nc.")
    return {str(int(key)): names[key] for key in sorted(names, key=int)}


def _native(written: str) -> Path:
    path = written.replace("\\", "/")
    return Path(path).expanduser() if path.startswith("~/") else Path(path)
