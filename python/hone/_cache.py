"""The plans of `conv`, `matmul` and `attention`, and the shortcuts by which a repeated call reaches its plan.

A call on NumPy arrays has a signature, which holds everything that Python's checks look at. A second call with the same
signature would pass the same checks and come to the same plan. So if the first used all its arrays in place, the second
only has to make its result and execute. What depends on addresses, such as an overlap, is checked by the plan itself.
`attention` also has signatures for PyTorch's tensors.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from hone import _core
from hone._errors import InvalidError


class Shortcut(NamedTuple):
    key: Hashable  # The plan's, in the cache.
    plan: _core.Plan
    new_result: Callable[[], Any]


class PlanCache:
    """The most recently used plans, within `limit` bytes. A plan counts as its workspace and 32 KiB."""

    _ALLOWANCE = 32 << 10  # For a kernel's own tables, and for the plan's shortcuts.
    _MOST_SHORTCUTS = 8  # For each plan. Arrays of many shapes can come to one problem.

    def __init__(self, limit: int, on_eviction: Callable[[], None]) -> None:
        self._plans: OrderedDict[Hashable, _core.Plan] = OrderedDict()
        self._shortcuts: dict[Hashable | None, Shortcut] = {}
        self._signatures: dict[Hashable, deque[Hashable]] = {}  # By the key of their plan.
        self._lock = threading.Lock()
        self._on_eviction = on_eviction
        self.nbytes = 0
        self.limit = limit

    def __len__(self) -> int:
        return len(self._plans)

    @property
    def limit(self) -> int:
        return self._limit

    @limit.setter
    def limit(self, limit: int) -> None:
        if not isinstance(limit, int) or limit < 0:
            raise InvalidError(f"cache_bytes: expected a whole number of bytes from 0 up, not {limit!r}")
        self._limit = limit
        self._trim(limit)

    def clear(self) -> None:
        """Also lets the next calls find plans that have been tuned since."""
        self._trim(0)

    def _get(self, key: Hashable) -> _core.Plan | None:
        with self._lock:
            plan = self._plans.get(key)
            if plan is not None:
                self._plans.move_to_end(key)
            return plan

    def _put(self, key: Hashable, plan: _core.Plan) -> None:
        if self._cost(plan) > self._limit:
            return self._on_eviction()
        with self._lock:
            if self._plans.setdefault(key, plan) is plan:
                self.nbytes += self._cost(plan)
        self._trim(self._limit)

    def _add_shortcut(self, signature: Hashable, shortcut: Shortcut) -> None:
        with self._lock:
            if self._plans.get(shortcut.key) is not shortcut.plan or signature in self._shortcuts:
                return
            signatures = self._signatures.setdefault(shortcut.key, deque())
            if len(signatures) == self._MOST_SHORTCUTS:
                del self._shortcuts[signatures.popleft()]
            signatures.append(signature)
            self._shortcuts[signature] = shortcut

    def _cost(self, plan: _core.Plan) -> int:
        return plan.workspace_size + self._ALLOWANCE

    def _trim(self, limit: int) -> None:
        with self._lock:
            while self.nbytes > limit:
                key, plan = self._plans.popitem(last=False)
                self.nbytes -= self._cost(plan)
                for signature in self._signatures.pop(key, ()):
                    del self._shortcuts[signature]
                self._on_eviction()
