"""A prediction's formula in its condition, and how noisy a measurement of it would be."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.errors import InputError, unknown_id
from ..prediction import Prediction
from ..pypesto.problem import EstimationProblem
from .nodes import Constant, Expression, Output
from .scope import Scope, bind
from .syntax import parse_formula

if TYPE_CHECKING:
    from ..amici.outputs import AmiciOutputs


class MeasurementNoise(NamedTuple):
    """How a new measurement scatters."""

    sigma: Expression
    log_base: float = 0.0
    laplace: bool = False
    # With it, the standard deviation is √(sigma² + (proportional · value)²).
    proportional: Expression | None = None


class BoundFormula(NamedTuple):
    node: Expression
    # What `set` gives to its names.
    settings: dict[str, float]
    # The condition, or the several in which the formula is the same.
    conditions: Sequence[str] = ()
    # Of an observable.
    noise: MeasurementNoise | None = None


class FormulaReader:
    """Reads the formulas of one problem."""

    def __init__(self, estimation: EstimationProblem) -> None:
        self.estimation, self.plain = estimation, Scope(estimation.ids, estimation.fixed)
        self.outputs: AmiciOutputs | None = None
        if estimation.amici and estimation.tables:
            from ..amici import outputs

            self.outputs = outputs.AmiciOutputs(estimation)
        self._known: dict[Hashable, BoundFormula] = {}

    def read(self, prediction: Prediction) -> BoundFormula:
        """Without a condition it is read in every measured one, which must then not matter."""
        names = [prediction.condition] if prediction.condition else self.conditions
        first = self.read_in(prediction, names[0])
        for name in names[1:]:
            other = self.read_in(prediction, name)
            if other.node != first.node or (prediction.validation and other.noise != first.noise):
                assert self.outputs is not None
                choices = ", ".join(each.name for each in self.outputs.runner.experiments)
                raise InputError(f"{prediction.name} needs a condition. The choices: {choices}.")
        self._check_time(prediction, first.node)
        return first._replace(conditions=names) if len(names) > 1 else first

    @property
    def conditions(self) -> list[str]:
        """The measured ones. A problem that has none has one without a name."""
        return self.outputs.conditions if self.outputs else [""]

    def read_in(self, prediction: Prediction, condition: str) -> BoundFormula:
        fixed = self.estimation.fixed
        given = {name: fixed.get(value, value) for name, value in prediction.set.items()}  # type: ignore[arg-type]
        settings = {name: float(v) for name, v in given.items() if not isinstance(v, str)}
        changes = {name: None if name in settings else str(v) for name, v in given.items()}
        key = (prediction.formula, condition, prediction.validation, prediction.sigma)
        key += (repr(changes), repr(prediction.placeholders), prediction.doses)  # type: ignore[assignment]
        if key not in self._known:
            from ..petab.formulas import long_formulas

            with long_formulas():
                self._known[key] = self._bound(prediction, condition, changes)
        return self._known[key]._replace(settings=settings)

    def _bound(
        self, prediction: Prediction, name: str, changes: dict[str, str | None]
    ) -> BoundFormula:
        scope = Scope(self.estimation.ids, self.estimation.fixed, changes)
        if self.outputs:
            scope = self.outputs.scope(name, changes, prediction.placeholders, prediction.doses)
            name = scope.base.name
        elif name:
            scope.named(name)
        node = bind(parse_formula(prediction.formula), scope)
        if prediction.doses is not None:
            scope.check_doses(node)
        for each in changes:
            scope.check_effect(each, node)
        if prediction.placeholders:
            self._check_placeholders(prediction, node)
        noise = self._noise(prediction, node, name, changes) if prediction.validation else None
        return BoundFormula(node, {}, [name], noise)

    def _observable(self, node: Expression) -> str | None:
        if not (self.outputs and isinstance(node, Output)):
            return None
        ids = self.outputs.runner.observable_ids
        return ids[node.column] if node.column < len(ids) else None

    def _check_placeholders(self, prediction: Prediction, node: Expression) -> None:
        known = {
            name
            for observable in filter(None, map(self._observable, node.walk()))
            for of_noise in (False, True)
            if self.outputs
            for name in self.outputs.placeholders(observable, of_noise)
        }
        for name in prediction.placeholders.keys() - known:
            raise unknown_id("placeholder", name, sorted(known))

    def _noise(
        self,
        prediction: Prediction,
        node: Expression,
        condition: str,
        changes: dict[str, str | None],
    ) -> MeasurementNoise | None:
        """The noise that the problem gives to an observable, with the prediction's σ if any."""
        if not (self.outputs and (name := self._observable(node))):
            return None
        row = self.outputs.runner.observables[name]
        known = self.outputs.measured.known_sigma[self.outputs.series.get((name, condition), [])]
        sigma: Expression
        if prediction.sigma:
            sigma = Constant(prediction.sigma)
        elif np.isnan(known).all():
            scope = self.outputs.scope(
                condition, changes, prediction.placeholders, prediction.doses
            )
            sigma = scope.observed(name, is_sigma=True)
        elif np.ptp(known) == 0:
            sigma = Constant(float(known[0]))
        else:
            return None
        return MeasurementNoise(sigma, row.log_base, row.laplace)

    def _check_time(self, prediction: Prediction, node: Expression) -> None:
        if prediction.time is None:
            if node.is_timed:
                raise InputError(
                    f"The prediction of {prediction.formula} needs a time (inf for the steady "
                    "state), or a function of its whole course, such as auc or peak."
                )
            return
        earliest = prediction.time - (prediction.window or 0)
        for each in (node, *node.parts):
            if isinstance(each, Output) and earliest < (start := each.condition.start):
                raise InputError(
                    f"{prediction.name} needs the time {earliest:g}, before the start at {start:g}."
                )
