"""The settings of a training run. Imports no torch."""

from dataclasses import dataclass
from numbers import Real
from typing import get_args

from eqyolo.errors import EqyoloError
from eqyolo.models.architecture import BoxReadout, ClassPooling, Kind, NetworkSize

RATE = 1e-2
FINE_TUNING_RATE = 3e-3
CHOICES = {"arch": Kind, "size": NetworkSize, "class_pooling": ClassPooling, "box_readout": BoxReadout}
PLAIN_TYPES: dict[type, tuple[str, ...]] = {
    str: ("init", "turns"),
    int: ("steps", "batch", "crop", "seed"),
    float: ("scale", "rate", "fraction"),
    bool: ("band_limited", "mirrors", "oriented", "clutter", "invert"),
}


@dataclass(frozen=True)
class Recipe:
    """The network to train, and how. What is None is chosen from the data.

    Attributes:
        arch: `eq`, `yolo`, or `smooth` for YOLOv8 with Eq-YOLO's blur. With `init`, that model fixes it.
        size: `lean`, or one of YOLOv8's scales `n` to `x`. By default `n`.
        class_pooling: How Eq-YOLO's class head leaves the orientations.
        box_readout: How Eq-YOLO's box head does.
        band_limited: A smoother Eq-YOLO, for data whose objects all lie one way.
        init: A model to fine-tune.
        steps: How many batches to learn from.
        batch: Crops in a batch, over all processes.
        crop: A crop's side in pixels.
        scale: What the first data set's pictures are resized by.
        turns: `none`, `quarter`, `full`, or a number of degrees either way.
        mirrors: Whether crops are mirrored at random.
        rate: The learning rate.
        fraction: The share of the labelled objects to learn from.
        seed: Fixes the starting weights and every crop.
        oriented: Whether to learn rotated boxes. By default, if most of a data set's labels have corners or polygons.
        clutter: Whether to show made-up text, paper, textures and wrong scales as what is not an object.
        invert: Whether crops are also shown with black and white swapped. By default, those of a thermal camera.
    """

    arch: Kind | None = None
    size: NetworkSize | None = None
    class_pooling: ClassPooling = "soft"
    box_readout: BoxReadout = "one-field"
    band_limited: bool = False
    init: str | None = None
    steps: int = 2000
    batch: int = 12
    crop: int | None = None
    scale: float | None = None
    turns: str | None = None
    mirrors: bool | None = None
    rate: float | None = None
    fraction: float = 1.0
    seed: int = 0
    oriented: bool | None = None
    clutter: bool | None = None
    invert: bool | None = None

    def __post_init__(self) -> None:
        self._make_plain()
        if not (self.arch or self.init):
            raise EqyoloError("Choose the network with --arch yolo or --arch eq, or a model to fine-tune with --init.")
        usual_head = (self.class_pooling, self.box_readout) == (Recipe.class_pooling, Recipe.box_readout)
        rules = {
            "--band-limited is for --arch eq.": not self.band_limited or self.arch != "yolo",
            "--class-pooling and --box-readout are for --arch eq.": usual_head or self.arch in ("eq", None),
            "--steps must be at least 1.": self.steps >= 1,
            "--batch must lie between 2 and 1024.": 2 <= self.batch <= 1024,
            "--crop must be a multiple of 32, from 64 to 2048.": self.crop is None or self.crop in range(64, 2049, 32),
            "--scale must lie above 0, up to 16.": self.scale is None or 0 < self.scale <= 16,
            "--rate must lie between 0 and 1.": self.rate is None or 0 < self.rate < 1,
            "--fraction must lie above 0, up to 1.": 0 < self.fraction <= 1,
            "--seed must lie between 0 and 2³² − 1.": 0 <= self.seed < 2**32,
        }
        for message, holds in rules.items():
            if not holds:
                raise EqyoloError(message)

    def _make_plain(self) -> None:
        """A checkpoint stores the recipe as JSON, so paths and NumPy's numbers become Python's own."""
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (*get_args(choices), getattr(Recipe, name)):
                raise EqyoloError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}.")
        for plain, names in PLAIN_TYPES.items():
            for name in names:
                if (value := getattr(self, name)) is None and getattr(Recipe, name) is None:
                    continue
                number = isinstance(value, Real)
                if not {str: True, float: number, int: number and value % 1 == 0, bool: value in (0, 1)}[plain]:
                    raise EqyoloError(f"{name} must be of type {plain.__name__}, not {value!r}.")
                object.__setattr__(self, name, plain(value))

    @property
    def peak_rate(self) -> float:
        """The learning rate between warm-up and decay."""
        return self.rate or (FINE_TUNING_RATE if self.init else RATE)
