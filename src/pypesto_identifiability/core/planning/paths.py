"""A target's profile as a path through parameter space, with the candidates simulated along it.

Some of the traced points become knots. More knots are then refitted, each halfway between the two
whose straight line misses the profile or a candidate's simulation the most.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..combinations.scalings import partners_of
from ..likelihood.box import Mask, Matrix, Vector
from ..likelihood.likelihood import Purpose, SimulationError
from ..likelihood.terms import Simulation, TermLikelihood
from ..optimize.constrained import Corrector
from ..optimize.fit import unevaluated
from ..optimize.quadratic_model import Local, QuadraticModel
from ..profile.bounds import on_bound
from ..profile.continuation import State, constraint_of
from ..profile.intervals import Margin, Point, Trace
from ..profile.side import Side
from ..profile.widening import costly_bounds
from ..vocabulary import Status
from ..workspace import Workspace
from .branches import TOLERANCE, TracedBranch, branches, continues_past, thinned
from .knots import Knot, conditional_covariance_factor, make_knot

# The steps that the refit of a new knot may take, from half way between two others.
ITERATIONS = 8
# A knot is added where a curve bends from its chord by this many σ and this fraction of it.
BEND, RELATIVE_BEND = 0.05, 0.02


class PathResolution(NamedTuple):
    """How closely a path is followed. The defaults are those of a plan."""

    # The most traced points of a branch that become knots, and the most knots that are added.
    kept: int = 20
    added: int = 10
    # The most optima beside the fit that get a branch.
    optima: int = 4
    # How far above the threshold T the profile is traced; past that it is extrapolated. An outcome
    # z standard deviations from the forecast can move an end out to a rise of T + z²/2.
    extra_rise: float = 3.0
    # The most branches, unless the minimum and the ends lie on more.
    branches: int | None = None


class PathTask(NamedTuple):
    """One task: what the search has found of a target."""

    side: Side
    traces: tuple[Trace, ...]
    optima: tuple[Point, ...]
    margin: Margin
    resolution: PathResolution
    # The candidates at the fit, with the derivatives of their means and of their log σ.
    at_fit: Simulation
    # The parameters that change nothing but σ.
    noise_parameters: Mask


@dataclass(frozen=True)
class Branch:
    """Knots by ascending value, with a column for each candidate measurement."""

    values: Vector
    # The parameters, in natural units.
    places: Matrix
    # The statistic is bottom + root²/2, so the roots of a parabola lie on a straight line.
    bottom: float
    roots: Vector
    means: Matrix
    sigmas: Matrix
    log_scales: Matrix
    covariance_factors: Matrix
    # Whether only the bounds of other parameters have made the rise at a knot.
    limited: Mask
    # Below and above: how far it may be extrapolated, and whether the profile jumps up there.
    limits: tuple[float, float]
    jumps: tuple[bool, bool]
    # The rows that could not be computed at every knot. Their neighbours' values stand in.
    patched: Mask


class ProfilePath(NamedTuple):
    branches: tuple[Branch, ...]
    # As a knot's `covariance_factor`, for log σ.
    noise_covariance_factor: Matrix


def follow(workspace: Workspace, task: PathTask) -> ProfilePath | None:
    """The path of one target. None if the candidates cannot be simulated along it."""
    builder = _PathBuilder(workspace, task)
    if builder.at_fit.failure:
        return None
    resolution = task.resolution
    all_traced = branches(
        workspace, task.side, task.traces, task.optima, resolution.extra_rise, resolution.branches
    )
    thin = [
        (traced, thinned(traced, task.side, resolution.kept, task.margin)) for traced in all_traced
    ]
    found = [builder.branch(traced, points) for traced, points in thin if len(points) > 1]
    # Without one of its branches a path would promise too much.
    if not found or not all(found):
        return None
    return ProfilePath(tuple(filter(None, found)), builder.noise_covariance_factor())


class _PathBuilder:
    def __init__(self, workspace: Workspace, task: PathTask) -> None:
        self.workspace, self.task, self.side = workspace, task, task.side
        self.constraint = constraint_of(
            workspace.likelihood, workspace.functions, self.side.quantity, Purpose.TRACE
        )
        self.at_fit = self.constraint.differentiated(self.constraint.begin(self.side.fit.local))
        self.fit_model = QuadraticModel(
            self.side.fit.local, workspace.likelihood.box, fisher_only=True
        )
        self.sigma_slopes = np.asarray(task.at_fit.d_log_sigma)
        self.noise_slopes = self.sigma_slopes * task.noise_parameters
        self.boxed = {t.direction for t in task.traces if t.stop and t.stop.status is Status.BOX}
        self.limited: set[float] = set()
        self.partners: list[int] = []
        if workspace.scalings is not None and not self.side.quantity.is_prediction:
            self.partners += partners_of(workspace.scalings, self.side.quantity.position)

    def branch(self, traced: TracedBranch, points: Sequence[Point]) -> Branch | None:
        span = points[-1].value - points[0].value
        knots = [knot for point in points if (knot := self._traced_knot(point, span))]
        if len(knots) < max(2, len(points) / 2):
            return None
        tried: set[tuple[float, float]] = set()
        for _ in range(self.task.resolution.added):
            branch = self._assembled(traced, knots)
            stretches = list(zip(branch.values[:-1], branch.values[1:], strict=True))
            bends = _bends(branch) * [stretch not in tried for stretch in stretches]
            if not bends[place := int(bends.argmax())] > 1:
                break
            tried.add(stretches[place])
            state = self._between(knots[place].point, knots[place + 1].point)
            inside = stretches[place][0] < state.value < stretches[place][1]
            if inside and state.local.converged and (knot := self._refitted_knot(state)):
                knots.insert(place + 1, knot)
        return self._assembled(traced, knots)

    def noise_covariance_factor(self) -> Matrix:
        likelihood, slopes = self.workspace.likelihood, self.noise_slopes
        if isinstance(likelihood, TermLikelihood) and likelihood.weights is not None:
            return np.full((len(slopes), 1), (2 * len(likelihood.data)) ** -0.5)
        root = conditional_covariance_factor(self.workspace, self.side, self.at_fit)
        own, whole = slopes @ root, self.sigma_slopes @ root
        # A noise parameter may lie on a ridge with a scale factor, along which σ stays the same.
        is_ridge = np.linalg.norm(whole, axis=1) < np.linalg.norm(own, axis=1)
        return np.where(is_ridge[:, None], whole, own)

    def _simulated(self, x: Vector) -> tuple[Simulation | None, Local]:
        """The candidates, None where they fail, and the likelihood if their solves give it."""
        likelihood, candidates = self.workspace.likelihood, self.workspace.candidates
        assert candidates is not None
        try:
            found, data = candidates.beside_data(x)
        except SimulationError:
            return None, unevaluated(x)
        if data is None or not isinstance(likelihood, TermLikelihood):
            return found, unevaluated(x)
        prior = likelihood.prior.evaluate(x, True) if likelihood.prior else None
        return found, Local(likelihood.assemble(x, data, prior))

    def _traced_knot(self, point: Point, span: float) -> Knot | None:
        if np.array_equal(point.x, self.side.fit.x):
            found, state = self.task.at_fit, self.at_fit
        else:
            simulated, local = self._simulated(point.x)
            if simulated is None:
                return None
            found, state = simulated, self.constraint.begin(local)
        state = state if state.failure else self.constraint.differentiated(state)
        # The traced value stays, so that looser tolerances move no knot past its neighbour.
        holds = self.constraint.holds_beside(point, point.value, span)
        return self._knot(replace(state, value=point.value, holds=holds), found)

    def _refitted_knot(self, state: State) -> Knot | None:
        found, local = self._simulated(state.local.point.x)
        if state.local.point.gradient is None and not self.side.quantity.is_prediction:
            state = self.constraint.begin(local)
        return found and self._knot(self.constraint.differentiated(state), found)

    def _between(self, first: Point, second: Point) -> State:
        constraint, gap = self.constraint, second.value - first.value
        beside = first._replace(slope=(second.objective - first.objective) / gap)
        holds = constraint.holds_beside(beside, first.value + gap / 2, gap)
        start = unevaluated(constraint.placed((first.x + second.x) / 2, first.value + gap / 2))
        tolerance = TOLERANCE * self.side.threshold
        return constraint.refit(start, holds, Corrector(ITERATIONS), tolerance)

    def _knot(self, state: State, candidates: Simulation) -> Knot | None:
        if state.failure:
            return None
        if self._is_limited(state):
            self.limited.add(state.value)
        return make_knot(self.workspace, self.side, state, candidates, self.noise_slopes)

    def _is_limited(self, state: State) -> bool:
        """Whether bounds make the rise here. Past the end of a scaling they always do."""
        has_risen = state.objective - self.at_fit.objective > TOLERANCE * self.side.threshold
        if has_risen and on_bound(self.fit_model, state.local.point.x)[self.partners].any():
            return True
        if np.sign(state.value - self.side.origin) not in self.boxed:
            return False
        here = self.constraint.subproblem(state).model(fisher_only=True)
        return bool(costly_bounds(here, self.fit_model, self.side.threshold))

    def _assembled(self, traced: TracedBranch, knots: Sequence[Knot]) -> Branch:
        values, objectives = np.array([knot.point[:2] for knot in knots]).T
        lowest = objectives.argmin()
        means, sigmas, log_scales, covariance_factors = map(
            np.array, list(zip(*knots, strict=True))[1:]
        )
        missing = np.isnan(means)
        for row in np.flatnonzero(missing.any(axis=0)):
            known = np.flatnonzero(~missing[:, row])
            if not known.size:
                means[:, row], sigmas[:, row], covariance_factors[:, row] = 0.0, 1.0, 0.0
                continue
            nearest = known[abs(values[:, None] - values[known]).argmin(axis=1)]
            for array in (means, sigmas, covariance_factors):
                array[:, row] = array[nearest, row]
        lower, upper = (
            float(
                self.constraint.limits[end]
                if continues_past(traced.stops[end])
                else traced.points[end].value
            )
            for end in (0, -1)
        )
        jumps = [
            bool(stop and stop.jumped and stop.status is Status.CROSSED) for stop in traced.stops
        ]
        return Branch(
            values,
            np.array([knot.point.x for knot in knots]) / self.fit_model.units,
            float(objectives[lowest] - self.at_fit.objective),
            np.sign(values - values[lowest]) * np.sqrt(2 * (objectives - objectives[lowest])),
            means,
            sigmas,
            log_scales,
            covariance_factors.astype(np.float32),
            np.isin(values, list(self.limited)),
            (lower, upper),
            (jumps[0], jumps[1]),
            missing.any(axis=0),
        )


def _bends(branch: Branch) -> Vector:
    """For each stretch between two knots, how badly it needs another: above 1 it does."""
    values, curves = branch.values, np.column_stack([branch.roots, branch.means])
    spreads = np.hypot(
        branch.sigmas, np.linalg.norm(branch.covariance_factors.astype(float), axis=2)
    )
    units = np.column_stack([np.ones(len(values) - 1), np.minimum(spreads[:-1], spreads[1:])])
    middles = curve_through(values, curves)((values[:-1] + values[1:]) / 2)
    allowed = np.maximum(BEND * units, RELATIVE_BEND * abs(np.diff(curves, axis=0)))
    worst = (abs(middles - (curves[:-1] + curves[1:]) / 2) / allowed).max(axis=1)
    # However straight it looks, a long stretch may hide a bend.
    return np.maximum(worst, 3 * np.diff(values) / np.ptp(values))


@np.errstate(over="ignore")
def curve_through(values: Vector, columns: Matrix) -> PchipInterpolator:
    """Monotone cubics, which follow a plateau without swinging about it."""
    return PchipInterpolator(values, columns)
