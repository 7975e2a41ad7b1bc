"""One `Predictor` for each kind of detector: networks that can be looked into, ONNX files, and plain functions."""
