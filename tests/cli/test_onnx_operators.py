"""ONNX's own tests through `hone run`. Each gives its recorded outputs, or is refused by name."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx_cases import DISPUTED, FOLDERS, OUTDATED, is_right, needs_data, package_cases, recorded_case

# Every test of these operators must run, if it is in f32 and has one output.
COMMON = set(
    """Abs Add ArgMax AveragePool BatchNormalization Clip Concat Conv ConvTranspose CumSum DepthToSpace Div Elu Erf Exp
    Expand Flatten Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GroupNormalization HardSigmoid HardSwish
    InstanceNormalization LeakyRelu Log LogSoftmax LRN MatMul Max MaxPool Mul Pad Pow PRelu Range ReduceL2 ReduceMax
    ReduceMean ReduceSum Relu Reshape RMSNormalization RotaryEmbedding Shape Sigmoid Slice Softmax Sqrt Squeeze Sub Tanh
    Tile Transpose Unsqueeze Where""".split()
)


def run_case(hone, case, constants):
    """The outputs, or the message of the refusal."""
    folder = Path(case.name)
    folder.mkdir(exist_ok=True)
    onnx.save(case.with_constants(constants), folder / "model.onnx")
    flags = []
    for i, (name, array) in enumerate(case.inputs.items()):
        if name not in constants:
            np.save(folder / f"in{i}.npy", array.astype(np.float32) if array.dtype.kind == "V" else array)
            flags += ["--in", f"{name}={folder}/in{i}.npy"]
    for i, output in enumerate(case.model.graph.output):
        flags += ["--out", f"{output.name}={folder}/out{i}.npy"]
    command = [hone.program, "run", folder / "model.onnx", "--whole", "--db=none", "--threads=1", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode in (0, 2), f"{case.name}: {done.returncode}: {done.stderr}"
    return done.stderr if done.returncode else [np.load(folder / f"out{i}.npy") for i in range(len(case.outputs))]


def verdict(hone, case, all_constant):
    """ "right", "wrong", or the refusal. Unless all inputs are constant, only those become so that must be known."""
    constants = set(case.inputs) if all_constant else set()
    result = run_case(hone, case, constants)
    while isinstance(result, str) and "must know" in result and constants != set(case.inputs):
        constants |= {name for name in case.inputs if f"'{name}'" in result} or set(case.inputs)
        result = run_case(hone, case, constants)
    if isinstance(result, str):
        return result
    return "right" if all(map(is_right, result, case.outputs)) else "wrong"


def judge(hone, cases, all_constant=False):
    """Returns the number that are right."""
    cases = [case for case in cases if case and case.name not in DISPUTED]
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda case: verdict(hone, case, all_constant), cases))
    faults = {}
    for case, result in zip(cases, verdicts, strict=True):
        ops = {node.op_type for node in case.model.graph.node}
        arrays = [*case.inputs.values(), *case.outputs]
        is_plain = len(case.outputs) == 1 and all(array.dtype in (np.float32, np.int64, np.bool_) for array in arrays)
        is_named = "the input" in result or any(op in result.partition("as a whole")[2] for op in ops)
        if result != "right" and (not is_named or (is_plain and ops <= COMMON)):
            faults[case.name] = result
    assert faults == {}
    return verdicts.count("right")


def single_operators():
    return [case for case in package_cases() if "expanded" not in case.name]


def test_the_cases_of_the_onnx_package(hone):
    assert judge(hone, single_operators()) > 700


def test_what_is_computed_while_translating(hone):
    small = [case for case in single_operators() if all(array.size <= 64 for array in case.inputs.values())]
    stride = max(1, 4 // int(os.environ.get("HONE_TEST_ROUNDS", 1)))
    assert judge(hone, small[::stride], all_constant=True) > 400 / stride


@needs_data
def test_the_recorded_cases_of_older_opsets(hone):
    assert judge(hone, (recorded_case(folder) for folder in FOLDERS if not OUTDATED.search(folder.name))) > 600
