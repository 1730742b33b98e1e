"""The likelihood-ratio test that every interval, band and region inverts.

With J the negative log-likelihood and θ̂ the best fit, a parameter set θ is not rejected if

    J(θ) − J(θ̂) ≤ T

A sum of squares S of n data is traced as J = n/2 · log S, so that T is always in units of
log-likelihood. `thresholds` has the three ways to choose T.

Source: Wilks (1938), Ann. Math. Stat. 9, 60–62.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .errors import InputError
from .likelihood.box import Box, Mask, Vector
from .likelihood.likelihood import Likelihood
from .likelihood.terms import TermLikelihood
from .optimize.constrained import Corrector
from .optimize.fit import Optimum, Start, polish_first
from .profile.intervals import END_TOLERANCE
from .profile.verdicts import ErrorLevels
from .rank import generic_rank
from .search.rounds import Search
from .thresholds.asymptotic import Threshold, beale_rise, chi_square_rise
from .thresholds.bootstrap import WildBootstrap
from .thresholds.calibration import FIT_TOLERANCE, Calibrated, fitted_rows
from .thresholds.statistic import NoiseModel, Statistic, reads_squares
from .workspace import Runner


@dataclass(frozen=True)
class Inference:
    """A fit, and the test that is measured from it. `start_inference` makes one.

    Only `search` changes: it gathers points, and moves the fit when it finds a better one.
    """

    ids: Sequence[str]
    threshold: Threshold
    statistic: Statistic
    # The problem's own likelihood, where the statistic reads a sum of squares in its place.
    original: Likelihood
    noise_parameters: Mask
    # The degrees of freedom of the region of all parameters: for a sum of squares, its rank.
    region_degrees: int
    # As they were given, and the pool's rows of those that have not failed, best first.
    starts: Sequence[Start]
    start_rows: Sequence[int]
    search: Search

    @property
    def runner(self) -> Runner:
        return self.search.runner

    @property
    def fit(self) -> Optimum:
        return self.search.fit

    @property
    def box(self) -> Box:
        return self.statistic.likelihood.box

    @property
    def gain(self) -> float:
        """How much better the fit is than the best start that was given."""
        return float(self.search.pool.objectives[self.start_rows[0]]) - self.fit.objective

    @property
    def left_out(self) -> list[int]:
        """The noise parameters for which this threshold gives no interval."""
        is_wild = isinstance(self.threshold.bootstrap, WildBootstrap)
        ignores_sigma = self.statistic.squares is not None or is_wild
        return np.flatnonzero(self.noise_parameters).tolist() if ignores_sigma else []

    @property
    def testable(self) -> list[int]:
        """The parameters for which it does."""
        return [index for index in range(len(self.ids)) if index not in self.left_out]

    @property
    def precision(self) -> ErrorLevels:
        solvers = (Corrector(), self.runner.workspace.solver())
        return ErrorLevels(max(s.tolerance(self.fit.objective) for s in solvers), self.fit.noise)

    def reported(self, rise: float) -> float:
        """A rise of the traced objective, in the units of the statistic that a result shows."""
        return float(self.statistic.rise(rise, self.fit.objective))

    def asymptotic(self, degrees: int = 1, level: float | None = None, added: int = 0) -> float:
        """The χ² rise, or Beale's for a sum of squares, which depends on any `added` data."""
        level = level or self.threshold.level
        return _asymptotic(self.statistic, self.region_degrees, level, degrees, added)

    def calibrated_rise(
        self, found: Calibrated, degrees: int = 1, level: float | None = None
    ) -> float:
        """The bootstrap's threshold; the asymptotic one where its rises are lost in error."""
        rise = found.threshold(level or self.threshold.level)
        on_ridge = rise <= max(self.precision.tolerance, 2 * FIT_TOLERANCE)
        return self.asymptotic(degrees, level) if on_ridge else rise

    def unknown_noise(self) -> list[int]:
        """The noise parameters whose rows the model can fit exactly, whatever was measured.

        The likelihood then grows without limit as σ falls, and no interval means anything.
        """
        terms = self.statistic.likelihood
        if not isinstance(terms, TermLikelihood) or terms.weights is not None:
            return []
        slopes = self.fit.local.point.source.simulation.d_log_sigma
        if slopes is None:
            return []
        fitted = fitted_rows(terms, self.fit)
        return [
            index
            for index in np.flatnonzero(self.noise_parameters).tolist()
            # Under half a degree of freedom is left, and σ would fall further if it could.
            if (1 - fitted.leverage)[rows := slopes[:, index] != 0].sum() < 0.5
            and rows.any()
            and np.mean(fitted.residuals[rows] ** 2) < 0.5
        ]


