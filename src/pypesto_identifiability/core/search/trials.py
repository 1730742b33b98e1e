"""The search's tasks: trying a proposal, and evaluating points of the pool."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.groups import groups_of
from ..likelihood.likelihood import Likelihood, Purpose, SimulationError
from ..optimize.constrained import Corrector, Holds, refit
from ..optimize.fit import START_ITERATIONS, Optimum, Start, is_rejected, unevaluated
from ..optimize.gauss_newton import Race
from ..optimize.quadratic_model import Local, with_derivatives
from ..profile.continuation import constraint_of
from ..profile.ends import NEAR
from ..profile.side import Side
from ..profile.tracer import trace_from
from ..vocabulary import SAME_FIT
from ..workspace import Workspace
from .pool import Basin
from .proposals import Kind, Proposal

# The share of the threshold to which a proposal is refitted, and the steps that it may take.
TOLERANCE, ITERATIONS = 0.02, 100
# A start that has ended within so many thresholds of the fit is taken to its bottom.
WORTH_DESCENDING = 5
# A refit has come near the fit if it ends within so many thresholds of it.
NEAR_FIT = 3
# A hop that ends this share of the threshold above the fit has not simply come back to it.
RIVAL_HEIGHT = 0.15
# The least gain that counts for such a rival: enough to tell whether it is the fit.
RIVAL_TOLERANCE = SAME_FIT / 10
# Halvings of the way to a prediction's step: to a thousandth of it.
BISECTIONS = 10


class Outcome(NamedTuple):
    """What a trial has found, and what it has cost, in gradients."""

    points: list[Start]
    basin: Basin | None
    effort: float
    has_failed: bool = False

    @property
    def objective(self) -> float:
        """The lowest that it has reached."""
        return min((each.objective for each in (*self.points, self.basin) if each), default=np.inf)


class Setting(NamedTuple):
    """What all trials of a round share."""

    fit: Optimum
    basin: Basin
    # The highest threshold.
    rise: float
    # For each parameter, the distance from a known minimum within which no other is looked for.
    radius: Vector


def try_proposal(workspace: Workspace, task: tuple[Proposal, Setting]) -> Outcome:
    """Trace or refit, and give up on whatever will be rejected or is known."""
    (kind, x, side), setting = task
    own = workspace.likelihood
    if kind is Kind.SWEEP:
        return _sweep(own, setting, x)
    points, basin, before = [], None, _gradients(own)
    if side and kind in (Kind.APPROACH, Kind.PLATEAU):
        trace = trace_from(workspace, side, None, points=1).trace
        points = [Start(point.x, point.objective) for point in trace.points]
    elif side and kind is Kind.STEP:
        points = _across_step(workspace, side, x)
    elif side:
        assert side.start is not None
        race = Race(side.fit.objective + side.threshold, side.start.x, setting.radius)
        descend = partial(_held, workspace, side, race)
        local, is_due = _explored(own, race, descend, x)
        found = (descend(Purpose.TRACE, local.point.x) if is_due else local).point
        x, points = found.x, [] if found.failure else [Start(found.x, found.value)]
    if side is None or (kind is Kind.GAP and not side.quantity.is_prediction):
        basin = _descended(own, setting, x, is_fresh=kind is Kind.FRESH)
    has_failed = not (points or basin or kind is Kind.STEP)
    return Outcome(points, basin, _gradients(own) - before, has_failed)


def _gradients(likelihood: Likelihood) -> float:
    """Those taken so far, with a value as one parameter's part of a gradient."""
    meter = likelihood.meter
    return meter.gradient_calls + meter.objective_calls / (len(likelihood.box) + 1)


def _sweep(own: Likelihood, setting: Setting, drawn: Vector) -> Outcome:
    """Start each group afresh on its own experiments, and keep whatever fits those better.

    Where none does, the furthest rival among them is refitted on all experiments.
    """
    fit, rise, effort = setting.fit, setting.rise, 0.0
    purpose = Purpose.EXPLORE
    x, rivals = fit.x, []
    for group in groups_of(own):
        part, before = group.part_of(own), _gradients(own)
        here, start = part.evaluate(x).value, unevaluated(np.where(group.common, drawn, x))
        race = Race(here + rise, x, setting.radius)
        solver = Corrector(ITERATIONS, thorough=True, race=race)
        holds = Holds(tuple(np.flatnonzero(~group.local)))
        found = refit(part.at(purpose), holds, start, solver, TOLERANCE * rise).local.point
        if not (found.failure or race.is_known(found)):
            change = part.evaluate(found.x).value - here
            if change < -SAME_FIT:
                x = found.x
            elif change < NEAR_FIT * rise and setting.basin.leaves_out(found.x):
                rivals.append(found.x)
        effort += group.cost * (_gradients(own) - before)
    points, basin, before = [], None, _gradients(own)
    if x is not fit.x:
        points = [Start(x, own.evaluate(x).value)]
    elif rivals:
        gaps = abs(np.array(rivals) - x) / (setting.basin.errors + np.finfo(float).tiny)
        basin = _descended(own, setting, rivals[gaps.max(axis=1).argmax()])
    return Outcome(points, basin, effort + _gradients(own) - before)


