"""Each speed figure, as a ratio between two things that are timed in one run."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.resources import files

import cv2
import numpy as np
import torch

from eqyolo.audit.run import audit
from eqyolo.audit.settings import AuditSettings
from eqyolo.audit.trials import Plan
from eqyolo.bench.timing import Comparison, seconds_of, summarise, take_turns
from eqyolo.data.dataset import Dataset, Item, Picture
from eqyolo.data.labels import Labels
from eqyolo.data.pictures import read_picture
from eqyolo.explain.activations import as_batch
from eqyolo.explain.costs import SIDE
from eqyolo.explain.names import sheet_layers
from eqyolo.explain.saliency import CellOutputs, all_maps
from eqyolo.explain.subject import Subject
from eqyolo.inference.model import load
from eqyolo.replicas import Replicas
from eqyolo.training.feed import open_feed
from eqyolo.training.recipe import Recipe
from eqyolo.training.trainer import Trainer

AUDITED_PICTURES = 12


def sample_picture() -> Picture:
    """Return the aerial sample with its cars at the models' size, mirrored out to 640×640."""
    photo = read_picture((files("eqyolo_assets") / "samples" / "aerial.png").read_bytes())
    enlarged = cv2.resize(photo, None, fx=1.7, fy=1.7, interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(np.pad(enlarged, ((0, SIDE), (0, 0), (0, 0)), "reflect")[:SIDE, :SIDE])


def networks(rounds: int) -> Iterator[Comparison]:
    pixels = sample_picture()[None].astype(np.float32) / 255
    for pair in ("aerial-{}", "digits-{}", "digits-{}-aug"):
        eq, yolo = load(pair.format("eq")), load(pair.format("yolo"))
        yield take_turns(
            f"{eq.name}, network", partial(eq.runtime, pixels), yolo.name, partial(yolo.runtime, pixels), 3 * rounds
        )


def pipelines(rounds: int) -> Iterator[Comparison]:
    picture = sample_picture()
    batch = as_batch(picture.astype(np.float32) / 255)
    for model in (load("aerial-yolo"), load("aerial-eq")):
        yield take_turns(
            f"{model.name}, picture to detections",
            partial(model.detect, picture),
            "its network in PyTorch",
            partial(model.frozen, batch),
            rounds,
        )


def saliency(rounds: int) -> Iterator[Comparison]:
    for model in (load("aerial-yolo"), load("aerial-eq")):
        subject = Subject.of(model, sample_picture())
        outputs, pixels = CellOutputs(model.frozen, subject.window, subject.cell, subject.class_index), subject.pixels
        sheet = partial(all_maps, outputs, pixels, sheet_layers(subject.cell.stride))
        yield take_turns(
            f"{model.name}, saliency sheet",
            sheet,
            "a PyTorch forward pass",
            partial(model.frozen, as_batch(pixels)),
            rounds,
        )


def training(rounds: int) -> Iterator[Comparison]:
    for crop, batch in ((128, 12), (320, 8)):
        pictures, targets = open_feed("od-mnist", Recipe("eq", crop=crop)).batch(0, range(batch))
        eq, yolo = (
            partial(
                Trainer(load(name).checkpoint.detector, torch.device("cpu"), Replicas()).step, pictures, targets, 1e-5
            )
            for name in ("digits-eq-aug", "digits-yolo-aug")
        )
        yield take_turns(f"Eq-YOLO, training step of {batch}×{crop} px", eq, "YOLOv8", yolo, rounds)


def audits(rounds: int) -> Iterator[Comparison]:
    """The bare passes are one picture's, back to back, before and after. The model's own answers serve as labels."""
    model, picture = load("aerial-eq"), sample_picture()
    found = model.detect(picture)
    labels = Labels.of_boxes(found.boxes, found.classes)
    items = [
        Item(f"picture {chr(ord('a') + number)}", SIDE, SIDE, labels, picture.copy)
        for number in range(AUDITED_PICTURES)
    ]
    dataset, settings = Dataset("sample", "all", model.class_names, items), AuditSettings()
    canvases = [trial.canvas(model.resize(picture)) for trial in Plan.of(settings).passes]
    inputs = [canvas.render(canvas.whole)[None] for canvas in canvases]

    def bare_passes() -> float:
        return seconds_of(lambda: [model.runtime(pixels) for pixels in inputs]) * len(items)

    before = bare_passes()
    with tempfile.TemporaryDirectory() as out:
        whole = seconds_of(partial(audit, [model], dataset, out, settings))
    yield summarise(f"audit of {len(items)} pictures", "its forward passes", [(whole, (before + bare_passes()) / 2)])


COMPARISONS = {"network": networks, "detect": pipelines, "saliency": saliency, "train": training, "audit": audits}
