"""`model_problem`: a Python function and its data as a pyPESTO problem."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pypesto
from numpy.typing import ArrayLike
from pypesto.C import FVAL

from ..core.errors import InputError
from ..core.likelihood import counts
from ..core.likelihood.box import (
    Box,
    Mask,
    Matrix,
    Vector,
    linear_per_scaled,
    to_linear,
    to_scaled,
)
from ..core.likelihood.censoring import scaled_model
from ..core.likelihood.differences import differentiate
from ..core.likelihood.likelihood import Meter, Purpose, SimulationError
from ..core.likelihood.terms import Data, Simulation, TermLikelihood
from .arrays import floats, log_base_of, numbers, require_layout
from .derivatives import check_derivatives
from .model_data import PROPORTIONAL, distribution_named, read_data, read_noise, read_times
from .pypesto.objective import TermObjective, VectorLayout, pypesto_answer, user_code
from .rows import RowLabels

ModelFunction = Callable[[Vector], ArrayLike]


@dataclass(frozen=True)
class PythonModel:
    """The user's function with its data. The parameters of the noise come last."""

    function: ModelFunction
    jacobian: ModelFunction | None
    data: Data
    # None where σ or the size is estimated; ones for a plain sum of squares, and for counts.
    sigma: Vector | None
    is_plain: bool
    log_base: Vector
    series_names: list[str]
    # Of the data as they were given.
    shape: tuple[int, ...]
    # Of counts, unless it is estimated.
    size: float = np.inf
    # The ids of the parameters that the noise adds.
    noise_ids: tuple[str, ...] = ()
    times: Vector | None = None

    @property
    def labels(self) -> RowLabels:
        labels = RowLabels.numbered([self.series_names[i] for i in self.data.series])
        return labels if self.times is None else labels._replace(times=self.times)

    def likelihood(self, layout: VectorLayout, box: Box) -> TermLikelihood:
        weights = self.sigma if self.is_plain else None
        return TermLikelihood(FunctionSimulator(self, layout, box), self.data, box, weights=weights)


