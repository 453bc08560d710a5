"""Runs an ONNX model in ONNX Runtime with hone's provider, on inputs of ones. Each symbolic size is 1.

python onnxruntime_session.py model.onnx
"""

import os
import sys

import numpy as np

import hone.onnxruntime

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it loads, which is in the next line.
session = hone.onnxruntime.session(sys.argv[1], mode="cached")  # The keywords are hone's options.

feed = {}
for port in session.get_inputs():
    shape = [size if isinstance(size, int) else 1 for size in port.shape]
    kind = port.type.removeprefix("tensor(").removesuffix(")")
    feed[port.name] = np.ones(shape, "float32" if kind == "float" else kind)

print(session.get_providers())
for port, output in zip(session.get_outputs(), session.run(None, feed), strict=True):
    print(f"{port.name}[0] = {output.flat[0]:.4g}")
