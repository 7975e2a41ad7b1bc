"""Reading ONNX files. The graph here is tiny: it gives one grid of cells, from the means of 32×32 blocks."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

from eqyolo.errors import EqyoloError
from eqyolo.inference.loading import load

METADATA = {"names": "{0: 'light'}", "task": "detect", "stride": "32", "imgsz": "[64, 64]"}
WHITE = np.full((64, 64, 3), 255, np.uint8)


def tiny(channels=3, **metadata):
    model = parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17, "own" : 1]>
    tiny (float[1, {channels}, height, width] images) => (float[1, 5, cells] output0) <int64[3] shape = {{1, 5, -1}}> {{
        grid = Conv <strides = [32, 32]> (images, weights)
        output0 = Reshape (grid, shape)
    }}""")
    weights = np.ones((5, channels, 32, 32), np.float32) * np.float32([30, 20, 16, 8, 0.75]).reshape(5, 1, 1, 1)
    model.graph.initializer.append(numpy_helper.from_array(weights / (channels * 1024), "weights"))
    helper.set_model_props(model, {key: value for key, value in (METADATA | metadata).items() if value is not None})
    return model


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where ONNX Runtime would look for external data
    (tmp_path / "secret").write_bytes(bytes(100_000))

    def write_and_load(model):
        (tmp_path / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return load("model.onnx")

    return write_and_load


@pytest.mark.parametrize("channels", [1, 3])
def test_cells_are_read_as_centres_sizes_and_scores(loaded, channels):
    model = loaded(tiny(channels))
    (found,) = model.detect(WHITE)
    assert (model.strides, found.label) == ((32,), "light")
    assert (*found.box, found.score) == pytest.approx((22, 16, 38, 24, 0.75), abs=0.01)


def test_our_version_1_export_keeps_its_scale_and_fill(loaded):
    model = loaded(tiny(class_names='["it\'s"]', fill="0", scale="0.5", imgsz=None))
    assert (model.class_names, model.conventions.fill, model.conventions.iou) == (("it's",), 0, 0.5)
    assert model.detect(WHITE.repeat(2, 0).repeat(2, 1)).boxes[0] == pytest.approx([44, 32, 76, 48], abs=0.01)


def external():
    tensor = TensorProto(name="outside", data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="secret")
    return tensor


def constant():
    return helper.make_node("Constant", [], ["outside"], value=external())


def sparse():
    return helper.make_sparse_tensor(external(), numpy_helper.from_array(np.arange(4)), [9])


def branch(depth):
    nodes = [helper.make_node("If", ["c"], [], then_branch=branch(depth - 1))] if depth else [constant()]
    return helper.make_graph(nodes, "branch", [], [])


@pytest.mark.parametrize(
    "hide",
    [
        lambda model: model.graph.initializer.append(external()),
        lambda model: model.graph.node.append(constant()),
        lambda model: model.graph.sparse_initializer.append(sparse()),
        lambda model: model.graph.node.append(helper.make_node("Constant", [], ["outside"], sparse_value=sparse())),
        lambda model: model.graph.node.extend(branch(3).node),
        lambda model: model.functions.append(helper.make_function("own", "F", [], ["outside"], [constant()], [])),
        lambda model: model.functions.add(name="F").attribute_proto.append(helper.make_attribute("a", external())),
        lambda model: model.training_info.add().initialization.initializer.append(external()),
        lambda model: model.graph.node.append(helper.make_node("EPContext", [], ["x"], ep_cache_context="secret")),
    ],
)
def test_a_file_that_names_another_file_is_refused(loaded, hide):
    hide(model := tiny())
    with pytest.raises(EqyoloError, match=r"(another|other) file"):
        loaded(model)


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        (dict.fromkeys(METADATA), "not exported by Ultralytics or eqyolo.*eqyolo.wrap"),
        ({"task": "classify"}, "task 'classify', which gives no boxes"),
        ({"head": "RTDETRDecoder"}, "RT-DETR.*eqyolo.wrap"),
        ({"eqyolo_format": "99"}, "Upgrade"),
        ({"names": "{0: 'a', 1: 'b'}"}, r"shape \(5, 4\).*2 classes"),
        ({"names": "__import__('os').getcwd()"}, "cannot be read"),
        ({"names": "{10000000000: 'a'}"}, "from 1 to 10,000 classes"),
        ({"names": "[" * 5000}, "cannot be read"),
        ({"names": "7"}, "from 1 to"),
        ({"stride": "0"}, "stride is 0"),
        ({"imgsz": None}, "lacks 'imgsz'"),
        ({"imgsz": "[1e9, 1e9]"}, "out of range"),
        ({"args": "3"}, "not as Ultralytics"),
    ],
)
def test_metadata_that_does_not_fit_gets_one_line(loaded, metadata, cause):
    with pytest.raises(EqyoloError, match=cause):
        loaded(tiny(**metadata))


def test_a_damaged_file_gets_one_line_and_prints_nothing(loaded, capfd):
    unknown, whole = tiny(), tiny().SerializeToString()
    unknown.graph.node[0].op_type = "Conjure"
    for model, cause in ((whole[:999], "cut short"), (onnx.ModelProto(ir_version=8), "no graph"), (unknown, "Conjure")):
        with pytest.raises(EqyoloError, match=cause):
            loaded(model)
    assert capfd.readouterr() == ("", "")
