"""What a parameter stands for once its partners in a combination are fixed.

The data determine k · s. With s fixed at s₀, the fit keeps that product, so the estimate of k is
one of k · s / s₀ in the full model. In general the combinations are the rows of A, in logs for
products, with the columns A₁ of the estimated parameters θ and A₂ of the fixed ones φ. Then

    the estimate of θ is one of θ + A₁⁺ A₂ (φ − φ₀)

for each parameter that the rows isolate, which is where A₁⁺ A₁ has a 1 on its diagonal.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from .forms import Form
from .words import number

# The decimals of a power or weight. The rest is rounding.
_DECIMALS = 9


def stands_for(forms: Iterable[Form], fixed: Mapping[str, float]) -> dict[str, str]:
    """By id, the formula in the full model's parameters. Of dependent forms, the first is used."""
    touched = [form for form in forms if not _is_void(form, fixed)]
    sums, products = ([f for f in touched if f.is_product == kind] for kind in (False, True))
    return _solved(sums, fixed) | _solved(products, fixed)


def _is_void(form: Form, fixed: Mapping[str, float]) -> bool:
    """A product with a factor of 0 says nothing of the others."""
    return form.is_product and any(fixed.get(name) == 0 for name in form.coefficients)


def _solved(forms: list[Form], fixed: Mapping[str, float]) -> dict[str, str]:
    free = list(dict.fromkeys(n for form in forms for n in form.coefficients if n not in fixed))
    rows = np.empty((0, len(free) + len(fixed)))
    for form in forms if free else ():
        more = np.vstack([rows, [form.coefficients.get(name, 0.0) for name in (*free, *fixed)]])
        if np.linalg.matrix_rank(more[:, : len(free)]) > len(rows):
            rows = more
    if not len(rows):
        return {}
    solved = (np.linalg.pinv(rows[:, : len(free)]) @ rows).round(_DECIMALS)
    is_product, found = forms[0].is_product, {}
    for place, (name, row) in enumerate(zip(free, solved, strict=True)):
        partners = {
            _relative(other, value, is_product): float(coefficient)
            for (other, value), coefficient in zip(fixed.items(), row[len(free) :], strict=True)
            if coefficient
        }
        if partners and row[place] == 1:
            found[name] = str(Form(is_product=is_product, coefficients={name: 1.0} | partners))
    return found


def _relative(name: str, value: float, is_product: bool) -> str:
    """A parameter over its fixed value, or less that value."""
    if is_product:
        return name if value == 1 else f"({name} / {number(value, 6)})"
    return f"({name} {'-+'[value < 0]} {number(abs(value), 6)})" if value else name
