"""What `predict` and `band` are asked for: doses, and formulas that may not need --times."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pypesto_identifiability as pid

from .parsing import number_or_id

if TYPE_CHECKING:
    from ..adapters.doses import Dose
    from ..adapters.prediction import Prediction
    from ..adapters.pypesto.loaded import LoadedProblem


def regimen(words: Sequence[str] | None) -> "list[Dose] | None":
    """From each --dose. None keeps the condition's own."""
    from ..adapters.doses import parse_doses

    return [dose for word in words for dose in parse_doses(word, number_or_id)] if words else None


def prediction_profile(
    problem: "LoadedProblem",
    fit: Any,
    predictions: Sequence["Prediction"],
    formulas: Sequence["Prediction"],
    **settings: Any,
) -> Any:
    """A half-life beside a state is profiled once, and not at each of the state's times."""
    from ..adapters.formulas.reading import FormulaReader

    if any(each.time is not None for each in formulas):
        reader = FormulaReader(problem.estimation)
        formulas = [
            each if reader.read(each).node.is_timed else replace(each, time=None, window=None)
            for each in formulas
        ]
    distinct = {each.name: each for each in formulas}
    return pid.prediction_profile(problem, fit, [*predictions, *distinct.values()], **settings)
