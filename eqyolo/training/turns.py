"""The turns and mirrors that training may apply."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from eqyolo.errors import EqyoloError


@dataclass(frozen=True)
class Turns:
    """A distribution of turns, each with random flips along x and y if `mirrors`."""

    quarters: bool  # a random number of quarter turns,
    within: float  # then up to this many degrees either way
    mirrors: bool

    @classmethod
    def parse(cls, text: str, mirrors: bool) -> "Turns":
        """Read `none`, `quarter`, `full`, or a number of degrees either way."""
        named = {"none": (False, 0.0), "quarter": (True, 0.0), "full": (False, 180.0)}
        if text in named:
            return cls(*named[text], mirrors)
        if text.replace(".", "", 1).isdecimal() and float(text) <= 180:
            return cls(False, float(text), mirrors)
        raise EqyoloError(f"Turns must be none, quarter, full, or a number of degrees up to 180, not '{text}'.")

    def square(self) -> "Turns":
        """Return those of these turns that keep an upright box upright."""
        return Turns(self.quarters or self.within == 180, 0.0, self.mirrors)

    def draw(self, random: np.random.Generator) -> Float[np.ndarray, "2 2"]:
        """Return the matrix of one random turn and flip, which acts on (x, y)."""
        degrees = 90 * random.integers(4) * self.quarters + random.uniform(-self.within, self.within)
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        flips = 1 - 2 * random.integers(2, size=2) * self.mirrors
        return np.array([[cos, sin], [-sin, cos]]) * flips
