"""ONNX's own tests of its operators: those of Debian's libonnx-testdata, and the newer ones of the onnx package."""

import functools
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

FOLDERS = sorted(path.parent for path in Path("/usr/share/libonnx-testdata/data").glob("*/*/model.onnx"))
needs_data = pytest.mark.skipif(not FOLDERS, reason="libonnx-testdata is not installed")

# Its average counts what ceil_mode adds as padding, which ONNX Runtime and PyTorch do not.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}
# ONNX has since mended these, or the way in which they hold bf16.
OUTDATED = re.compile("BFLOAT16|downsample_scales_.*_align_corners")


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: dict  # By name.
    outputs: list

    def with_constants(self, names=None):
        """The model, in which those inputs or all are weights. The tests take even target shapes as inputs."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        names = self.inputs if names is None else names
        model.graph.initializer.extend(numpy_helper.from_array(self.inputs[name], name) for name in names)
        return model


def case_of(name, model, inputs, outputs):
    weights = {tensor.name for tensor in model.graph.initializer}
    names = [given.name for given in model.graph.input if given.name not in weights]
    inputs, outputs = (
        [numpy_helper.to_array(t) if isinstance(t, onnx.TensorProto) else np.asarray(t) for t in tensors]
        for tensors in (inputs, outputs)
    )
    return Case(name, model, dict(zip(names, inputs, strict=False)), outputs)


def is_on_tensors(model):
    return all(value.type.HasField("tensor_type") for value in [*model.graph.input, *model.graph.output])


def recorded_case(folder):
    """None if it takes or gives more than tensors."""
    model = onnx.load(folder / "model.onnx")

    def tensors(kind):
        paths = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
        return map(onnx.load_tensor, paths)

    return case_of(folder.name, model, tensors("input"), tensors("output")) if is_on_tensors(model) else None


@functools.cache
def package_cases():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    return [case_of(case.name, case.model, *case.data_sets[0]) for case in cases if is_on_tensors(case.model)]


def is_right(got, wanted):
    is_narrow = wanted.dtype.kind == "V" or wanted.dtype == np.float16
    wanted = wanted.astype(np.float32) if wanted.dtype.kind == "V" else wanted  # NumPy's files lack bf16.
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    if wanted.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, rtol=2e-2 if is_narrow else 1e-3, atol=1e-2 if is_narrow else 1e-5, equal_nan=True)
