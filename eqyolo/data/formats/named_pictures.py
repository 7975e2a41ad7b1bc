"""Find on disk the pictures that a COCO or xView file names."""

from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from eqyolo.data.formats.disk import composed, files_below, is_picture, on_disk, parts_of, split_in
from eqyolo.data.notes import Notes
from eqyolo.errors import EqyoloError

ANNOTATION_FOLDERS = ("annotations", "annotation", "labels", "train_labels")

Ending = tuple[str, ...]


def split_of(file: Path) -> str | None:
    """Return the split that an annotation file's name gives, or else that of the folder it belongs to."""
    return split_in(Path(_home(file).name, file.absolute().parent.name, file.stem))


def find_pictures(file: Path, names: Collection[str], notes: Notes) -> dict[str, Path]:
    """Return the path of each name that is on disk, at any depth in the folder that the file belongs to."""
    home = _home(file)
    wanted = {name: _endings(parts_of(name)) for name in names}
    claims = Counter(ending for endings in wanted.values() for ending in endings)
    pictures = [path for path in files_below(home) if is_picture(path)]
    endings_of = {path: _endings(path.relative_to(home).parts) for path in pictures}

    # Splits often reuse names such as 0001.jpg, so the file's own split hides the others.
    splits = {folder: split_in(folder.relative_to(home)) for folder in {path.parent for path in pictures}}
    split = split_in(Path(file.stem))
    if split and any(splits[path.parent] == split and endings_of[path][-1] in claims for path in pictures):
        pictures = [path for path in pictures if splits[path.parent] in (split, None)]
    by_ending = defaultdict(list)
    for path in pictures:
        for ending in endings_of[path]:
            by_ending[ending].append(path)

    found = {}
    for name, endings in wanted.items():
        # Folders are dropped from the front of a name only while it cannot be mistaken for another.
        usable = [ending for ending in endings if ending is endings[0] or claims[ending] == 1]
        matches = next((by_ending[ending] for ending in usable if ending in by_ending), [])
        if len(matches) > 1:
            exact = [path for path in matches if endings_of[path][0] == endings[0]]
            usual = [path for path in matches if "images" in endings_of[path][0][-3:]]
            matches = exact or usual or matches
        if len(matches) > 1:
            raise EqyoloError(f"{file}: '{name}' could be {matches[0]} or {matches[1]}. Move one of them away.")
        if matches:
            found[name] = matches[0]
        elif Path(name).is_absolute() and on_disk(Path(name)):
            found[name] = Path(name)
        else:
            notes.count("Pictures left out, with their labels, as they are not on disk", name)
    if names and not found:
        raise EqyoloError(f"{file}: none of its pictures, such as '{next(iter(names))}', is in or below {home}.")
    used, folders = set(found.values()), {path.parent for path in found.values()}
    for path in pictures:
        if path.parent in folders and path not in used:
            notes.count(f"Pictures left out as {file.name} does not name them", path)
    return found


def _home(file: Path) -> Path:
    folder = file.absolute().parent
    return folder.parent if folder.name.lower() in ANNOTATION_FOLDERS else folder


def _endings(parts: tuple[str, ...]) -> list[Ending]:
    """Return a path's endings, longest first, spelled alike whatever the accents' form or the extension's case."""
    if not parts:
        return []
    stem, dot, suffix = parts[-1].rpartition(".")
    spelled = tuple(map(composed, (*parts[:-1], stem + dot + suffix.lower())))
    return [spelled[start:] for start in range(len(spelled))]
