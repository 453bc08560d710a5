"""ONNX's own tests of its operators, through the provider with claim=all."""

import re

import numpy as np
import pytest
from onnx_cases import DISPUTED, FOLDERS, OUTDATED, is_right, needs_data, package_cases, recorded_case
from onnx_models import session_of
from sessions import assigned, left, run, with_hone

# What is left to the host by design: control flow, recurrent cells, sorting, scattering, randomness, signals, text,
# training, and the operators of classical learning. All other operators count as common.
UNCOMMON = re.compile(
    """If|Loop|Scan|Sequence.*|Optional.*|RNN|GRU|LSTM|TopK|Unique|NonZero|NonMaxSuppression|Compress|Scatter.*|MaxUnpool
    |TensorScatter|Random.*|Bernoulli|Multinomial|DFT|STFT|.*Window|MelWeightMatrix|String.*|TfIdfVectorizer|Adagrad
    |Adam|Momentum|Gradient|.*Loss|Det|RoiAlign|GridSample|AffineGrid
    |DeformConv|Col2Im|ReverseSequence|Binarizer|ArrayFeatureExtractor|TreeEnsemble|LabelEncoder""",
    re.VERBOSE,
)


def is_common(case):
    arrays = [*case.inputs.values(), *case.outputs]
    is_f32 = any(x.dtype == np.float32 for x in arrays) and all(x.dtype in ("f4", "i8", "?") for x in arrays)
    is_training = "training" in case.name
    return is_f32 and not is_training and not any(UNCOMMON.fullmatch(node.op_type) for node in case.model.graph.node)


def gives_outputs(session, case):
    return all(
        map(is_right, [x.astype("f4") if x.dtype.kind == "V" else x for x in run(session, case.inputs)], case.outputs)
    )


def host_is_right(case):
    try:
        return gives_outputs(session_of(case.model.SerializeToString()), case)
    except Exception:
        return False


def verdict(case):
    """ "alone", "shared", "absent" if hone has no part in it, "unread" if the host cannot load it, or the fault."""
    try:
        session = with_hone(case.model.SerializeToString(), claim="all", threads=1, intra_op=1, db="none")
    except Exception as error:
        return str(error) if "hone: " in str(error) or host_is_right(case) else "unread"
    if not assigned(session) and left(session):
        return "absent"
    try:
        fault = "" if gives_outputs(session, case) else "wrong"
    except Exception as error:
        fault = str(error)
    if left(session):
        return fault if fault and host_is_right(case) else "shared"
    return fault or "alone"


def judge(cases):
    """The number of common cases, and the share of them that hone runs alone."""
    verdicts = [(case, verdict(case)) for case in cases if case and case.name not in DISPUTED]
    assert {case.name: text for case, text in verdicts if text not in ("alone", "shared", "absent", "unread")} == {}
    common = {case.name: text for case, text in verdicts if is_common(case) and text != "unread"}
    others = sorted(name for name, text in common.items() if text != "alone")
    print(f"{len(common) - len(others)} of {len(common)} run on hone alone, and not these:", *others)
    return len(common), 1 - len(others) / len(common)


@needs_data
@pytest.mark.parametrize("folder, least", [("node", 500), ("pytorch-converted", 20)])
def test_the_recorded_cases(folder, least):
    cases = [recorded_case(case) for case in FOLDERS if case.parent.name == folder and not OUTDATED.search(case.name)]
    count, share = judge(cases)
    assert count >= least and share >= 0.9


def test_the_cases_of_the_onnx_package():
    count, share = judge(package_cases())
    assert count >= 800 and share >= 0.9
