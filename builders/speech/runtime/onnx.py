"""Creates single-threaded ONNX Runtime sessions."""

import os
from typing import Any


def open_session(path: str) -> Any:
    """Return a single-threaded CPU inference session for the ONNX model at `path`."""
    # By default, ONNX Runtime sends telemetry for each session.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Otherwise, each session would retain a separate memory arena.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
