"""Each speed figure, as a ratio between two things that are timed in one run."""

import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import cv2
import numpy as np
import torch

from eqyolo.audit.run import audit
from eqyolo.audit.running.trials import Plan
from eqyolo.audit.settings import AuditSettings
from eqyolo.bench.timing import Comparison, seconds_of, summarise, take_turns
from eqyolo.data.dataset import Dataset, Item, Picture
from eqyolo.data.digits import od_mnist
from eqyolo.data.labels import Labels
from eqyolo.data.pictures import aerial_sample
from eqyolo.explain.activations import as_batch
from eqyolo.explain.costs import SIDE
from eqyolo.explain.layers import network_of, sheet_layers
from eqyolo.explain.saliency import ForwardPass
from eqyolo.explain.subject import Subject
from eqyolo.inference.loading import load
from eqyolo.inference.model import Model
from eqyolo.inference.predictor import CellPredictor
from eqyolo.models.sources import load_checkpoint
from eqyolo.replicas import Replicas
from eqyolo.training.feed import open_feed
from eqyolo.training.recipe import Recipe
from eqyolo.training.trainer import Trainer

AERIAL_PAIRS = (("aerial-eq-fast", "aerial-yolo"), ("aerial-eq", "aerial-yolo"))
PAIRS = (*AERIAL_PAIRS, ("digits-eq", "digits-yolo"), ("digits-eq-aug", "digits-yolo-aug"))
STEPS = ((128, 12), (320, 8), (640, 4))  # of training: the crops' side, and their number
AUDITED_PHOTOS = 12
AUDITED_DIGIT_SCENES = 200


def sample_picture() -> Picture:
    """Return the aerial sample with its cars at the models' size, mirrored out to 640×640."""
    enlarged = cv2.resize(aerial_sample(), None, fx=1.7, fy=1.7, interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(np.pad(enlarged, ((0, SIDE), (0, 0), (0, 0)), "reflect")[:SIDE, :SIDE])


def networks(rounds: int) -> Iterator[Comparison]:
    """Time each Eq-YOLO's bare pass against its twin's."""
    pixels = _planes(sample_picture() / np.float32(255))
    for own, other in PAIRS:
        eq, yolo = (partial(_bare_pass(load(name)), pixels) for name in (own, other))
        yield take_turns(f"{own}, network", eq, other, yolo, 4 * rounds)


def _planes(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])


def _bare_pass(model: Model) -> Callable[[np.ndarray], object]:
    return cast(CellPredictor, model.predictor).predict_cells


def pipelines(rounds: int) -> Iterator[Comparison]:
    """Time the aerial Eq-YOLOs against their twin, from picture to detections."""
    picture = sample_picture()
    for own, other in AERIAL_PAIRS:
        eq, yolo = (partial(load(name).detect, picture) for name in (own, other))
        yield take_turns(f"{own}, picture to detections", eq, other, yolo, 4 * rounds)


def saliency(rounds: int) -> Iterator[Comparison]:
    """Time all the maps of a saliency sheet against one forward pass."""
    for model in (load("aerial-yolo"), load("aerial-eq")):
        subject, network = Subject.of(model, sample_picture()), network_of(model)
        sheet = partial(_all_maps, subject, subject.pixels)
        forward = partial(network.predict, as_batch(subject.pixels))
        yield take_turns(f"{model.name}, saliency sheet", sheet, "a PyTorch forward pass", forward, rounds)


def _all_maps(subject: Subject, pixels: np.ndarray) -> object:
    network, stride = network_of(subject.model), subject.cell.stride
    forward = ForwardPass(network, pixels, subject.window, sheet_layers(network, stride), [stride])
    return list(forward.maps_by_target(subject.cell, subject.class_index))


def training(rounds: int) -> Iterator[Comparison]:
    """Time Eq-YOLO's training step against YOLOv8's, at each of `STEPS`."""
    detectors = [load_checkpoint(name).detector for name in ("digits-eq-aug", "digits-yolo-aug")]
    for crop, batch in STEPS:
        pictures, targets = open_feed(["od-mnist"], Recipe("eq", crop=crop)).batch(0, range(batch))
        trainers = [Trainer(detector, torch.device("cpu"), Replicas(), rate=1e-5) for detector in detectors]
        eq, yolo = (partial(trainer.step, pictures, targets) for trainer in trainers)
        yield take_turns(f"Eq-YOLO, training step of {batch}×{crop} px", eq, "YOLOv8", yolo, rounds)


def audits(rounds: int) -> Iterator[Comparison]:
    """On the photo, the model's own answers serve as labels."""
    model, picture, digits = load("aerial-eq"), sample_picture(), od_mnist("test")
    found = model.detect(picture)
    labels = Labels.of_boxes(found.boxes, found.classes)
    items = [Item(f"picture {chr(ord('a') + n)}", SIDE, SIDE, labels, picture.copy) for n in range(AUDITED_PHOTOS)]
    yield _audit(model, Dataset("sample", "all", model.class_names, items), rounds)
    yield _audit(load("digits-eq"), replace(digits, items=digits.items[:AUDITED_DIGIT_SCENES]), rounds)


def _audit(model: Model, dataset: Dataset, rounds: int) -> Comparison:
    """The pictures have one size. So the passes of a tenth of them, before and after each audit, stand for all."""
    settings, count, resized = AuditSettings(), len(dataset.items), model.resize(dataset.items[0].read())
    canvases = [trial.canvas(resized) for trial in Plan.of(settings).passes]
    inputs, repeats = [_planes(canvas.render(canvas.whole)) for canvas in canvases], math.ceil(count / 10)

    def bare_passes() -> float:
        return seconds_of(lambda: [_bare_pass(model)(pixels) for pixels in inputs * repeats]) * count / repeats

    _bare_pass(model)(inputs[0])
    timings = []
    for _ in range(math.ceil(rounds / 5)):
        with tempfile.TemporaryDirectory() as out:
            before, whole = bare_passes(), seconds_of(partial(audit, [model], dataset, out, settings))
        timings.append((whole, (before + bare_passes()) / 2))
    return summarise(f"audit of {count} pictures of {resized.size[0]} px", "its forward passes", timings)


COMPARISONS = {"network": networks, "detect": pipelines, "saliency": saliency, "audit": audits, "train": training}
