"""Looking into a network, and its ONNX graph."""

import threading

import pytest
import torch
from oracles.networks import blotches, lively, relative_error
from oracles.onnx_graphs import run_onnx

from eqyolo.models.architecture import Architecture
from eqyolo.models.network import Layer, Network
from eqyolo.models.onnx_graph import INPUT, Graph
from eqyolo.models.onnx_tracer import Tracer

ARCHITECTURES = [
    Architecture("yolo", 3),
    Architecture("smooth", 3, "lean", oriented=True, bins="none"),
    Architecture("eq", 3, band_limited=True),
    Architecture("eq", 1, "lean", class_pooling="last", box_readout="average"),
    Architecture("eq", 2, "lean", class_pooling="first", oriented=True, bins="signed"),
]


@pytest.fixture(scope="module")
def network():
    return Network.from_detector(lively(Architecture("yolo", 3)))


def test_layers_have_their_strides_channels_and_inputs(network):
    assert len(network.layers) == 16 and network.strides == (8, 16, 32) and network.head_reach == 2
    assert network.layers["backbone.stem"] == Layer("backbone.stem", 2, 16, ())
    assert network.layers["neck.out8"] == Layer("neck.out8", 8, 64, ("neck.merge16", "backbone.stage8"))
    assert network.heads[32] == Layer("head32", 32, 256, ("neck.out32",))
    assert network.parameters_in("backbone.stem") == 16 * 3 * 3 * 3 + 2 * 16


def test_a_run_goes_only_as_far_as_it_must_and_starts_from_what_is_known(network):
    network, pictures, ran = network.copy(), blotches(1, 64, 96), []
    for name in network.layers:
        network.module.get_submodule(name).register_forward_hook(lambda *_, name=name: ran.append(name))
    known = network.run(pictures, ["backbone.stage8", "neck.merge16"])
    assert ran == list(network.layers)[:11]
    ran.clear()
    fine = network.run(None, ["neck.out8"], known)["neck.out8"]
    assert ran == ["neck.out8"]
    torch.testing.assert_close(fine, network.module.neck(network.module.backbone(pictures))[0])


def test_a_head_gives_a_cells_answer_from_a_patch_of_its_reach(network):
    pictures, reach = blotches(1, 96, 96), network.head_reach
    patch = network.features(pictures, 8)[..., 5 - reach : 6 + reach, 7 - reach : 8 + reach]
    middle = network.head(8, patch).class_logits[0, :, patch[0, 0].numel() // 2]
    torch.testing.assert_close(middle, network.predict(pictures).class_logits[0, :, 5 * 12 + 7])


@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=str)
@torch.no_grad()
def test_the_graph_answers_as_the_detector_does_at_any_size(architecture):
    detector = lively(architecture)
    graph = Network.from_detector(detector).to_onnx()
    for shape in (1, 32, 32), (3, 160, 96):
        pictures = blotches(*shape)
        expected, found = detector.predict(pictures), run_onnx(graph, pictures)
        assert relative_error(found["distances"], expected.distances) < 1e-4
        assert relative_error(torch.tensor(found["scores"]).log(), expected.class_logits.sigmoid().log()) < 1e-4
        assert ("rectangles" in found) == architecture.oriented
        if architecture.oriented:
            assert relative_error(found["rectangles"], expected.rectangles) < 1e-4


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.atan2(x[:, :1] - 0.5, x[:, 1:2] - 0.5),
        lambda x: torch.atan2(x[:, :1] - 0.5, x[:, 1:2] * 0),
        lambda x: x[..., None, ::2][:, [2, 0]] + x[:, -1, None, :, None, 1::2],
        lambda x: torch.stack(x.unbind(1)[::-1], dim=-1).mean(dim=(1, 2), keepdim=True),
        lambda x: 1 / (2 - x.split([1, 2], dim=1)[1]) ** 2,
        lambda x: x.flatten(1, 2).unflatten(1, (3, -1)).transpose(1, 3).softmax(dim=1).amax(dim=-1),
        lambda x: (x * -90).sigmoid().log().logsumexp(dim=1).clamp(max=-1),
    ],
)
def test_the_tracer_writes_torch_functions_for_inputs_of_another_size(function):
    graph, example, pictures = Graph(), torch.zeros(1, 3, 2, 2), blotches(2, 5, 8)
    with Tracer(graph, {INPUT: example}) as tracer:
        result = function(example)
    found = run_onnx(graph.model({"y": (tracer.name_of(result), None)}).SerializeToString(), pictures)["y"]
    torch.testing.assert_close(torch.tensor(found), function(pictures))


@pytest.mark.parametrize("function", [lambda x: x.view(1, -1), lambda x: x.add_(1), lambda x: x[0, 0, 0, 0].item()])
def test_the_tracer_refuses_what_it_would_write_wrongly(function):
    example = torch.zeros(1, 3, 2, 2)
    with pytest.raises(NotImplementedError), Tracer(Graph(), {INPUT: example}):
        function(example)


def test_tracing_leaves_other_threads_alone(network):
    graph, example, answers = Graph(), network.example(), []
    with Tracer(graph, {INPUT: example}):
        thread = threading.Thread(target=lambda: answers.append(network.answers(example)))
        thread.start()
        thread.join()
    assert answers and not graph.nodes
