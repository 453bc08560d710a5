"""Keyword arguments as the `key=value` words that problems and options are written in."""

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Complex, Integral, Real
from typing import TypeAlias

from hone._errors import InvalidError

Size: TypeAlias = int | range | str  # A range of sizes is `range(1, 513)` or "1..512".
Setting: TypeAlias = bool | int | float | complex | str | os.PathLike[str] | Sequence[Size] | None

_QUOTED = r'"(?:\\.|[^"\\])*"?'


def _is_size(value: object) -> bool:
    return isinstance(value, Integral | range) or (isinstance(value, str) and bool(re.fullmatch(r"[\d.]+", value)))


def value_text(key: str, value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value))
    if isinstance(value, Complex):
        return f"{float(value.real)!r}{float(value.imag):+}i"
    if isinstance(value, range):
        if value.step != 1 or not value:
            raise InvalidError(f"{key}: expected a range with a step of 1 that is not empty, not {value!r}")
        return f"{value[0]}..{value[-1]}"
    if isinstance(value, Sequence) and all(map(_is_size, value)):
        return "x".join(value_text(key, each) for each in value)
    if isinstance(value, Sequence) and all(isinstance(each, str) for each in value):
        return ",".join(value)
    raise TypeError(f"{key}: expected a number, a text, a path or a list of numbers or of names, not {value!r}")


def words(settings: Mapping[str, object]) -> str:
    """None leaves a key out. A trailing underscore is dropped, so that `in_` gives `in`."""
    parts = []
    for key, value in settings.items():
        if value is None:
            continue
        text = str(value) if type(value) is int else value_text(key, value)
        if not text.isalnum():
            text = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
        parts.append(f"{key.rstrip('_')}={text}")
    return " ".join(parts)


def _without_comment(text: str) -> str:
    return re.sub(rf"({_QUOTED})|#.*", lambda found: found[1] or "", text, flags=re.DOTALL)


def with_words(text: str, settings: Mapping[str, object]) -> str:
    """The text without its comment, which would swallow what is added; and then the settings."""
    return f"{_without_comment(text)} {words(settings)}"


def value_in(text: str, key: str) -> str | None:
    """The value of a key in any valid text. The value itself must need no escapes."""
    listed = re.findall(rf"(?:{_QUOTED}|\S)+", _without_comment(text), flags=re.DOTALL) if key in text else []
    plain = (word.replace('"', "") for word in listed)
    return next((word.partition("=")[2] for word in plain if word.startswith(key + "=")), None)


def flags_of(settings: Mapping[str, object]) -> dict[str, str]:
    """For the command line, by key. None leaves a key out."""
    given = {key: value for key, value in settings.items() if value is not None}
    return {key: f"--{key.replace('_', '-')}={value_text(key, value)}" for key, value in given.items()}


def keys_of(text: str) -> dict[str, str]:
    """The words after the first, of a canonical problem, which has no quotes."""
    return dict(word.split("=", 1) for word in text.split()[1:])
