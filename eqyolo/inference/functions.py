"""Models that are the user's own code: `eqyolo.wrap`, and `FILE.py:NAME`."""

import copy
import hashlib
import importlib.machinery
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from eqyolo.data.dataset import Picture
from eqyolo.errors import EqyoloError
from eqyolo.inference.adapters.functions import FunctionPredictor, quoted
from eqyolo.inference.canvas import check_scale
from eqyolo.inference.detections import check_thresholds
from eqyolo.inference.model import Model
from eqyolo.inference.predictor import Description, OwnNms
from eqyolo.models.checkpoint import GREY, MAX_CLASSES

MIN_TILE_SIZE = 64
PYTHON_SOURCE = re.compile(r"(?P<file>.+\.py)(:(?P<name>[^:/\\]*))?", re.IGNORECASE | re.DOTALL)


def wrap(
    predict: Callable[[Picture], Any],
    class_names: Iterable[str] | Mapping[int, str] | None = None,
    name: str | None = None,
    *,
    iou: float | None = None,
    tile_size: int | None = None,
    scale: float = 1.0,
    fill: int = GREY,
) -> Model:
    """Make a model of any detector.

    Args:
        predict: Takes one uint8 RGB array of any size. Returns `(boxes, scores, class_ids)`, with `n×4` x1, y1, x2,
            y2 or `n×4×2` corners in that array's pixels; or a dict of `boxes`, `scores` and `labels`; or
            supervision's `Detections`; or Ultralytics' `Results`. For a full AP it should keep scores down to 0.001.
        class_names: What the class ids index, as a list or as a dict from id to name.
        name: What reports call it. By default, the function's name.
        iou: The threshold of the NMS to run on its boxes. By default they are taken as final.
        tile_size: Show it a larger picture in overlapping tiles of at most this side. By default it sees all at once.
        scale: What pictures are resized by, unless a call says otherwise.
        fill: The grey level round a turned picture.

    Returns:
        A model that detects, and can be evaluated and audited. It has no cells or layers.

    Example:
        >>> model = eqyolo.wrap(lambda rgb: ([[10, 20, 50, 40]], [0.9], [0]), class_names=["car"], name="mine")
    """
    if not callable(predict):
        raise EqyoloError(f"wrap takes a function from a picture to its boxes, not a {type(predict).__name__}.")
    check_scale(scale)
    check_thresholds(0, 1 if iou is None else iou)
    if tile_size is not None and tile_size < MIN_TILE_SIZE:
        raise EqyoloError(f"tile_size must be at least {MIN_TILE_SIZE} pixels, not {tile_size}.")
    if not 0 <= fill <= 255:
        raise EqyoloError(f"fill must be a grey level from 0 to 255, not {fill}.")
    name = str(name or getattr(predict, "__name__", type(predict).__name__).replace("<lambda>", "function"))
    conventions = OwnNms(int(fill), float(scale), None, 1.0 if iou is None else iou)
    tile_size = None if tile_size is None else int(tile_size)
    description = Description("function", "Function", _class_names(class_names), conventions, 1, tile_size=tile_size)
    return Model(name, FunctionPredictor(_taking_rgb(predict), description, name), name=name)


def _taking_rgb(predict: Callable[[Picture], Any]) -> Callable[[Picture], Any]:
    """An Ultralytics model that is passed as it is would take our RGB arrays for BGR."""
    if type(getattr(predict, "__self__", predict)).__module__.partition(".")[0] != "ultralytics":
        return predict
    return lambda rgb: predict(np.ascontiguousarray(rgb[..., ::-1]), conf=0.001, verbose=False)  # type: ignore[call-arg]


def _class_names(given: Iterable[str] | Mapping[int, str] | None) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        if not all(str(key).isdecimal() and int(key) < MAX_CLASSES for key in given):
            raise EqyoloError(f"A dict of class_names must lead from ids, 0 to {MAX_CLASSES - 1:,}, to names.")
        by_id = {int(key): value for key, value in given.items()}
        given = [by_id.get(index, str(index)) for index in range(max(by_id, default=-1) + 1)]
    names = (
        () if isinstance(given, str | set | frozenset) or not isinstance(given, Iterable) else tuple(map(str, given))
    )
    if not names:
        raise EqyoloError("wrap needs class_names: a list in the order of the class ids, such as ['car', 'bus'].")
    if len(names) > MAX_CLASSES:
        raise EqyoloError(f"There are {len(names):,} class_names, and the limit is {MAX_CLASSES:,}.")
    return names


def load_python(source: str) -> Model:
    """Run the user's file, as an import would, and return the model that it names.

    Args:
        source: `FILE.py:NAME`. The file's folder joins `sys.path`, so that it can import its neighbours.

    Returns:
        The model, with `source` as its source.
    """
    parts = PYTHON_SOURCE.fullmatch(source)
    assert parts
    path, wanted = Path(parts["file"]).expanduser(), parts["name"]
    if not wanted:
        raise EqyoloError(f"Say which model in {path} is meant: {path}:NAME, where NAME = eqyolo.wrap(…).")
    if not path.is_file():
        raise EqyoloError(f"The file {path} does not exist.")
    variables = _run(path)
    if not isinstance(model := variables.get(wanted), Model):
        models = [key for key, value in variables.items() if isinstance(value, Model)]
        kind = "a function" if inspect.isroutine(model) else f"of type {type(model).__name__}"
        fault = f"{wanted} in {path} is {kind}, not a model" if wanted in variables else f"{path} has no '{wanted}'"
        fix = f"Its models are {', '.join(models)}" if models else "Write model = eqyolo.wrap(predict, class_names=[…])"
        raise EqyoloError(f"{fault}. {fix}.")
    model = copy.copy(model)
    model.source = source
    if isinstance(model.predictor, FunctionPredictor):
        model.path, model.predictor.fingerprint = path, _fingerprint(path, wanted)
    return model


def _run(path: Path) -> dict[str, Any]:
    folder = str(path.resolve().parent)
    if folder not in sys.path:
        sys.path.insert(0, folder)  # and it stays, for imports inside the function
    module_name = f"eqyolo_model_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(module_name, None, origin=str(path)))
    module.__file__ = str(path.resolve())
    sys.modules[module_name] = module  # dataclasses and pickle look their module up there
    try:
        with redirect_stdout(sys.stderr):  # standard output holds a command's result alone
            exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))  # no .pyc, which could be stale
    except EqyoloError as error:
        raise EqyoloError(f"{path}: {error}") from error
    except (Exception, SystemExit) as error:
        raise EqyoloError(f"{path}, while it was loaded, {quoted(error)}") from error
    return vars(module)


def _fingerprint(path: Path, name: str) -> str:
    """Hash the file, and the modules beside it that it has imported."""
    folder, digest = path.resolve().parent, hashlib.sha256(name.encode() + path.read_bytes())
    for module_name, module in sorted(sys.modules.copy().items()):
        file = vars(module).get("__file__") if inspect.ismodule(module) else None
        top = folder / module_name.partition(".")[0]
        beside = file and (Path(file).with_suffix("") == top or Path(file).is_relative_to(top))
        if beside and top.name != "eqyolo" and Path(str(file)).is_file():
            digest.update(Path(str(file)).read_bytes())
    return digest.hexdigest()