class FunctionSimulator:
    error_control = None

    def __init__(self, model: PythonModel, layout: VectorLayout, box: Box) -> None:
        self.model, self.layout, self.box, self.meter = model, layout, box, Meter()
        self.inputs = len(layout.template) - len(model.noise_ids)
        self.is_input = np.array(layout.free) < self.inputs
        self.is_transformed = bool(model.data.log_base.any())
        # A bootstrap may censor other rows than the data's, so the terms decide row by row.
        self.may_be_zero = self.is_transformed and model.data.censoring is not None

    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        model = self.model
        # The rank compares two Jacobians to learn their error.
        analytic = derivatives and model.jacobian is not None and purpose is not Purpose.VERIFY
        linear = to_linear(self.layout.full(x), model.log_base)
        mean = self._mean(linear, analytic)
        size = linear[-1] if model.data.counts and model.sigma is None else model.size
        if model.data.counts:
            sigma = counts.deviation(mean, size)
        elif model.sigma is None:
            sigma = np.sqrt(((self._noise_factors(mean) * linear[self.inputs :]) ** 2).sum(axis=1))
            # Negative values are no σ, though their squares would make one.
            sigma *= (linear[self.inputs :] >= 0).all()
        else:
            sigma = model.sigma
        if not derivatives:
            return Simulation(mean, sigma, size=size)
        chain = linear_per_scaled(linear, model.log_base)[self.layout.free]
        if analytic:
            d_mean = self._jacobian(linear, mean) * chain
        else:
            is_zero = np.isneginf(mean)
            centre = np.where(is_zero, 0.0, mean)
            d_mean, _ = differentiate(
                partial(self._mean_without, is_zero),
                x,
                centre,
                self.box.pin(~self.is_input, x),
                abs(centre).max(),
                stretch=1.7 if purpose is Purpose.VERIFY else 1,
            )
        found = Simulation(mean, sigma, d_mean, size=size)
        if self.is_input.all() and PROPORTIONAL not in model.noise_ids:
            return found
        return found._replace(d_log_sigma=self._noise_slopes(found, linear, chain))

    def _noise_factors(self, mean: Vector) -> Matrix:
        """The columns cⱼ in σ² = Σ (sⱼ·cⱼ)², for the parameters sⱼ of the noise."""
        ones = np.ones(len(mean))
        return np.column_stack([mean if s == PROPORTIONAL else ones for s in self.model.noise_ids])

    @np.errstate(divide="ignore", invalid="ignore")
    def _noise_slopes(self, found: Simulation, linear: Vector, chain: Vector) -> Matrix:
        """The derivatives of log σ. What stands for σ in counts is 1/√size."""
        mean, variance, noise = found.mean, found.sigma[:, None] ** 2, linear[self.inputs :]
        direct = np.zeros((len(mean), len(linear)))
        direct[:, self.inputs :] = (
            -0.5 / noise
            if self.model.data.counts
            else noise * self._noise_factors(mean) ** 2 / variance
        )
        slopes = direct[:, self.layout.free] * chain
        if PROPORTIONAL in self.model.noise_ids:
            slopes += noise[-1] ** 2 * mean[:, None] / variance * found.d_mean
        return slopes

    def check_jacobian(self, ids: Sequence[str], near: Sequence[Vector]) -> None:
        if self.model.jacobian is None:
            return

        # In linear units where the model may be 0, whose log has no derivative.
        bases = self.model.data.log_base * self.may_be_zero

        def values(x: Vector) -> Vector:
            return to_linear(self.simulate(x, False, Purpose.REPORT).mean, bases)

        def with_jacobian(x: Vector) -> tuple[Vector, Matrix]:
            found = self.simulate(x, True, Purpose.REPORT)
            centre = to_linear(found.mean, bases)
            return centre, np.asarray(found.d_mean) * linear_per_scaled(centre, bases)[:, None]

        box = self.box.pin(~self.is_input, self.box.clip(np.ones(len(self.box))))
        check_derivatives(
            "The jacobian", values, with_jacobian, box, ids, [box.clip(x) for x in near]
        )

    def _mean(self, linear: Vector, with_jacobian: bool) -> Vector:
        self.meter.count(with_jacobian)
        with user_code(self.meter):
            values = floats(self.model.function(linear[: self.inputs].copy()))
        require_layout(values, self.model.shape, "The model's values")
        values = values.ravel()
        if len(values) != len(self.model.data):
            raise InputError(
                f"The model returns {len(values)} values for {len(self.model.data)} data."
            )
        mean = scaled_model(values, self.model.data.log_base) if self.is_transformed else values
        if not (np.isfinite(mean) | (np.isneginf(mean) & self.may_be_zero)).all():
            raise SimulationError("the model gave a value that is not finite")
        return mean

    def _mean_without(self, is_zero: Mask, x: Vector) -> Vector:
        """For differences, which the log of a model of 0 does not have."""
        mean = self._mean(to_linear(self.layout.full(x), self.model.log_base), False)
        if np.isneginf(mean[~is_zero]).any():
            raise SimulationError("the model falls to 0 within a finite difference")
        return np.where(is_zero, 0.0, mean)

    def _jacobian(self, linear: Vector, mean: Vector) -> Matrix:
        assert self.model.jacobian is not None
        with user_code(self.meter):
            given = floats(self.model.jacobian(linear[: self.inputs].copy()))
        shape = (len(mean), self.inputs)
        if given.shape != shape and not (self.inputs == 1 and given.shape == shape[:1]):
            raise InputError(
                f"The Jacobian must have one row per datum and one column per parameter, {shape}, "
                f"not the shape {given.shape}."
            )
        full = np.zeros((len(mean), len(linear)))
        full[:, : self.inputs] = given.reshape(shape)
        if self.is_transformed:
            bases = self.model.data.log_base
            slopes = linear_per_scaled(to_linear(mean, bases), bases)[:, None]
            with np.errstate(over="ignore"):
                full = np.divide(full, slopes, out=np.zeros_like(full), where=slopes > 0)
        return full[:, self.layout.free]


