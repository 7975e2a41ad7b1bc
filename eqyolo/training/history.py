"""What a run leaves beside its model: the curves of its loss and its validation."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eqyolo.figures.blocks import Block
from eqyolo.figures.chart import Chart, Series
from eqyolo.figures.sheet import Sheet
from eqyolo.files import csv_text, write_file

PLOTTED_POINTS = 200


@dataclass(repr=False)
class History:
    """How a training run went. In a notebook it shows its curves.

    Attributes:
        losses: One for each step done.
        validations: The step and the mAP50 of each validation. With several data sets, their mean.
        strict_validations: The same for mAP50-95.
        times: The step and the seconds of training until each validation, without the validations.
        seconds: The same, until now.
    """

    losses: list[float] = field(default_factory=list)
    validations: list[tuple[int, float]] = field(default_factory=list)
    strict_validations: list[tuple[int, float]] = field(default_factory=list)
    times: list[tuple[int, float]] = field(default_factory=list, compare=False)
    seconds: float = field(default=0.0, compare=False)

    def __repr__(self) -> str:
        loss = f", loss {self.losses[0]:.2f} to {self.losses[-1]:.2f}" if self.losses else ""
        validated = f", validation mAP50 {self.validations[-1][1]:.3f}" if self.validations else ""
        return f"History({len(self.losses):,} steps{loss}{validated})"

    def _ipython_display_(self) -> None:
        self.sheet()._ipython_display_()

    def sheet(self) -> Sheet:
        """Plot the loss and the validations against the step.

        Returns:
            The figure. Each of the loss's points, at most 200, is the mean over consecutive steps.
        """
        runs = np.array_split(np.arange(len(self.losses)), min(PLOTTED_POINTS, len(self.losses)))
        losses = np.array(self.losses)
        loss = Series("loss", [float(run[-1] + 1) for run in runs], [float(losses[run].mean()) for run in runs])
        charts = [Chart("Training loss", [loss], x_label="step")]
        curves = {"mAP50": self.validations, "mAP50-95": self.strict_validations}
        series = [
            Series(name, [step for step, _ in points], [score for _, score in points], colour, "line+points")
            for colour, (name, points) in enumerate(curves.items(), start=1)
            if points
        ]
        if series:
            charts.append(Chart("Validation", series, x_label="step", y_range=(0, 1)))
        notice = "If validation still rises at the end, more steps will help."
        return Sheet("Training", notice, [Block("", charts, len(charts))], {"losses": losses})

    def csv(self) -> str:
        """Give the curves as a table.

        Returns:
            CSV with a row for each step: `step` and `loss` and, where it was validated, `val_map50`, `val_map50_95` and
            `seconds`.
        """
        columns = [dict(points) for points in (self.validations, self.strict_validations, self.times)]
        rows = [(step, loss, *(each.get(step, "") for each in columns)) for step, loss in enumerate(self.losses, 1)]
        return csv_text([("step", "loss", "val_map50", "val_map50_95", "seconds"), *rows])


def curve_paths(out: Path) -> tuple[Path, Path]:
    """Return where the CSV and the plot of a checkpoint's run go."""
    stem = out.name.removesuffix(".safetensors")
    return out.with_name(f"{stem}.curves.csv"), out.with_name(f"{stem}.curves.png")


def save_curves(history: History, out: Path) -> None:
    """Write the CSV and the plot beside the checkpoint `out`."""
    table, plot = curve_paths(out)
    write_file(table, history.csv())
    write_file(plot, history.sheet().render("png"))
