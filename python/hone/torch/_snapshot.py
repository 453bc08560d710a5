"""A copy of a model that shares nothing with it.

`copy.deepcopy` falls short of that in five ways. It shares functions and weak references, so a hook that closes over
the model would write to the original. It shares the class of a parametrized module. It refuses tensors that were
computed, such as a pruned weight. It cuts a parameter from its views. And it drops the attributes of parameters.
"""

import copy
import dis
import gc
import io
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import BuiltinMethodType, CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy
import torch
from torch import Tensor, fx, nn
from torch.nn.utils import parametrize

from hone._errors import UnsupportedError
from hone.torch._aliases import copies_of_aliases

T = TypeVar("T")


class Opaque:
    """What holds an object of such a class knows how to copy it, so a snapshot does not look inside."""


_CACHED_FUNCTION = type(lru_cache(id))
_CODE = (type, ModuleType, CodeType, FrameType, fx.Graph, Opaque)
# They cannot be copied, and hold nothing that a result is computed from.
_SHARED = (ModuleType, io.IOBase, type(threading.Lock()), type(threading.RLock()))


def is_a(value: object, *kinds: type) -> bool:
    """Unlike `isinstance`, it runs none of the value's own code, which for a proxy may do anything."""
    return issubclass(type(value), kinds)


def parts_of(value: Any) -> Iterable[Any]:
    """The data that it holds. Functions hold none."""
    if is_a(value, FunctionType, *_CODE):
        return ()
    return vars(value).values() if is_a(value, Tensor) else gc.get_referents(value)


def _parts_and_captures(value: Any) -> Iterable[Any]:
    if is_a(value, FunctionType):
        return value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)
    return parts_of(value)


def _all_references(value: Any) -> Iterable[Any]:
    if is_a(value, weakref.ref):
        return (value(),)
    if not is_a(value, FunctionType):
        return parts_of(value)
    names = [each.argval for each in dis.get_instructions(value.__code__) if each.opname == "LOAD_GLOBAL"]
    named = [each for each in map(value.__globals__.get, names) if is_a(each, nn.Module, Tensor)]
    return *_parts_and_captures(value), *named


def reachable(root: object, parts: Callable[[Any], Iterable[Any]] = parts_of) -> list[Any]:
    """Each object once, in an order that depends only on their structure."""
    found, pending = {}, [root]
    while pending:
        value = pending.pop()
        if id(value) not in found:
            found[id(value)] = value
            pending.extend(parts(value))
    return list(found.values())


def _is_mutable(value: object) -> bool:
    is_instance = type(value).__dictoffset__ != 0 and not is_a(value, FunctionType, *_CODE, *_SHARED)
    return is_instance or is_a(value, list, dict, set, deque, numpy.ndarray)


def _give_own_class(module: Any) -> None:
    """A parametrization lives in a class that is made for one module, and caches its weights under that module."""
    module.__class__ = parametrize.type_before_parametrizations(module)
    parametrize._inject_new_class(module)
    for name in module.parametrizations:
        parametrize._inject_property(module, name)


