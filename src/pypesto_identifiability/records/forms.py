"""Products and sums of parameters, as numbers and as a formula."""

from .base import Record


class Form(Record):
    """A product of powers, or a weighted sum. `str` gives its formula."""

    is_product: bool
    # Each parameter's power or weight. The first is positive.
    coefficients: dict[str, float]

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
