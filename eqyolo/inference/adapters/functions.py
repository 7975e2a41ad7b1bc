"""The adapter for any function from a picture to its boxes."""

import secrets
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.errors import EqyoloError
from eqyolo.inference.detections import Detections
from eqyolo.inference.foreign import read_detections
from eqyolo.inference.predictor import Description

MAX_QUOTED = 300  # characters of a foreign exception's message
PROBE_SIDE = 256


class FunctionPredictor:
    """A `BoxPredictor` that calls the user's function, one call at a time, since few detectors allow more.

    Args:
        function: Takes uint8 RGB, and returns what `foreign.read_detections` reads.
        description: What its owner says of it.
        name: What to call it in an error.
    """

    def __init__(self, function: Callable[[Picture], Any], description: Description, name: str) -> None:
        self.function, self.description, self.name = function, description, name
        self.fingerprint = secrets.token_hex(32)  # its weights cannot be seen, so it equals no other model
        self.gives_corners: bool | None = None  # not known until it has returned a box
        self._probed = False
        self._calling = threading.RLock()

    @property
    def oriented(self) -> bool:
        """Whether it returns corners. If it has not run yet, it is shown a test picture to find out."""
        if self.gives_corners is None and not self._probed:
            self._probed, centre = True, (PROBE_SIDE // 2, PROBE_SIDE // 2)
            picture = np.zeros((PROBE_SIDE, PROBE_SIDE, 3), np.uint8)
            cv2.ellipse(picture, centre, (40, 16), 30, 0, 360, (255, 255, 255), cv2.FILLED)
            with suppress(EqyoloError):  # a real picture will bring the error back, where the user expects it
                self.predict_boxes(picture)
        return bool(self.gives_corners)

    def with_threads(self, threads: int) -> Self:
        """Return itself: a function's threads are its own affair."""
        return self

    def predict_boxes(self, picture: Picture) -> Detections:
        """Call the function, and check what it returns."""
        size = picture.shape[1], picture.shape[0]
        with self._calling:
            try:
                result = self.function(picture)
            except (Exception, SystemExit) as error:
                raise EqyoloError(f"{self.name}, given a {size[0]}×{size[1]} picture, {quoted(error)}") from error
            found = read_detections(result, self.description.class_names, size, f"{self.name} returned")
            return self._of_one_kind(found)

    def _of_one_kind(self, found: Detections) -> Detections:
        has_corners = found.corners is not None
        if not len(found):  # an empty list or an empty supervision result has no shape to go by
            if self.gives_corners is None and has_corners:
                self.gives_corners = True
            return replace(found, corners=np.zeros((0, 4, 2)) if self.gives_corners else None)
        if self.gives_corners not in (None, has_corners):
            raise EqyoloError(f"{self.name} returned corners for one picture and upright boxes for another.")
        self.gives_corners = has_corners
        return found


def quoted(error: BaseException) -> str:
    """Return one line on an exception from the user's code: what it was, and where in that code it arose."""
    own = (Path(__file__).parents[2], Path(traceback.__file__).parent)  # eqyolo, and the standard library
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not any(map(Path(frame.filename).is_relative_to, own)) and not frame.filename.startswith("<frozen")
    ]
    users = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    place = f" ({Path(users[-1].filename).name}, line {users[-1].lineno})" if users else ""
    text = " ".join(str(error).split())
    text = text[:MAX_QUOTED] + "…" * (len(text) > MAX_QUOTED)
    return f"raised {type(error).__name__}{': ' + text if text else ''}{place}"
