"""Learnt filters, as pictures."""

import numpy as np
from jaxtyping import Float
from torch import nn

from eqyolo.explain.names import LAYERS, check_names
from eqyolo.explain.orientation import check_field
from eqyolo.inference.model import Model
from eqyolo.models.architecture import ORIENTATIONS


def eight_filters(model: Model, layer: str, field: int) -> Float[np.ndarray, "8 colour size size"]:
    """Return channels `8 × field` onwards of a layer's first spatial convolution. In Eq-YOLO: one filter, turned.

    The stem's have three colours. A later filter has many inputs, of which the one with the most weight is shown; in
    Eq-YOLO that input's orientation moves along with the output's.
    """
    check_names("layer", [layer], LAYERS)
    convs = [module for module in model.frozen.get_submodule(layer).modules() if isinstance(module, nn.Conv2d)]
    weight = max(convs, key=lambda conv: conv.kernel_size[0]).weight.numpy()
    check_field(field, len(weight) // ORIENTATIONS, f"the first spatial convolution of {layer}")
    filters = weight[field * ORIENTATIONS : (field + 1) * ORIENTATIONS]
    if layer == LAYERS[0]:
        return filters
    outputs = np.arange(ORIENTATIONS)
    inputs = np.square(filters - filters.mean(axis=(2, 3), keepdims=True)).sum(axis=(2, 3)).argmax(axis=1)
    if model.architecture.has_orientations:
        in_field, orientation = divmod(inputs[0], ORIENTATIONS)
        inputs = in_field * ORIENTATIONS + (orientation + outputs) % ORIENTATIONS
    return filters[outputs, inputs][:, None]
