"""A digest of a callable's code, and of the user's own functions and constants that it names.

It is made from what runs, and not from a file. So comments, line numbers and the decorator's lists of values do not
count, and a notebook's cell is as good as a module.
"""

import dis
import hashlib
import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy

from hone._autotune.parts import is_users, package_of
from hone._imports import codes_in, is_installed, spec_of

# Where decorators and compilers keep what they wrap: functools, Numba, Triton, CuPy, PyOpenCL, NumPy and methods.
_WRAPPED = ("__wrapped__", "py_func", "fn", "code", "operation", "_source", "__func__", "fget", "func", "pyfunc")
_METHODS = (staticmethod, classmethod, property, cached_property)


def _is_constant(value: object) -> bool:
    """A path is left out, as it differs between machines that run the same code."""
    if isinstance(value, str):
        return not re.fullmatch(r"/[\w./ ~+@-]*", value)
    return value is None or isinstance(value, int | float | complex | bytes | numpy.generic | numpy.dtype)


def _literal(constant: object) -> str:
    if isinstance(constant, frozenset):  # Its order differs between processes.
        return repr(sorted(map(repr, constant)))
    return "" if isinstance(constant, CodeType) else repr(constant)


class _Walk:
    def __init__(self, home: str) -> None:
        self._home = home
        self._seen: dict[int, object] = {}
        self._names: set[str] = set()  # All that the functions so far have used, which may be attributes.
        self._assigned: set[str] = set()
        self._assigned_attributes: set[str] = set()

    def texts(self, roots: Sequence[object]) -> Iterator[str]:
        waiting = list(reversed(roots))
        while waiting:
            names = len(self._names)
            while waiting:
                value = waiting.pop()
                if _is_constant(value):
                    yield repr(value)
                elif id(value) not in self._seen:
                    self._seen[id(value)] = value
                    waiting += reversed(list(self._within(value)))
            if len(self._names) > names:  # The new functions may use other attributes of the namespaces so far.
                spaces = [each for each in self._seen.values() if isinstance(each, ModuleType | type | SimpleNamespace)]
                waiting = [each for space in spaces for each in self._of_namespace(space)]

    def _within(self, value: Any) -> Iterator[object]:
        if isinstance(value, FunctionType):
            own = is_users(value.__globals__.get("__name__"), self._home)
            yield from self._of_function(value) if own else [value.__qualname__]
            yield from (vars(value).get("__wrapped__"), *vars(value).get("registry", {}).values())
        elif isinstance(value, partial):
            yield from (value.func, value.args, tuple(value.keywords.items()))
        elif isinstance(value, MethodType):
            yield from (value.__func__, type(value.__self__))
        elif isinstance(value, tuple):
            yield from value
        elif isinstance(value, list | dict):  # They may be logs or caches, so only the functions in them count.
            yield from filter(callable, value.values() if isinstance(value, dict) else value)
        elif isinstance(value, ModuleType | type | SimpleNamespace):
            yield from self._of_namespace(value)
        elif callable(value) or isinstance(value, _METHODS):
            yield from (*self._of_instance(value), getattr(value, "__name__", None))
            for name in _WRAPPED:
                if inspect.getattr_static(value, name, None) is not None:
                    yield getattr(value, name, None)
            options = inspect.getattr_static(value, "targetoptions", {})  # Numba's, such as fastmath.
            yield tuple(each for each in options.items() if _is_constant(each[1]))
        else:
            yield from self._of_instance(value)

    def _of_instance(self, value: object) -> Iterator[object]:
        if is_users(type(value).__module__, self._home):
            yield from (type(value), *filter(callable, getattr(value, "__dict__", {}).values()))

    def _of_namespace(self, space: Any) -> Iterator[object]:
        is_class = isinstance(space, type)
        module = space.__module__ if is_class else getattr(space, "__name__", None)
        if not isinstance(space, SimpleNamespace) and not is_users(module, self._home):
            yield space.__name__
            return
        for name, value in sorted(vars(space).items()):
            is_operator = is_class and name.startswith("__") and isinstance(value, FunctionType)
            if is_operator or (name in self._names and (callable(value) or name not in self._assigned_attributes)):
                yield value
        yield from getattr(space, "__bases__", ())

    def _of_function(self, function: FunctionType) -> Iterator[object]:
        codes = codes_in(function.__code__)
        steps = [step for code in codes for step in dis.get_instructions(code)]
        for code in codes:
            yield repr((code.co_code, code.co_names, code.co_varnames, list(map(_literal, code.co_consts))))
            self._names |= set(code.co_names)
        yield from (function.__defaults__, tuple((function.__kwdefaults__ or {}).items()))
        # What a function assigns to is its state, and no constant.
        self._assigned |= {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        self._assigned_attributes |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
        read = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
        yield from (function.__globals__.get(name) for name in read if name not in self._assigned)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is empty.
                yield None if name in self._assigned else cell.cell_contents
        for name in (step.argval for step in steps if step.opname == "IMPORT_NAME"):
            spec = spec_of(name) if name else None
            file = Path(spec.origin or "") if spec else Path()
            if (
                file.is_file()
                and package_of(name) != "hone"
                and (package_of(name) == self._home or not is_installed(file))
            ):
                yield file.read_bytes()


def digest_of_code(roots: Sequence[object], home: str) -> str:
    return hashlib.sha256(repr(list(_Walk(home).texts(roots))).encode(errors="backslashreplace")).hexdigest()[:32]
