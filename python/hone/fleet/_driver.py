"""Hands problems to the devices of a cluster, one at a time and the largest first, and stores what comes back.

One actor owns each device. A CPU's actor claims all of its node's CPUs from Ray, and a CUDA actor one GPU. Ray knows no
OpenCL devices, so those claim nothing. A node runs one back end at a time, GPUs first, and its GPUs work side by side.

A lost node's problems go to another device of its kind. If a kind loses all its devices, the others go on. Nodes that
join during a run are found at the next scan. The driver has one thread, and each of its steps looks at every device.
"""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from hone._errors import Error, InvalidError, UnsupportedError
from hone._log import logger
from hone._problem import Problem
from hone._progress import Progress
from hone._words import Setting, flags_of
from hone.fleet._cluster import BACK_ENDS, Node, connected, live_nodes
from hone.fleet._kind import MOST_LOSSES, Kind, Outcome
from hone.fleet._program import KilledError, run
from hone.fleet._store import Store
from hone.fleet._tuner import Tuned, Tuner, opencl_devices

CONTEXT_OPTIONS = ("threads", "opencl_library", "cuda_libraries")
PLAN_OPTIONS = (
    "mode", "engines", "exclude", "deny", "max_workspace", "budget", "max_plans", "sampling", "search", "cache", "lws",
    "stages", "isolate", "timeout", "math", "denormals",
)  # fmt: skip

_BETWEEN_SCANS = 5.0
_LONGEST_WAIT = 0.1


@dataclass(eq=False)
class Device:
    node: Node
    name: str  # As the option `device` takes it. Ray shows each CUDA actor one GPU, so all of those are "cuda".
    actor: Any = None
    kind: Kind | None = None
    informed: bool = False  # Of what the store has.
    busy: bool = False
    losses: int = 0

    @property
    def back_end(self) -> str:
        return self.name.partition(":")[0]


@dataclass
class Call:
    receive: Callable[[Any], None]
    device: Device | None = None
    problem: str | None = None


class Driver:
    tuner: type[Tuner] = Tuner

    def __init__(
        self,
        problems: bytes,
        store: Store,
        back_ends: Iterable[str],
        flags: dict[str, str],
        progress: Callable[[Progress], object] | None,
    ) -> None:
        self._problems = ray.put(problems)
        self._store, self._back_ends, self._progress = store, set(back_ends), progress
        self._context_flags = [flag for key, flag in flags.items() if key in CONTEXT_OPTIONS]
        self._plan_flags = [flag for key, flag in flags.items() if key in PLAN_OPTIONS]
        self._actor_class: Any = ray.remote(self.tuner)
        self._nodes: dict[Node, list[Device]] = {}
        self._kinds: dict[tuple[str, int], Kind] = {}
        self._calls: dict[Any, Call] = {}
        self._start = time.monotonic()

    def run(self) -> list[Outcome]:
        try:
            self._scan()
            next_scan = time.monotonic() + _BETWEEN_SCANS
            while self._calls:
                self._receive()
                if time.monotonic() > next_scan:
                    self._scan()
                    next_scan = time.monotonic() + _BETWEEN_SCANS
                for devices in self._nodes.values():
                    self._deal(devices)
                self._store.flush()
        finally:
            for devices in self._nodes.values():
                for device in list(devices):
                    self._remove(device)
        if not self._kinds:
            raise UnsupportedError(f"the cluster has no device for {', '.join(sorted(self._back_ends))}")
        for kind in self._kinds.values():
            if not kind.finished:
                kind.give_up("every device of this kind was lost")
        return [kind.outcome for _, kind in sorted(self._kinds.items())]

    def _scan(self) -> None:
        """Takes on the nodes that are new."""
        for node in live_nodes():
            if node in self._nodes:
                continue
            self._nodes[node] = []
            self._add(node, ["cuda"] * node.gpus + ["cpu"] * (node.cpus > 0))
            if "opencl" in self._back_ends:
                task = ray.remote(opencl_devices).options(num_cpus=0, scheduling_strategy=node.pin)
                self._calls[task.remote(self._context_flags)] = Call(partial(self._add, node))

    def _add(self, node: Node, names: list[str]) -> None:
        for name in names:
            device = Device(node, name)
            if device.back_end in self._back_ends:
                self._nodes[node].append(device)
                self._start_actor(device)
        self._nodes[node].sort(key=lambda device: BACK_ENDS.index(device.back_end))

    def _start_actor(self, device: Device) -> None:
        """The actor claims its device from Ray, and so waits until other jobs have left it."""
        claims = {"num_cpus": device.node.cpus if device.name == "cpu" else 0, "num_gpus": int(device.name == "cuda")}
        actor_class = self._actor_class.options(scheduling_strategy=device.node.pin, **claims)
        device.actor = actor_class.remote(device.name, self._context_flags, self._plan_flags)
        self._calls[device.actor.identify.remote()] = Call(partial(self._identified, device), device)

    def _remove(self, device: Device) -> None:
        self._nodes[device.node].remove(device)
        ray.kill(device.actor)

    def _identified(self, device: Device, identity: tuple[str, int]) -> None:
        if identity not in self._kinds:
            self._kinds[identity] = Kind(Outcome(*identity), ray.put(self._store.export(identity[0])))
        device.kind = self._kinds[identity]
        device.kind.outcome.devices += device.losses == 0

    def _deal(self, devices: list[Device]) -> None:
        """A node runs one back end at a time: GPUs compile on its CPU, and two back ends may reach one chip."""
        for device in list(devices):
            kind = device.kind
            if kind is None or device.busy:
                continue
            if kind.finished:
                self._release(device)
            elif all(other.back_end == device.back_end for other in devices if other.busy):
                self._assign(device, kind)

    def _release(self, device: Device) -> None:
        device.kind = None
        self._calls[device.actor.close.remote()] = Call(lambda _: self._remove(device), device)

    def _assign(self, device: Device, kind: Kind) -> None:
        problem = None
        receive: Callable[[Any], None]
        if not device.informed:
            reference, receive = device.actor.learn.remote(kind.known), lambda _: None
            device.informed = True
        elif kind.waiting is None and not kind.asked:
            kind.asked = True
            reference, receive = device.actor.missing.remote(self._problems), lambda listed: kind.begin(*listed)
        elif kind.waiting:
            problem = kind.waiting.pop()
            reference, receive = device.actor.tune.remote(problem), partial(self._tuned, kind, problem)
        else:
            return
        device.busy = True
        kind.at_work += 1
        self._calls[reference] = Call(receive, device, problem)

    def _receive(self) -> None:
        references = list(self._calls)
        ray.wait(references, timeout=_LONGEST_WAIT)
        for reference in ray.wait(references, num_returns=len(references), timeout=0)[0]:
            call = self._calls.pop(reference)
            device = call.device
            if device is not None and device.kind is not None and device.busy:
                device.busy = False
                device.kind.at_work -= 1
            try:
                result = ray.get(reference)
            except RayError as error:
                self._failed(call, error)
            else:
                call.receive(result)

    def _tuned(self, kind: Kind, problem: str, result: Tuned) -> None:
        self._store.add(result.export)
        kind.outcome.tuning_seconds += result.seconds
        if result.failure is None:
            kind.outcome.tuned += 1
        else:
            kind.outcome.failed[problem] = result.failure
        if self._progress is not None:
            outcomes = [each.outcome for each in self._kinds.values()]
            done = sum(each.tuned + len(each.failed) for each in outcomes)
            total = sum(each.problems - each.stored for each in outcomes)
            self._progress(Progress(problem, done, total, time.monotonic() - self._start))

    def _failed(self, call: Call, error: RayError) -> None:
        device = call.device
        cause = error.cause if isinstance(error, RayTaskError) else error
        message = str(cause).strip().partition("\n")[0]
        if device is None:
            logger.warning("a node's OpenCL devices are left out: %s", message)
            return
        kind, device.kind = device.kind, None
        refused = isinstance(cause, Error) and not isinstance(cause, KilledError)
        if kind is not None and call.problem is not None:
            kind.lose(call.problem, message)
        elif kind is not None and refused and kind.waiting is None:
            kind.give_up(message)  # Such as for an engine that this kind lacks.
            return self._release(device)
        elif kind is not None:
            kind.asked = False
        for other in self._nodes[device.node]:
            other.informed = False  # They may be lost too, and should not find that out with a problem in hand.
        device.losses += 1
        if refused or device.losses >= MOST_LOSSES or device.node not in live_nodes():
            logger.warning("going on without %s on %s: %s", device.name, device.node.host, message)
            self._remove(device)
        else:
            ray.kill(device.actor)
            self._start_actor(device)


