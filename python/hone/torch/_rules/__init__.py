"""What each of ATen's operators is in a hone graph. Importing this registers the rules."""

from hone.torch._rules import layers, layout, pointwise, products

__all__ = ["layers", "layout", "pointwise", "products"]
