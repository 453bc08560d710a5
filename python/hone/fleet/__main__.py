"""The command `hone-fleet`."""

import argparse
import json
import sys
from dataclasses import asdict

from hone._command import BAD_INPUT, DONE, FAILED, INTERRUPTED
from hone._errors import Error, InvalidError, UnsupportedError
from hone._progress import Progress
from hone.fleet._cluster import BACK_ENDS
from hone.fleet._driver import CONTEXT_OPTIONS, PLAN_OPTIONS, tune
from hone.fleet._kind import Outcome
from hone.fleet._program import run

_READING = {"set": "KEY=VALUE", "only": "GLOB", "dim": "NAME=SIZE|LOW..HIGH"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hone-fleet",
        description="Tunes problems on every kind of device in a Ray cluster.",
        epilog="--json prints kinds: [{fingerprint, threads, devices, problems, stored, tuned, repeated, "
        "tuning_seconds, failed, error}]. $HONE_OPTIONS and $OMP_NUM_THREADS are ignored. "
        "Exit status: 0 done, 1 some problems are not tuned, 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="problem text, a file, or - for standard input")
    parser.add_argument("--address", help="of the cluster, as Ray takes it (default: start a local Ray)")
    parser.add_argument("--db", metavar="PATH", help="the store (default: $HONE_DB, else in the cache folder)")
    parser.add_argument(
        "--devices", metavar="LIST", default=",".join(BACK_ENDS), help="the back ends to tune (default: %(default)s)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    shared = parser.add_argument_group("as for `hone tune`, but a budget is for each problem")
    for name, value in _READING.items():
        shared.add_argument(f"--{name}", metavar=value, action="append", default=[])
    for key in CONTEXT_OPTIONS + PLAN_OPTIONS:
        shared.add_argument("--" + key.replace("_", "-"), metavar="VALUE")
    return parser


def _show(state: Progress) -> None:
    print(f"{state.done}/{state.total}  {state.seconds:.0f} s  {state.subject}", file=sys.stderr)


def _describe(outcome: Outcome) -> str:
    lines = [
        outcome.fingerprint + (f"; {outcome.threads} threads" if outcome.threads else ""),
        f"{outcome.tuned} tuned in {outcome.tuning_seconds:.0f} s of device time, {outcome.stored} already stored, "
        f"{len(outcome.failed)} failed; devices: {outcome.devices}",
        *(f"{problem}: {cause}" for problem, cause in outcome.failed.items()),
        *([f"not finished: {outcome.error}"] if outcome.error else []),
    ]
    return "\n  ".join(lines)


def _command(arguments: argparse.Namespace) -> int:
    reading = [f"--{name}={value}" for name in _READING for value in getattr(arguments, name)]
    # An empty store lacks all that `hone tune` would take, which for a model includes the problems of its whole graph.
    problems = run("db", "missing", "--db=none", *reading, *arguments.inputs, given=None)
    outcomes = tune(
        problems.decode(errors="replace").splitlines(),
        address=arguments.address,
        db=arguments.db,
        devices=arguments.devices.split(","),
        progress=_show,
        **{key: getattr(arguments, key) for key in CONTEXT_OPTIONS + PLAN_OPTIONS},
    )
    if arguments.json:
        print(json.dumps({"kinds": [asdict(outcome) for outcome in outcomes]}, indent=2))
    else:
        print("\n".join(map(_describe, outcomes)))
    return DONE if all(outcome.complete for outcome in outcomes) else FAILED


def main() -> int:
    try:
        return _command(_parser().parse_intermixed_args())
    except KeyboardInterrupt:
        print("hone-fleet: interrupted; the problems that were finished are stored", file=sys.stderr)
        return INTERRUPTED
    except (Error, ConnectionError) as error:
        print(f"hone-fleet: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InvalidError | UnsupportedError) else FAILED


if __name__ == "__main__":
    sys.exit(main())
