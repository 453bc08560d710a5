"""The command line, whose program the package carries."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from hone import _core
from hone._errors import Error, InvalidError

PROGRAM = str(Path(_core.__file__).parent / "bin" / "hone")
DONE, FAILED, BAD_INPUT, UNTUNED, INTERRUPTED = 0, 1, 2, 3, 130  # Its exit statuses.

T = TypeVar("T")

_DIM_FLAG = r"--dim (?:'([^']*)=([^'=]*)'|(\S+)=(N|\d+(?:\.\.\d+)?))"


def start_program(start: Callable[[list[str]], T], arguments: Sequence[str]) -> T:
    """Calls `start` with the command. The program gets all the process's CPUs, even if OpenMP has pinned the caller."""
    return _core.unpinned(partial(start, [PROGRAM, *arguments]))


def main() -> NoReturn:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    start_program(lambda command: os.execv(command[0], ["hone", *command[1:]]), sys.argv[1:])


def fleet() -> int:
    """Without its extra, `hone-fleet` says what to install."""
    try:
        from hone.fleet.__main__ import main as fleet_main
    except ModuleNotFoundError as error:
        print(f"hone-fleet: {error}", file=sys.stderr)
        return BAD_INPUT
    return fleet_main()


def _in_python_terms(message: str) -> str:
    """Where the program asks for `--dim batch=N`, a Python caller has to give `dims={"batch": N}`."""

    def as_keyword(flags: re.Match[str]) -> str:
        pairs = [
            (quoted or bare, size or bare_size) for quoted, size, bare, bare_size in re.findall(_DIM_FLAG, flags[0])
        ]
        entries = (f"{json.dumps(name)}: {json.dumps(size) if '..' in size else size}" for name, size in pairs)
        return f"dims={{{', '.join(entries)}}}"

    return re.sub(r"--dim\b", "dims", re.sub(rf"{_DIM_FLAG}(?: {_DIM_FLAG})*", as_keyword, message))


def run_command(*arguments: str, show_progress: bool = False) -> Any:
    """What the command prints with --json. Progress needs the terminal, and the cause of an error then goes there."""
    messages = None if show_progress else subprocess.PIPE
    start = partial(
        subprocess.Popen, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages, errors="backslashreplace"
    )
    with start_program(start, [*arguments, "--json"]) as process:
        try:
            output, said = process.communicate()
        except BaseException:
            process.kill()  # Results are stored as they come.
            raise
    said = _in_python_terms(said or "")
    if process.returncode == 0 or (process.returncode == 1 and output):
        sys.stderr.write(said)
        return json.loads(output)
    cause = said.strip() or f"hone {arguments[0]} ended with status {process.returncode}; see standard error"
    raise (InvalidError if process.returncode == BAD_INPUT else Error)(cause)
