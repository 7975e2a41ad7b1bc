"""The one module that imports ONNX Runtime, so that its telemetry is off before it loads."""

import os
from typing import Any

import torch

# Otherwise it writes a device id under the user's cache folder and uploads events. It reads the variable when it
# starts, which is before `disable_telemetry_events` can be called.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # for Windows' own tracing, and for a program that imported it before us

FATAL_ONLY = 4


def cpu_session(model: bytes, threads: int | None = None) -> Any:
    """Open an ONNX model on the CPU.

    Args:
        model: The serialized model.
        threads: For one pass. By default as many as PyTorch has, so `OMP_NUM_THREADS` and `torch.set_num_threads`
            rule both.

    Returns:
        An `onnxruntime.InferenceSession`.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or torch.get_num_threads()
    options.enable_mem_pattern = False  # it would keep a plan for every size that a turning picture passes through
    options.log_severity_level = FATAL_ONLY  # failures are raised, and need not be printed too
    options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to the other model
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False, read_config_from_model=False
    )