class ModelObjective(TermObjective):
    """The negative log-likelihood of a `PythonModel`, or its plain sum of squares."""

    def __init__(self, model: PythonModel, box: Box, names: Sequence[str]) -> None:
        super().__init__(x_names=list(names))
        self.model, self.box = model, box

    def call_unprocessed(
        self,
        x: Vector,
        sensi_orders: tuple[int, ...],
        mode: str,
        return_dict: bool = False,
        **_: Any,
    ) -> dict[str, Any]:
        x = np.asarray(x, float)
        # Nothing changes with a parameter that is fixed at 0 on a log scale.
        free = np.flatnonzero(x != -np.inf)
        # pyPESTO's users may call it outside the bounds, or have changed them.
        lower, upper = np.minimum(self.box.lower, x), np.maximum(self.box.upper, x)
        box = Box(lower[free], upper[free], self.box.log_base[free])
        simulator = FunctionSimulator(self.model, VectorLayout(x, free.tolist()), box)
        point = TermLikelihood(simulator, self.model.data, box).evaluate(x[free], any(sensi_orders))
        found = pypesto_answer(point, free, len(x))
        if self.model.is_plain and not point.failure:
            found = {key: 2 * part for key, part in found.items()}
            found[FVAL] = float(point.source.residuals @ point.source.residuals)
        return found


def model_problem(
    model: Callable[[np.ndarray], ArrayLike],
    data: ArrayLike,
    bounds: Mapping[str, tuple[float, float]],
    sigma: ArrayLike | Literal["estimate", "proportional", "combined"] | None = None,
    jacobian: Callable[[np.ndarray], ArrayLike] | None = None,
    *,
    scales: Mapping[str, Literal["lin", "log", "log10"]] | None = None,
    start: Mapping[str, float] | None = None,
    transformation: Literal["lin", "log", "log10"] = "lin",
    series: Sequence[str] | None = None,
    times: ArrayLike | None = None,
    distribution: Literal["normal", "laplace", "poisson", "negative_binomial"] = "normal",
    size: float | Literal["estimate"] | None = None,
    censored: Iterable[Literal["left", "right"] | bool | tuple[float, float] | None] | None = None,
) -> pypesto.Problem:
    """Make a pyPESTO problem from a Python function and its data.

    The objective is the negative log-likelihood of independent data y_i, given the model's values
    μ_i. With normal noise that is

        Σ ((y_i − μ_i)² / σ_i² + log(2π·σ_i²)) / 2.

    With no `sigma` it is the plain sum of squares Σ (y_i − μ_i)².

    Parameters
    ----------
    model
        A function from the parameter vector to one value for each datum. The vector is in linear
        units and in the order of `bounds`, without the parameters that the noise adds.
    data
        The measured values.
    bounds
        The lower and the upper bound of each parameter, by its id.
    sigma
        The standard deviation of the noise: one number, or one for each datum. "estimate" adds
        the parameter `sigma`. "proportional" adds `sigma_prop`, with σ_i = sigma_prop·|μ_i|, so
        no μ_i may be 0. "combined" adds `sigma_add` too, with
        σ_i² = sigma_add² + (sigma_prop·μ_i)². Their bounds may be given in `bounds`. None gives
        the plain sum of squares, which needs Beale's threshold or a bootstrap.
    jacobian
        A function from the parameter vector to the derivatives of the model, with a row for each
        datum and a column for each parameter. By default they come from finite differences.
    scales
        "log" or "log10", by id, for the parameters that are better searched on that scale.
    start
        The values from which `fit` makes its first start, by id.
    transformation
        "lin", "log" or "log10": the scale on which the noise is added, and on which σ is given.
    series
        A name for each datum. A residual bootstrap resamples within each series, and `variant`
        can drop one.
    times
        The time of each datum. The fit and its residuals are drawn and checked against it, and
        otherwise against the datum's number. The model is not given it.
    distribution
        "normal"; "laplace", whose scale is `sigma`; or, for counts whose expected values the
        model gives, "poisson" or "negative_binomial".
    size
        The size of the negative binomial, whose variance is μ + μ²/size. Unless it is a number,
        the parameter `size` is added, whose bounds may be given in `bounds`.
    censored
        An entry for each datum: None or False if it is exact; "left" or True if the true value
        lies below it; "right" if above; or a pair of numbers between which the value lies.

    Returns
    -------
    pypesto.Problem
        A problem for any function of this package, or of pyPESTO.

    Notes
    -----
    Counts are whole numbers, take no transformation, and have no validation interval. A negative
    expected count is a failed simulation. By default `size` is estimated on a log scale from 1e-3
    to 1e8.

    On the linear scale, "left" includes negative values. The model may be exactly 0 at such a row,
    as before a dose. On a log scale, or under proportional noise, that row then adds nothing. A
    model of 0 at an exact row on a log scale is a failed simulation.

    A bootstrap applies each censored range to all rows of its series. The structural rank counts a
    censored row as measured, so only a profile shows how little such rows determine. All this holds
    for PEtab's censored rows too.

    Examples
    --------
    >>> import numpy as np
    >>> import pypesto_identifiability as pid
    >>> times = np.array([1.0, 2.0, 3.0])
    >>> problem = pid.model_problem(
    ...     lambda p: p[0] * times, [2.1, 3.9, 6.0], bounds={"slope": (0, 10)}, sigma=0.1
    ... )
    >>> result = pid.fit(problem, n_starts=2)
    >>> print(f"{result.optimize_result.x[0][0]:.3f}")
    1.993
    """
    if not callable(model) or not (jacobian is None or callable(jacobian)):
        raise InputError("The model and its Jacobian must be functions of a parameter vector.")
    family = distribution_named(distribution)
    rows, names, shape = read_data(data, transformation, series, family, censored)
    noise = read_noise(rows, shape, sigma, size)
    bounds, scales, start = dict(bounds), dict(scales or {}), dict(start or {})
    for added in noise.parameters:
        bounds[added.name] = bounds.pop(added.name, added.bounds)
        scales.setdefault(added.name, "log10" if bounds[added.name][0] > 0 else "lin")
        if start:
            start.setdefault(added.name, float(np.clip(added.guess, *bounds[added.name])))
    box = _box(bounds, scales)
    python_model = PythonModel(
        function=model,
        jacobian=jacobian,
        data=rows,
        sigma=noise.sigma,
        is_plain=noise.is_plain,
        log_base=box.log_base,
        series_names=names,
        shape=shape,
        size=noise.size,
        noise_ids=tuple(added.name for added in noise.parameters),
        times=None if times is None else read_times(times, shape),
    )
    return pypesto.Problem(
        ModelObjective(python_model, box, list(bounds)),
        box.lower,
        box.upper,
        x_scales=[scales.get(name, "lin") for name in bounds],
        x_guesses=[scaled_point(start, list(bounds), box, "start")] if start else None,
        copy_objective=False,
    )


