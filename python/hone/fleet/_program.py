"""The `hone` program does the work, so that a crash in a kernel costs neither an actor nor the driver."""

import ctypes
import os
import signal
import subprocess
import sys

from hone._command import BAD_INPUT, FAILED, UNTUNED, start_program
from hone._errors import Error, InvalidError

# A node's $HONE_OPTIONS would override the driver's options, and even name another store. Ray sets $OMP_NUM_THREADS for
# its own workers, which says nothing of the threads that the plans will be deployed on.
_IGNORED_VARIABLES = ("HONE_OPTIONS", "HONE_RECORD", "OMP_NUM_THREADS")
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class KilledError(Error):
    """The program was ended by a signal, which says nothing about its problem."""


def run(*arguments: str, given: bytes | None = b"") -> bytes:
    """What it prints. `given` is its standard input, and None leaves it this process's own."""
    environment = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}

    def start(command: list[str]) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            command,
            input=given,
            capture_output=True,
            env=environment,
            start_new_session=given is not None,  # So that Ctrl-C does not cut a write to the store short.
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),  # An orphan would spoil others' timings.
        )

    done = start_program(start, arguments)
    said = done.stderr.decode(errors="backslashreplace")
    if done.returncode == 0 or (done.returncode == UNTUNED and arguments[:2] == ("db", "missing")):
        sys.stderr.write(said)
        return done.stdout
    if done.returncode not in (FAILED, BAD_INPUT, UNTUNED):
        raise KilledError(f"hone {arguments[0]} ended with status {done.returncode}")
    raise (InvalidError if done.returncode == BAD_INPUT else Error)(said.strip().removeprefix("hone: "))
