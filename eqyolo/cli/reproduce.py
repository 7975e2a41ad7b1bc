"""`eqyolo reproduce`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from eqyolo.cli import options
from eqyolo.cli.console import progress_bar
from eqyolo.progress import say
from eqyolo.training.allocator import keep_freed_memory


def reproduce(
    experiment: Annotated[
        Literal["digits", "readouts", "labels", "aerial", "rotated", "oriented", "looks"], Argument()
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where runs and tables are kept. Experiments can share one.")],
    data: Annotated[
        str | None, Option(metavar="DATA", help="For aerial, rotated and oriented; optional for labels and looks.")
    ] = None,
    seed: Annotated[list[int] | None, Option(help="Repeatable. Default: 0, 1 and 2.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Train this long, in place of the experiment's own.")] = None,
    model: Annotated[list[str] | None, Option(metavar="M", help="For oriented and looks. Repeatable.")] = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Run one of the experiments in docs/results.md, and print its tables. After a kill, the same command resumes."""
    from eqyolo.experiments import catalogue
    from eqyolo.experiments.lab import Lab

    keep_freed_memory()
    with progress_bar(experiment) as progress:
        lab = Lab(out, seed or Lab.seeds, steps, data, model or (), device, progress, say)
        tables = catalogue.reproduce(experiment, lab, overwrite)
    print(tables, end="")
