"""Tuning on every kind of device in a Ray cluster, into one store that can be shipped.

    for kind in hone.fleet.tune(hone.read_problems("model.onnx"), address="auto", db="shipped.db", devices=["cuda"]):
        print(kind.fingerprint, kind.tuned, kind.failed)

Every node needs the same release of hone, and no shared files. A kind is a fingerprint with a number of threads. Each
kind tunes every problem once, on whichever of its devices is free, so it uses no more devices than it has problems.
Times are never compared across kinds.
"""

try:
    import ray  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("tuning on a fleet needs Ray: pip install 'hone[fleet]'", name="ray") from error

from hone.fleet._driver import tune
from hone.fleet._kind import Outcome

__all__ = ["Outcome", "tune"]
