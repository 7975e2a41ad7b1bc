"""Two passes at once, each on half the cores. They end sooner than two in turn on all of them."""

from weakref import WeakKeyDictionary

import torch

from eqyolo.inference.model import Model

_originals: WeakKeyDictionary[Model, Model] = WeakKeyDictionary()


def half_the_cores() -> int:
    """Return how many threads such a pass takes, which is 0 on one core."""
    return torch.get_num_threads() // 2


def on_half_the_cores(model: Model) -> Model | None:
    """Return the model for such a pass, if it has one. A user's function may not be safe in another thread."""
    half = half_the_cores()
    if not half or model.device.type != "cpu" or model.format == "function":
        return None
    if 0 < (getattr(model.predictor, "threads", None) or 0) <= half:
        return model
    twin = model.with_threads(half)
    _originals[twin] = model
    return twin


def original(model: Model) -> Model:
    """Return the model that this one stands in for, and whose cached results are its own too; or else itself."""
    return _originals.get(model, model)