class _Copier:
    def __init__(self, root: object) -> None:
        self._root, self._everything = root, reachable(root, _parts_and_captures)
        self._own = {id(each): each for each in reachable(root) if _is_mutable(each)}
        self._aliases = copies_of_aliases(self._everything) if isinstance(root, nn.Module) else {}
        self._memo: dict[int, Any] = {}

    def run(self) -> Any:
        for each in self._everything:
            if is_a(each, *_SHARED):
                self._memo[id(each)] = each
            elif id(each) in self._aliases:
                self._memo[id(each)] = self._aliases[id(each)]
            elif is_a(each, Tensor) and not isinstance(self._root, nn.Module):
                # An argument may be a slice of a whole data set, all of which deepcopy would copy.
                self._memo[id(each)] = each.detach().clone().requires_grad_(each.requires_grad)
            elif is_a(each, Tensor) and not each.is_leaf:
                self._memo[id(each)] = each.detach().clone()
        # The copy and these refer to each other, so they are made empty, and filled once the copy exists.
        cells = [each for each in self._everything if is_a(each, CellType) and self._leads_back(each)]
        functions = [each for each in self._everything if is_a(each, FunctionType) and self._leads_back(each)]
        self._memo |= {id(cell): CellType() for cell in cells}
        self._memo |= {id(function): self._with_new_cells(function) for function in functions}
        twin = copy.deepcopy(self._root, self._memo)
        for cell in cells:
            self._memo[id(cell)].cell_contents = copy.deepcopy(cell.cell_contents, self._memo)
        for function in functions:
            self._fill(self._memo[id(function)], function)
        for each in self._everything:
            if self._memo.get(id(each), each) is not each:
                self._finish(self._memo[id(each)], each)
        return twin

    def _finish(self, twin: Any, original: Any) -> None:
        if type(original) is nn.Parameter or id(original) in self._aliases:
            vars(twin).update(copy.deepcopy(vars(original), self._memo))
        elif is_a(original, nn.Module) and parametrize.is_parametrized(original):
            _give_own_class(twin)
        if is_a(twin, dict, nn.Module):
            table = twin if is_a(twin, dict) else vars(twin)
            for name, value in list(table.items()):
                if (rebound := self._rebound(value)) is not value:
                    table[name] = rebound

    def _rebound(self, value: Any) -> Any:
        """deepcopy passes these callables on with what they refer to."""
        if type(value) is weakref.ref and id(value()) in self._memo:
            return weakref.ref(self._memo[id(value())])
        if is_a(value, BuiltinMethodType) and id(value.__self__) in self._own and id(value.__self__) in self._memo:
            return getattr(self._memo[id(value.__self__)], value.__name__)
        if is_a(value, MethodType) and id(value.__func__) in self._memo:
            return MethodType(self._memo[id(value.__func__)], value.__self__)
        if is_a(value, _CACHED_FUNCTION) and self._leads_back(value.__wrapped__):
            return lru_cache(**value.cache_parameters())(self._rebound(copy.deepcopy(value.__wrapped__, self._memo)))
        return value

    def _leads_back(self, value: object) -> bool:
        """Whether it refers to a part of the original. If not, as with a caller's own list, it is not copied."""
        return any(id(each) in self._own for each in reachable(value, _parts_and_captures))

    def _with_new_cells(self, function: FunctionType) -> FunctionType:
        closure = tuple(self._memo.get(id(cell), cell) for cell in function.__closure__ or ())
        return FunctionType(function.__code__, function.__globals__, function.__name__, None, closure)

    def _fill(self, twin: FunctionType, function: FunctionType) -> None:
        def moved(value: Any) -> Any:
            return copy.deepcopy(value, self._memo) if self._leads_back(value) else value

        twin.__defaults__ = tuple(map(moved, function.__defaults__ or ())) or None
        twin.__kwdefaults__ = {name: moved(value) for name, value in (function.__kwdefaults__ or {}).items()}
        vars(twin).update({name: moved(value) for name, value in vars(function).items()})


def snapshot(name: str, original: T) -> T:
    """`name` is the argument that it came as."""
    try:
        with torch.inference_mode(False), torch.no_grad():  # Inference tensors could not be written afterwards.
            twin: T = _Copier(original).run()
    except (TypeError, RuntimeError, copy.Error) as error:
        raise UnsupportedError(f"{name}: optimize works on a copy, and it cannot be copied: {error}") from error
    if isinstance(original, nn.Module):
        members = [*original.named_modules(), *original.named_parameters(), *original.named_buffers()]
        paths = {id(member): f"{name}.{path}".rstrip(".") for path, member in members}
        for each in reachable(twin, _all_references):
            if id(each) in paths:
                raise UnsupportedError(
                    f"{name}: optimize works on a copy, which would still refer to the original's {paths[id(each)]}, "
                    "as a hook that names it by a global variable does, or a __deepcopy__ that shares it"
                )
    return twin
