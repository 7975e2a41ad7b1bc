"""The command line: one file a command, each a thin call of the library.

Commands import the library inside their bodies, so that `--help` and a mistyped option answer without loading torch.
Standard output carries the result alone; progress and messages go to standard error.
"""

import os
import sys

import typer

from eqyolo.cli import app, audit, bench, detect, evaluate, explain, export, reproduce, train
from eqyolo.cli.options import Command
from eqyolo.errors import EqyoloError
from eqyolo.progress import say

commands = typer.Typer(
    help="See how an object detector behaves when its input turns, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
commands.command("app", cls=Command)(app.app)
commands.command("detect", cls=Command)(detect.detect)
commands.command("explain", cls=Command)(explain.explain)
commands.command("train", cls=Command)(train.train)
commands.command("eval", cls=Command)(evaluate.evaluate)
commands.command("audit", cls=Command)(audit.audit)
commands.command("export", cls=Command)(export.export)
commands.command("bench", cls=Command)(bench.bench)
commands.command("reproduce", cls=Command)(reproduce.reproduce)


def main() -> None:
    """Run the command line. An `EqyoloError` becomes one line on standard error, and exit code 2."""
    # NumPy's matrices are tiny here, and its idle threads would spin on the cores that the networks need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        commands(prog_name="eqyolo")
    except EqyoloError as error:
        say(f"eqyolo: {error}")
        sys.exit(2)
