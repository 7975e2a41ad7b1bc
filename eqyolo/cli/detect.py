"""`eqyolo detect`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from eqyolo.cli import options
from eqyolo.cli.console import print_json, print_table, progress_bar, say
from eqyolo.errors import EqyoloError
from eqyolo.files import replacing, write_file

if TYPE_CHECKING:
    from eqyolo.inference.detections import Detections


def detect(
    images: Annotated[list[str], Argument(metavar="IMAGE…", help="One or more pictures.")],
    model: options.ModelName,
    angle: options.Angle = 0.0,
    scale: options.ScaleOrAuto = None,
    conf: options.Conf = 0.25,
    iou: options.Iou = None,
    turns: Annotated[int, Option(help="Test-time rotation: merge 4 or 8 turned copies.")] = 1,
    oriented: Annotated[bool, Option("--oriented", help="Fit an oriented box to each. Needs an Eq-YOLO.")] = False,
    json: options.Json = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Draw the boxes here. With --oriented, write YOLO-OBB labels too.")
    ] = None,
    device: options.Device = "cpu",
    overwrite: options.Overwrite = False,
) -> None:
    """Find objects in pictures, at any angle. A picture that cannot be read is reported, and the rest still run."""
    import eqyolo
    from eqyolo.inference.oriented import obb_label_text, why_not_oriented

    loaded = eqyolo.load(model, device)
    if oriented and (reason := why_not_oriented(loaded, turns)):
        raise EqyoloError(reason)
    fixed_scale = None if scale == "auto" else options.scale_number(scale)
    stems = _distinct_stems(images)
    label_files = [out / "labels" / f"{stem}.txt" for stem in stems] if out and oriented else []
    if not overwrite and (taken := next((path for path in label_files if path.exists()), None)):
        raise EqyoloError(f"{taken} exists. Choose another --out, or replace it with --overwrite.")

    results = []
    with progress_bar("Detecting") as progress:
        for index, image in enumerate(images):
            try:
                picture = eqyolo.read_picture(image)
            except EqyoloError as error:
                say(f"eqyolo: {error}")
                continue
            used_scale = eqyolo.best_scale(loaded, picture) if scale == "auto" else fixed_scale
            found = loaded.detect(picture, angle, used_scale, conf, iou, turns)
            results.append(_as_json(image, found, oriented))
            if scale == "auto":
                say(f"{image}: scale {used_scale:g}")
            if not len(found):
                say(f"{image}: nothing found. {loaded.purpose}{'' if scale == 'auto' else ' Try --scale auto.'}")
            if out:
                from eqyolo.figures.drawing import draw_detections

                with replacing(out / f"{stems[index]}-detected.jpg") as partial:
                    draw_detections(picture, found, angle, loaded.conventions.fill, oriented).save(partial, quality=92)
            if label_files:
                write_file(label_files[index], obb_label_text(found))
            progress(index + 1, len(images))
    if label_files and results:
        write_file(label_files[0].with_name("classes.txt"), "".join(f"{name}\n" for name in loaded.class_names))
    if results:
        print_json(results) if json else _print_tables(results)
    if len(results) < len(images):
        raise Exit(2)


def _distinct_stems(images: list[str]) -> list[str]:
    stems: dict[str, str] = {}
    for number, image in enumerate(images, start=1):
        stem = Path(image).stem
        while stem.casefold() in stems:
            stem = f"{stem}-{number}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _as_json(image: str, found: "Detections", oriented: bool) -> dict[str, Any]:
    from eqyolo.inference.oriented import oriented_corners

    detections = [asdict(detection) for detection in found]
    if oriented:
        for detection, corners in zip(detections, oriented_corners(found).tolist(), strict=True):
            detection["corners"] = corners
    return {"image": image, "width": found.size[0], "height": found.size[1], "detections": detections}


def _print_tables(results: list[dict[str, Any]]) -> None:
    for result in results:
        rows = [
            (
                each["label"],
                each["score"],
                " ".join(f"{value:.1f}" for value in each["box"]),
                ",".join(map(str, each["cell"].values())),
                *([" ".join(f"{x:.1f},{y:.1f}" for x, y in each["corners"])] if "corners" in each else []),
            )
            for each in result["detections"]
        ]
        headings = ("class", "score", "x1 y1 x2 y2", "cell", "corners")[: len(rows[0]) if rows else 0]
        print_table(headings, rows, f"{result['image']} ({result['width']}×{result['height']}): {len(rows)} found")
