"""`eqyolo export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqyolo.cli import options
from eqyolo.files import check_target


def export(
    model: options.ModelName,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a model as ONNX, with its class names, for plain ONNX Runtime."""
    check_target(out, overwrite)
    import eqyolo

    eqyolo.export_onnx(eqyolo.load(model).checkpoint, out)
    print(out)
