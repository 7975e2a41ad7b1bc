"""Choosing layers by what they do, so that one choice serves networks of different shapes."""

import math
from collections.abc import Iterable, Sequence

from eqyolo.errors import EqyoloError
from eqyolo.explain.names import check_names
from eqyolo.inference.model import Model
from eqyolo.models.network import Layer, Network


def network_of(model: Model) -> Network:
    """Return a model's network, or raise the line that says why it shows none."""
    if model.network is None:
        raise EqyoloError(str(model.why_no_layers))
    return model.network


def layer_of(network: Network, name: str) -> Layer:
    """Return a layer by name, or raise an error that lists the network's layers."""
    check_names("layer", [name], network.layers)
    return network.layers[name]


def _last_at(network: Network, part: str, stride: int) -> str:
    """Return the last layer of the backbone or the neck among those nearest to a stride."""
    layers = [layer for layer in network.layers.values() if layer.name.startswith(part)] or network.layers.values()
    return min(reversed(list(layers)), key=lambda layer: abs(math.log2(layer.stride / stride))).name


def default_layer(network: Network) -> str:
    """Return the backbone's last layer at stride 4: fine enough to show an object's parts."""
    return _last_at(network, "backbone", 4)


def sheet_layers(network: Network, stride: int) -> tuple[str, ...]:
    """Return up to four layers, early to late, that all feed the grid of this stride."""
    grid = network.grid_layers[min(network.strides, key=lambda own: abs(math.log2(own / stride)))]
    names = list(network.layers)
    early = default_layer(network), _last_at(network, "backbone", 8)
    neck = [name for name in names[: names.index(grid)] if name.startswith("neck")]
    middle = next((name for name in neck if network.layers[name].stride == 16), neck[0] if neck else grid)
    return tuple(dict.fromkeys((*early, middle, grid)))


def counterpart(name: str, network: Network, others: Iterable[Network]) -> str:
    """Return a layer's name if `network` has it, or else its layer that is most like that of another network."""
    if name in network.layers:
        return name
    layers = {layer.name: layer for other in (network, *others) for layer in other.layers.values()}
    check_names("layer", [name], layers)
    return _last_at(network, name.partition(".")[0], layers[name].stride)


def joined_names(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Merge lists of layers. A name that the earlier lists lack goes right after the one that it follows."""
    names: list[str] = []
    for own in lists:
        place = 0
        for name in own:
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1
    return tuple(names)