def scaled_point(values: Mapping[str, float], ids: Sequence[str], box: Box, role: str) -> Vector:
    """A vector on the parameters' scales, from linear values by id."""
    missing = [name for name in ids if name not in values]
    if missing:
        raise InputError(f"The {role} has no value for {', '.join(missing)}.")
    x = to_scaled(numbers([values[name] for name in ids], f"The {role}"), box.log_base)
    # Values that were printed and read again may have slipped just over a bound.
    slack = 1e-9 * np.maximum(abs(x), np.minimum(box.width, 1))
    for name, value, off, allowed in zip(ids, x, abs(x - box.clip(x)), slack, strict=True):
        if not (np.isfinite(value) and off <= allowed):
            raise InputError(f"The {role} has {name} = {values[name]}, outside its bounds.")
    return box.clip(x)


def _box(bounds: Mapping[str, tuple[float, float]], scales: Mapping[str, str]) -> Box:
    if not bounds:
        raise InputError("There is nothing to estimate: bounds is empty.")
    if unknown := sorted(scales.keys() - bounds.keys()):
        raise InputError(f"scales names {', '.join(unknown)}, but bounds does not.")
    bases = np.array(
        [log_base_of(scales.get(name, "lin"), f"The scale of {name}") for name in bounds]
    )
    for (name, pair), base in zip(bounds.items(), bases, strict=True):
        limits = numbers(pair, f"The bounds of {name}")
        if limits.shape != (2,) or not limits[0] < limits[1]:
            raise InputError(
                f"The bounds of {name} must be a lower and a higher number, not {pair}."
            )
        if base and limits[0] <= 0:
            raise InputError(f"{name} is on a log scale, so its lower bound must be above 0.")
    lower, upper = np.array(list(bounds.values()), float).T
    return Box(to_scaled(lower, bases), to_scaled(upper, bases), bases)
