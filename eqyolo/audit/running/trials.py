"""What an audit does to each picture: the turns, the two controls, and test-time rotation."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from eqyolo.audit.settings import AuditSettings
from eqyolo.inference.affine import Size, inverse, translation, turned_size, turning
from eqyolo.inference.canvas import Canvas, Resized, warp
from eqyolo.inference.merging import TEST_TIME_TURNS
from eqyolo.models.architecture import LATTICE

SHIFTS = ((5, 3), (-12, 14))  # whole pixels, so that nothing is resampled, and off the lattice of every stride
RESAMPLING_ANGLE = 45
RESAMPLING_BLOCK = 1024
RESAMPLING_RIM = 4  # cubic interpolation reaches two pixels each time
REMEDY_STEP = 15  # 45° is a multiple of it, so remedies never need more than 24 passes


@dataclass(frozen=True)
class Trial:
    """One way of showing a picture to a model.

    Attributes:
        angle: Degrees anticlockwise.
        shift: Moves it under the model's grids, in pixels.
        resampled: Whether it is first turned and turned back.
        turns: Of test-time rotation.
    """

    angle: float = 0.0
    shift: tuple[int, int] = (0, 0)
    resampled: bool = False
    turns: int = 1

    @classmethod
    def at(cls, angle: float) -> "Trial":
        """Return the plain turn by an angle, rounded so that equal angles compare equal."""
        return cls(round(float(angle), 6) % 360)

    @property
    def oblique(self) -> bool:
        """Whether its angle is no quarter turn."""
        return self.angle % 90 != 0

    @cached_property
    def passes(self) -> tuple["Trial", ...]:
        """The trials of one pass each that this one is made of."""
        if self.turns == 1:
            return (self,)
        return tuple(Trial.at(self.angle + 360 * turn / self.turns) for turn in range(self.turns))

    @property
    def condition(self) -> str:
        """Its name in the JSON and the CSV."""
        if any(self.shift):
            return "shift {} {}".format(*self.shift)
        if self.turns > 1:
            return f"{self.turns} turns"
        return "resampling" if self.resampled else "turn"

    def canvas(self, resized: Resized) -> Canvas:
        """Return what the model is shown of a resized picture."""
        source = turned_and_back(resized) if self.resampled else resized
        return Canvas(source, self.angle, self.shift, margin=LATTICE * any(self.shift))

    def canvas_size(self, resized: Resized) -> Size:
        """Return the size of `canvas`, without resampling anything."""
        return replace(self, resampled=False).canvas(resized).size


UPRIGHT = Trial()
RESAMPLED = Trial(resampled=True)
SHIFTED = tuple(Trial(shift=shift) for shift in SHIFTS)


@dataclass(frozen=True)
class Plan:
    """All trials of an audit.

    Attributes:
        turned: The plain turns, from 0° on.
        remedies: Those with test-time rotation.
    """

    turned: tuple[Trial, ...]
    remedies: tuple[Trial, ...]

    @classmethod
    def of(cls, settings: AuditSettings) -> "Plan":
        """Return the trials that these settings ask for."""
        turned = tuple(Trial.at(index * settings.step) for index in range(math.ceil(360 / settings.step - 1e-3)))
        remedies = tuple(
            replace(trial, turns=turns)
            for turns, trial in product(TEST_TIME_TURNS[1:], turned)
            if settings.remedies and trial.angle % REMEDY_STEP == 0
        )
        return cls(turned, remedies)

    @cached_property
    def trials(self) -> tuple[Trial, ...]:
        """Everything that is scored, in the order of a record's rows: the turns come first, from upright on."""
        return (*self.turned, *SHIFTED, RESAMPLED, *self.remedies)

    @cached_property
    def passes(self) -> tuple[Trial, ...]:
        """Everything that the network is run on, each once."""
        return tuple(dict.fromkeys(single for trial in self.trials for single in trial.passes))


def turned_and_back(resized: Resized) -> Resized:
    """Return the picture where it was, with the blur of two turns. Blocks keep a large picture's turned copy small."""
    width, height = resized.size
    pixels = np.empty_like(resized.pixels)
    fill = resized.fill * np.iinfo(pixels.dtype).max // 255
    for top, left in product(range(0, height, RESAMPLING_BLOCK), range(0, width, RESAMPLING_BLOCK)):
        block = pixels[top : top + RESAMPLING_BLOCK, left : left + RESAMPLING_BLOCK]
        size = block.shape[1], block.shape[0]
        rimmed = size[0] + 2 * RESAMPLING_RIM, size[1] + 2 * RESAMPLING_RIM
        there = turning(rimmed, RESAMPLING_ANGLE) @ translation(RESAMPLING_RIM - left, RESAMPLING_RIM - top)
        turned = warp(resized.pixels, there, turned_size(rimmed, RESAMPLING_ANGLE), fill)
        block[:] = warp(turned, translation(-left, -top) @ inverse(there), size, fill)
    return replace(resized, pixels=pixels)
