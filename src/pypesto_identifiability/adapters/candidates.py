"""Measurements that are not made yet, as simulators of rows: the user's, and the default ones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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

if TYPE_CHECKING:
    from .amici.simulator import AmiciSimulator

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


Rows = NDArray[np.int64] | slice


class CandidateRows(NamedTuple):
    """Rows that could be measured: those of the simulator that are `offered`."""

    simulator: Simulator
    labels: RowLabels
    log_base: Vector
    offered: Rows = slice(None)
    # The simulator's rows that are the data's, if it has them.
    measured: Rows | None = None

    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        return _part(self.simulator.simulate(x, derivatives, purpose), self.offered)


class Offers:
    """Some `CandidateRows`, one after the other, as the core's `Candidates`."""

    def __init__(self, parts: Sequence[CandidateRows]) -> None:
        self.parts = parts

    def beside_data(self, x: Vector) -> tuple[Simulation, Simulation | None]:
        found, data = [], None
        for part in self.parts:
            rows = part.simulator.simulate(x, True, Purpose.TRACE)
            found.append(_part(rows._replace(d_log_sigma=None), part.offered)[:3])
            data = data if part.measured is None else _part(rows, part.measured)
        return _joined(found), data

    def with_noise_slopes(self, x: Vector) -> Simulation:
        found = []
        for part in self.parts:
            mean, sigma, d_mean, slopes = part.simulate(x, True, Purpose.TRACE)[:4]
            if isinstance(part.simulator, PredictedRows):
                slopes = part.simulator.noise_slopes(x)
            slopes = np.zeros((len(mean), len(x))) if slopes is None else np.nan_to_num(slopes)
            found.append((mean, sigma, d_mean, slopes))
        return _joined(found)


def _part(whole: Simulation, rows: Rows) -> Simulation:
    slopes = (None if each is None else each[rows] for each in (whole.d_mean, whole.d_log_sigma))
    return Simulation._make([whole.mean[rows], whole.sigma[rows], *slopes, whole.size])


def _joined(parts: Sequence[Sequence[Any]]) -> Simulation:
    fields: list[Any] = [np.concatenate(each) for each in zip(*parts, strict=True)]
    return Simulation(*fields)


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
        return _beside(estimation.amici, estimation.amici.at_times(_NewTimes(count)))
    if (terms := estimation.terms) and estimation.labels:
        # By their numbers, which is how `variant` adds them.
        numbered = RowLabels.numbered(estimation.labels.observables)
        if terms.data.counts:
            return CandidateRows(_Counts(terms.simulator), numbered, terms.data.log_base)
        return CandidateRows(terms.simulator, numbered, terms.data.log_base, measured=slice(None))
    return None


def _beside(data: "AmiciSimulator", new: "AmiciSimulator") -> CandidateRows:
    """New rows of the data's experiments. One solve of each experiment gives both."""
    blocks, is_new = [], []
    for pair in zip(data.blocks, new.blocks, strict=True):
        columns = [(b.times[b.time_of_row], b.observable_of_row, b.sigma) for b in pair]
        blocks.append(
            pair[0].of(pair[0].experiment, *map(np.concatenate, zip(*columns, strict=True)))
        )
        is_new += [False] * len(pair[0].sigma) + [True] * len(pair[1].sigma)
    both = type(new)(new.runner, blocks, new.centre, new.probes)
    both.choose_shortcuts()
    offered, measured = np.flatnonzero(is_new), np.flatnonzero(np.logical_not(is_new))
    return CandidateRows(both, new.labels, new.log_base, offered, measured)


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
