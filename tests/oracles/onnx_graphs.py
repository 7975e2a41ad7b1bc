"""Running a serialized ONNX model as it is."""

from eqyolo.inference.sessions import cpu_session


def run_onnx(model, pictures):
    """Return each output by name."""
    session = cpu_session(model)
    outputs = session.run(None, {"images": pictures.contiguous().numpy()})
    return {each.name: output for each, output in zip(session.get_outputs(), outputs, strict=True)}
