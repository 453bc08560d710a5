"""What each of ATen's operators is in a hone graph. Importing this registers the rules.

To translate a further operator, add a function with `@translates`, and a case to tests/python/test_torch_rules.py.
"""

from hone.torch._rules import layers, layout, pointwise, products

__all__ = ["layers", "layout", "pointwise", "products"]
