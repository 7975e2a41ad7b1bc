"""A loaded model: all that is common to every kind of detector."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from jaxtyping import Float

from eqyolo.data.classes import listing
from eqyolo.data.pictures import PictureSource, as_picture
from eqyolo.errors import EqyoloError
from eqyolo.geometry.rotated import boxes_to_corners, corners_to_boxes
from eqyolo.inference.adapters.functions import FunctionPredictor
from eqyolo.inference.adapters.networks import NetworkPredictor
from eqyolo.inference.affine import transform, translation
from eqyolo.inference.canvas import Canvas, Resized, Window
from eqyolo.inference.detections import DEFAULT_CONF, Cell, Detections, check_thresholds
from eqyolo.inference.merging import Merge, check_turns, merge_tiles, merge_turns
from eqyolo.inference.observation import PROBIOU_NOTE, Observation, check_cell, suppress
from eqyolo.inference.predictor import BoxPredictor, CellPredictor, Predictor
from eqyolo.inference.tiles import Tile, Tiling
from eqyolo.models.checkpoint import Checkpoint
from eqyolo.models.network import Network
from eqyolo.models.shipped import SHIPPED

MAX_WHOLE_LETTERBOX = 2560  # a larger input than this runs in tiles, to bound the memory
MAX_WHOLE_FUNCTION = 12_000  # likewise: a 48-megapixel photo at 45° is within it
CPU = torch.device("cpu")


class Model:
    """Any detector, as `eqyolo.load` and `eqyolo.wrap` give it. Several threads may use it at once.

    Attributes:
        source: As the user typed it.
        name: Its file's name, or what `wrap` was told.
        path: Its file, if it has one.
        format: "eqyolo", "ultralytics", "onnx" or "function".
        title: Its kind of network, such as "Eq-YOLO" or "YOLO11n-obb".
        class_names: What it can find.
        conventions: Its fill, its scale or letterbox, and its default NMS threshold, which is 1 if it needs no NMS.
        strides: Its grids. Empty if it shows no cells.
        lattice: A canvas's sides are multiples of this.
        task: Ultralytics' "detect", "obb", "segment" or "pose", for one of their models.
        parameter_count: None where that is not known.
        object_size: The median length of its training objects in its own pixels, where that is known.
        notes: What a reader of its scores should know.
        device: Where its passes run.
        predictor: The adapter that runs a pass.
    """

    def __init__(
        self,
        source: str,
        predictor: Predictor,
        path: Path | None = None,
        device: torch.device = CPU,
        name: str | None = None,
    ) -> None:
        self.source, self.name, self.path, self.device = source, name or Path(source).name, path, device
        self.predictor, about = predictor, predictor.description
        self.format, self.title, self.task = about.format, about.title, about.task
        self.notes = about.notes + (PROBIOU_NOTE,) * (about.task == "obb" and about.conventions.iou < 1)
        self.class_names, self.conventions = about.class_names, about.conventions
        self.strides, self.lattice = about.strides, about.lattice
        self.parameter_count, self.object_size = about.parameter_count, about.object_size

    def __repr__(self) -> str:
        size = f", {self.parameter_count:,} parameters" if self.parameter_count else ""
        return f"Model({self.name!r}: {self.title}{size}, classes {listing(self.class_names)})"

    @property
    def fingerprint(self) -> str:
        """A hash of its contents, which a reload or a rename keeps. A function that no file names has a random one."""
        return self.predictor.fingerprint

    @property
    def oriented(self) -> bool:
        """Whether it was trained to give rotated boxes."""
        return self.predictor.oriented

    @property
    def knows_its_boxes(self) -> bool:
        """Whether `oriented` is certain. A function shows its kind of box only by returning one."""
        return not isinstance(self.predictor, FunctionPredictor) or self.predictor.gives_corners is not None

    @property
    def suppressed(self) -> bool:
        """Whether its boxes come final, because it needs no NMS or runs its own."""
        return self.conventions.iou >= 1

    @property
    def network(self) -> Network | None:
        """Its layers, where they can be looked into."""
        return self.predictor.network if isinstance(self.predictor, NetworkPredictor) else None

    @property
    def checkpoint(self) -> Checkpoint | None:
        """Its trainable form, which only our networks and plain YOLOv8 have."""
        return self.predictor.checkpoint if isinstance(self.predictor, NetworkPredictor) else None

    @property
    def has_orientations(self) -> bool:
        """Whether it is an Eq-YOLO whose layers can be looked into."""
        ours = self.checkpoint if self.format == "eqyolo" else None
        return ours is not None and ours.detector.architecture.has_orientations

    @property
    def has_octagons(self) -> bool:
        """Whether it is an upright Eq-YOLO, to whose eight distances a rotated box can be fitted."""
        ours = self.checkpoint if self.format == "eqyolo" else None
        return ours is not None and ours.detector.architecture.has_octagons

    @property
    def why_no_cells(self) -> str | None:
        """One line for the user if it shows no cells."""
        if self.format == "function":
            return f"{self.name} is a function that returns only boxes, so it has no cells to show."
        return (
            None if self.strides else f"{self.name} was exported to give only final boxes, so it has no cells to show."
        )

    @property
    def why_no_layers(self) -> str | None:
        """One line for the user if its layers cannot be looked into."""
        if self.format == "function":
            return f"{self.name} is a function that returns only boxes, so it has no layers to look into."
        if self.format == "onnx":
            return f"{self.name} is an ONNX file, which has no layers to look into. The checkpoint behind it has."
        return None

    @property
    def purpose(self) -> str:
        """What the model was trained to find, for when it finds nothing."""
        sized = f", about {self.object_size:.0f} px long once scaled" if self.object_size else ""
        return f"{self.name} was trained to find {SHIPPED.get(self.source) or listing(self.class_names)}{sized}."

    def with_threads(self, threads: int) -> "Model":
        """Put the model on a CPU runtime of its own, as for running two models at once.

        Args:
            threads: How many a pass takes.

        Returns:
            A copy. This model is left as it is.
        """
        twin = copy.copy(self)
        twin.predictor, twin.device = self.predictor.with_threads(threads), CPU
        return twin

    def default_scale(self, width: int, height: int) -> float:
        """Give the scale that a picture is run at, unless a call says otherwise.

        Args:
            width: The picture's, in pixels.
            height: Likewise.

        Returns:
            The scale of the model's training or, for an Ultralytics model, that which fits this size into its
            letterbox.
        """
        return self.conventions.scale_for(width, height)

    def resize(self, picture: PictureSource, scale: float | None = None) -> Resized:
        """Resize a picture once, for any number of angles.

        Args:
            picture: As for `detect`.
            scale: What it is resized by. By default, `default_scale`.

        Returns:
            The picture with the model's fill and lattice, ready for `Canvas(resized, angle)`.
        """
        pixels = as_picture(picture)
        scale = self.default_scale(pixels.shape[1], pixels.shape[0]) if scale is None else scale
        resized = Resized.of(pixels, scale, self.conventions.fill, letterboxed=self.conventions.letterbox is not None)
        return replace(resized, lattice=self.lattice, min_size=self.predictor.description.input_size or (0, 0))

    def tiles(self, canvas: Canvas) -> list[Tile]:
        """Cut a canvas into the parts that take one pass each.

        Args:
            canvas: The picture at an angle.

        Returns:
            The tiles, row by row. Only a large canvas has more than one.
        """
        tiling = self._tiling(canvas)
        return [Tile(canvas.whole, canvas.whole)] if tiling is None else tiling.tiles()

    def tile_at(self, canvas: Canvas, x: float, y: float) -> Tile:
        """Find the tile that answers for a point.

        Args:
            canvas: The picture at an angle.
            x: In the canvas's pixels.
            y: Likewise.

        Returns:
            The tile whose core holds the point, or lies nearest to it.
        """
        tiling = self._tiling(canvas)
        return Tile(canvas.whole, canvas.whole) if tiling is None else tiling.tile_at(x, y)

    def _tiling(self, canvas: Canvas) -> Tiling | None:
        """Ultralytics' `predict` and most functions know no tiles, and may find objects that fill the picture."""
        tile_size, letterbox = self.predictor.description.tile_size, self.conventions.letterbox
        if self.format == "function":
            whole = max(canvas.size) <= (tile_size or MAX_WHOLE_FUNCTION)
        else:
            whole = max(canvas.resized.size) <= min(max(letterbox or (0,)), MAX_WHOLE_LETTERBOX)
        return None if whole and not Tiling.is_sparse(canvas) else Tiling(canvas, tile_size)

    def look(
        self, canvas: Canvas, window: Window, pixels: Float[np.ndarray, "height width 3"] | None = None
    ) -> Observation:
        """Run the network once.

        Args:
            canvas: The picture at an angle.
            window: The part of it to run on.
            pixels: What to show in its place: an edited copy of `canvas.render(window)`.

        Returns:
            Every cell's answer.
        """
        if pixels is None:
            return self.look_batch([canvas], window)[0]
        return self._observed([canvas], window, np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32))[0]

    def look_batch(self, canvases: Sequence[Canvas], window: Window) -> list[Observation]:
        """Run the network on several canvases in one batch.

        Args:
            canvases: Pictures at their angles.
            window: The part of each to run on.

        Returns:
            What `look` gives for each.
        """
        pixels = np.empty((len(canvases), 3, *window.size[::-1]), np.float32)
        for canvas, planes in zip(canvases, pixels, strict=True):
            canvas.render_planes(window, planes)
        return self._observed(canvases, window, pixels)

    def _observed(self, canvases: Sequence[Canvas], window: Window, pixels: np.ndarray) -> list[Observation]:
        if self.why_no_cells:
            raise EqyoloError(self.why_no_cells)
        predictor = cast(CellPredictor, self.predictor)
        run = predictor.runtime if isinstance(predictor, NetworkPredictor) else predictor.predict_cells
        started = time.perf_counter()
        distances, scores, rectangles = run(pixels)
        seconds = (time.perf_counter() - started) / len(canvases)
        rotated = [None] * len(canvases) if rectangles is None else rectangles
        return [
            Observation(canvas, window, distances[at], scores[at], rotated[at], predictor.description, seconds)
            for at, canvas in enumerate(canvases)
        ]

    def observe(
        self, picture: PictureSource, angle: float = 0.0, scale: float | None = None, cell: Cell | None = None
    ) -> Observation:
        """Return every cell's answer, from one pass.

        Args:
            picture: As for `detect`.
            angle: Degrees anticlockwise.
            scale: What the picture is resized by. By default, as in the model's training.
            cell: On a picture large enough for tiles, picks the tile. By default, the middle one.

        Returns:
            The cells' scores and boxes.
        """
        if self.why_no_cells:
            raise EqyoloError(self.why_no_cells)
        canvas = Canvas(self.resize(picture, scale), angle)
        if cell is not None:
            check_cell(cell, canvas.size, self.strides)
        x, y = (canvas.size[0] / 2, canvas.size[1] / 2) if cell is None else cell.centre
        return self.look(canvas, self.tile_at(canvas, x, y).window)

    def candidates(self, canvases: Sequence[Canvas], conf: float) -> Iterator[list[Detections]]:
        """Run canvases tile by tile, without NMS.

        Args:
            canvases: One, or several of one size.
            conf: The score that a box must pass.

        Yields:
            For one tile after another, its own boxes on each canvas, in the pixels of the turned picture.
        """
        tiling = self._tiling(canvases[0]) if len(canvases) > 1 else None
        for tile in self.tiles(canvases[0]) if tiling is None else tiling.every_tile():
            if self.strides:
                found = [seen.candidates(conf) for seen in self.look_batch(canvases, tile.window)]
            else:
                found = [self._boxes_in(canvas, tile.window, conf) for canvas in canvases]
            yield [tile.own(each, canvas) for each, canvas in zip(found, canvases, strict=True)]

    def _boxes_in(self, canvas: Canvas, window: Window, conf: float) -> Detections:
        found = cast(BoxPredictor, self.predictor).predict_boxes(canvas.render_bytes(window))
        found, from_window = found.take(found.scores > conf), translation(window.left, window.top)
        if canvas.angle % 90:  # the corners that an oblique turn adds hold nothing
            corners = boxes_to_corners(found.boxes) if found.corners is None else found.corners
            upright = corners_to_boxes(transform(canvas.to_picture @ from_window, corners))
            found = found.take(((upright[:, 2:] > 0) & (upright[:, :2] < canvas.resized.picture_size)).all(axis=1))
        to_turned = canvas.to_turned @ from_window
        boxes = transform(to_turned, found.boxes.reshape(-1, 2, 2)).reshape(-1, 4)
        turned = None if found.corners is None else transform(to_turned, found.corners)
        return replace(found, boxes=boxes, corners=turned, size=canvas.turned_size)

    def suppress(self, candidates: Detections, iou: float) -> Detections:
        """Run the NMS that this model is meant to be read with: by ProbIoU for Ultralytics' oriented models.

        Args:
            candidates: Those of one pass, strongest first.
            iou: The threshold. At 1, every box stays.

        Returns:
            The boxes that stay.
        """
        return suppress(candidates, self.predictor.description, iou)

    def detect(
        self,
        picture: PictureSource,
        angle: float = 0.0,
        scale: float | None = None,
        conf: float = DEFAULT_CONF,
        iou: float | None = None,
        turns: int = 1,
        merge: Merge = "mean",
    ) -> Detections:
        """Find the objects in a turned picture.

        Args:
            picture: A path, a file's bytes, a PIL image, or an array: RGB or grey, of any depth.
            angle: Degrees anticlockwise. The picture grows to keep its corners.
            scale: What the picture is resized by for the model. By default, as in its training.
            conf: The score that a detection must pass.
            iou: The NMS threshold. By default, the model's own.
            turns: Test-time rotation: 1, 4 or 8 evenly turned copies.
            merge: An object's score is the "mean" over the copies, or that of its best turn ("max").

        Returns:
            The objects, in the pixels of the turned picture, whatever the scale.
        """
        return self.detect_canvas(Canvas(self.resize(picture, scale), angle), conf, iou, turns, merge)

    def detect_canvas(
        self,
        canvas: Canvas,
        conf: float = DEFAULT_CONF,
        iou: float | None = None,
        turns: int = 1,
        merge: Merge = "mean",
    ) -> Detections:
        """Find the objects in a picture that is already resized.

        Args:
            canvas: The picture at an angle: `Canvas(model.resize(picture), angle)`.
            conf: The score that a detection must pass.
            iou: The NMS threshold. By default, the model's own.
            turns: Test-time rotation, as for `detect`.
            merge: Likewise.

        Returns:
            The objects, in the pixels of the turned picture.
        """
        iou = self.conventions.iou if iou is None else iou
        check_thresholds(conf, iou)
        check_turns(turns, merge)
        if turns == 1:
            return merge_tiles([self.suppress(found, iou) for (found,) in self.candidates([canvas], conf)], iou)
        return merge_turns(lambda other, floor: self.detect_canvas(other, floor, iou), canvas, turns, conf, iou, merge)