def _checked_flags(options: dict[str, Setting]) -> dict[str, str]:
    for key in options:
        if key not in CONTEXT_OPTIONS + PLAN_OPTIONS:
            raise InvalidError(f"{key}: a fleet takes only {', '.join(CONTEXT_OPTIONS + PLAN_OPTIONS)}")
    if options.get("mode") not in (None, "tune", "retune"):
        raise InvalidError(f"mode={options['mode']}: expected tune or retune")
    flags = flags_of(options)
    # Bad values are refused before a cluster is bothered. Only a device can tell its engines.
    checked = [flag for key, flag in flags.items() if key != "engines"]
    run("db", "missing", "gemm m=1 n=1 k=1", "--db=none", "--json", *checked)
    return flags


def tune(
    problems: Iterable[Problem | str],
    *,
    address: str | None = None,
    db: str | os.PathLike[str] | None = None,
    devices: Iterable[str] = BACK_ENDS,
    progress: Callable[[Progress], object] | None = None,
    **options: Setting,
) -> list[Outcome]:
    """Tunes what the store `db` lacks of the problems, on each kind of device that the back ends in `devices` reach.

    Without an `address` it uses the program's connection to Ray, or else starts a local Ray. `progress` is called for
    each result. The options are those of `hone tune`, but a `budget` is for each problem, and the sizes of a range
    share it. `mode` is tune or retune. There is no `device`, `base_db`, `tag`, `stable_wins`, `fuse` or
    `max_error_growth`. $HONE_OPTIONS is ignored, and so is $OMP_NUM_THREADS, which Ray sets, so give `threads`.
    """
    back_ends = [devices] if isinstance(devices, str) else list(devices)
    if not back_ends or not set(back_ends) <= set(BACK_ENDS):
        raise InvalidError(f"devices={','.join(back_ends)}: expected some of {', '.join(BACK_ENDS)}")
    if db == "none":
        raise InvalidError("db=none: a fleet's results need a store")
    flags = _checked_flags(options)
    texts = [problems] if isinstance(problems, Problem | str) else problems
    listed = run("list", "-", given="\n".join(map(str, texts)).encode())
    with closing(Store(None if db is None else os.fspath(db))) as store, connected(address):
        return Driver(listed, store, back_ends, flags, progress).run()
