"""`eqyolo eval`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from eqyolo.cli import options
from eqyolo.cli.console import print_json, print_table, progress_bar
from eqyolo.progress import say


def evaluate(
    model: options.ModelName,
    data: options.Data,
    split: options.Split = None,
    angle: options.Angle = 0.0,
    any_angle: Annotated[
        bool, Option("--any-angle", help="Turn each picture by its own random, seeded angle.")
    ] = False,
    scale: options.Scale = None,
    conf: options.Conf = 0.25,
    iou: options.Iou = None,
    renames: options.Renames = None,
    class_map: options.ClassMap = None,
    upright: Annotated[
        bool, Option("--upright", help="Match upright boxes, even where the model and the labels are both oriented.")
    ] = False,
    value_range: options.Range = None,
    exif_labels: options.ExifLabels = None,
    device: options.Device = "cpu",
    json: options.Json = False,
) -> None:
    """Give precision, recall, AP50 and AP50-95 for each class."""
    import eqyolo

    loaded = eqyolo.load(model, device)
    classes = options.pairs(class_map, "--class-map")
    dataset = eqyolo.open_dataset(data, split, classes, options.value_range(value_range), exif_labels)
    with progress_bar("Evaluating") as progress, redirect_stdout(sys.stderr):  # a user's function may print
        result = eqyolo.evaluate(
            loaded,
            dataset,
            angle=None if any_angle else angle,
            scale=scale,
            conf=conf,
            iou=iou,
            renames=options.pairs(renames, "--map"),
            upright=upright,
            progress=progress,
        )
    for note in result.notes:
        say(note)
    if json:
        print_json(result.as_json())
        return
    figures = ("precision", "recall", "ap50", "ap50_95")
    rows = [(row.name, row.labels, *(getattr(row, figure) for figure in figures)) for row in result.classes]
    rows.append(("mean", sum(row.labels for row in result.classes), *map(result.mean, figures)))
    turned = "random angles" if any_angle else f"{angle:g}°"
    title = f"{result.model} on the {result.split} split of {result.data} ({result.pictures} pictures) at {turned}"
    title += ", by exact rotated IoU" if result.iou_type == "rotated" else ", by the IoU of upright boxes"
    print_table(("class", "labels", "precision", "recall", "AP50", "AP50-95"), rows, title)
