"""The colours that the page and the saved figures share. Every map is perceptually uniform."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import UInt8

from eqyolo.figures.sheet import Legend

POSITIVE, SIGNED, CYCLIC, ERROR = "inferno", "berlin", "hue", "viridis"
COLOUR_MAPS = (POSITIVE, SIGNED, CYCLIC, ERROR)
SERIES_COLOURS = ("#e8710a", "#2f7ff0", "#14a37f", "#b45ad6", "#d6455d", "#8a8f98")
FATE_COLOURS = {"kept": "#2ee6a8", "relabelled": "#ffb52e", "gained": "#cf9bff", "lost": "#ff5468"}
CLASS_COLOURS = (
    "#2ee6a8",
    "#ffc53d",
    "#5cb8ff",
    "#ff7ab6",
    "#b9f25a",
    "#c9a2ff",
    "#ff9552",
    "#6ff0f0",
    "#f2f2f2",
    "#ff6b6b",
)


@cache
def colour_table(name: str) -> UInt8[np.ndarray, "256 3"]:
    if name == CYCLIC:  # a circle of equal lightness in CIELAB, which leaves brightness free to show strength
        import cv2

        hues = np.linspace(0, 2 * np.pi, 256, endpoint=False)
        lab = np.stack([np.full(256, 72), 42 * np.cos(hues), 42 * np.sin(hues)], axis=-1).astype(np.float32)
        return (cv2.cvtColor(lab[None], cv2.COLOR_Lab2RGB)[0] * 255).astype(np.uint8)
    from matplotlib import colormaps

    return colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3]


@dataclass(frozen=True)
class Scale:
    colour_map: str
    low: float
    high: float
    root: bool = False  # colour by the square root of the size, so that a peak does not drown the rest

    @classmethod
    def shared_by(cls, *maps: np.ndarray, signed: bool, root: bool = True) -> "Scale":
        """Return the one scale that holds all the maps: symmetric about 0, or from 0 up."""
        high = max(float((np.abs(values) if signed else values).max(initial=0)) for values in maps)
        return cls(SIGNED, -high, high, root) if signed else cls(POSITIVE, 0, high, root)

    def colours(self, values: np.ndarray) -> UInt8[np.ndarray, "*any 3"]:
        if self.root:
            values = np.sign(values) * np.sqrt(np.abs(values) * self.high)
        span = self.high - self.low
        shares = (values - self.low) / span if span else np.full_like(values, 0.5 * (self.colour_map == SIGNED))
        return colour_table(self.colour_map)[(np.clip(shares, 0, 1) * 255 + 0.5).astype(np.uint8)]

    def hex(self, value: float) -> str:
        return "#" + self.colours(np.array(value)).tobytes().hex()

    def legend(self, label: str) -> Legend:
        return Legend(self.colour_map, f"{self.low:.2g}", f"{self.high:.2g}", label + ", root scale" * self.root)


def ink_on(colour: str) -> str:
    """Return black or white, whichever reads better on a `#rrggbb` colour."""
    return "#000000" if np.dot(list(bytes.fromhex(colour[1:])), (0.299, 0.587, 0.114)) > 140 else "#ffffff"
