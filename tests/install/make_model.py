"""Writes a small model to the path that it is given. On an input of ones, each number of its output is 288."""

import sys

import numpy as np
import onnx

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 17]>
    main (float[batch, 32, 34, 34] x) => (float[batch, 64, 32, 32] y) {
        sums = Conv(x, w)
        y = Relu(sums)
    }
""")
model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((64, 32, 3, 3), np.float32), "w"))
onnx.save(model, sys.argv[1])
