"""A likelihood, a threshold and a fit, made ready for tracing."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .errors import InputError
from .likelihood.box import Vector
from .likelihood.terms import TermLikelihood
from .optimize.constrained import Corrector
from .optimize.fit import Optimum, polish_first
from .profile.intervals import END_TOLERANCE
from .profile.verdicts import Precision
from .rank import generic_rank
from .search.rounds import Search
from .thresholds.asymptotic import Threshold, beale_rise, chi_square_rise
from .thresholds.bootstrap import WildBootstrap
from .thresholds.calibration import FIT_TOLERANCE, Calibrated, fitted_rows
from .thresholds.statistic import NoiseModel, Statistic, reads_squares
from .workspace import Runner


class Inference:
    """Chooses the statistic, and starts the search from `points`: a multistart's, best first."""

    def __init__(
        self,
        runner: Runner,
        ids: Sequence[str],
        statistic: Statistic,
        points: Sequence[Vector],
        threshold: Threshold,
        noise: NoiseModel | None,
    ) -> None:
        self.ids, self.threshold, self.statistic = ids, threshold, statistic
        self.original = likelihood = statistic.likelihood
        likelihood.find_factors(points[0])
        runner, fit = polish_first(runner, points)
        self.noise_parameters = np.zeros(len(likelihood.box), bool)
        if isinstance(likelihood, TermLikelihood):
            noise = noise or NoiseModel.of([fit.local.point.source.simulation])
            self.noise_parameters[: len(noise.parameters)] = noise.parameters
            if likelihood.weights is None and reads_squares(threshold, likelihood, noise):
                self.statistic = self._squares(likelihood, fit)
                runner = runner.renewed(likelihood=self.statistic.likelihood)
                runner, fit = polish_first(runner, [fit.x])
        self.box, self._first = self.statistic.likelihood.box, (fit.x, runner.workspace.rng(4))
        rise = self.asymptotic()
        self.search = Search(runner, fit, rise, self.statistic.precision(rise, END_TOLERANCE / 2))
        self._given = self.search.add_starts(self.box.clip(np.array(points)))[0]

    @property
    def runner(self) -> Runner:
        return self.search.runner

    @property
    def fit(self) -> Optimum:
        return self.search.fit

    @property
    def gain(self) -> float:
        """How much better the fit is than the one that was given."""
        return float(self.search.pool.objectives[self._given]) - self.fit.objective

    @property
    def left_out(self) -> list[int]:
        """The noise parameters that this threshold says nothing about."""
        is_wild = isinstance(self.threshold.bootstrap, WildBootstrap)
        silent = self.statistic.squares is not None or is_wild
        return np.flatnonzero(self.noise_parameters).tolist() if silent else []

    @property
    def readable(self) -> list[int]:
        return [index for index in range(len(self.ids)) if index not in self.left_out]

    @cached_property
    def rank(self) -> int:
        """How many parameters of a sum of squares the data determine."""
        squares = self.statistic.squares
        assert squares is not None
        rank = generic_rank(squares.simulator, squares.box, *self._first)
        if rank >= len(squares.data):
            raise InputError(
                f"{(squares.data.series >= 0).sum()} measurements leave nothing from which to "
                "judge the noise of a sum of squares: the model has as many free parameters. Give "
                "σ, and use the χ² threshold."
            )
        return rank

    @property
    def region_degrees(self) -> int:
        """The degrees of freedom of the region of all parameters."""
        return len(self.ids) if self.statistic.squares is None else self.rank

    @property
    def precision(self) -> Precision:
        solvers = (Corrector(), self.runner.workspace.solver())
        return Precision(max(s.tolerance(self.fit.objective) for s in solvers), self.fit.noise)

    def asymptotic(self, degrees: int = 1, level: float | None = None, added: int = 0) -> float:
        """The χ² rise, or Beale's for a sum of squares, which depends on any `added` data."""
        level, squares = level or self.threshold.level, self.statistic.squares
        if squares is None:
            return chi_square_rise(level, degrees)
        return beale_rise(level, degrees, len(squares.data) + added, self.rank)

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

    def _squares(self, terms: TermLikelihood, fit: Optimum) -> Statistic:
        sigma = fit.local.point.source.sigma
        box = terms.box.pin(self.noise_parameters, fit.x)
        squares = TermLikelihood(terms.simulator, terms.data, box, weights=sigma)
        measured = sigma[terms.data.series >= 0]
        # With one σ for all, the plain sum of squares is what a reader expects.
        factor = measured[0] ** 2 if np.ptp(measured) <= 1e-12 * measured[0] else 1.0
        return Statistic(squares, factor if self.threshold.kind == "beale" else 0.5)
