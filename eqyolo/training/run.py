"""A whole training run: resume, steps, validation, and the checkpoint at the end."""

import copy
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from statistics import mean
from typing import Any, Literal

import torch

from eqyolo.data.dataset import ValueRange
from eqyolo.errors import EqyoloError
from eqyolo.evaluation.evaluate import evaluate
from eqyolo.files import check_target, claim_outputs, remove_partials
from eqyolo.inference.loading import model_of
from eqyolo.inference.runtime import torch_device
from eqyolo.models.checkpoint import Checkpoint, save_checkpoint
from eqyolo.models.sources import locate
from eqyolo.progress import Progress, Say, notebook_progress, say
from eqyolo.replicas import Replicas, join_replicas
from eqyolo.training.datasets import fingerprint
from eqyolo.training.feed import Feed, open_feed
from eqyolo.training.history import History, curve_paths, save_curves
from eqyolo.training.optimiser import rate_factor
from eqyolo.training.recipe import Recipe
from eqyolo.training.resume import RESUME_VERSION, CannotResume, SavedRun, damaged, read_run, resume_path, write_run
from eqyolo.training.start import load_start, starting_detector
from eqyolo.training.trainer import Trainer

SAVE_EVERY_SECONDS = 15.0
VALIDATIONS = 5
MIN_STEPS_BETWEEN_VALIDATIONS = 200


def train(
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    recipe: Recipe,
    *,
    classes: Mapping[str, str] | None = None,
    backgrounds: str | Path | None = None,
    value_range: ValueRange | None = None,
    exif_labels: Literal["upright", "stored"] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
    say: Say = say,
) -> History:
    """Train a detector. After a kill, the same call goes on where the run was last saved.

    Args:
        data: A data set, as `open_dataset` takes it, or several. The first fixes the model's scale.
        out: The checkpoint to write. The curves go beside it, as `NAME.curves.png` and `NAME.curves.csv`.
        recipe: The network and how it is trained.
        classes: Keeps only these classes of the data, under new names.
        backgrounds: A folder of pictures that hold none of the objects.
        value_range: The values that become black and white, in pictures of more than 8 bits.
        exif_labels: Which way labels lie on photos with an EXIF turn.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        overwrite: Whether to replace an earlier model, or an unfinished run with other settings.
        progress: Gets the steps done and the steps in all. By default, a notebook shows a bar.
        say: Gets notes on the data, and each validation. By default they go to standard error.

    Returns:
        The losses and validations.

    Raises:
        EqyoloError: The data, the settings or `out` cannot be used.
    """
    out, sources = Path(out), [data] if isinstance(data, str | Path) else list(data)
    if out.suffix.lower() == ".onnx":
        raise EqyoloError(f"Training writes a .safetensors checkpoint, not {out.name}. `eqyolo export` writes ONNX.")
    check_target(out, overwrite=True)
    chosen_device, start = torch_device(device), load_start(recipe)
    reading: dict[str, Any] = {"value_range": value_range, "exif_labels": exif_labels}
    feed_for = partial(open_feed, sources, start=start, classes=classes, backgrounds=backgrounds, **reading)

    with join_replicas() as replicas:
        if recipe.batch < 2 * replicas.count:
            raise EqyoloError(f"--batch is shared by the {replicas.count} processes, and each needs at least 2.")
        prepare = partial(_Run.prepare, out, recipe, start, feed_for, replicas.device(chosen_device), replicas)
        try:
            run = prepare(read_run(resume_path(out)) if resume_path(out).is_file() else None)
        except CannotResume as error:
            if not overwrite:
                raise EqyoloError(f"{error} Use --overwrite to start afresh.") from error
            run = prepare(None)
        inputs = [*(file for each in run.feed.datasets for file in each.files), recipe.init and locate(recipe.init)]
        with _claimed(out, inputs, overwrite, replicas):
            if replicas.leads:
                try:
                    run.finish(progress or notebook_progress("Training"), say)
                except KeyboardInterrupt:
                    say("Stopped. The same command goes on from the last saved step.")
                    raise
            else:
                run.finish(lambda done, total: None, lambda message: None)
            replicas.gather(None)
    return run.history


@contextmanager
def _claimed(out: Path, inputs: list[Any], overwrite: bool, replicas: Replicas) -> Iterator[None]:
    """The leader claims the files, and tells the others. By then each has read the saved state."""
    with ExitStack() as held:
        refusal = None
        try:
            if replicas.leads:
                held.enter_context(claim_outputs([out, *curve_paths(out)], inputs=inputs, overwrite=overwrite))
                held.enter_context(claim_outputs([resume_path(out)], inputs=inputs, overwrite=True))
        except EqyoloError as error:
            refusal = str(error)
        if refusal := replicas.gather(refusal)[0]:
            raise EqyoloError(refusal)
        yield


