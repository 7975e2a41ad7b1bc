"""The saved state of an unfinished run, from which the same command goes on."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from torch import Tensor

from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import Architecture
from eqyolo.models.bases import Bases
from eqyolo.models.checkpoint import read_tensors, write_tensors
from eqyolo.training.history import History
from eqyolo.training.recipe import Recipe

RESUME_VERSION = 2
CHOSEN_FROM_DATA = ("crop", "scale", "turns", "mirrors")
FINGERPRINTS = {"data_fingerprint": "other pictures or labels", "init_fingerprint": "another starting model"}
NEW_IN_VERSION_2 = ("oriented", "clutter", "invert")


class CannotResume(EqyoloError):
    """The saved run is damaged, or is another run."""


def resume_path(out: Path) -> Path:
    """Return where the unfinished run of the checkpoint `out` is saved."""
    return out.with_name(out.name + ".resume")


@dataclass(frozen=True, eq=False)
class SavedRun:
    """What a resume file holds. `tensors` are the weights and the optimiser's state, as `Trainer.state` gives them."""

    path: Path
    version: int
    settings: dict[str, Any]
    history: History
    tensors: dict[str, Tensor]

    def recipe_for(self, recipe: Recipe) -> Recipe:
        """Return the recipe to go on with. What it leaves open, a run of version 1 takes from its saved settings."""
        if self.version > 1:
            return recipe
        chosen: dict[str, Any] = {name: bool(getattr(recipe, name)) for name in NEW_IN_VERSION_2}
        chosen |= {name: self.settings.get(name) for name in CHOSEN_FROM_DATA if getattr(recipe, name) is None}
        return replace(recipe, **chosen)

    def network_for(self, architecture: Architecture, bases: Bases | None) -> tuple[Architecture, Bases | None]:
        """Return the architecture and bases that the saved tensors belong to, given those of a new run."""
        if self.version > 1:
            return architecture, bases
        return replace(architecture, bins="whole", class_width=None), bases and bases.smoother()

    def check(self, settings: dict[str, Any]) -> None:
        """Raise CannotResume unless this is the run that the settings describe."""
        saved = self.settings
        if self.version == 1:  # it has no fingerprints, and knew none of these options
            saved = settings | dict.fromkeys(NEW_IN_VERSION_2, False) | {"backgrounds": None} | saved
        changed = [name for name in settings if saved.get(name) != settings[name]]
        if options := [f"{name} {saved.get(name)}" for name in changed if name not in FINGERPRINTS]:
            raise CannotResume(f"{self.path} holds an unfinished run with other settings ({', '.join(options)}).")
        if changed:
            raise CannotResume(f"{self.path} holds an unfinished run with {FINGERPRINTS[changed[0]]}.")


def read_run(path: Path) -> SavedRun:
    """Read a resume file of any version, or raise `CannotResume`."""
    try:
        tensors, header = read_tensors(path, str(path))
    except EqyoloError as error:
        raise CannotResume(str(error)) from error
    if header.get("format") != "resume" or header.get("version") not in range(1, RESUME_VERSION + 1):
        raise CannotResume(f"{path} is not a run that this eqyolo can resume.")
    try:
        history = TypeAdapter(History).validate_python({"losses": header["history"]["losses"]} | header["history"])
        return SavedRun(path, header["version"], dict(header["settings"]), history, tensors)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> CannotResume:
    """Return the error for a resume file whose contents do not fit together."""
    return CannotResume(f"{path} is damaged, and its run cannot go on.")


def write_run(path: Path, version: int, settings: dict[str, Any], history: History, state: dict[str, Tensor]) -> None:
    """Save a run atomically. The arguments are as in `SavedRun`, with `state` for its tensors."""
    header = {"format": "resume", "version": version, "settings": settings, "history": asdict(history)}
    write_tensors(path, state, header)
