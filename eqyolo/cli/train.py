"""`eqyolo train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqyolo.cli import options
from eqyolo.cli.console import progress_bar
from eqyolo.models.architecture import BoxReadout, ClassPooling, Kind, NetworkSize
from eqyolo.training.allocator import keep_freed_memory
from eqyolo.training.recipe import Recipe


def train(
    data: Annotated[list[str], Option("--data", metavar="DATA", help=f"{options.DATA_HELP} Repeatable.")],
    out: Annotated[Path, Option(metavar="FILE", help="The checkpoint to write, such as cars.safetensors.")],
    arch: Annotated[Kind | None, Option(help="YOLOv8, Eq-YOLO, or YOLOv8 with Eq-YOLO's smoothing.")] = None,
    size: Annotated[NetworkSize | None, Option(help="The network's scale; lean is the fastest. Default: n.")] = None,
    init: Annotated[str | None, Option(metavar="M", help="Fine-tune this model.")] = None,
    steps: Annotated[int, Option(help="How many batches to learn from.")] = Recipe.steps,
    batch: Annotated[int, Option(help="Crops in a batch, over all processes.")] = Recipe.batch,
    crop: Annotated[int | None, Option(help="A crop's side in pixels. Default: from the objects' sizes.")] = None,
    scale: Annotated[float | None, Option(help="Resize pictures by this. Default: from the objects' sizes.")] = None,
    turns: Annotated[
        str | None, Option(help="none, quarter, full, or degrees either way. Default: from the labels.")
    ] = None,
    mirrors: Annotated[bool | None, Option(help="Mirror at random. Default: yes; no for od-mnist.")] = None,
    oriented: Annotated[
        bool | None, Option("--oriented/--upright", help="Learn rotated boxes. Default: if most labels have corners.")
    ] = None,
    backgrounds: Annotated[
        str | None, Option(metavar="DIR", help="Pictures that hold none of the objects, against false alarms.")
    ] = None,
    clutter: Annotated[
        bool | None, Option(help="Show made-up text, textures and wrong scales as background. Default: for od-mnist.")
    ] = None,
    invert: Annotated[
        bool | None, Option(help="Also swap black and white. Default: where objects are grey, and light or dark.")
    ] = None,
    rate: Annotated[float | None, Option(help="The learning rate.")] = None,
    fraction: Annotated[float, Option(help="Learn from this share of the labelled objects.")] = Recipe.fraction,
    class_pooling: Annotated[ClassPooling, Option(help="Eq-YOLO's class head.")] = Recipe.class_pooling,
    box_readout: Annotated[BoxReadout, Option(help="Eq-YOLO's box head.")] = Recipe.box_readout,
    band_limited: Annotated[
        bool, Option("--band-limited", help="A smoother Eq-YOLO, for data whose objects all lie one way.")
    ] = False,
    seed: int = Recipe.seed,
    class_map: options.ClassMap = None,
    value_range: options.Range = None,
    exif_labels: options.ExifLabels = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train a detector. After a kill, the same command resumes."""
    recipe = Recipe(
        arch=arch,
        size=size,
        class_pooling=class_pooling,
        box_readout=box_readout,
        band_limited=band_limited,
        init=init,
        steps=steps,
        batch=batch,
        crop=crop,
        scale=scale,
        turns=turns,
        mirrors=mirrors,
        rate=rate,
        fraction=fraction,
        seed=seed,
        oriented=oriented,
        clutter=clutter,
        invert=invert,
    )
    classes = options.pairs(class_map, "--class-map")
    limits = options.value_range(value_range)
    from eqyolo.training import run

    keep_freed_memory()
    with progress_bar("Training") as progress:
        run.train(
            data,
            out,
            recipe,
            classes=classes,
            backgrounds=backgrounds,
            value_range=limits,
            exif_labels=exif_labels,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