def describe(workspace: Workspace, task: tuple[Start, Setting]) -> Basin | None:
    """The basin in which a start has ended. Its optimizer may have stopped short of the bottom."""
    start, setting = task
    own, fit = workspace.likelihood, setting.fit
    if start.objective < fit.objective + WORTH_DESCENDING * setting.rise:
        return _descended(own, setting, start.x, explores=False)
    local = with_derivatives(own.at(Purpose.TRACE), unevaluated(start.x))
    return None if local.point.failure else Basin.around(local, own.box, local.point.value)


def _explored(
    own: Likelihood,
    race: Race,
    descend: Callable[[Purpose, Vector], Local],
    x: Vector,
) -> tuple[Local, bool]:
    """Most proposals lead to nothing, and coarse tolerances show that in half the time.

    The flag says that this one is still to be refitted at the fit's tolerances.
    """
    if not own.at(Purpose.EXPLORE).is_looser_than(Purpose.TRACE):
        return descend(Purpose.TRACE, x), False
    local = descend(Purpose.EXPLORE, x)
    finer = own.at(Purpose.TRACE).evaluate(local.point.x)
    if race.is_known(finer) or is_rejected(local.point.value, finer.value, race.cutoff):
        return replace(local, point=replace(local.point, value=finer.value)), False
    return (unevaluated(x) if finer.failure else replace(local, point=finer)), True


def _descended(
    own: Likelihood, setting: Setting, x: Vector, is_fresh: bool = False, explores: bool = True
) -> Basin | None:
    fit, rise = setting.fit, setting.rise
    race = Race(fit.objective + rise, fit.x, setting.radius)
    solver = Corrector(ITERATIONS, thorough=True, race=race)

    def descend(purpose: Purpose, x: Vector) -> Local:
        return refit(own.at(purpose), Holds(), unevaluated(x), solver, TOLERANCE * rise).local

    def is_rival(local: Local) -> bool:
        height = (local.point.value - fit.objective) / rise
        is_new = (is_fresh or height > RIVAL_HEIGHT) and not race.is_known(local.point)
        return is_new and height < 1 + NEAR

    local, is_due = (
        _explored(own, race, descend, x) if explores else (descend(Purpose.TRACE, x), False)
    )
    if is_due and not is_rival(local):
        local = descend(Purpose.TRACE, local.point.x)
    if is_rival(local):
        # In a narrow valley a loose refit stalls, and what seems a rival may lead below the fit.
        patient, start = replace(solver, iterations=START_ITERATIONS), unevaluated(local.point.x)
        local = refit(own.at(Purpose.TRACE), Holds(), start, patient, RIVAL_TOLERANCE).local
    if race.is_known(local.point):
        if local.point.value > fit.objective - SAME_FIT:
            return setting.basin
        local = with_derivatives(own.at(Purpose.TRACE), local)
    exact = own.evaluate(local.point.x) if own.has_tolerances else local.point
    if local.point.failure or exact.failure:
        return None
    return Basin.around(local, own.box, exact.value)


def _held(workspace: Workspace, side: Side, race: Race, purpose: Purpose, x: Vector) -> Local:
    """A refit from x, with the side's quantity held at `until`."""
    assert side.start is not None
    assert side.until is not None
    constraint = constraint_of(workspace.likelihood, workspace.functions, side.quantity, purpose)
    holds = constraint.holds_beside(side.start, side.until, abs(side.start.value - side.origin))
    start, tolerance = unevaluated(constraint.placed(x, side.until)), TOLERANCE * side.threshold
    solver = Corrector(ITERATIONS, race=race)
    local = refit(constraint.likelihood, holds, start, solver, tolerance).local
    # Back on the threshold it has found the known end, whose weak directions are searched.
    is_back = race.is_known(local.point) or local.point.value < race.cutoff + NEAR * side.threshold
    if is_back or local.point.failure:
        return local
    return refit(
        constraint.likelihood, holds, local, replace(solver, thorough=True), tolerance
    ).local


def _across_step(workspace: Workspace, side: Side, x: Vector) -> list[Start]:
    """For a prediction with no slope to follow: its first step past the end, on the way to x."""
    assert side.until is not None
    which, end = [side.quantity.position], side.until

    def is_past(x: Vector) -> bool:
        return side.direction * (predictions(workspace, (x[None], which)).item() - end) > 0

    near, far = side.fit.x, x
    if not is_past(far):
        return []
    for _ in range(BISECTIONS):
        middle = (near + far) / 2
        near, far = (near, middle) if is_past(middle) else (middle, far)
    return [Start(far, workspace.likelihood.evaluate(far).value)]


def objectives(workspace: Workspace, task: tuple[Matrix, Purpose]) -> Vector:
    points, purpose = task
    return np.array([workspace.likelihood.at(purpose).evaluate(x).value for x in points])


def predictions(workspace: Workspace, task: tuple[Matrix, Sequence[int]]) -> Matrix:
    """Some predictions at some points; NaN for those that cannot be computed."""
    points, which = task
    functions = workspace.functions
    assert functions is not None

    def read(x: Vector, which: Sequence[int]) -> Vector:
        try:
            return functions.evaluate(x, which, False, Purpose.REPORT)[0]
        except SimulationError:
            if len(which) == 1:
                return np.array([np.nan])
            half = len(which) // 2
            return np.concatenate([read(x, which[:half]), read(x, which[half:])])

    return np.array([read(x, which) for x in points])
