"""A value with its gradient: the dual number y + ∇y·ε of forward-mode differentiation.

The gradient is by the estimated parameters, on their scales. Every function of this package
takes its arguments, and gives its result, in this form.
"""

from typing import Any, NamedTuple


class Dual(NamedTuple):
    """A number, or one for each time, and its gradient along a last axis; 0 where it has none."""

    value: Any
    gradient: Any = 0.0
