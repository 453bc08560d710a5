"""The costs of a large store with its export and import, a stuck lock, and refusals."""

import gzip
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

BIN = Path(__file__).resolve().parents[1] / "build/bin"
SUITE = Path(__file__).resolve().parents[1] / "suites/resnet50.txt"
PLANS = 100_000
MIB = 1 << 20
QUICKLY = ("--sampling", "once", "--max-plans", "20")


def hone(*arguments: str | Path) -> str:
    return subprocess.run([BIN / "hone", *arguments], check=True, capture_output=True, text=True).stdout


def report_look_ups(store: Path, problems: str) -> None:
    done = subprocess.run([BIN / "hone_overheads"], input=problems, check=True, capture_output=True, text=True)
    times = [plan["stored"] * 1e3 for plan in json.loads(done.stdout)["plans"]]
    with closing(sqlite3.connect(store)) as database:
        plans, results = database.execute("SELECT count(DISTINCT problem), count(*) FROM results").fetchone()
    print(
        f"{plans} plans, {results} results, {store.stat().st_size / 1e6:.1f} MB: "
        f"a stored plan takes {statistics.median(times):.2f} ms, the slowest {max(times):.2f} ms"
    )


def look_ups(store: Path) -> None:
    problems = hone("list", SUITE)
    hone("tune", SUITE, *QUICKLY)
    report_look_ups(store, problems)
    with closing(sqlite3.connect(store)) as database, database:
        rows = database.execute("SELECT * FROM results").fetchall()
        copies = -(-PLANS // len({row[0] for row in rows}))
        database.executemany(
            f"INSERT INTO results VALUES ({', '.join('?' * len(rows[0]))})",
            ((f"{row[0]} n={copy}", *row[1:]) for copy in range(1, copies) for row in rows),
        )
    report_look_ups(store, problems)


def timed(*arguments: str | Path) -> subprocess.Popen[str]:
    command: list[str | Path] = ["time", "-f", "%e s, of which %U + %S s of processor time, and %M KiB", BIN / "hone"]
    return subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, text=True)


def export_and_import(store: Path) -> None:
    text, other = store.with_name("plans.txt"), store.with_name("other.db")
    print(f"Its export takes {timed('db', 'export', text).communicate()[1].strip()}")
    look_up: tuple[str | Path, ...] = ("tune", "gemm m=8 n=8 k=8", "--db", other)
    hone(*look_up)
    waits = []
    with timed("db", "import", text, "--db", other) as job:
        while job.poll() is None:
            start = time.monotonic()
            hone(*look_up, "--mode", "frozen")
            waits.append(time.monotonic() - start)
            time.sleep(0.1)
        print(f"The import of those {text.stat().st_size / 1e6:.0f} MB takes {job.communicate()[1].strip()}")
    print(
        f"A process that looks a plan up meanwhile takes {statistics.median(waits):.3f} s, at most {max(waits):.3f} s"
    )


def stuck_lock(store: Path) -> None:
    with closing(sqlite3.connect(store, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        start = time.monotonic()
        hone("tune", *(f"gemm m={m} n=8 k=8" for m in range(1, 11)), *QUICKLY)
        print(f"Tuning ten small problems under a lock that never clears takes {time.monotonic() - start:.1f} s")


def sparse(file: Path) -> None:
    file.write_text("gemm m=1 n=1 k=1\n" * 100)
    os.truncate(file, 1 << 34)


def refusals(file: Path) -> None:
    cases: dict[str, tuple[str, Callable[[], object]]] = {
        "a file of 16 GiB": ('"$0" list "$1"', lambda: sparse(file)),
        "an endless pipe": ('yes gemm | "$0" list -', lambda: None),
        "a line of 255 MiB": ('"$0" list "$1"', lambda: file.write_bytes(b"a " * (255 * MIB // 2))),
        "255 million lines": ('"$0" list "$1"', lambda: file.write_bytes(b"\n" * 255 * MIB)),
        "JSON nested 8 million deep": ('"$0" kernel "$1"', lambda: file.write_bytes(b"[" * 8 * MIB)),
        "gzip of 16 GiB": (
            '"$0" kernel --replay "$1"',
            lambda: file.write_bytes(gzip.compress(b" " * 16 * MIB) * 1024),
        ),
        "a tensor of 64 TB": ('"$0" tune gemm m=4000000 n=4000000 k=1', lambda: None),
    }
    for name, (command, prepare) in cases.items():
        prepare()
        measured = ["time", "-f", "%e s, %M KiB", "sh", "-c", command, str(BIN / "hone"), str(file)]
        done = subprocess.run(measured, capture_output=True, text=True)
        lines = done.stderr.splitlines()
        print(f"{name}: status {done.returncode}, {lines[-1]}: {lines[0]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "plans.db")
        os.environ["HONE_DB"] = str(store)
        look_ups(store)
        export_and_import(store)
        stuck_lock(store)
        refusals(Path(folder, "input"))


if __name__ == "__main__":
    main()
