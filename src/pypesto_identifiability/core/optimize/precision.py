"""Choosing how exactly to solve the model: the only place that loosens or tightens the solver.

Each purpose gets the cheapest settings that move the objective at the fit by less than it allows.
Where the verifying solve contradicts a reported number, the whole analysis gets tighter ones.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..likelihood.box import Vector
from ..likelihood.error_control import PLAIN, Purpose
from ..likelihood.likelihood import Evaluation, Functions, Likelihood, SimulationError
from .constants import ALLOWED_ERROR
from .gauss_newton import open_damping
from .quadratic_model import Local, QuadraticModel


def choose_slack(own: Likelihood, fit: Local, exact: Evaluation, reference: Evaluation) -> Local:
    """Set the slack of each purpose, and return the fit as tracing will see it.

    `exact` and `reference` are the fit as it is reported, without derivatives and with them.
    """
    if (control := own.error_control) is None:
        return fit
    tracing = own.at(Purpose.TRACE)
    for slack in ALLOWED_ERROR.tracing_slacks:
        control.slack[Purpose.TRACE] = slack
        loose = replace(fit, point=tracing.evaluate(exact.x, True))
        if loose.point.failure or not agrees(own, loose, exact, reference, ALLOWED_ERROR.tracing):
            continue
        if not slack or _jitter(tracing, loose) <= ALLOWED_ERROR.polishing:
            break
    else:
        slack, loose = PLAIN, fit if reference.failure else replace(fit, point=reference)
    control.slack = {
        Purpose.EXPLORE: ALLOWED_ERROR.exploring_slack,
        Purpose.TRACE: slack,
        Purpose.REFINE: min(slack, 0),
    }
    if (
        not abs(own.at(Purpose.EXPLORE).evaluate(exact.x).value - exact.value)
        < ALLOWED_ERROR.exploring
    ):
        control.slack[Purpose.EXPLORE] = slack
    return loose


def tighten(own: Likelihood, points: Sequence[Vector], allowed: float) -> bool:
    """Adopt settings under which the objective at these points is verified to within `allowed`.

    False if it is already, or if there are no tighter ones.
    """

    def probe(purpose: Purpose) -> Vector:
        return np.array([own.at(purpose).evaluate(x).value for x in points]) / allowed

    return bool(own.error_control and own.error_control.tighten(probe))


def resolve_predictions(
    own: Likelihood, functions: Functions, tasks: Sequence[tuple[Vector, Sequence[int]]]
) -> bool:
    """Shorten the steps if they pass over something that some predictions at some points read.

    The objective cannot show that for another condition, or for a time after the last datum.
    """
    if not (own.error_control and own.error_control.may_step_over and tasks):
        return False

    def values(purpose: Purpose) -> Vector:
        return np.concatenate([_predicted(functions, x, which, purpose) for x, which in tasks])

    errors = [functions.errors(index) for _, which in tasks for index in which]
    verified = values(Purpose.VERIFY)
    allowed = np.array(list(map(step_error, errors, verified)))
    return own.error_control.shorten_steps(
        lambda purpose: (verified if purpose is Purpose.VERIFY else values(purpose)) / allowed
    )


def step_error(errors: tuple[float, float], value: float) -> float:
    """The error beyond which a prediction with that relative and absolute one was stepped over."""
    expected = errors[0] * abs(value) + errors[1]
    return ALLOWED_ERROR.stepped_over * expected + float(np.finfo(float).tiny)


def _predicted(functions: Functions, x: Vector, which: Sequence[int], purpose: Purpose) -> Vector:
    try:
        return functions.evaluate(x, which, False, purpose)[0]
    except SimulationError:
        return np.full(len(which), np.nan)


def agrees(
    own: Likelihood, found: Local, exact: Evaluation, reference: Evaluation, allowed: float
) -> bool:
    """Whether a loose solve has moved the objective, and its minimum, by no more than `allowed`."""
    # Even in a report, asking for sensitivities may change the value.
    own_error = 0.0 if reference.failure else abs(reference.value - exact.value)
    if abs(found.point.value - exact.value) > allowed + 1.5 * own_error:
        return False
    if own_error > allowed or reference.gradient is None or found.point.gradient is None:
        return True
    model = QuadraticModel(found, own.box, fisher_only=True)
    error = reference.gradient - found.point.gradient
    shift = error @ model.covariance(open_damping(1e-3)) @ error / 2
    # At an optimum the gradient hides errors of scale, which the curvature shows.
    loose, exact_curvature = np.diag(model.hessian), np.diag(np.asarray(reference.fisher))
    same_curvature = np.allclose(
        loose * model.units**2, exact_curvature * model.units**2, *ALLOWED_ERROR.curvature_agreement
    )
    return bool(shift <= allowed and same_curvature)


def _jitter(likelihood: Likelihood, found: Local) -> float:
    """The standard deviation of the solver's error, over moves too short to change more."""
    model, x = QuadraticModel(found, likelihood.box, fisher_only=True), found.point.x
    widths = np.minimum(model.units, 1 / np.sqrt(abs(model.information.diagonal()) + 1e-300))
    moves = np.random.default_rng(0).normal(size=(ALLOWED_ERROR.jitter_probes, len(x))) * widths
    nearby = likelihood.box.clip(x + moves * ALLOWED_ERROR.jitter_move / np.sqrt(len(x)))
    errors = [likelihood.evaluate(each).value - model.gradient @ (each - x) for each in nearby]
    return float(np.std(errors, ddof=1)) if np.isfinite(errors).all() else np.inf
