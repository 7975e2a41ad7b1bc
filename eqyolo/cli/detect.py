"""`eqyolo detect`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

from eqyolo.cli import options
from eqyolo.cli.console import print_json, print_table, progress_bar
from eqyolo.errors import EqyoloError
from eqyolo.files import claim_outputs
from eqyolo.progress import say


def detect(
    images: Annotated[list[str], Argument(metavar="IMAGE…", help="One or more pictures.")],
    model: options.ModelName,
    angle: options.Angle = 0.0,
    scale: options.ScaleOrAuto = None,
    conf: options.Conf = 0.25,
    iou: options.Iou = None,
    turns: Annotated[int, Option(help="Test-time rotation: merge 4 or 8 turned copies.")] = 1,
    merge: Annotated[
        Literal["mean", "max"], Option(help="With --turns: an object's mean score, or that of its best turn.")
    ] = "mean",
    oriented: Annotated[
        bool, Option("--oriented", help="Fit rotated boxes to an upright Eq-YOLO's, and write YOLO-OBB labels.")
    ] = False,
    value_range: options.Range = None,
    json: options.Json = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Draw the boxes here, with GeoJSON for a GeoTIFF.")] = None,
    device: options.Device = "cpu",
    overwrite: options.Overwrite = False,
) -> None:
    """Find objects in pictures, at any angle. A picture that cannot be read is reported, and the rest still run."""
    fixed_scale = None if scale == "auto" else options.scale_number(scale)
    limits = options.value_range(value_range)
    import eqyolo
    from eqyolo.data.pictures import load_picture, shared_ranges
    from eqyolo.inference.oriented import why_not_oriented
    from eqyolo.inference.results import as_json
    from eqyolo.inference.scale import search_scale

    _check_settings(angle, fixed_scale, conf, iou, turns)
    loaded = eqyolo.load(model, device)
    if oriented and (reason := why_not_oriented(loaded, turns)):
        raise EqyoloError(reason)
    files = None
    if out:
        from eqyolo.cli.detect_files import DetectFiles

        files = DetectFiles(out, images, loaded, angle, oriented)

    ranges = set()

    def run(index: int, image: str) -> dict[str, Any]:
        picture = load_picture(image, limits)
        ranges.add(picture.value_range)
        for note in picture.notes:
            say(f"{image}: {note}")
        try:
            search = search_scale(loaded, picture.pixels) if scale == "auto" else None
            found = loaded.detect(
                picture.pixels, angle, search.scale if search else fixed_scale, conf, iou, turns, merge
            )
            result = as_json(image, found, oriented)
        except EqyoloError as error:
            raise EqyoloError(f"{image}: {error}") from error
        if search:
            say(f"{image}: scale {search.scale:g}{f'. {search.note}' if search.weak and len(found) else ''}")
        if not len(found):
            say(f"{image}: nothing scores above {conf:g}. {loaded.purpose}{'' if search else ' Try --scale auto.'}")
        if files:
            files.write(index, picture, found)
        return result

    results = []
    with (
        claim_outputs(files.paths if files else (), inputs=[*images, loaded.path], overwrite=overwrite),
        progress_bar("Detecting") as progress,
        redirect_stdout(sys.stderr),  # a user's function may print
    ):
        for index, image in enumerate(images):
            try:
                results.append(run(index, image))
            except EqyoloError as error:
                say(f"eqyolo: {error}")
            progress(index + 1, len(images))
    if len(ranges - {None}) > 1 and len(shared := shared_ranges(images)) == 1:
        low, high = shared.popitem()[1]
        say(f"Each picture had its own stretch. If they are tiles of one scene, give --range {low:g},{high:g}.")
    if results:
        print_json(results) if json else _print_tables(results)
    if len(results) < len(images):
        raise Exit(2)


def _check_settings(angle: float, scale: float | None, conf: float, iou: float | None, turns: int) -> None:
    """Refuse a bad setting once, not again for each picture."""
    from eqyolo.inference.canvas import check_angle, check_scale
    from eqyolo.inference.detections import check_thresholds
    from eqyolo.inference.merging import check_turns

    check_angle(angle)
    check_scale(1 if scale is None else scale)
    check_thresholds(conf, iou or 0)
    check_turns(turns)


def _print_tables(results: list[dict[str, Any]]) -> None:
    for result in results:
        rows = [
            (
                each["label"],
                each["score"],
                " ".join(f"{value:.1f}" for value in each["box"]),
                each["cell"] and ",".join(map(str, each["cell"].values())),
                *([" ".join(f"{x:.1f},{y:.1f}" for x, y in each["corners"])] if "corners" in each else []),
            )
            for each in result["detections"]
        ]
        title = f"{result['image']} ({result['width']}×{result['height']}): {len(rows)} found"
        print_table(("class", "score", "x1 y1 x2 y2", "cell", "corners")[: len(rows[0]) if rows else 0], rows, title)
