"""`eqyolo explain`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from eqyolo.cli import options
from eqyolo.cli.console import progress_bar, say
from eqyolo.errors import EqyoloError
from eqyolo.explain.names import LAYERS, TARGETS, VIEW_NAMES, check_names
from eqyolo.files import write_file

ANIMATION = "animation"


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
    layer: Annotated[list[str] | None, Option(metavar="L…", help=f"One or more of {', '.join(LAYERS)}.")] = None,
    class_name: Annotated[str | None, Option("--class", metavar="NAME", help="Default: the cell's best class.")] = None,
    view: Annotated[
        list[str] | None, Option(help=f"Repeatable: {', '.join(VIEW_NAMES)} or {ANIMATION}. Default: saliency.")
    ] = None,
    target: Annotated[str, Option(help=f"For views of one map: {', '.join(TARGETS)}.")] = "score",
    field: Annotated[int | None, Option(help="For views of orientations and filters.")] = None,
    signed: Annotated[bool, Option("--signed/--positive", help="How maps are coloured.")] = True,
    close_up: Annotated[bool, Option("--close-up/--whole", help="How much of the picture maps show.")] = True,
    stabilised: Annotated[bool, Option("--stabilised/--raw", help="For the channels view.")] = False,
    axis: Annotated[Literal["x", "y"], Option(help="For the shift view.")] = "x",
    data: Annotated[str | None, Option(metavar="DATA", help="Where the average view finds its pictures.")] = None,
    conf: options.Conf = 0.25,
    iou: options.Iou = None,
) -> None:
    """Show why a cell answers as it does: Detection Grad-CAM, and the page's other views."""
    if more_layers and not layer:
        raise EqyoloError(f"explain takes one picture, and '{more_layers[0]}' is a second.")
    layers = tuple(name.strip() for names in (*(layer or ()), *(more_layers or ())) for name in names.split(","))
    views = view or ["saliency"]
    check_names("layer", layers, LAYERS)
    check_names("view", views, (*VIEW_NAMES, ANIMATION))
    numbers = re.fullmatch(r"\s*(-?\d+)[\s,]+(-?\d+)[\s,]+(-?\d+)\s*", cell) if cell is not None else None
    if cell is not None and not numbers:
        raise EqyoloError(f"--cell takes three whole numbers, STRIDE,ROW,COL, such as 8,10,12; not '{cell}'.")

    import eqyolo
    from eqyolo.figures.drawing import animate_turn
    from eqyolo.figures.views.catalogue import draw_view, subjects_for
    from eqyolo.figures.views.naming import answer_of

    models, picture = [eqyolo.load(name) for name in model], eqyolo.read_picture(image)
    used_scale = eqyolo.best_scale(models, picture) if scale == "auto" else options.scale_number(scale)
    chosen_cell = eqyolo.Cell(*map(int, numbers.groups())) if numbers else None
    dataset = eqyolo.open_dataset(data) if data else None
    view_options = eqyolo.ViewOptions(layers, target, field, signed, close_up, stabilised, axis, conf, iou, dataset)
    subjects = subjects_for(models, picture, angle, used_scale, chosen_cell, class_name)
    for subject in subjects:
        say(f"Explaining {answer_of(subject)}")
    if not chosen_cell and subjects[0].observation.best_scores[subjects[0].index] <= conf:
        say(f"Nothing scores above {conf:g}, so this is only the strongest cell. {models[0].purpose}")
    for name in views:
        with progress_bar(name) as progress:
            if name == ANIMATION:
                paths = [out / f"{ANIMATION}.gif"]
                write_file(paths[0], animate_turn(models, picture, used_scale, conf, iou, progress=progress))
            else:
                sheet = draw_view(name, subjects, view_options, progress)
                paths = sheet.save(out, name)
                for fact in sheet.facts:
                    say(fact)
        print(*paths, sep="\n")