def start_inference(
    runner: Runner,
    ids: Sequence[str],
    statistic: Statistic,
    starts: Sequence[Start],
    threshold: Threshold,
    noise: NoiseModel | None,
) -> Inference:
    """Polish the best of the starts, choose the statistic, and begin the search with them all."""
    original = statistic.likelihood
    usable = [start.x for start in best_first(starts) if not start.failure]
    # The noise of a new measurement is one more coordinate, which is 0 at the fit.
    points = np.pad(usable, ((0, 0), (0, len(original.box) - len(ids))))
    original.find_factors(points[0])
    runner, fit = polish_first(runner, list(points))

    noise_parameters = np.zeros(len(original.box), bool)
    if isinstance(original, TermLikelihood):
        noise = noise or NoiseModel.of([fit.local.point.source.simulation])
        noise_parameters[: len(noise.parameters)] = noise.parameters
        if original.weights is None and reads_squares(threshold, original, noise):
            statistic = _sum_of_squares(original, fit, noise_parameters, threshold)
            runner, fit = polish_first(runner.renewed(likelihood=statistic.likelihood), [fit.x])

    degrees = len(ids)
    if statistic.squares is not None:
        degrees = _rank(statistic.squares, fit.x, runner.workspace.rng(4))
    rise = _asymptotic(statistic, degrees, threshold.level)
    search = Search(runner, fit, rise, statistic.precision(rise, END_TOLERANCE / 2))
    rows = search.add_starts(statistic.likelihood.box.clip(points))
    return Inference(
        ids, threshold, statistic, original, noise_parameters, degrees, starts, rows, search
    )


def best_first(starts: Sequence[Start]) -> list[Start]:
    return sorted(starts, key=lambda start: start.objective)


def _asymptotic(
    statistic: Statistic, rank: int, level: float, degrees: int = 1, added: int = 0
) -> float:
    if statistic.squares is None:
        return chi_square_rise(level, degrees)
    return beale_rise(level, degrees, len(statistic.squares.data) + added, rank)


def _sum_of_squares(
    terms: TermLikelihood, fit: Optimum, noise_parameters: Mask, threshold: Threshold
) -> Statistic:
    """The squares weighted by the fit's σ, with the noise parameters held there."""
    sigma = fit.local.point.source.sigma
    box = terms.box.pin(noise_parameters, fit.x)
    squares = TermLikelihood(terms.simulator, terms.data, box, weights=sigma)
    measured = sigma[terms.data.series >= 0]
    # With one σ for all, the plain sum of squares is what a reader expects.
    factor = measured[0] ** 2 if np.ptp(measured) <= 1e-12 * measured[0] else 1.0
    return Statistic(squares, factor if threshold.kind == "beale" else 0.5)


def _rank(squares: TermLikelihood, x: Vector, rng: np.random.Generator) -> int:
    """How many parameters of a sum of squares the data determine."""
    rank = generic_rank(squares.simulator, squares.box, x, rng)
    if rank >= len(squares.data):
        raise InputError(
            f"{(squares.data.series >= 0).sum()} measurements leave nothing from which to "
            "judge the noise of a sum of squares: the model has as many free parameters. Give "
            "σ, and use the χ² threshold."
        )
    return rank
