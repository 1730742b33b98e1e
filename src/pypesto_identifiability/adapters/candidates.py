"""Measurements that are not made yet, as simulators of rows: the user's, and the default ones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.likelihood import counts
from ..core.likelihood.box import Matrix, Vector, linear_per_scaled, to_scaled
from ..core.likelihood.likelihood import Purpose, SimulationError
from ..core.likelihood.terms import Simulation, Simulator
from ..core.profile.predictions import standard_noise
from .prediction import Prediction
from .predictor import make_predictor
from .pypesto.problem import EstimationProblem
from .rows import RowLabels

# New times run from this share of a series' first time to this multiple of its last.
EARLIEST, LATEST = 0.1, 1.5
# Series share their new times if their first times, and their last, agree within these factors.
SIMILAR_SPAN = (3.0, 1.25)
# The times of a default series: as many as keep the candidates to about `MAX_DEFAULTS`.
MIN_TIMES, MAX_TIMES, MAX_DEFAULTS = 4, 12, 300
# The noise assumed for a state that was never measured, as a share of its largest value.
STATE_NOISE = 0.1
# Counts are forecast as normal. Their σ vanishes with the mean, but whole numbers tell no finer.
COUNT_RESOLUTION = 0.5


class CandidateRows(NamedTuple):
    """Rows that could be measured."""

    simulator: Simulator
    labels: RowLabels
    log_base: Vector

    def noise_slopes(self, x: Vector) -> Matrix:
        """The derivatives of each row's log σ."""
        if isinstance(self.simulator, PredictedRows):
            return self.simulator.noise_slopes(x)
        found = self.simulator.simulate(x, True, Purpose.REPORT)
        zeros = np.zeros((len(found.mean), len(x)))
        return zeros if found.d_log_sigma is None else found.d_log_sigma


class _WithoutErrorControl:
    """A simulator of candidates leaves the tolerances to the likelihood."""

    error_control = None


class PredictedRows(_WithoutErrorControl):
    """Predictions as new measurements. One that cannot be computed is NaN, and spares the rest."""

    def __init__(self, estimation: EstimationProblem, predictions: Sequence[Prediction]) -> None:
        terms = estimation.terms
        # Where the data are counts, so is a new measurement that has no σ of its own.
        self.counter = terms.simulator if terms and terms.data.counts else None
        self.are_counts = np.array([bool(self.counter and not each.sigma) for each in predictions])
        measured = [
            replace(each, validation=True, sigma=1.0 if is_count else each.sigma)
            for each, is_count in zip(predictions, self.are_counts, strict=True)
        ]
        self.predictor, self.meter = (
            make_predictor(estimation, measured),
            estimation.likelihood.meter,
        )
        self.noises = [self.predictor.noises[row] for row in range(len(measured))]
        self.log_base = np.array([noise.log_base for noise in self.noises])

    @np.errstate(all="ignore")
    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        # The predictor's last argument is the noise, so σ is the slope by that.
        mean, slopes = self._scaled(np.append(x, 0.0), purpose, range(len(self.noises)))
        sigma = slopes[:, -1] / [standard_noise(0.0, noise.laplace)[1] for noise in self.noises]
        if self.counter and self.are_counts.any():
            size = self.counter.simulate(x, False, purpose).size
            sigma = np.where(self.are_counts, _count_sigma(mean, size), sigma)
        return Simulation(mean, sigma, slopes[:, :-1])

    @np.errstate(all="ignore")
    def noise_slopes(self, x: Vector) -> Matrix:
        rows = range(len(self.noises))
        plain, noisy = (self._scaled(np.append(x, z), Purpose.REPORT, rows) for z in (0.0, 1.0))
        return (noisy[1] - plain[1])[:, :-1] / (noisy[0] - plain[0])[:, None]

    def fault(self, x: Vector, row: int) -> str:
        """Why a row is NaN, or has no σ."""
        try:
            self.predictor.evaluate(np.append(x, 0.0), [row], True, Purpose.REPORT)
        except SimulationError as error:
            return str(error)
        return "its σ is not above 0, or its transformation is not defined there"

    def _scaled(self, x: Vector, purpose: Purpose, rows: range) -> tuple[Vector, Matrix]:
        try:
            values, slopes = self.predictor.evaluate(x, rows, True, purpose)
        except SimulationError:
            if len(rows) == 1:
                return np.full(1, np.nan), np.full((1, len(x)), np.nan)
            half = len(rows) // 2
            first, second = (self._scaled(x, purpose, part) for part in (rows[:half], rows[half:]))
            return np.append(first[0], second[0]), np.vstack([first[1], second[1]])
        bases = self.log_base[rows]
        return to_scaled(values, bases), np.asarray(slopes) / linear_per_scaled(values, bases)[
            :, None
        ]


class _Counts(_WithoutErrorControl):
    """A problem's own rows of counts, measured again."""

    def __init__(self, own: Simulator) -> None:
        self.own, self.meter = own, own.meter

    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        found = self.own.simulate(x, derivatives, purpose)
        return Simulation(found.mean, _count_sigma(found.mean, found.size), found.d_mean)


