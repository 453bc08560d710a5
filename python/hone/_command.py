"""The command line, whose program the package carries."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from hone import _core
from hone._errors import Error, InvalidError

PROGRAM = str(Path(_core.__file__).parent / "bin" / "hone")
DONE, FAILED, BAD_INPUT, UNTUNED, INTERRUPTED = 0, 1, 2, 3, 130  # Its exit statuses.


def main() -> NoReturn:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    _core.unpinned(partial(os.execv, PROGRAM, ["hone", *sys.argv[1:]]))


def fleet() -> int:
    """Without its extra, `hone-fleet` says what to install."""
    try:
        from hone.fleet.__main__ import main as fleet_main
    except ModuleNotFoundError as error:
        print(f"hone-fleet: {error}", file=sys.stderr)
        return BAD_INPUT
    return fleet_main()


def run_command(*arguments: str, show_progress: bool = False) -> Any:
    """What the command prints with --json. Progress needs the terminal, and the cause of an error then goes there."""
    messages = None if show_progress else subprocess.PIPE
    command = [PROGRAM, *arguments, "--json"]
    with _core.unpinned(
        lambda: subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages, errors="backslashreplace"
        )
    ) as process:
        try:
            output, said = process.communicate()
        except BaseException:
            process.kill()  # Results are stored as they come.
            raise
    if process.returncode == 0 or (process.returncode == 1 and output):
        sys.stderr.write(said or "")
        return json.loads(output)
    cause = (said or "").strip() or f"hone {arguments[0]} ended with status {process.returncode}; see standard error"
    raise (InvalidError if process.returncode == BAD_INPUT else Error)(cause)
