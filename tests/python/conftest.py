"""These tests run against the installed package; scripts/test-python builds and installs it."""

import os
import signal

import numpy as np
import pytest

import hone

os.environ["HONE_DB"] = "none"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it loads.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with Ctrl-C ignored.


@pytest.fixture
def context():
    return hone.Context(db="none", threads=2)


@pytest.fixture
def noise():
    random = np.random.default_rng(1)
    return lambda *shape, dtype=np.float32: random.uniform(-1, 1, shape).astype(dtype)
