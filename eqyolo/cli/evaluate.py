"""`eqyolo eval`."""

from eqyolo.cli import options
from eqyolo.cli.console import print_json, print_table, progress_bar, say


def evaluate(
    model: options.ModelName,
    data: options.Data,
    split: options.Split = None,
    angle: options.Angle = 0.0,
    scale: options.Scale = None,
    conf: options.Conf = 0.25,
    iou: options.Iou = None,
    renames: options.Renames = None,
    class_map: options.ClassMap = None,
    device: options.Device = "cpu",
    json: options.Json = False,
) -> None:
    """Give precision, recall, AP50 and AP50-95 for each class."""
    import eqyolo

    loaded = eqyolo.load(model, device)
    dataset = eqyolo.open_dataset(data, split, options.pairs(class_map, "--class-map"))
    with progress_bar("Evaluating") as progress:
        result = eqyolo.evaluate(
            loaded,
            dataset,
            angle=angle,
            scale=scale,
            conf=conf,
            iou=iou,
            renames=options.pairs(renames, "--map"),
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
    title = f"{result.model} on the {result.split} split of {result.data} ({result.pictures} pictures) at {angle:g}°"
    print_table(("class", "labels", "precision", "recall", "AP50", "AP50-95"), rows, title)
