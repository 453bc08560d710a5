"""What a fleet costs beyond tuning, on a local Ray.

`python bench/fleet.py overhead INPUT...` tunes for real. `python bench/fleet.py driver [PROBLEMS]` loads the driver.
"""

import resource
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from hone import fleet
from hone.fleet._cluster import connected
from hone.fleet._driver import Driver
from hone.fleet._program import run
from hone.fleet._store import Store
from hone.fleet._tuner import Tuned, Tuner

SAMPLE = "gemm m=64 n=64 k=64"


class InstantTuner(Tuner):
    """Answers at once with the results of one real tuning, filed under the problem that was asked for."""

    sample = b""

    def tune(self, problem: str) -> Tuned:
        return Tuned(self.sample.replace(SAMPLE.encode(), problem.encode()), 0)


def overhead(db: Path, inputs: list[str]) -> None:
    problems = run("list", *inputs).decode().splitlines()
    start = time.monotonic()
    with connected(None):
        started = time.monotonic()
        (outcome,) = fleet.tune(problems, db=db, devices="cpu")
        dealing = time.monotonic() - started - outcome.tuning_seconds
    ray_itself = time.monotonic() - start - outcome.tuning_seconds - dealing
    print(f"{outcome.tuned} problems took {outcome.tuning_seconds:.1f} s in `hone tune`")
    for what, seconds in ("actors, dealing and storing", dealing), ("starting and stopping the local Ray", ray_itself):
        print(f"{what}: {seconds:.1f} s, {seconds / outcome.tuning_seconds:.1%}")


def driver(db: Path, count: int) -> None:
    sample_db = f"--db={db.with_name('sample.db')}"
    run("tune", SAMPLE, sample_db)
    results = run("db", "export", "-", sample_db)

    class SampleTuner(InstantTuner):
        sample = results

    class LoadedDriver(Driver):
        tuner = SampleTuner

    # They have the sample's shape, so that its tags name their candidates too.
    problems = "".join(f"{SAMPLE} ldd={65 + i}\n" for i in range(count)).encode()
    with connected(None):
        for title in "first run", "second run":
            start, spent = time.monotonic(), time.process_time()
            with closing(Store(str(db))) as store:
                (outcome,) = LoadedDriver(problems, store, ["cpu"], {}, None).run()
            print(
                f"{title}: {outcome.tuned} results and {outcome.stored} stored in {time.monotonic() - start:.1f} s; "
                f"the driver used {time.process_time() - spent:.1f} s of CPU"
            )
    print(f"{results.count(b' tag=')} candidates a problem; a store of {db.stat().st_size / 1e6:.0f} MB")
    print(f"the driver's peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        match sys.argv[1:]:
            case ["overhead", *inputs] if inputs:
                overhead(Path(folder, "plans.db"), inputs)
            case ["driver", *count]:
                driver(Path(folder, "plans.db"), int(count[0]) if count else 10_000)
            case _:
                sys.exit(__doc__)
