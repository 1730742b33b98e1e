"""Predictions as functions of the estimated parameters, with their gradients."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.errors import InputError, unknown_id
from ..core.likelihood.box import Matrix, Vector, linear_per_scaled, to_linear, to_scaled
from ..core.likelihood.differences import differentiate
from ..core.likelihood.likelihood import Accuracy, SimulationError
from ..core.profile.predictions import standard_noise
from .model import SIGMA, FunctionSimulator
from .prediction import ParameterFunction, Prediction
from .pypesto.objective import user_code
from .pypesto.problem import EstimationProblem

if TYPE_CHECKING:
    from .amici.outputs import AmiciOutputs

# The relative error of a function that is evaluated exactly.
ROUNDING = 1e-13


class Dual(NamedTuple):
    """A number and its gradient, which is 0 where none was asked for."""

    value: float
    gradient: Vector | float = 0.0

    def times(self, other: "Dual") -> "Dual":
        return Dual(
            self.value * other.value, self.gradient * other.value + self.value * other.gradient
        )


class Noise(NamedTuple):
    """How a new measurement scatters. `sigma` is a number, a parameter's id, or the model's."""

    sigma: float | str | None
    log_base: float = 0.0
    laplace: bool = False


class Predictor:
    """Predictions. With a validation among them, x ends in the new measurement's noise."""

    def __init__(
        self,
        estimation: EstimationProblem,
        predictions: Sequence[Prediction],
        outputs: "AmiciOutputs | None",
    ) -> None:
        self.predictions, self.outputs = predictions, outputs
        self.ids, self.fixed, self.box = estimation.ids, estimation.fixed, estimation.box
        self.meter = estimation.likelihood.meter
        for prediction in predictions:
            if isinstance(prediction.factor, str) and prediction.factor not in (
                *self.ids,
                *self.fixed,
            ):
                raise unknown_id("parameter", prediction.factor, [*self.ids, *self.fixed])
        self.noises = {
            index: self._noise(estimation, index)
            for index, each in enumerate(predictions)
            if each.validation
        }

    @np.errstate(all="ignore")
    def evaluate(
        self,
        x: Vector,
        which: Sequence[int],
        derivatives: bool,
        accuracy: Accuracy,
        ahead: bool = False,
    ) -> tuple[Vector, Matrix | None]:
        estimated = x[: len(self.ids)]
        simulated = (
            self.outputs.simulate(estimated, which, derivatives, accuracy, ahead)
            if self.outputs
            else {}
        )
        values, gradients = np.zeros(len(which)), np.zeros((len(which), len(x)))
        for row, index in enumerate(which):
            prediction = self.predictions[index]
            if callable(prediction.output):
                value, sigma = self._call(prediction.output, estimated, derivatives), Dual(np.nan)
            else:
                value, sigma = (Dual(*pair) for pair in simulated[index])
            value = value.times(self._parameter(prediction.factor, estimated))
            if noise := self.noises.get(index):
                sigma = sigma if noise.sigma is None else self._parameter(noise.sigma, estimated)
                value, gradients[row, -1] = _measured(value, sigma, noise, x[-1])
            values[row], gradients[row, : len(estimated)] = value
        if not np.isfinite(values).all() or (derivatives and not np.isfinite(gradients).all()):
            raise SimulationError("the prediction is not finite")
        return values, gradients if derivatives else None

    def errors(self, index: int) -> tuple[float, float]:
        prediction = self.predictions[index]
        if callable(prediction.output) or self.outputs is None:
            return ROUNDING, 0.0
        relative, absolute = self.outputs.runner.tolerances
        # A parameter as the factor may be of any size, and makes no prediction constant.
        return relative, 0.0 if isinstance(prediction.factor, str) else absolute * abs(
            prediction.factor
        )

    def identity(self, x: Vector) -> str:
        """What tells these predictions from others; a function is known by its value at x."""
        parts = []
        for each in self.predictions:
            output: object = each.ids
            if callable(each.output):
                with suppress(SimulationError):
                    output = self._call(each.output, x, derivatives=False).value
            parts.append(vars(each) | {"output": output})
        return repr(parts)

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

    def _parameter(self, name: float | str, x: Vector) -> Dual:
        if not isinstance(name, str):
            return Dual(name)
        if name in self.fixed:
            return Dual(self.fixed[name])
        index, linear = self.ids.index(name), self.box.linear(x)
        chain = linear_per_scaled(linear, self.box.log_base)
        return Dual(linear[index], chain * (np.arange(len(x)) == index))

    def _noise(self, estimation: EstimationProblem, index: int) -> Noise:
        prediction, noise = self.predictions[index], None
        simulator = estimation.terms.simulator if estimation.terms else None
        if isinstance(simulator, FunctionSimulator):
            if simulator.model.is_plain and prediction.sigma:
                raise InputError(
                    "A plain sum of squares takes a new measurement's noise from its residuals. "
                    "Leave out the prediction's sigma, or give the problem one."
                )
            known, log_base = simulator.model.sigma, simulator.model.data.log_base[0]
            if prediction.sigma or known is None or np.ptp(known) == 0:
                noise = Noise(prediction.sigma or (SIGMA if known is None else known[0]), log_base)
        elif self.outputs and (found := self.outputs.noise(index)):
            noise = Noise(*found)
        elif prediction.sigma:
            noise = Noise(prediction.sigma)
        if noise is None:
            raise InputError(
                f"The problem does not say how noisy a {prediction.name} would be. Give its sigma."
            )
        return noise


def _measured(value: Dual, sigma: Dual, noise: Noise, normal: float) -> tuple[Dual, float]:
    """The value with noise added on its transformed scale, and the derivative by that noise."""
    base = np.array(noise.log_base)
    draw, by_normal = standard_noise(normal, noise.laplace)
    measured = to_linear(to_scaled(np.array(value.value), base) + sigma.value * draw, base)
    outer = linear_per_scaled(measured, base)
    inner = value.gradient / linear_per_scaled(np.array(value.value), base) + draw * sigma.gradient
    return Dual(float(measured), outer * inner), float(outer * sigma.value * by_normal)


def make_predictor(estimation: EstimationProblem, predictions: Sequence[Prediction]) -> Predictor:
    by_id = {index: each for index, each in enumerate(predictions) if not callable(each.output)}
    if not by_id:
        return Predictor(estimation, predictions, None)
    if estimation.amici is None or estimation.tables is None:
        raise InputError(
            f"This problem has no outputs that can be asked for by id, such as "
            f"{next(iter(by_id.values())).ids[0]!r}: those need an AMICI model. Give a function of "
            f"the parameters, as in Prediction(lambda p: 2 * p[{estimation.ids[0]!r}])."
        )
    from .amici.outputs import AmiciOutputs

    return Predictor(estimation, predictions, AmiciOutputs(estimation, by_id))
