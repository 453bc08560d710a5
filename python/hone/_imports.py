"""The user's own modules that a builder imports, on which its stored results depend."""

import ast
import hashlib
import inspect
import os
import site
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType

# A module that is edited runs as it was until it is reloaded, which gives it a new spec.
_as_loaded: dict[str, tuple[ModuleSpec, tuple[bytes, bytes]]] = {}


def _start_of_process() -> float:
    """On the clock that stamps files. Linux counts it in whole ticks since the boot, so it is rounded up."""
    try:
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19]) + 1
    except OSError:
        return 0
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


_STARTED = _start_of_process()


def _read(name: str, file: Path) -> tuple[bytes, bytes]:
    """The source and a salt. A module's file that is newer than this process may not hold the code that runs."""
    source = file.read_bytes()
    return source, os.urandom(16) if name in sys.modules and file.stat().st_ctime > _STARTED else b""


def spec_of(name: str) -> ModuleSpec | None:
    """It imports nothing, as that would run the user's code."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not (package := name.rpartition(".")[0]):
        return PathFinder.find_spec(name)
    parent = spec_of(package)
    folders = list(parent.submodule_search_locations or []) if parent else []
    return PathFinder.find_spec(name.rpartition(".")[2], folders) if folders else None


def _imported_by(source: bytes, package: str) -> Iterator[str]:
    """Also within functions. Of `from a import b`, b may be a module or not."""
    with suppress(SyntaxError, ValueError):  # An extension module has no source.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    origin = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{origin}.{each.name}" for each in node.names)


def _roots(build: object) -> list[str]:
    while isinstance(build, partial):
        build = build.func
    home = getattr(build, "__module__", None) or ""
    if home != "__main__":
        return [home]
    # The script itself is left out, as it also lists the values to try. A notebook has no file, only its names.
    main = sys.modules[home]
    script = Path(getattr(main, "__file__", ""))
    if script.is_file():
        return list(_imported_by(script.read_bytes(), main.__package__ or ""))
    return [module.__name__ for value in list(vars(main).values()) if (module := inspect.getmodule(value))]


def codes_in(code: CodeType) -> list[CodeType]:
    """It, and the functions and comprehensions within it."""
    codes = [code]
    for each in codes:
        codes += [constant for constant in each.co_consts if isinstance(constant, CodeType)]
    return codes


def is_installed(file: Path) -> bool:
    """Whether it is of the standard library or of an installed package."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(map(file.is_relative_to, folders))


def digest_of_imports(build: object) -> str:
    """Empty if there are none. The standard library and installed packages do not count."""
    sources: dict[str, tuple[bytes, bytes]] = {}
    seen, waiting = {"", "__main__", "hone"}, _roots(build)
    while waiting:
        if (name := waiting.pop()) in seen or name.startswith("hone."):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        spec = spec_of(name)
        file = Path(spec.origin or "") if spec else Path()
        if spec is None or not file.is_file() or is_installed(file):
            continue
        if name not in _as_loaded or _as_loaded[name][0] is not spec:
            _as_loaded[name] = spec, _read(name, file)
        sources[name] = _as_loaded[name][1]
        waiting += _imported_by(sources[name][0], name if file.stem == "__init__" else name.rpartition(".")[0])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:32] if sources else ""
