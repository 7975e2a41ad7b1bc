"""`eqyolo explain`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from eqyolo.cli import options
from eqyolo.cli.console import progress_bar
from eqyolo.errors import EqyoloError
from eqyolo.explain.names import ORIENTED_TARGETS, check_names
from eqyolo.figures.views.catalogue import ANIMATION, VIEWS
from eqyolo.files import claim_outputs, write_file
from eqyolo.progress import say


def explain(
    image: Annotated[str, Argument(metavar="IMAGE")],
    model: Annotated[list[str], Option(metavar="M", help=f"{options.MODEL_HELP} Give two to compare them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where VIEW.png, VIEW.npz and VIEW.csv go.")],
    more_layers: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    angle: options.Angle = 0.0,
    scale: options.ScaleOrAuto = None,
    cell: Annotated[
        str | None,
        Option(metavar="STRIDE,ROW,COL", help="A cell as `detect` gives it. Default: the strongest detection."),
    ] = None,
    layer: Annotated[
        list[str] | None,
        Option(metavar="L…", help="One or more of the model's, such as backbone.stage8 or neck.out16."),
    ] = None,
    class_name: Annotated[str | None, Option("--class", metavar="NAME", help="Default: the cell's best class.")] = None,
    view: Annotated[
        list[str] | None, Option(help=f"Repeatable: {', '.join(VIEWS)} or {ANIMATION}. Default: saliency.")
    ] = None,
    target: Annotated[str, Option(help=f"For views of one map: {', '.join(ORIENTED_TARGETS)}.")] = "score",
    field: Annotated[int | None, Option(help="For views of orientations and filters.")] = None,
    signed: Annotated[bool, Option("--signed/--positive", help="How maps are coloured.")] = True,
    close_up: Annotated[bool, Option("--close-up/--whole", help="How much of the picture maps show.")] = True,
    stabilised: Annotated[bool, Option("--stabilised/--raw", help="For the channels view.")] = False,
    axis: Annotated[Literal["x", "y"], Option(help="For the shift view.")] = "x",
    turns: Annotated[
        list[int] | None, Option(help="Test-time rotation in circle and animation: 1, 4 or 8, once or for each model.")
    ] = None,
    merge: Annotated[Literal["mean", "max"], Option(help="How those turns are merged.")] = "mean",
    data: Annotated[str | None, Option(metavar="DATA", help="Where the average view finds its pictures.")] = None,
    conf: options.Conf = 0.25,
    iou: options.Iou = None,
    figure_format: Annotated[str, Option("--format", metavar="png|svg|pdf", help="The figures' format.")] = "png",
    titles: Annotated[bool, Option("--titles/--no-titles", help="Whether figures have headings and remarks.")] = True,
    value_range: options.Range = None,
    exif_labels: options.ExifLabels = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Show why a cell answers as it does: Detection Grad-CAM, and the page's other views."""
    if more_layers and not layer:
        raise EqyoloError(f"explain takes one picture, and '{more_layers[0]}' is a second.")
    layers = tuple(name.strip() for names in (*(layer or ()), *(more_layers or ())) for name in names.split(","))
    views = list(dict.fromkeys(view or ["saliency"]))
    check_names("view", views, (*VIEWS, ANIMATION))
    cell_numbers, levels = _cell_numbers(cell), options.value_range(value_range)

    from eqyolo.figures.sheet import sheet_paths

    outputs = {
        name: [out / f"{name}.gif"]
        if name == ANIMATION
        else sheet_paths(out, name, figure_format.lower(), VIEWS[name].has_charts)
        for name in views
    }

    import eqyolo
    from eqyolo.data.pictures import load_picture
    from eqyolo.figures.animation import animate_turn
    from eqyolo.figures.views.draw import check_view, draw_view, subjects_for
    from eqyolo.figures.views.request import answer_of

    models = [eqyolo.load(name) for name in model]
    dataset = eqyolo.open_dataset(data, value_range=levels, exif_labels=exif_labels) if data else None
    view_options = eqyolo.ViewOptions(layers, target, field, signed, close_up, stabilised, axis, conf, iou, dataset)
    for name in views:
        if name != ANIMATION:
            check_view(name, models, view_options)
    inputs: list[Any] = [image, *(each.path for each in models), *(dataset.files if dataset else ())]
    with claim_outputs([path for paths in outputs.values() for path in paths], inputs=inputs, overwrite=overwrite):
        loaded = load_picture(image, levels)
        for note in loaded.notes:
            say(f"{image}: {note}")
        used_scale = eqyolo.best_scale(models, loaded.pixels) if scale == "auto" else options.scale_number(scale)
        chosen_cell = eqyolo.Cell(*cell_numbers) if cell_numbers else None
        subjects = subjects_for(models, loaded.pixels, angle, used_scale, chosen_cell, class_name, turns or 1, merge)
        for subject in subjects:
            say(f"Explaining {answer_of(subject)}")
        if not chosen_cell and not class_name and subjects[0].answer.scores[0] <= conf:
            say(f"Nothing scores above {conf:g}, so this is only the strongest answer. {models[0].purpose}")
        for name, paths in outputs.items():
            with progress_bar(name) as progress:
                if name == ANIMATION:
                    gif = animate_turn(models, loaded.pixels, used_scale, conf, iou, turns or 1, progress, merge)
                    write_file(paths[0], gif)
                else:
                    sheet = draw_view(name, subjects, view_options, progress)
                    sheet.save(out, name, figure_format.lower(), titles)
                    for fact in sheet.facts:
                        say(fact)
            print(*paths, sep="\n")


def _cell_numbers(text: str | None) -> list[int] | None:
    if text is None:
        return None
    numbers = re.fullmatch(r"\s*(-?\d+)[\s,]+(-?\d+)[\s,]+(-?\d+)\s*", text)
    if not numbers:
        raise EqyoloError(f"--cell takes three whole numbers, STRIDE,ROW,COL, such as 8,10,12; not '{text}'.")
    return [int(number) for number in numbers.groups()]