@dataclass(frozen=True, eq=False)
class _Run:
    out: Path
    feed: Feed
    trainer: Trainer
    settings: dict[str, Any]
    history: History
    version: int  # of the resume file that it began with

    @classmethod
    def prepare(
        cls,
        out: Path,
        recipe: Recipe,
        start: Checkpoint | None,
        feed_for: Callable[[Recipe], Feed],
        device: torch.device,
        replicas: Replicas,
        saved: SavedRun | None,
    ) -> "_Run":
        feed = feed_for(saved.recipe_for(recipe) if saved else recipe)
        settings = _settings(feed)
        if saved:
            saved.check(settings)
        detector = starting_detector(feed.recipe, feed.class_names, start, saved)
        trainer = Trainer(detector, device, replicas, recipe.peak_rate)
        if saved:
            try:
                trainer.restore(saved.tensors)
            except ValueError as error:
                raise damaged(saved.path) from error
        return cls(
            out, feed, trainer, settings, *((saved.history, saved.version) if saved else (History(), RESUME_VERSION))
        )

    def finish(self, progress: Progress, say: Say) -> None:
        """Take the steps that are left, and write the model."""
        recipe, history, replicas = self.feed.recipe, self.history, self.trainer.replicas
        for note in (*self.feed.notes, self.feed.summary):
            say(note)
        if history.losses:
            say(f"Resuming at step {len(history.losses)} of {recipe.steps}.")
        between_validations = max(recipe.steps // VALIDATIONS, MIN_STEPS_BETWEEN_VALIDATIONS)
        saved_at = -float("inf")
        said: set[str] = set()
        for step in range(len(history.losses), recipe.steps):
            if replicas.leads and time.monotonic() - saved_at >= SAVE_EVERY_SECONDS:
                write_run(resume_path(self.out), self.version, self.settings, history, self.trainer.state())
                saved_at = time.monotonic()
            started = time.perf_counter()
            batch = self.feed.batch(step, range(replicas.rank, recipe.batch, replicas.count))
            history.losses.append(self.trainer.step(*batch, rate_factor(step, recipe.steps)))
            history.seconds += time.perf_counter() - started
            for note in sorted(self.feed.damage - said):
                say(note)
                said.add(note)
            if replicas.leads and ((step + 1) % between_validations == 0 or step + 1 == recipe.steps):
                self._validate(say)
            progress(step + 1, recipe.steps)
        if replicas.leads:
            save_checkpoint(self._checkpoint(), self.out)
            save_curves(history, self.out)
            resume_path(self.out).unlink(missing_ok=True)
            remove_partials(resume_path(self.out))
            say(f"Wrote {self.out}. The loss went from {history.losses[0]:.2f} to {history.losses[-1]:.2f}.")

    def _validate(self, say: Say) -> None:
        sets = zip(self.feed.sets, self.feed.sizing.scales, strict=True)
        splits = [(each.validation, scale) for each, scale in sets if each.validation]
        if not splits:
            return
        model = model_of(self.out.name, self._checkpoint(), str(self.trainer.device))
        results = [evaluate(model, split, scale=scale) for split, scale in splits]
        history, step = self.history, len(self.history.losses)
        history.validations.append((step, mean(result.map50 for result in results)))
        history.strict_validations.append((step, mean(result.map50_95 for result in results)))
        history.times.append((step, round(history.seconds, 1)))
        figures = "; ".join(
            f"{'rotated ' * (each.iou_type == 'rotated')}mAP50 {each.map50:.3f}, mAP50-95 {each.map50_95:.3f}"
            + f" on {each.data}" * (len(self.feed.sets) > 1)
            for each in results
        )
        say(f"Step {step}: loss {history.losses[-1]:.2f}, validation {figures}")

    def _checkpoint(self) -> Checkpoint:
        detector, sizing = copy.deepcopy(self.trainer.detector).cpu().eval(), self.feed.sizing
        record = self.settings | {"rate": self.trainer.rate}
        return Checkpoint(detector, self.feed.class_names, sizing.conventions, sizing.object_size, record)


def _settings(feed: Feed) -> dict[str, Any]:
    """Return what makes a run the same run. It names no folder, since the checkpoint carries it to other people."""
    init, learnt = feed.recipe.init, [each.training for each in feed.sets]
    return json.loads(json.dumps(asdict(feed.recipe))) | {
        "data": ", ".join(Path(dataset.source).name for dataset in learnt),
        "backgrounds": feed.backgrounds and Path(feed.backgrounds.source).name,
        "init": init and Path(init).name,
        "classes": list(feed.class_names),
        "objects": feed.object_count,
        "data_fingerprint": fingerprint([*learnt, *filter(None, [feed.backgrounds])]),
        "init_fingerprint": init and sha256(locate(init).read_bytes()).hexdigest()[:16],
    }
