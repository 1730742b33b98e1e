"""Products and sums of parameters, as numbers and as a formula."""

from collections.abc import Mapping

import numpy as np

from .base import Floats, Record


class Form(Record):
    """A product of powers, or a weighted sum. `str` gives its formula."""

    is_product: bool
    # Each parameter's power or weight. The first is positive.
    coefficients: dict[str, float]

    @np.errstate(all="ignore")
    def values(self, columns: Mapping[str, Floats]) -> Floats:
        """At some points, which are given by a column for each parameter. NaN where not finite."""
        own = np.column_stack([columns[name] for name in self.coefficients])
        numbers = np.array(list(self.coefficients.values()))
        found = np.prod(own**numbers, axis=1) if self.is_product else own @ numbers
        return np.where(np.isfinite(found), found, np.nan)

    def __str__(self) -> str:
        text = ""
        for name, coefficient in self.coefficients.items():
            size = f"{abs(coefficient):.4g}"
            if self.is_product:
                sign, term = "*/"[coefficient < 0], name if size == "1" else f"{name}^{size}"
            else:
                sign, term = "+-"[coefficient < 0], name if size == "1" else f"{size} * {name}"
            text = f"{text} {sign} {term}" if text else term
        return text
