"""The decorator that tunes a Python callable. The docstring of `autotune` describes it."""

from hone._autotune.decorator import Autotuned, autotune

__all__ = ["Autotuned", "autotune"]
