"""Long calls of the library: they show progress, and Ctrl-C ends them between two candidates."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from hone import _core

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """How far a search has come: `done` of `total` problems have had a turn. Under a budget, each has several."""

    subject: str
    done: int
    total: int
    seconds: float

    def __str__(self) -> str:
        return f"hone: {self.done + 1}/{self.total}  {self.seconds:.0f} s  {self.subject}"


# None draws a line if a person is watching; True and False always and never do.
ShowProgress: TypeAlias = bool | Callable[[Progress], object] | None


def is_drawn(progress: ShowProgress) -> bool:
    if progress is None:
        return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return progress is True


@contextmanager
def _first_interrupt_deferred(receive: Callable[[BaseException], None]) -> Iterator[None]:
    """Raised inside a user's candidate, KeyboardInterrupt would be stored as its failure. A second one is raised."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def defer(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        receive(KeyboardInterrupt())

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


class Watch:
    """Watches the search of `total` problems."""

    _BETWEEN_DRAWINGS = 0.1
    _WIDTH = 79

    def __init__(self, progress: ShowProgress, total: int = 1) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress: expected True, False, None or a function, not {progress!r}")
        self._progress = progress
        self._subject, self._total, self._begun = "", total, set[int]()
        self._start = time.monotonic()
        self._drawn_at: float | None = None
        self._raised: BaseException | None = None

    def turn_to(self, problem: int, subject: str) -> None:
        self._subject = subject
        self._begun.add(problem)

    def stop(self, cause: BaseException) -> None:
        """Ends the search after its present candidate; `run` then raises the cause."""
        self._raised = self._raised or cause

    def run(self, subject: str, search: Callable[[], T]) -> T:
        self._subject = subject
        try:
            with _first_interrupt_deferred(self.stop):
                return _core.watched(search, self._should_stop)
        finally:
            self._erase()
            if self._raised is not None:  # It replaces the error of a search that had no time to try anything.
                raise self._raised from None

    def _should_stop(self) -> bool:
        try:
            state = Progress(self._subject, max(len(self._begun) - 1, 0), self._total, time.monotonic() - self._start)
            if callable(self._progress):
                self._progress(state)
            elif is_drawn(self._progress):
                self._draw(state)
        except BaseException as error:
            self.stop(error)
        return self._raised is not None

    def _draw(self, state: Progress) -> None:
        if self._drawn_at is None or state.seconds - self._drawn_at >= self._BETWEEN_DRAWINGS:
            self._drawn_at = state.seconds
            print(f"\r{state!s:{self._WIDTH}.{self._WIDTH}}", end="", file=sys.stderr, flush=True)

    def _erase(self) -> None:
        if self._drawn_at is not None:
            self._drawn_at = None
            print("\r" + " " * self._WIDTH, end="\r", file=sys.stderr, flush=True)
