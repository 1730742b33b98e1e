"""A knot: a point of a target's profile, with what the candidates would measure there.

With the target held, the other parameters could still absorb a part of a new datum's misfit.
Linearised, they add to its noise the covariance

    S = D C Dᵀ,   C = F⁻¹ − F⁻¹a aᵀF⁻¹ / (aᵀF⁻¹a)

D holds the candidates' derivatives, F is the Fisher matrix, and a the target's gradient.
"""

from typing import NamedTuple

import numpy as np

from ..likelihood.box import Box, Matrix, Vector
from ..likelihood.terms import Simulation, TermLikelihood
from ..optimize.quadratic_model import QuadraticModel
from ..profile.bounds import on_bound
from ..profile.continuation import State
from ..profile.intervals import Point
from ..profile.side import Side
from ..workspace import Workspace

# Curvatures are known to about this fraction of their diagonal, and anything less is flat.
FLAT = 1e-12
# The standard deviation, in natural units, given to a parameter on which the data say nothing.
UNINFORMED_DEVIATION = 1e8
# A parameter's bounds count as a prior under which they lie this many standard deviations away.
BOUND_DEVIATIONS = 2.0


class Knot(NamedTuple):
    """A refit with the target held. Each array has a row per candidate measurement."""

    point: Point
    # On the scale of the row's transformation; NaN where the row cannot be computed.
    mean: Vector
    sigma: Vector
    # The part of log σ, less its value at the fit, that comes from estimating the noise.
    log_scale: Vector
    # Its product with its transpose is S, the covariance of `mean` due to the other parameters.
    covariance_factor: Matrix


@np.errstate(all="ignore")
def make_knot(
    workspace: Workspace, side: Side, state: State, candidates: Simulation, noise_slopes: Matrix
) -> Knot:
    """From a state and the candidates' simulation there, both with derivatives."""
    likelihood, point = workspace.likelihood, state.local.point
    mean, sigma, d_mean = candidates[:3]
    log_scale = noise_slopes @ _relative_move(likelihood.box, side.fit.x, point.x)
    if isinstance(likelihood, TermLikelihood) and likelihood.weights is not None:
        # A sum of squares gives all σ one factor, the new ones included.
        here, at_fit = (each.source.sigma[0] for each in (point, side.fit.local.point))
        sigma = sigma * here / likelihood.weights[0]
        log_scale = np.full(len(mean), np.log(here / at_fit))
    covariance_factor = np.asarray(d_mean) @ conditional_covariance_factor(workspace, side, state)
    usable = np.isfinite(mean + np.log(sigma) + covariance_factor.sum(axis=1))
    return Knot(state.point, np.where(usable, mean, np.nan), sigma, log_scale, covariance_factor)


def _relative_move(box: Box, start: Vector, x: Vector) -> Vector:
    """The move in which log σ is linear if σ is a power of the parameters, whatever their scale."""
    by_ratio = (box.log_base == 0) & (start * x > 0)
    return np.where(by_ratio, start * np.log(x / start), x - start)


def conditional_covariance_factor(workspace: Workspace, side: Side, state: State) -> Matrix:
    """A square root of the parameters' covariance at a state, given the target's value."""
    point = state.local.point
    model = QuadraticModel(state.local, workspace.likelihood.box, fisher_only=True)
    slope = point.reading.gradient if point.reading else None
    held = np.eye(len(point.x))[side.quantity.position] if slope is None else slope
    information = model.information + np.diag((UNINFORMED_DEVIATION * model.units) ** -2.0)
    factor = _factor_given(information, model, held)
    variances = (factor**2).sum(axis=1)
    with np.errstate(all="ignore"):
        missing = (BOUND_DEVIATIONS / _reach(model, variances)) ** 2 - 1 / variances
    if not (missing > 0).any():
        return factor
    # The bounds act as further information where they, and not the data, confine a parameter.
    return _factor_given(information + np.diag(np.where(missing > 0, missing, 0.0)), model, held)


def _factor_given(information: Matrix, model: QuadraticModel, held: Vector) -> Matrix:
    free = model.movable
    # Scaled by the diagonal, a parameter on a plateau keeps its tiny but exact curvature.
    scale = abs(information.diagonal()[free]) ** -0.5
    values, vectors = np.linalg.eigh(information[np.ix_(free, free)] * np.outer(scale, scale))
    root = np.zeros((len(free), len(values)))
    # The symmetric root changes smoothly along a path, so those of two knots can be compared.
    root[free] = scale[:, None] * (vectors / np.sqrt(np.maximum(abs(values), FLAT))) @ vectors.T
    along = held @ root
    return root - np.outer(root @ along, along) / (along @ along + 1e-300)


def _reach(model: QuadraticModel, variances: Vector) -> Vector:
    """How far each parameter can act, as a move along the model's tangent.

    On a plateau a model is linear in a parameter or in its inverse, and its tangent is so flat
    that the way to the far bound counts for much more than its length.
    """
    box, x = model.box, model.point.x
    value, low, high = box.linear(x), box.linear(box.lower), box.linear(box.upper)
    relative = np.maximum(high / value, value / low) - 1
    stretched = relative * np.where(box.log_base > 0, 1 / box.log_base, value)
    reach = np.where(low > 0, stretched, np.maximum(-model.low, model.high))
    # A parameter that presses on its bound leaves it only against its slope.
    slope = abs(model.gradient) * on_bound(model, x)
    pressed = BOUND_DEVIATIONS**2 / (slope + np.sqrt(slope**2 + BOUND_DEVIATIONS**2 / variances))
    return np.where(model.movable, np.minimum(reach, pressed), np.inf)
