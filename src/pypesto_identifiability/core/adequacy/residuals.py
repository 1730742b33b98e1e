"""The residuals of a fit, and those that the same fit would leave if the model were right.

They are quantile residuals (Dunn and Smyth 1996), r = Φ⁻¹(F(datum)), where F is the row's own
distribution function and Φ the normal one. Under any right noise model they are standard normal.

Fitting absorbs a part of the noise. By the linearisation at the fit, the residuals have the
covariance I − H, where H = J (JᵀJ + P)⁻¹ Jᵀ is the hat matrix and P the priors' precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..likelihood.box import Mask, Matrix, Vector
from ..likelihood.likelihood import Evaluation
from ..likelihood.terms import Rows, TermLikelihood
from ..optimize.quadratic_model import Local, QuadraticModel

Indices = NDArray[np.int64]

# A direction that changes the objective by less over a natural unit absorbs no noise.
FLAT_CURVATURE = 1e-6
# With a prior, a direction counts as wholly absorbed once its leverage is above this.
FULL_LEVERAGE = 0.99
# An estimated σ uses up one degree of freedom of its rows, and a test needs another.
MIN_FREEDOM = 1.5
# A censored row whose range has a higher probability than this shows nothing of the noise.
CERTAIN = 0.999
# A parameter this near a bound, in natural units, is held by it.
ON_BOUND = 1e-8
# Residuals within this many times the solver's tolerance are its error, and no noise.
SOLVER_ERRORS = 10.0
# The same for a model with no solver, relative to its values.
EXACT_FIT = 1e-11


@dataclass(frozen=True)
class Residuals:
    """Datum minus model, in standard deviations, with what fitting has done to them."""

    values: Vector
    # Orthonormal directions among the rows, and how much of each one's variance the fit absorbs.
    directions: Matrix
    absorbed: Vector
    # The groups of rows whose noise level was estimated together.
    estimated: list[Indices]
    # The rows that can show anything. The tests take the residuals of all others as 0.
    testable: Mask

    @classmethod
    def at(cls, terms: TermLikelihood, fit: Evaluation, rng: np.random.Generator) -> "Residuals":
        """`fit` is an optimum, with derivatives."""
        rows: Rows = fit.source
        box, units = terms.box, QuadraticModel(Local(fit), terms.box).units
        free = np.minimum(fit.x - box.lower, box.upper - fit.x) > ON_BOUND * units
        mean, size, weights = rows.simulation.mean, rows.simulation.size, rows.terms.mean_weights
        # The residual of a censored row follows the model only so far as the row has weight.
        follows = (1.0 if weights is None else np.minimum(weights, 1)) / rows.sigma
        jacobian = follows[:, None] * np.asarray(rows.simulation.d_mean) * units
        precision = FLAT_CURVATURE * np.eye(len(box))
        if rows.prior is not None and rows.prior.fisher is not None:
            precision += rows.prior.fisher * np.outer(units, units)
        # Each prior, and the limit on flat directions, is one more row of a least-squares problem.
        values, vectors = np.linalg.eigh(precision[np.ix_(free, free)])
        extra = np.sqrt(np.maximum(values, FLAT_CURVATURE))[:, None] * vectors.T
        basis = np.linalg.qr(np.vstack([jacobian[:, free], extra]))[0][: len(jacobian)]
        directions, lengths, _ = np.linalg.svd(basis, full_matrices=False)
        # Only a prior keeps a fit from absorbing all the noise along a direction that it can move.
        absorbed = np.round(lengths**2) if rows.prior is None else lengths**2
        absorbed[absorbed > FULL_LEVERAGE] = 1.0
        scores = terms.data.quantile_residuals(mean, rows.sigma, size, rng)
        testable = np.ones(len(scores), bool)
        if terms.data.censoring is not None:
            testable = ~terms.data.discrete | (rows.terms.values > -np.log(CERTAIN))
        # All that such a residual holds is the random draw within its range.
        scores[~testable] = 0.0
        estimated = _noise_groups(terms, rows, free)
        freedom = testable * (1 - directions**2 @ absorbed)
        for group in estimated:
            testable[group] &= freedom[group].sum() >= MIN_FREEDOM
        values = np.zeros(len(scores)) if _is_exact(terms, rows) else scores
        return cls(values, directions, absorbed, estimated, testable)

    @property
    def freedom(self) -> Vector:
        """The fraction of each row's variance that is left in its residual: 1 − leverage."""
        return np.where(self.testable, np.maximum(1 - self.directions**2 @ self.absorbed, 0), 0.0)

    def covariance(self, rows: Indices, contrasts: Matrix) -> Matrix:
        """The covariance of some orthonormal contrasts of the residuals in `rows`."""
        overlap = contrasts.T @ self.directions[rows]
        return np.eye(contrasts.shape[1]) - (overlap * self.absorbed) @ overlap.T

    def observed(self, without: Sequence[int] = ()) -> Matrix:
        """The residuals as a column, cleared of what a least-squares fit would have absorbed.

        That is nothing for normal noise of a constant σ, and makes any other comparable to `drawn`.
        The rows `without` are moved to where a fit of the others would put them.
        """
        full = self.directions[:, self.absorbed > FULL_LEVERAGE]
        values, rows = self.values - full @ (full.T @ self.values), list(without)
        # What a shift of each of those rows does to all residuals.
        effects = -(self.directions * self.absorbed) @ self.directions[rows].T
        effects[rows, range(len(rows))] += 1
        values -= effects @ np.linalg.lstsq(effects[rows], values[rows])[0]
        return self._rescaled(values[:, None])

    def drawn(self, count: int, rng: np.random.Generator) -> Matrix:
        """Columns of residuals of a model that is right."""
        noise = rng.standard_normal((len(self.values), count))
        shrunk = self.directions * (1 - np.sqrt(1 - self.absorbed))
        return self._rescaled(noise - shrunk @ (self.directions.T @ noise))

    def _rescaled(self, columns: Matrix) -> Matrix:
        columns[~self.testable] = 0.0
        for rows in self.estimated:
            size = np.sqrt((columns[rows] ** 2).sum(axis=0) / max(self.testable[rows].sum(), 1))
            columns[rows] /= np.where(size > 0, size, 1.0)
        return columns


def _is_exact(terms: TermLikelihood, rows: Rows) -> bool:
    mean, errors = rows.simulation.mean, terms.solver_errors(rows)
    limit = SOLVER_ERRORS * errors + EXACT_FIT * abs(mean).max(where=np.isfinite(mean), initial=0)
    return bool((abs(mean - terms.data.values) <= limit).all())


def _noise_groups(terms: TermLikelihood, rows: Rows, free: Mask) -> list[Indices]:
    simulation = rows.simulation
    if terms.weights is not None:
        return [np.arange(len(terms.data))]
    if simulation.d_log_sigma is None:
        return []
    acts = simulation.d_log_sigma[:, free & ~np.asarray(simulation.d_mean).any(axis=0)] != 0
    _, labels = connected_components(csr_array(acts.T @ acts))
    groups = (np.flatnonzero(acts[:, labels == label].any(axis=1)) for label in set(labels))
    return [rows for rows in groups if len(rows)]
