"""Training runs and their measurements, kept in a folder so that an experiment resumes and experiments share runs."""

import hashlib
import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from eqyolo.errors import EqyoloError
from eqyolo.files import write_file
from eqyolo.inference.model import Model, load
from eqyolo.progress import Progress, silent
from eqyolo.training.recipe import Recipe
from eqyolo.training.run import train

Figures = dict[str, float]


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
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
    folder: Path
    seeds: Sequence[int] = (0, 1, 2)
    steps: int | None = None  # in place of each experiment's own
    data: str | None = None
    models: Sequence[str] = ()  # for the experiments that train nothing
    device: str = "auto"
    progress: Progress = silent
    say: Callable[[str], None] = print

    @property
    def own_data(self) -> str:
        if self.data is None:
            raise EqyoloError("This experiment needs labelled aerial pictures. Give them with --data.")
        return self.data

    def runs(self, data: str, recipe: Recipe, measure: Callable[[Model], Figures]) -> list[Figures]:
        """Train the recipe with each seed and measure it, unless that is already done."""
        results = []
        for seed in self.seeds:
            seeded = replace(recipe, seed=seed, steps=self.steps or recipe.steps)
            digest = hashlib.sha256(json.dumps([data, asdict(seeded)]).encode()).hexdigest()[:8]
            checkpoint = self.folder / "runs" / f"{recipe.arch}-{digest}-seed{seed}.safetensors"
            record = checkpoint.with_suffix(".json")
            if not checkpoint.exists():
                self.say(f"Training {checkpoint.name}")
                train(data, checkpoint, seeded, device=self.device, progress=self.progress)
            if not record.exists():
                model = load(checkpoint, self.device)
                figures = measure(model) | {"parameters": model.parameter_count}
                write_file(record, json.dumps({"version": 1, "recipe": asdict(seeded), "figures": figures}, indent=2))
            results.append(json.loads(record.read_text())["figures"])
        return results
