"""A whole training run: resume, steps, validation, and the checkpoint at the end."""

import copy
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from eqyolo.errors import EqyoloError
from eqyolo.evaluation.evaluate import evaluate
from eqyolo.files import check_target, remove_partials
from eqyolo.inference.model import Model
from eqyolo.inference.runtime import torch_device
from eqyolo.models.checkpoint import Checkpoint, read_tensors, save_checkpoint, write_tensors
from eqyolo.progress import Progress, silent
from eqyolo.replicas import join_replicas
from eqyolo.training.feed import Feed, open_feed
from eqyolo.training.optimiser import rate_factor
from eqyolo.training.recipe import Recipe
from eqyolo.training.trainer import Trainer, starting_detector

RESUME_VERSION = 1
SAVE_EVERY_SECONDS = 15.0
VALIDATIONS = 4
MIN_STEPS_BETWEEN_VALIDATIONS = 200
RATE = 1e-2
FINE_TUNING_RATE = 3e-3


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # one for each step done
    validations: list[tuple[int, float]] = field(default_factory=list)  # step, mAP50


def resume_path(out: Path) -> Path:
    return out.with_name(out.name + ".resume")


def train(
    data: str | Path,
    out: str | Path,
    recipe: Recipe,
    *,
    classes: Mapping[str, str] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = silent,
    say: Callable[[str], None] = lambda message: None,
) -> History:
    """Train a detector and write it to `out`. After a kill, the same call goes on where the run was last saved."""
    out = Path(out)
    check_target(out, overwrite=True)
    check_target(out, overwrite or resume_path(out).exists())
    chosen_device = torch_device(device)
    feed = open_feed(data, recipe, classes)
    settings = json.loads(json.dumps(asdict(feed.recipe))) | {
        "data": Path(data).name,
        "init": recipe.init and Path(recipe.init).name,
        "classes": list(feed.class_names),
        "objects": feed.scenes.object_count,
    }

    with join_replicas() as replicas:
        if recipe.batch < 2 * replicas.count:
            raise EqyoloError(f"--batch is shared by the {replicas.count} processes, and each needs at least 2.")
        say = say if replicas.leads else lambda message: None
        trainer = Trainer(starting_detector(recipe, feed.class_names), replicas.device(chosen_device), replicas)
        history = _resume(trainer, out, settings, overwrite) or History()
        for note in feed.notes:
            say(note)
        if history.losses:
            say(f"Resuming at step {len(history.losses)} of {recipe.steps}.")
        replicas.gather(None)  # every replica has read the saved state before it is written again

        rate = recipe.rate or (FINE_TUNING_RATE if recipe.init else RATE)
        between_validations = max(recipe.steps // VALIDATIONS, MIN_STEPS_BETWEEN_VALIDATIONS)
        saved_at = -SAVE_EVERY_SECONDS  # saving at once shows whether `out` can be written
        for step in range(len(history.losses), recipe.steps):
            if replicas.leads and time.monotonic() - saved_at >= SAVE_EVERY_SECONDS:
                header = {
                    "format": "resume",
                    "version": RESUME_VERSION,
                    "settings": settings,
                    "history": asdict(history),
                }
                write_tensors(resume_path(out), trainer.state(), header)
                saved_at = time.monotonic()
            batch = feed.batch(step, range(replicas.rank, recipe.batch, replicas.count))
            history.losses.append(trainer.step(*batch, rate * rate_factor(step, recipe.steps)))
            if not replicas.leads:
                continue
            if feed.validation and ((step + 1) % between_validations == 0 or step + 1 == recipe.steps):
                model = Model(out.name, _snapshot(trainer, feed, settings), str(trainer.device))
                history.validations.append((step + 1, evaluate(model, feed.validation).map50))
                say(
                    f"Step {step + 1}: loss {history.losses[-1]:.2f}, validation mAP50 {history.validations[-1][1]:.3f}"
                )
            progress(step + 1, recipe.steps)

        if replicas.leads:
            save_checkpoint(_snapshot(trainer, feed, settings | {"rate": rate}), out)
            resume_path(out).unlink(missing_ok=True)
            remove_partials(resume_path(out))
            say(f"Wrote {out}. The loss went from {history.losses[0]:.2f} to {history.losses[-1]:.2f}.")
        replicas.gather(None)
    return history


def _snapshot(trainer: Trainer, feed: Feed, settings: dict[str, Any]) -> Checkpoint:
    detector = copy.deepcopy(trainer.detector).cpu().eval()
    return Checkpoint(detector, feed.class_names, feed.conventions, feed.object_size, settings)


def _resume(trainer: Trainer, out: Path, settings: dict[str, Any], overwrite: bool) -> History | None:
    path = resume_path(out)
    if not path.exists():
        return None
    try:
        return _restore(trainer, path, settings)
    except EqyoloError as error:
        if overwrite:
            return None
        raise EqyoloError(f"{error} Use --overwrite to start afresh.") from error


def _restore(trainer: Trainer, path: Path, settings: dict[str, Any]) -> History:
    tensors, header = read_tensors(path, str(path))
    if (header.get("format"), header.get("version")) != ("resume", RESUME_VERSION):
        raise EqyoloError(f"{path} is not a run that this eqyolo can resume.")
    try:
        changed = [name for name in settings if header["settings"].get(name) != settings[name]]
        if changed:
            was = ", ".join(f"{name} {header['settings'].get(name)}" for name in changed)
            raise EqyoloError(f"{path} holds an unfinished run with other settings ({was}).")
        saved = header["history"]
        history = History(list(saved["losses"]), [(step, score) for step, score in saved["validations"]])
        trainer.restore(tensors)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise EqyoloError(f"{path} is damaged, and its run cannot go on.") from error
    return history
