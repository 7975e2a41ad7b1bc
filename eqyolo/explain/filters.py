"""Learnt filters, as pictures."""

import math

import numpy as np
from jaxtyping import Float
from torch import nn

from eqyolo.explain.layers import layer_of, network_of
from eqyolo.explain.orientation import check_field
from eqyolo.inference.model import Model
from eqyolo.models.architecture import ORIENTATIONS


def _spatial_weights(model: Model, layer: str) -> Float[np.ndarray, "output input size size"]:
    network = network_of(model)
    block = network.module.get_submodule(layer_of(network, layer).name)
    convs = [module for module in block.modules() if isinstance(module, nn.Conv2d)]
    return max(convs, key=lambda conv: conv.kernel_size[0]).weight.numpy()


def filter_fields(model: Model, layer: str) -> int:
    """Return how many sets of 8 filters `eight_filters` has for a layer."""
    return math.ceil(len(_spatial_weights(model, layer)) / ORIENTATIONS)


def eight_filters(model: Model, layer: str, field: int) -> Float[np.ndarray, "8 colour size size"]:
    """Return channels `8 × field` onwards of a layer's first spatial convolution. In Eq-YOLO: one filter, turned.

    The stem's have three colours. A later filter has many inputs, of which the one with the most weight is shown; in
    Eq-YOLO that input's orientation moves along with the output's.
    """
    check_field(field, filter_fields(model, layer), f"the first spatial convolution of {layer}")
    filters = _spatial_weights(model, layer)[field * ORIENTATIONS : (field + 1) * ORIENTATIONS]
    if not network_of(model).layers[layer].inputs:
        return filters
    outputs = np.arange(len(filters))
    varying = filters - filters.mean(axis=(2, 3), keepdims=True) * (filters.shape[-1] > 1)
    inputs = np.square(varying).sum(axis=(2, 3)).argmax(axis=1)
    if model.has_orientations:
        in_field, orientation = divmod(inputs[0], ORIENTATIONS)
        inputs = in_field * ORIENTATIONS + (orientation + outputs) % ORIENTATIONS
    return filters[outputs, inputs][:, None]
