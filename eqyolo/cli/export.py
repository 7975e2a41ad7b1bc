"""`eqyolo export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqyolo.cli import options


def export(
    model: options.ModelName,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    upright: Annotated[bool, Option("--upright", help="Give an oriented model's upright boxes, and no angle.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model as ONNX, with its class names, for plain ONNX Runtime."""
    import eqyolo

    eqyolo.export_onnx(eqyolo.load(model), out, overwrite, upright)
    print(out)
