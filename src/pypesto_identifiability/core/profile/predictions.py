"""What predictions need beside the tracer: probes, a band's chains, and a new measurement."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from ..likelihood.box import Box, Matrix, Vector
from ..likelihood.likelihood import Evaluation, Likelihood, Purpose, SimulationError
from ..likelihood.terms import Simulation, Simulator, TermLikelihood
from ..optimize.fit import Optimum
from ..optimize.gauss_newton import open_damping
from ..optimize.quadratic_model import Local, QuadraticModel
from ..optimize.weak_directions import escape
from ..vocabulary import Status
from ..workspace import Workspace
from .continuation import Constraint, State, constraint_of
from .intervals import Stop, Trace
from .side import Side
from .tracer import trace_from
from .widening import restraint

# Probes lie at these shares of the way to the threshold, and so many across the box.
PROBE_SHARES, FAR_PROBES = (-1.3, -0.6, 0.6, 1.3), 4
# The solver's error builds up over its steps, to so many of its relative tolerances.
BUILD_UP = 10
# Longer chains save little more, and leave workers idle.
LONGEST_CHAIN = 25
# A penalty of this width, in standard errors, lets a prediction slip too little to matter.
FIRM_HOLD = 1e-3


def probe_points(workspace: Workspace, fit: Optimum, threshold: float) -> tuple[Matrix, Matrix]:
    """Points around the fit, within the threshold and beyond it, and a few across the box.

    They show whether a prediction is constant, and lead on where its gradient vanishes. The first
    moves all parameters at once.
    """
    box, rng = workspace.likelihood.box, workspace.rng(3)
    free = ~box.pinned
    covariance = QuadraticModel(fit.local, box, fisher_only=True).covariance(10.0)[free]
    axes = covariance / np.sqrt(covariance[:, free].diagonal())[:, None]
    # Diagonals too, with every pattern of signs for up to three parameters.
    count = int(free.sum())
    signs = rng.choice([-1.0, 1.0], (2 ** min(count - 1, 2), count))
    signs[:, :3] = np.array([[1, 1, 1], [1, -1, 1], [1, 1, -1], [1, -1, -1]])[: len(signs), :count]
    moves = np.sqrt(2 * threshold) * np.vstack([signs @ axes / count, axes])
    near = [box.clip(fit.x + share * moves) for share in PROBE_SHARES]
    return np.vstack(near), box.finite(fit.x).latin_hypercube(FAR_PROBES, rng)


def is_constant(near: Vector, far: Vector, errors: tuple[float, float]) -> bool:
    """Whether a prediction's values at the probes differ by no more than their relative error.

    Values under the absolute error may differ by any factor, so that error excuses nothing.
    """
    values = np.concatenate([near, far])
    known = values[np.isfinite(values)]
    return len(known) > len(values) / 2 and np.ptp(known) <= BUILD_UP * errors[0] * abs(known).max()


def chains_of(workspace: Workspace, fit: Optimum, which: Sequence[int]) -> list[list[int]]:
    """Some predictions in chains, in which each has its ends near those of the one before.

    With the fit's covariance C, a prediction g has its ends in the directions ±C ∇g. The next of a
    chain is the one that is most correlated with it: often the next time, or that a dose later.
    """
    assert workspace.functions is not None
    try:
        slopes = np.asarray(workspace.functions.evaluate(fit.x, which, True, Purpose.TRACE)[1])
    except SimulationError:
        slopes = np.zeros((len(which), len(fit.x)))
    moves = slopes @ QuadraticModel(fit.local, workspace.likelihood.box).covariance(1.0)
    errors = np.sqrt(abs((moves * slopes).sum(axis=1))) + np.finfo(float).tiny
    order, left = [0], list(range(1, len(which)))
    while left:
        order.append(left.pop(int(np.argmax(slopes[left] @ moves[order[-1]] / errors[left]))))
    parts = np.array_split(np.take(which, order), -(-len(which) // LONGEST_CHAIN))
    return [part.tolist() for part in parts]


def trace_chain(workspace: Workspace, sides: Sequence[Side]) -> list[Trace]:
    """Sides of one direction, each continued from where the one before it has ended."""
    traces: list[Trace] = []
    crossing: Local | None = None
    for side in sides:
        constraint = constraint_of(
            workspace.likelihood, workspace.functions, side.quantity, side.purpose
        )
        neighbour, trace = None, None
        if crossing is not None:
            neighbour = constraint.begin(crossing)
            trace = _with_same_witness(workspace, side, constraint, neighbour, traces[-1])
        if trace is None:
            trace, crossing = trace_from(workspace, side, neighbour, points=1)
        if neighbour is not None and crossing is None:
            trace, crossing = trace_from(workspace, side, None, points=1)
        # The way from the neighbour is no part of this profile.
        traces.append(replace(trace, points=(trace.points[0], trace.points[-1])))
    return traces


def _with_same_witness(
    workspace: Workspace, side: Side, constraint: Constraint, near: State, before: Trace
) -> Trace | None:
    """The side, if the witness of the trace `before` is its end too. `near` lies beside that."""
    witness, stop, functions = before.points[-1], before.stop, workspace.functions
    if near.failure or functions is None or stop is None or stop.jumped:
        return None
    if (slope := _slope_if_settled(side, constraint, near, witness.x)) is None:
        return None
    try:
        [value], _ = functions.evaluate(witness.x, [side.quantity.position], False, Purpose.REPORT)
    except SimulationError:
        return None
    limited, confined = restraint(constraint.likelihood, side, near.local, value)
    # The tracer takes a second look before it blames a bound.
    if limited and not stop.limited_by:
        return None
    stop = Stop(Status.BOX if limited else Status.CROSSED, limited, confined)
    end = witness._replace(value=value, slope=slope)
    return Trace(side.direction, (side.first_point, end), stop)


def _slope_if_settled(side: Side, constraint: Constraint, near: State, x: Vector) -> float | None:
    """The profile's slope at x, if an end's refit would stop there and the profile rises outwards.

    It would if neither quadratic model from `near`, nor a weak direction, leads lower.
    """
    assert near.local.point.reading is not None
    gradient, move = np.asarray(near.local.point.reading.gradient), x - near.local.point.x
    width = FIRM_HOLD * constraint.spread(near)
    firm = gradient / width
    distance, tolerance = abs(near.value - side.origin), side.precision * side.threshold
    for fisher_only in (True, False):
        # With the penalty ½ (firm · (d − move))², which holds the prediction at its value at x.
        model = QuadraticModel(near.local, constraint.likelihood.box, fisher_only=fisher_only)
        model.hessian = model.hessian + np.outer(firm, firm)
        model.gradient = model.gradient - firm * (firm @ move)
        best = model.step(open_damping(tolerance))
        slope = firm @ (move - best.move) / width
        # Where the profile is shallow, the same gain moves an end further.
        allowed = min(tolerance, side.precision * side.direction * slope * distance / 2)
        if not (allowed > 0 and model.step(0.0, move, move).change - best.change < allowed):
            return None
    sloping = replace(near, slope=slope)
    held = constraint.subproblem(near, constraint.holds_at(sloping, 0.0, distance))
    return None if escape(held.likelihood, (), held.local, tolerance) else slope


def with_new_measurement(likelihood: Likelihood) -> Likelihood:
    """The likelihood with a last, standard normal parameter: the noise of one new measurement.

    The profile of the model's value plus that noise is the validation profile.
    """
    if not isinstance(likelihood, TermLikelihood):
        return _Padded(likelihood, weight=1.0)
    data, prior, weights = likelihood.data, likelihood.prior, likelihood.weights
    return TermLikelihood(
        _ExtraRow(likelihood.simulator),
        data.with_new_row(),
        _padded_box(likelihood.box),
        None if prior is None else _Padded(prior, weight=0.0),
        None if weights is None else np.append(weights, 1.0),
    )


def standard_noise(normal: float, laplace: bool) -> tuple[float, float]:
    """The noise at the same quantile as a standard normal value, and its derivative."""
    if not laplace:
        return normal, 1.0
    log_tail = float(special.log_ndtr(-abs(normal)))
    slope = np.exp(-0.5 * normal**2 - log_tail) / np.sqrt(2 * np.pi)
    return -np.sign(normal) * (log_tail + np.log(2)), slope


def _padded_box(box: Box) -> Box:
    lower, upper = np.append(box.lower, -np.inf), np.append(box.upper, np.inf)
    return Box(lower, upper, np.append(box.log_base, 0.0), box.known_limits)


def _bordered(matrix: Matrix, corner: float) -> Matrix:
    bordered = np.zeros(np.add(matrix.shape, 1))
    bordered[:-1, :-1], bordered[-1, -1] = matrix, corner
    return bordered


class _ExtraRow:
    def __init__(self, inner: Simulator) -> None:
        self.inner, self.meter, self.error_control = inner, inner.meter, inner.error_control

    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        mean, sigma, d_mean, d_log_sigma, size = self.inner.simulate(x[:-1], derivatives, purpose)
        return Simulation(
            np.append(mean, x[-1]),
            np.append(sigma, 1.0),
            None if d_mean is None else _bordered(d_mean, 1.0),
            None if d_log_sigma is None else _bordered(d_log_sigma, 0.0),
            size,
        )


class _Padded(Likelihood):
    def __init__(self, inner: Likelihood, weight: float) -> None:
        self.inner, self.weight = inner, weight
        self.box, self.meter, self.has_gradient = (
            _padded_box(inner.box),
            inner.meter,
            inner.has_gradient,
        )

    def evaluate(self, x: Vector, derivatives: bool = False) -> Evaluation:
        point = self.inner.evaluate(x[:-1], derivatives)
        return Evaluation(
            x,
            point.value + 0.5 * self.weight * x[-1] ** 2,
            None if point.gradient is None else np.append(point.gradient, self.weight * x[-1]),
            None if point.fisher is None else _bordered(point.fisher, self.weight),
            failure=point.failure,
        )
