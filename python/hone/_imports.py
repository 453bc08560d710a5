"""The user's own modules that a builder imports, on which its stored results depend."""

import ast
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

# A module that is edited runs as it was until it is reloaded, which gives it a new spec.
_as_loaded: dict[str, tuple[ModuleSpec, bytes]] = {}


def _spec_of(name: str) -> ModuleSpec | None:
    """It imports nothing, as that would run the user's code."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not (package := name.rpartition(".")[0]):
        return PathFinder.find_spec(name)
    parent = _spec_of(package)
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


def digest_of_imports(build: object) -> str:
    """Empty if there are none. The standard library and installed packages do not count."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    sources: dict[str, bytes] = {}
    seen, waiting = {"", "__main__", "hone"}, _roots(build)
    while waiting:
        if (name := waiting.pop()) in seen or name.startswith("hone."):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        spec = _spec_of(name)
        file = Path(spec.origin or "") if spec else Path()
        if spec is None or not file.is_file() or any(map(file.is_relative_to, installed)):
            continue
        if name not in _as_loaded or _as_loaded[name][0] is not spec:
            _as_loaded[name] = spec, file.read_bytes()
        sources[name] = _as_loaded[name][1]
        waiting += _imported_by(sources[name], name if file.stem == "__init__" else name.rpartition(".")[0])
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:32] if sources else ""
