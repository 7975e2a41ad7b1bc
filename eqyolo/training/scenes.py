"""One training picture with what is to be learnt from it, and a batch of them as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from eqyolo.data.dataset import Picture
from eqyolo.data.labels import Labels
from eqyolo.training.assignment import Targets

NO_LABELS = Labels.of_boxes([], [])


@dataclass(frozen=True, eq=False)
class Scene:
    """A square training picture, with its labels in its own pixels."""

    picture: Picture
    labels: Labels = NO_LABELS
    rectangles: Float[np.ndarray, "object 5"] | None = None  # 0 where there is none; a bound where `estimated`
    estimated: Bool[np.ndarray, " object"] | None = None  # upright labels after an oblique turn
    labelled: Bool[np.ndarray, " class"] | None = None  # the classes that its data set labels; by default, all


class Scenes(Protocol):
    """An endless supply of square scenes, with a side of `size`."""

    def draw(self, step: int, size: int, random: np.random.Generator) -> Scene:
        """Return a scene that depends on nothing but the arguments."""

    def draw_at(self, zoom: float, step: int, size: int, random: np.random.Generator) -> Picture:
        """Return a picture whose objects are `zoom` times their usual size."""


def collate(scenes: Sequence[Scene], class_count: int) -> tuple[Float[Tensor, "batch 3 size size"], Targets]:
    """Return the pictures as RGB in 0–1, and their objects padded to one length."""
    most = max(1, *(len(scene.labels) for scene in scenes))
    most_crowds = max(int(scene.labels.crowd.sum()) for scene in scenes)
    boxes, ignored = (np.zeros((len(scenes), count, 4), np.float32) for count in (most, most_crowds))
    classes, rectangles = np.full((len(scenes), most), -1), np.zeros((len(scenes), most, 5), np.float32)
    estimated, labelled = np.zeros(classes.shape, bool), np.ones((len(scenes), class_count), bool)
    for row, scene in enumerate(scenes):
        labels = scene.labels
        boxes[row, : len(labels)] = labels.boxes
        classes[row, : len(labels)] = np.where(labels.crowd, -1, labels.classes)
        ignored[row, : labels.crowd.sum()] = labels.boxes[labels.crowd]
        if scene.rectangles is not None:
            rectangles[row, : len(labels)] = scene.rectangles
        if scene.estimated is not None:
            estimated[row, : len(labels)] = scene.estimated
        if scene.labelled is not None:
            labelled[row] = scene.labelled
    pictures = torch.from_numpy(np.stack([scene.picture for scene in scenes])).permute(0, 3, 1, 2) / 255
    arrays = boxes, classes, rectangles, estimated, ignored, labelled
    return pictures, Targets(*map(torch.from_numpy, arrays))
