"""Predictions as functions of the estimated parameters, with their gradients."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.functionals.curve import MovingBreakError
from ..core.functionals.dual import Dual
from ..core.functionals.pending import Pending, finish, together
from ..core.functionals.sampling import Polyline, polyline
from ..core.likelihood.box import Matrix, Vector, linear_per_scaled, to_linear, to_scaled
from ..core.likelihood.differences import differentiate
from ..core.likelihood.likelihood import Purpose, SimulationError
from ..core.profile.predictions import standard_noise
from .formulas.arithmetic import apply
from .formulas.curve_structure import CurveStructure
from .formulas.functional import Functional
from .formulas.nodes import ROUNDING, Constant, Expression, FormulaInputs, Output
from .formulas.reading import BoundFormula, FormulaReader, MeasurementNoise
from .model import FunctionSimulator
from .model_data import ADDITIVE, PROPORTIONAL, SIGMA
from .prediction import ParameterFunction, Prediction
from .pypesto.objective import user_code
from .pypesto.problem import EstimationProblem

# A functional reads many values, or a slope, and may be off by this many solver tolerances.
FUNCTIONAL_ERROR = 30
# Differences of simulated values need steps this many times longer than those of an exact function.
SIMULATED_STRETCH = 100


class Predictor:
    """Predictions. With a validation among them, x ends in the new measurement's noise."""

    def __init__(self, reader: FormulaReader, predictions: Sequence[Prediction]) -> None:
        estimation, self.predictions = reader.estimation, predictions
        self.ids, self.fixed, self.box = estimation.ids, estimation.fixed, estimation.box
        self.meter = estimation.likelihood.meter
        self.readings = {
            index: reader.read(each) for index, each in enumerate(predictions) if each.formula
        }
        self.runner = estimation.amici.runner if estimation.amici and self.readings else None
        self.factors = {
            index: _number_or_parameter(reader, each.factor)
            for index, each in enumerate(predictions)
            if each.factor != 1
        }
        self.noises = {
            index: _noise(reader, each, self.readings.get(index))
            for index, each in enumerate(predictions)
            if each.validation
        }

    @np.errstate(all="ignore")
    def evaluate(
        self,
        x: Vector,
        which: Sequence[int],
        derivatives: bool,
        purpose: Purpose,
        ahead: bool = False,
    ) -> tuple[Vector, Matrix | None]:
        estimated = x[: len(self.ids)]
        point = FormulaInputs(
            estimated, self.box, self.meter, purpose, derivatives if ahead else None
        )
        # Beside the noise of a new measurement, a small value need not be exact.
        point.resolves_small = not self.noises
        rows = [self._parts(index, point, derivatives) for index in which]
        found = finish(together(rows), point.answer)
        values, gradients = np.zeros(len(which)), np.zeros((len(which), len(x)))
        for row, (index, (value, sigma)) in enumerate(zip(which, found, strict=True)):
            if sigma:
                value, gradients[row, -1] = _measured(value, sigma, self.noises[index], x[-1])
            values[row], gradients[row, : len(estimated)] = value
        if not np.isfinite(values).all():
            raise SimulationError("the prediction is not finite")
        if derivatives and not np.isfinite(gradients).all():
            raise SimulationError("the prediction's derivative is not finite")
        return values, gradients if derivatives else None

    @np.errstate(all="ignore")
    def polyline(self, index: int, x: Vector, times: Vector) -> Polyline:
        """A formula's whole curve at and between some times. Raises `SimulationError`."""
        reading = self.readings[index]
        point = FormulaInputs(x, self.box, self.meter, Purpose.REPORT, settings=reading.settings)
        curve = CurveStructure(reading.node).curve(self.predictions[index].formula, point)
        return finish(polyline(curve, times), point.answer)

    def errors(self, index: int) -> tuple[float, float]:
        if index not in self.readings:
            return ROUNDING, 0.0
        node, factor = self.readings[index].node, self.predictions[index].factor
        kinds = set(map(type, node.walk()))
        relative, absolute = ROUNDING, 0.0
        if self.runner and Output in kinds:
            relative, absolute = self.runner.tolerances
        # A parameter as the factor may be of any size, and makes no prediction constant.
        gain = 0.0 if isinstance(factor, str) else node.gain * abs(factor)
        return relative * (FUNCTIONAL_ERROR if Functional in kinds else 1), absolute * gain

    def identity(self, x: Vector) -> str:
        """What tells these predictions from others; a function is known by its value at x."""
        parts = []
        for each in self.predictions:
            output: object = each.formula
            if callable(each.output):
                with suppress(SimulationError):
                    output = self._call(each.output, x, derivatives=False).value
            parts.append(vars(each) | {"output": output})
        return repr(parts)

    def _parts(
        self, index: int, point: FormulaInputs, derivatives: bool
    ) -> Pending[tuple[Dual, Dual | None]]:
        """A prediction, and the σ of its new measurement if it has one."""
        prediction, sigma = self.predictions[index], None
        point = point.having(self.readings[index].settings) if index in self.readings else point
        value = self._value(index, point, derivatives)
        if index in self.noises:
            noisy = _read(self.noises[index].sigma, point, prediction.time, None, derivatives)
            found, sigma = yield from together([value, noisy])
        else:
            found = yield from value
        if index in self.factors:
            factor = yield from _read(self.factors[index], point, None, None, derivatives)
            found = apply("*", (found, factor))
        if sigma and (proportional := self.noises[index].proportional):
            share = yield from _read(proportional, point, None, None, derivatives)
            squares = [apply("*", (each, each)) for each in (sigma, apply("*", (share, found)))]
            sigma = apply("sqrt", [apply("+", squares)])
        return found, sigma

    def _value(self, index: int, point: FormulaInputs, derivatives: bool) -> Pending[Dual]:
        prediction = self.predictions[index]
        if callable(prediction.output):
            return self._call(prediction.output, point.x, derivatives)
        node, when = self.readings[index].node, (prediction.time, prediction.window)
        try:
            return (yield from _read(node, point, *when, derivatives))
        except MovingBreakError:
            pass

        def call(x: Vector) -> Vector:
            moved = replace(point, x=x, purpose=Purpose.REPORT, ahead=None, known={})
            return np.array([finish(_read(node, moved, *when, False), moved.answer).value])

        # A step that the formula does not notice grows, and must stay where the formula exists.
        x, reach = point.x, np.maximum(abs(point.x), 1.0)
        near = replace(self.box, lower=self.box.clip(x - reach), upper=self.box.clip(x + reach))
        centre = call(x)
        slopes = differentiate(call, x, centre, near, abs(centre[0]), SIMULATED_STRETCH)
        return Dual(centre[0], slopes[0][0])

    def _call(self, function: ParameterFunction, x: Vector, derivatives: bool) -> Dual:
        def call(x: Vector) -> Vector:
            self.meter.count(False)
            values = self.fixed | dict(zip(self.ids, self.box.linear(x).tolist(), strict=True))
            with user_code(self.meter):
                result = np.array([np.asarray(function(values), float).item()])
            if not np.isfinite(result[0]):
                raise SimulationError(f"the prediction is {result[0]}")
            return result

        centre = call(x)
        if not derivatives:
            return Dual(centre[0])
        return Dual(centre[0], differentiate(call, x, centre, self.box, abs(centre[0]))[0][0])


