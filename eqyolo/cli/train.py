"""`eqyolo train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from eqyolo.cli import options
from eqyolo.cli.console import progress_bar, say
from eqyolo.models.architecture import BoxReadout, ClassPooling, Kind, Size
from eqyolo.training.recipe import Recipe


def train(
    data: options.Data,
    out: Annotated[Path, Option(metavar="FILE", help="The checkpoint to write, such as cars.safetensors.")],
    arch: Annotated[Kind | None, Option(help="YOLOv8, Eq-YOLO, or YOLOv8 with Eq-YOLO's smoothing.")] = None,
    size: Annotated[Size | None, Option(help="The network's scale. Default: n.")] = None,
    init: Annotated[str | None, Option(metavar="M", help="Fine-tune this model. Needs no escnn.")] = None,
    steps: Annotated[int, Option(help="How many batches to learn from.")] = Recipe.steps,
    batch: Annotated[int, Option(help="Crops in a batch, over all processes.")] = Recipe.batch,
    crop: Annotated[int | None, Option(help="A crop's side in pixels. Default: from the objects' sizes.")] = None,
    scale: Annotated[float | None, Option(help="Resize pictures by this. Default: from the objects' sizes.")] = None,
    turns: Annotated[
        str | None, Option(help="none, quarter, full, or degrees either way. Default: quarter; none for od-mnist.")
    ] = None,
    mirrors: Annotated[bool | None, Option(help="Mirror at random. Default: yes; no for od-mnist.")] = None,
    rate: Annotated[float | None, Option(help="The learning rate.")] = None,
    fraction: Annotated[float, Option(help="Learn from this share of the labelled objects.")] = Recipe.fraction,
    class_pooling: Annotated[ClassPooling, Option(help="Eq-YOLO's class head.")] = Recipe.class_pooling,
    box_readout: Annotated[BoxReadout, Option(help="Eq-YOLO's box head.")] = Recipe.box_readout,
    band_limited: Annotated[
        bool, Option("--band-limited", help="A smoother Eq-YOLO, for data whose objects all lie one way.")
    ] = False,
    seed: int = Recipe.seed,
    class_map: options.ClassMap = None,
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
    )
    classes = options.pairs(class_map, "--class-map")
    from eqyolo.training import run

    with progress_bar("Training") as progress:
        run.train(data, out, recipe, classes=classes, device=device, overwrite=overwrite, progress=progress, say=say)