def _count_sigma(mean: Vector, size: float) -> Vector:
    return np.hypot(counts.deviation(np.nan_to_num(mean), size), COUNT_RESOLUTION)


class Joined(_WithoutErrorControl):
    """The rows of several simulators, one after the other."""

    def __init__(self, parts: Sequence[Simulator]) -> None:
        self.parts, self.meter = parts, parts[0].meter

    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        found = [part.simulate(x, True, purpose)[:3] for part in self.parts]
        mean, sigma, d_mean = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
        return Simulation(mean, sigma, d_mean)


def measured_name(prediction: Prediction) -> str:
    """A candidate's name, which need not say that it is a new measurement."""
    return replace(prediction, validation=False, sigma=None).name


def predicted(estimation: EstimationProblem, predictions: Sequence[Prediction]) -> CandidateRows:
    rows = PredictedRows(estimation, predictions)
    labels = RowLabels(
        [measured_name(replace(each, label=None)) for each in predictions],
        [each.condition or "" for each in predictions],
        np.array([each.time for each in predictions], float),
    )
    return CandidateRows(rows, labels, rows.log_base)


def measured_series(estimation: EstimationProblem, count: int) -> CandidateRows | None:
    """The measured series at `count` new times each; a Python model gets its own rows."""
    if estimation.amici:
        rows = estimation.amici.at_times(_NewTimes(count))
        rows.choose_shortcuts()
        return CandidateRows(rows, rows.labels, rows.log_base)
    if (terms := estimation.terms) and estimation.labels:
        own = _Counts(terms.simulator) if terms.data.counts else terms.simulator
        # By their numbers, which is how `variant` adds them.
        numbered = RowLabels.numbered(estimation.labels.observables)
        return CandidateRows(own, numbered, terms.data.log_base)
    return None


def default_candidates(
    estimation: EstimationProblem, points: Matrix, with_states: bool
) -> list[CandidateRows]:
    """The measured series at new times and, `with_states`, the states that no observable is.

    A state's noise follows from its largest value at `points`, since at the fit it may be near 0.
    """
    amici, count, states = estimation.amici, 0, []
    if amici:
        formulas = {str(each.formula) for each in amici.runner.observables.values()}
        states = [name for name in amici.runner.state_ids if with_states and name not in formulas]
        series = len(amici.labels.series()) + len(states) * len(amici.blocks)
        count = int(np.clip(MAX_DEFAULTS // series, MIN_TIMES, MAX_TIMES))
    if (measured := measured_series(estimation, count)) is None:
        raise InputError(
            "This objective does not give its single measurements, so none can be offered. Give "
            "candidates, as in Prediction(lambda p: ..., validation=True, sigma=0.1)."
        )
    unmeasured = _unmeasured(estimation, measured.labels, states, points) if states else None
    return [measured, unmeasured] if unmeasured else [measured]


def _unmeasured(
    estimation: EstimationProblem, labels: RowLabels, states: Sequence[str], points: Matrix
) -> CandidateRows | None:
    places = dict.fromkeys(zip(labels.conditions, labels.times.tolist(), strict=True))
    wanted = [Prediction(name, time, condition=where) for name in states for where, time in places]
    predictor = make_predictor(estimation, wanted)
    values = np.zeros(len(wanted))
    for x in points:
        with suppress(SimulationError):
            found = predictor.evaluate(x, range(len(wanted)), False, Purpose.REPORT)[0]
            values = np.maximum(values, abs(found))
    # One method of measuring serves all conditions. A state that stays at 0 offers nothing.
    sizes = np.repeat(values.reshape(len(states), -1).max(axis=1), len(places))
    kept = [
        replace(each, validation=True, sigma=float(f"{STATE_NOISE * size:.2g}"))
        for each, size in zip(wanted, sizes, strict=True)
        if size > 1e4 * predictor.errors(0)[1]
    ]
    if not kept:
        return None
    offer = predicted(estimation, kept)
    return offer._replace(labels=offer.labels._replace(observables=[str(p.output) for p in kept]))


@dataclass
class _NewTimes:
    """Evenly on a log scale, where fast and slow processes both show. A steady state is kept.

    Subjects who were sampled at nearly the same times get the very same new ones.
    """

    count: int
    # The first and last delay of each series that has got times of its own.
    spans: list[Vector] = field(default_factory=list)

    def __call__(self, start: float, measured: Vector) -> Vector:
        delays = measured[np.isfinite(measured) & (measured > start)] - start
        if not delays.size:
            return measured
        first, last = self._shared(delays[[0, -1]])
        grid = np.geomspace(EARLIEST * first, LATEST * last, self.count - 1)
        rounded = [float(f"{start + float(f'{delay:.2g}'):.12g}") for delay in grid]
        return np.union1d([start, *rounded], measured[np.isinf(measured)])

    def _shared(self, span: Vector) -> Vector:
        for known in self.spans:
            if (np.maximum(known / span, span / known) <= SIMILAR_SPAN).all():
                return known
        self.spans.append(span)
        return span
