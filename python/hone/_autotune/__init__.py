"""The decorator that tunes a Python callable. docs/autotune.md describes it."""

from hone._autotune.decorator import Autotuned, autotune

__all__ = ["Autotuned", "autotune"]
