"""Sends the library's warnings to the logger `hone`."""

import atexit
import logging
import os
import sys

from hone import _core

logger = logging.getLogger("hone")


def write(is_warning: bool, message: str) -> None:
    if is_warning:
        logger.warning("%s", message)
    else:  # $HONE_LOG asked for it, so no level may hide it.
        print("hone:", message, file=sys.stderr)


def inform(message: str) -> None:
    """For what only $HONE_LOG shows."""
    if os.environ.get("HONE_LOG", "") not in ("", "0"):
        write(False, message)


_core.log_to_python(True)
atexit.register(_core.log_to_python, False)
