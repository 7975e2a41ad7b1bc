"""The colours that the page and the saved figures share. Every colour map is perceptually uniform."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float, UInt8

from eqyolo.luma import LUMA

POSITIVE, SIGNED, CYCLIC, ERROR = "inferno", "berlin", "hue", "viridis"
# Tints lie over a picture. A value sets their opacity, so the picture shows as it is wherever the value is 0.
SIGNED_TINT, POSITIVE_TINT = "signed tint", "positive tint"
COLOUR_MAPS = (POSITIVE, SIGNED, CYCLIC, ERROR, SIGNED_TINT, POSITIVE_TINT)
TINT_BELOW_ZERO, TINT_ABOVE_ZERO = (0, 150, 255), (255, 50, 30)
MAX_TINT_OPACITY = 0.7
CLEAR_BELOW = 0.1  # on the root scale, so 1% of the peak: fainter values would only veil the picture
TINT_CHROMA = 0.75
LOST_CONTRAST = 0.35  # under a full tint, which leaves black and white room for colour

SERIES_COLOURS = ("#e8710a", "#2f7ff0", "#14a37f", "#b45ad6", "#d6455d", "#8a8f98")
NEUTRAL = SERIES_COLOURS[-1]
CHANGE_COLOURS = {"kept": "#2ee6a8", "relabelled": "#ffb52e", "gained": "#cf9bff", "lost": "#ff5468"}
CLASS_COLOURS = (
    "#2ee6a8", "#ffc53d", "#5cb8ff", "#ff7ab6", "#b9f25a", "#c9a2ff", "#ff9552", "#6ff0f0", "#f2f2f2", "#ff6b6b",
)  # fmt: skip


def ink_on(colour: str) -> str:
    """Return black or white, whichever reads better on a `#rrggbb` colour."""
    return "#000000" if np.dot(list(bytes.fromhex(colour[1:])), LUMA) > 140 else "#ffffff"


def tint_over(rgba: UInt8[np.ndarray, "*any 4"], grey: np.ndarray | float) -> UInt8[np.ndarray, "*any 3"]:
    """Return a grey picture, from 0 to 255, coloured by a tint.

    The tint gives its chroma but not its luma, so the picture keeps most of its contrast.
    """
    strength, colour = rgba[..., 3:] / np.float32(255 * MAX_TINT_OPACITY), rgba[..., :3].astype(np.float32)
    luma = (colour * LUMA).sum(axis=-1, keepdims=True)
    change = TINT_CHROMA * (colour - luma) + LOST_CONTRAST * (128 - grey)
    return (grey + strength * change).clip(0, 255).round().astype(np.uint8)


@cache
def _rgba_table(name: str) -> UInt8[np.ndarray, "256 4"]:
    if name in (SIGNED_TINT, POSITIVE_TINT):
        values = np.linspace(-1 if name == SIGNED_TINT else 0, 1, 256)[:, None]
        strength = np.interp(np.abs(values), (CLEAR_BELOW, 1), (0, 1))
        colours = np.where(values < 0, TINT_BELOW_ZERO, TINT_ABOVE_ZERO)
        return np.hstack([colours, 255 * MAX_TINT_OPACITY * strength]).astype(np.uint8)
    if name == CYCLIC:  # a circle of equal lightness in CIELAB, which leaves brightness free to show strength
        import cv2

        hues = np.linspace(0, 2 * np.pi, 256, endpoint=False)
        lab = np.stack([np.full(256, 72), 42 * np.cos(hues), 42 * np.sin(hues)], axis=-1).astype(np.float32)
        return cv2.cvtColor((cv2.cvtColor(lab[None], cv2.COLOR_Lab2RGB) * 255).astype(np.uint8), cv2.COLOR_RGB2RGBA)[0]
    from matplotlib import colormaps

    return colormaps[name](np.linspace(0, 1, 256), bytes=True)


@cache
def colour_table(name: str) -> UInt8[np.ndarray, "256 3"]:
    """Return the colours of one of `COLOUR_MAPS`, from low to high. A tint is shown over mid grey."""
    return (
        tint_over(_rgba_table(name), 128) if name in (SIGNED_TINT, POSITIVE_TINT) else _rgba_table(name)[:, :3].copy()
    )


@dataclass(frozen=True)
class ColourScale:
    """Maps values to colours.

    Attributes:
        colour_map: One of `COLOUR_MAPS`.
        low: The value of its first colour.
        high: The value of its last colour.
        root: Colour by the square root of a value's size, so that one peak does not drown the rest.
    """

    colour_map: str
    low: float
    high: float
    root: bool = False

    @classmethod
    def tint(cls, *maps: np.ndarray, signed: bool) -> "ColourScale":
        """Return the one tint that holds all the maps: symmetric about 0 if `signed`, else from 0 up."""
        high = max(float((np.abs(values) if signed else values).max(initial=0)) for values in maps)
        return cls(SIGNED_TINT, -high, high, root=True) if signed else cls(POSITIVE_TINT, 0, high, root=True)

    @classmethod
    def symmetric(cls, reach: float) -> "ColourScale":
        """Return an opaque scale from `-reach` to `reach`."""
        return cls(SIGNED, -reach, reach)

    def _indices(self, values: np.ndarray) -> UInt8[np.ndarray, "*any"]:
        if self.root:
            values = np.sign(values) * np.sqrt(np.abs(values) * self.high)
        span, zero = self.high - self.low, 0.5 * (self.colour_map in (SIGNED, SIGNED_TINT))
        shares = (values - self.low) / span if span else np.full_like(values, zero)
        return (np.clip(shares, 0, 1) * 255 + 0.5).astype(np.uint8)

    def rgba(self, values: Float[np.ndarray, "*any"]) -> UInt8[np.ndarray, "*any 4"]:
        """Return each value's colour and opacity."""
        return _rgba_table(self.colour_map)[self._indices(values)]

    def colours(self, values: Float[np.ndarray, "*any"]) -> UInt8[np.ndarray, "*any 3"]:
        """Return each value's colour, as the legend shows it."""
        return colour_table(self.colour_map)[self._indices(values)]

    def hex(self, value: float) -> str:
        """Return one value's colour as `#rrggbb`."""
        return "#" + self.colours(np.array(value)).tobytes().hex()
