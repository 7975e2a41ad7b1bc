"""A loaded model: the library's front door."""

import copy
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from eqyolo.data.classes import listing
from eqyolo.data.dataset import Picture
from eqyolo.data.pictures import read_picture
from eqyolo.errors import EqyoloError
from eqyolo.inference.canvas import Canvas, Resized, Window
from eqyolo.inference.detections import DEFAULT_CONF, Cell, Detections, check_thresholds
from eqyolo.inference.merging import check_turns, merge_tiles, merge_turns
from eqyolo.inference.observation import Observation, check_cell
from eqyolo.inference.runtime import Answers, OnnxRuntime, TorchRuntime, torch_device
from eqyolo.inference.tiles import Tile, tile_at, tiles_of
from eqyolo.models.architecture import KIND_TITLES
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.detector import Detector
from eqyolo.models.freeze import freeze
from eqyolo.models.shipped import SHIPPED
from eqyolo.models.sources import load_checkpoint

MAX_WHOLE_LETTERBOX = 2560  # a larger input than this runs in tiles, to bound the memory

PictureSource = str | Path | Picture


def as_picture(source: PictureSource) -> Picture:
    if isinstance(source, str | Path):
        return read_picture(source)
    picture = np.asarray(source)
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3 or not picture.size:
        given = f"{picture.dtype} of shape {picture.shape}"
        raise EqyoloError(f"A picture must be a path or a height×width×3 array of uint8 RGB, not {given}.")
    return np.ascontiguousarray(picture)


class Model:
    """Safe to use from several threads at once."""

    def __init__(self, source: str, checkpoint: Checkpoint, device: str = "cpu") -> None:
        self.source = source  # as the user typed it
        self.name = Path(source).name
        self.checkpoint = checkpoint
        self.architecture = checkpoint.detector.architecture
        self.class_names = checkpoint.class_names
        self.conventions = checkpoint.conventions
        self.device = torch_device(device)
        self.hook_lock = threading.Lock()  # held while `frozen` runs, since a hook sees every thread's pass
        self.parameter_count = sum(parameter.numel() for parameter in checkpoint.detector.parameters())

    def __repr__(self) -> str:
        return f"Model({self.name!r}: {self.title}, {self.parameter_count:,} parameters, classes {self.class_names})"

    @property
    def title(self) -> str:
        return KIND_TITLES[self.architecture.kind]

    @property
    def purpose(self) -> str:
        """What the model was trained to find, for when it finds nothing."""
        size = self.checkpoint.object_size
        sized = f", about {size:.0f} px long once scaled" if size else ""
        return f"{self.name} was trained to find {SHIPPED.get(self.name) or listing(self.class_names)}{sized}."

    @cached_property
    def frozen(self) -> Detector:
        """The network as plain convolutions, on the CPU."""
        return freeze(self.checkpoint.detector)

    @cached_property
    def runtime(self) -> Callable[[np.ndarray], Answers]:
        if self.device.type == "cpu":
            return OnnxRuntime(self.frozen)
        return TorchRuntime(freeze(self.checkpoint.detector), self.device)

    def with_threads(self, threads: int) -> "Model":
        """Return the same model on a CPU runtime that takes this many threads for a pass."""
        twin = copy.copy(self)
        twin.runtime = OnnxRuntime(self.frozen, threads)
        return twin

    def default_scale(self, width: int, height: int) -> float:
        """The scale that the model was trained at; for an Ultralytics model, its letterbox's."""
        if self.conventions.letterbox:
            return min(self.conventions.letterbox[0] / height, self.conventions.letterbox[1] / width)
        return self.conventions.scale

    def resize(self, picture: PictureSource, scale: float | None = None) -> Resized:
        pixels = as_picture(picture)
        scale = self.default_scale(pixels.shape[1], pixels.shape[0]) if scale is None else scale
        return Resized.of(pixels, scale, self.conventions.fill, letterboxed=self.conventions.letterbox is not None)

    def look(self, canvas: Canvas, window: Window) -> Observation:
        """Run the network once."""
        return self._look_at([canvas], window)[0]

    def _look_at(self, canvases: Sequence[Canvas], window: Window) -> list[Observation]:
        """Run the network on one window of each canvas, in one batch."""
        runtime, pixels = self.runtime, np.empty((len(canvases), *window.size[::-1], 3), np.float32)
        for canvas, place in zip(canvases, pixels, strict=True):
            canvas.render(window, out=place)
        started = time.perf_counter()
        answers = runtime(pixels)
        seconds = (time.perf_counter() - started) / len(canvases)
        return [
            Observation(canvas, window, distances, scores, self.class_names, self.conventions, seconds)
            for canvas, distances, scores in zip(canvases, *answers, strict=True)
        ]

    def observe(
        self, picture: PictureSource, angle: float = 0.0, scale: float | None = None, cell: Cell | None = None
    ) -> Observation:
        """Return every cell's answer. On a picture large enough for tiles: those of the tile that holds `cell`."""
        canvas = Canvas(self.resize(picture, scale), angle)
        point = np.array(canvas.size) / 2
        if cell is not None:
            check_cell(cell, canvas.size)
            point = np.array(cell.centre)
        return self.look(canvas, canvas.whole if self._takes_whole(canvas) else tile_at(canvas.size, *point).window)

    def _takes_whole(self, canvas: Canvas) -> bool:
        """Ultralytics' `predict` knows no tiles, so its models get none within their own input size."""
        return max(canvas.size) <= min(max(self.conventions.letterbox or (0,)), MAX_WHOLE_LETTERBOX)

    def candidates(self, canvases: Sequence[Canvas], conf: float) -> Iterator[list[Detections]]:
        """Yield, tile by tile, what scores above `conf` before suppression on each of these canvases of one size."""
        first = canvases[0]
        tiles = [Tile(first.whole, first.whole)] if self._takes_whole(first) else tiles_of(first.size)
        for tile in tiles:
            if len(tiles) == 1 or any(canvas.shows_picture(tile.window) for canvas in canvases):
                yield [tile.own(seen.candidates(conf)) for seen in self._look_at(canvases, tile.window)]

    def detect(
        self,
        picture: PictureSource,
        angle: float = 0.0,
        scale: float | None = None,
        conf: float = DEFAULT_CONF,
        iou: float | None = None,
        turns: int = 1,
    ) -> Detections:
        """Return the objects in the picture turned anticlockwise by `angle`, in that turned picture's pixels.

        `scale` resizes what the network sees. With `turns` of 4 or 8, that many evenly turned copies are merged.
        """
        return self.detect_canvas(Canvas(self.resize(picture, scale), angle), conf, iou, turns)

    def detect_canvas(
        self, canvas: Canvas, conf: float = DEFAULT_CONF, iou: float | None = None, turns: int = 1
    ) -> Detections:
        iou = self.conventions.iou if iou is None else iou
        check_thresholds(conf, iou)
        check_turns(turns)
        if turns == 1:
            return merge_tiles([found.suppressed(iou) for (found,) in self.candidates([canvas], conf)], iou)
        return merge_turns(lambda other, floor: self.detect_canvas(other, floor, iou), canvas, turns, conf, iou)


def load(source: str | Path, device: str = "cpu") -> Model:
    """Load a shipped model by name, a checkpoint by path, or `hf://owner/repo/file`."""
    return Model(str(source), load_checkpoint(source), device)
