"""Training runs and their measurements, kept in a folder so that an experiment resumes and experiments share runs."""

import csv
import hashlib
import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from eqyolo.data.dataset import Dataset
from eqyolo.data.open import open_dataset
from eqyolo.errors import EqyoloError
from eqyolo.files import claim_outputs, write_file
from eqyolo.inference.loading import load
from eqyolo.inference.model import Model
from eqyolo.progress import Progress, Say, silent
from eqyolo.training.datasets import fingerprint, training_split
from eqyolo.training.history import curve_paths
from eqyolo.training.recipe import Recipe
from eqyolo.training.run import train

RECORD_VERSION = 2  # version 1 has no `data_fingerprint`
LATER_OPTIONS = ("oriented", "clutter", "invert")  # they name a run only where set, so that older runs are found

Figures = dict[str, float]


class NotFinished(EqyoloError):
    """An experiment needs a run that its folder does not hold."""


@dataclass(frozen=True)
class Table:
    """One table of an experiment's results, with its cells already formatted."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        """Return the title and the table as Markdown."""
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return f"{self.title}\n\n" + "".join(
            "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines
        )


def spread(runs: Sequence[Figures], figure: str, digits: int = 3) -> str:
    """Return the mean over the seeds, and their sample standard deviation."""
    values = [run[figure] for run in runs]
    return f"{statistics.mean(values):.{digits}f}" + (
        f" ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else ""
    )


@dataclass(frozen=True)
class Lab:
    """Where and how experiments run.

    Attributes:
        folder: Holds the runs and the tables.
        seeds: Each recipe is trained once with each.
        steps: In place of each experiment's own.
        data: A data set, for the experiments that take one.
        models: For the experiments that train nothing.
        device: As for `eqyolo.train`.
        progress: Gets each run's steps.
        say: Gets messages.
        may_train: If not, a missing run is an error.
    """

    folder: Path
    seeds: Sequence[int] = (0, 1, 2)
    steps: int | None = None
    data: str | None = None
    models: Sequence[str] = ()
    device: str = "auto"
    progress: Progress = silent
    say: Say = print
    may_train: bool = True

    @property
    def own_data(self) -> str:
        """`data`, for an experiment that cannot run without it. Raises `EqyoloError` if there is none."""
        if self.data is None:
            raise EqyoloError("This experiment needs labelled pictures. Give them with --data.")
        return self.data

    def test_split(self) -> Dataset:
        """Return the test split of `data`, or else its val split. Raises `EqyoloError` if it has neither."""
        test = open_dataset(self.own_data)
        if test.split == training_split(self.own_data):
            raise EqyoloError(f"{test.source} has no test or val split, so models would be scored on what they learnt.")
        return test

    def runs(self, data: str, recipe: Recipe, measure: Callable[[Model], Figures]) -> list[Figures]:
        """Train the recipe with each seed and measure it, unless that is already done."""
        learnt = fingerprint([open_dataset(data, training_split(data)), open_dataset(data)])
        recipes = [replace(recipe, seed=seed, steps=self.steps or recipe.steps) for seed in self.seeds]
        return [self._run(data, learnt, seeded, measure) for seeded in recipes]

    def _run(self, data: str, learnt: str, recipe: Recipe, measure: Callable[[Model], Figures]) -> Figures:
        named = {key: value for key, value in asdict(recipe).items() if key not in LATER_OPTIONS or value}
        digest = hashlib.sha256(json.dumps([data, named]).encode()).hexdigest()[:8]
        checkpoint = self.folder / "runs" / f"{recipe.arch}-{digest}-seed{recipe.seed}.safetensors"
        path = checkpoint.with_suffix(".json")
        if not path.exists():
            if not self.may_train:
                raise NotFinished(f"{path} does not exist.")
            with claim_outputs([path]):
                if not checkpoint.exists():
                    self.say(f"Training {checkpoint.name}")
                    train(data, checkpoint, recipe, device=self.device, progress=self.progress)
                model = load(checkpoint, self.device)
                assert model.checkpoint is not None
                sizes = {"parameters": model.parameter_count, "objects": model.checkpoint.training["objects"]}
                figures = measure(model) | sizes | _validations(checkpoint)
                record = {"version": RECORD_VERSION, "recipe": asdict(recipe), "data_fingerprint": learnt}
                write_file(path, json.dumps(record | {"figures": figures}, indent=2))
        try:
            stored = json.loads(path.read_text())
            version, stored_figures = stored["version"], dict(stored["figures"])
        except (ValueError, KeyError, TypeError) as error:
            raise EqyoloError(f"{path} is damaged. Delete it, and its run is measured again.") from error
        if version == 1:
            self.say(f"{checkpoint.name} was trained by eqyolo 0.1.0, whose recipe differs from today's.")
        elif stored.get("data_fingerprint") != learnt:
            raise EqyoloError(
                f"{path} comes from other pictures or labels than {data} now holds. Choose another --out."
            )
        return stored_figures


def _validations(checkpoint: Path) -> Figures:
    """Return each validation's time and mAP50-95, by its step."""
    table = curve_paths(checkpoint)[0]
    rows = csv.DictReader(table.read_text("utf-8-sig").splitlines() if table.exists() else [])
    columns = ("seconds", "val_map50_95")
    return {f"{column}/{row['step']}": float(row[column]) for row in rows if row["seconds"] for column in columns}