def _read(
    node: Expression,
    point: FormulaInputs,
    time: float | None,
    window: float | None,
    derivatives: bool,
) -> Pending[Dual]:
    """At one time, less the value a window earlier."""
    times = np.array([time] if time is None or window is None else [time, time - window], float)
    value, gradient = yield from node.read(point, times, derivatives)
    if not node.is_timed:
        return Dual(0.0) if window else Dual(value, gradient)
    if np.ndim(gradient) == 2:
        gradient = gradient[0] - gradient[-1] if window else gradient[0]
    elif window:
        gradient = 0.0
    return Dual(value[0] - value[-1] if window else value[0], gradient)


def _number_or_parameter(reader: FormulaReader, given: float | str) -> Expression:
    return reader.plain.parameter(given) if isinstance(given, str) else Constant(float(given))


def _noise(
    reader: FormulaReader, prediction: Prediction, reading: BoundFormula | None
) -> MeasurementNoise:
    terms = reader.estimation.terms
    if terms and isinstance(terms.simulator, FunctionSimulator):
        model = terms.simulator.model
        if model.is_plain and prediction.sigma:
            raise InputError(
                "A plain sum of squares takes a new measurement's noise from its residuals. "
                "Leave out the prediction's sigma, or give the problem one."
            )
        if model.data.counts and not prediction.sigma:
            raise InputError(
                "A validation interval adds continuous noise, and these data are counts. Leave "
                "validation out for the expected count, or give a sigma for normal noise."
            )
        laplace = bool(model.data.laplace[0])
        if PROPORTIONAL in model.noise_ids and not prediction.sigma:
            constant = _number_or_parameter(reader, ADDITIVE if ADDITIVE in model.noise_ids else 0)
            return MeasurementNoise(constant, 0.0, laplace, reader.plain.parameter(PROPORTIONAL))
        if prediction.sigma or model.sigma is None or np.ptp(model.sigma) == 0:
            sigma = prediction.sigma or (SIGMA if model.sigma is None else model.sigma[0])
            return MeasurementNoise(
                _number_or_parameter(reader, sigma), model.data.log_base[0], laplace
            )
    elif reading and reading.noise and not prediction.window and prediction.factor == 1:
        return reading.noise
    elif prediction.sigma:
        return MeasurementNoise(Constant(prediction.sigma))
    raise InputError(
        f"The problem does not say how noisy a {prediction.name} would be. Give its sigma."
    )


def _measured(
    value: Dual, sigma: Dual, noise: MeasurementNoise, normal: float
) -> tuple[Dual, float]:
    """The value with noise added on its transformed scale, and the derivative by that noise."""
    base = np.array(noise.log_base)
    draw, by_normal = standard_noise(normal, noise.laplace)
    measured = to_linear(to_scaled(np.array(value.value), base) + sigma.value * draw, base)
    outer = linear_per_scaled(measured, base)
    inner = value.gradient / linear_per_scaled(np.array(value.value), base) + draw * sigma.gradient
    return Dual(float(measured), outer * inner), float(outer * sigma.value * by_normal)


def make_predictor(estimation: EstimationProblem, predictions: Sequence[Prediction]) -> Predictor:
    return Predictor(FormulaReader(estimation), predictions)
