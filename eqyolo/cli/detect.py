"""`eqyolo detect`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from eqyolo.cli import options
from eqyolo.cli.console import print_json, print_table, progress_bar, say
from eqyolo.errors import EqyoloError
from eqyolo.files import check_target, replacing, write_file

if TYPE_CHECKING:
    from eqyolo.data.dataset import Picture
    from eqyolo.inference.detections import Detections

MAX_DRAWN_SIDE = 8192  # of the turned picture; a larger one is drawn smaller, to bound the memory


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
    fixed_scale = None if scale == "auto" else options.scale_number(scale)
    import eqyolo
    from eqyolo.inference.oriented import obb_label_text, why_not_oriented

    _check_settings(angle, fixed_scale, conf, iou, turns)
    loaded = eqyolo.load(model, device)
    if oriented and (reason := why_not_oriented(loaded, turns)):
        raise EqyoloError(reason)
    stems = _distinct_stems(images)
    # Beside the labels' folder, not in it, where a picture called `classes` would put its own labels.
    class_lines = "".join(f"{' '.join(name.split())}\n" for name in loaded.class_names).encode(errors="replace")
    if out:
        check_target(out / f"{stems[0]}-detected.jpg", overwrite=True)
    if out and oriented:
        for stem in stems:
            check_target(out / "labels" / f"{stem}.txt", overwrite)
        listed = out / "classes.txt"
        check_target(listed, overwrite or (listed.is_file() and listed.read_bytes() == class_lines))

    def run(image: str, stem: str) -> dict[str, Any]:
        picture = eqyolo.read_picture(image)
        used_scale = eqyolo.best_scale(loaded, picture) if scale == "auto" else fixed_scale
        try:
            found = loaded.detect(picture, angle, used_scale, conf, iou, turns)
        except EqyoloError as error:
            raise EqyoloError(f"{image}: {error}") from error
        if scale == "auto":
            say(f"{image}: scale {used_scale:g}")
        if not len(found):
            say(f"{image}: nothing found. {loaded.purpose}{'' if scale == 'auto' else ' Try --scale auto.'}")
        if out:
            _draw(picture, found, angle, loaded.conventions.fill, oriented, out / f"{stem}-detected.jpg")
        if out and oriented:
            size = picture.shape[1], picture.shape[0]
            write_file(out / "labels" / f"{stem}.txt", obb_label_text(found, size, angle))
            write_file(out / "classes.txt", class_lines)
        return _as_json(image, found, oriented)

    results = []
    with progress_bar("Detecting") as progress:
        for done, (image, stem) in enumerate(zip(images, stems, strict=True), start=1):
            try:
                results.append(run(image, stem))
            except EqyoloError as error:
                say(f"eqyolo: {error}")
            progress(done, len(images))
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


def _draw(picture: "Picture", found: "Detections", angle: float, fill: int, oriented: bool, path: Path) -> None:
    import cv2

    from eqyolo.figures.drawing import draw_detections

    if (zoom := MAX_DRAWN_SIDE / max(found.size)) < 1:
        size = max(round(picture.shape[1] * zoom), 1), max(round(picture.shape[0] * zoom), 1)
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        octagons = None if found.octagons is None else found.octagons * zoom
        found = replace(found, boxes=found.boxes * zoom, octagons=octagons)
    with replacing(path) as partial:
        draw_detections(picture, found, angle, fill, oriented).save(partial, quality=92)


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
        title = f"{result['image']} ({result['width']}×{result['height']}): {len(rows)} found"
        print_table(("class", "score", "x1 y1 x2 y2", "cell", "corners")[: len(rows[0]) if rows else 0], rows, title)
