"""Trying a proposal: a refit that gives up on whatever will be rejected, or is known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..likelihood.box import Matrix, Vector
from ..likelihood.groups import groups_of
from ..likelihood.likelihood import Likelihood, Purpose, SimulationError
from ..optimize.constants import RACING
from ..optimize.constrained import Corrector, Holds, refit
from ..optimize.fit import Optimum, Start, unevaluated
from ..optimize.quadratic_model import Local, with_derivatives
from ..optimize.racing import Race, is_rejected
from ..profile.constants import TOLERANCE
from ..profile.continuation import constraint_of
from ..profile.side import Side
from ..vocabulary import SAME_FIT
from ..workspace import Workspace
from .constants import REFITTING
from .pool import Basin
from .proposals import Kind, Proposal


class Trial(NamedTuple):
    """Where a proposal has ended, unless it has failed, and what it has cost, in gradients."""

    x: Vector | None = None
    objective: float = np.inf
    # Whether that is the minimum which its target is in.
    is_known: bool = False
    # Of a free refit.
    basin: Basin | None = None
    effort: float = 0.0

    @classmethod
    def ending_in(cls, basin: Basin | None) -> "Trial":
        return cls(basin.x, basin.objective, basin=basin) if basin else cls()


class Incumbent(NamedTuple):
    """The best fit so far, against which all trials of a round run."""

    fit: Optimum
    basin: Basin
    # The highest threshold.
    rise: float
    # For each parameter, the distance from a known minimum within which no other is looked for.
    radius: Vector


def try_proposal(workspace: Workspace, task: tuple[Proposal, Incumbent]) -> Trial:
    proposal, incumbent = task
    own = workspace.likelihood
    if proposal.by_groups:
        return _by_groups(own, incumbent, proposal.x)
    before = _gradients(own)
    if proposal.side is None:
        found = Trial.ending_in(_descended(own, incumbent, proposal))
    elif proposal.is_stepped:
        found = _across_step(workspace, proposal.side, proposal.x)
    else:
        found = _held(workspace, proposal.side, incumbent, proposal.x)
    return found._replace(effort=_gradients(own) - before)


def describe(workspace: Workspace, task: tuple[Start, Incumbent]) -> Basin | None:
    """The basin in which a start has ended. Its optimizer may have stopped short of the bottom."""
    start, incumbent = task
    own = workspace.likelihood
    if start.objective < incumbent.fit.objective + REFITTING.worth_descending * incumbent.rise:
        return _descended(own, incumbent, Proposal(Kind.HOP, start.x), Purpose.TRACE)
    local = with_derivatives(own.at(Purpose.TRACE), unevaluated(start.x))
    return None if local.point.failure else Basin.around(local, own.box, local.point.value)


def _gradients(likelihood: Likelihood) -> float:
    """Those taken so far, with a value as one parameter's part of a gradient."""
    meter = likelihood.meter
    return meter.gradient_calls + meter.objective_calls / (len(likelihood.box) + 1)


def _explored(
    own: Likelihood,
    race: Race,
    descend: Callable[[Purpose, Vector], Local],
    x: Vector,
    purpose: Purpose = Purpose.EXPLORE,
) -> tuple[Local, bool]:
    """Most proposals lead to nothing, and a loose solve shows that in half the time.

    The flag says that this one is still to be refitted as exactly as a profile is traced.
    """
    local = descend(purpose, x)
    if not own.at(purpose).is_looser_than(Purpose.TRACE):
        return local, False
    finer = own.at(Purpose.TRACE).evaluate(local.point.x)
    if race.is_known(finer) or is_rejected(local.point.value, finer.value, race.cutoff):
        return replace(local, point=replace(local.point, value=finer.value)), False
    return (unevaluated(x) if finer.failure else replace(local, point=finer)), True


def _descended(
    own: Likelihood, incumbent: Incumbent, proposal: Proposal, purpose: Purpose = Purpose.EXPLORE
) -> Basin | None:
    """The minimum that a free refit leads to. None if it fails, or is a swap that has lost."""
    fit, rise, x = incumbent.fit, incumbent.rise, proposal.x
    race, tolerance = Race(fit.objective + rise, fit.x, incumbent.radius), TOLERANCE.way * rise
    solver = Corrector(REFITTING.iterations, thorough=True, race=race)
    if proposal.leading:
        holds, following = Holds(proposal.leading), replace(solver, thorough=False)
        led = refit(own.at(purpose), holds, unevaluated(x), following, tolerance).local.point
        # A twin has the swapped values themselves, so it would have shown by now.
        if (
            proposal.kind is Kind.SWAP
            and led.value > fit.objective + REFITTING.worth_descending * rise
        ):
            return None
        x = led.x

    def descend(purpose: Purpose, x: Vector) -> Local:
        return refit(own.at(purpose), Holds(), unevaluated(x), solver, tolerance).local

    def is_rival(local: Local) -> bool:
        height = (local.point.value - fit.objective) / rise
        is_new = proposal.kind is Kind.FRESH or height > REFITTING.rival_height
        return is_new and height < 1 + TOLERANCE.near and not race.is_known(local.point)

    local, is_due = _explored(own, race, descend, x, purpose)
    if is_rival(local):
        # In a narrow valley a loose refit stalls, and what seems a rival may lead below the fit.
        patient, start = replace(solver, iterations=RACING.iterations), unevaluated(local.point.x)
        local = refit(own.at(Purpose.TRACE), Holds(), start, patient, SAME_FIT / 10).local
    elif is_due:
        local = descend(Purpose.TRACE, local.point.x)
    if race.is_known(local.point) and local.point.value > fit.objective - SAME_FIT:
        return incumbent.basin
    # A refit that has taken itself to be back at the fit may have none.
    local = with_derivatives(own.at(Purpose.TRACE), local)
    exact = own.evaluate(local.point.x) if own.has_tolerances else local.point
    if local.point.failure or exact.failure:
        return None
    return Basin.around(local, own.box, exact.value)


def _held(workspace: Workspace, side: Side, incumbent: Incumbent, x: Vector) -> Trial:
    """A refit from x, with the side's quantity held at `until`."""
    end, value, own = side.start, side.until, workspace.likelihood
    assert end is not None
    assert value is not None
    race = Race(side.fit.objective + side.threshold, end.x, incumbent.radius)
    solver = Corrector(REFITTING.iterations, race=race)
    tolerance = TOLERANCE.way * side.threshold

    def descend(purpose: Purpose, x: Vector) -> Local:
        constraint = constraint_of(own, workspace.functions, side.quantity, purpose)
        holds = constraint.holds_beside(end, value, abs(end.value - side.origin))
        start = unevaluated(constraint.placed(x, value))
        local = refit(constraint.likelihood, holds, start, solver, tolerance).local
        # Back on the threshold it has found the known end, whose weak directions are searched.
        is_back = local.point.value < race.cutoff + TOLERANCE.near * side.threshold
        if is_back or race.is_known(local.point) or local.point.failure:
            return local
        thorough = replace(solver, thorough=True)
        return refit(constraint.likelihood, holds, local, thorough, tolerance).local

    local, is_due = _explored(own, race, descend, x)
    found = (descend(Purpose.TRACE, local.point.x) if is_due else local).point
    return Trial() if found.failure else Trial(found.x, found.value, race.is_known(found))


def _by_groups(own: Likelihood, incumbent: Incumbent, drawn: Vector) -> Trial:
    """Start each group afresh on its own experiments, and keep whatever fits those better.

    A fresh start of all would have to be right in every group at once. Where no group improves,
    the furthest rival among them is refitted on all experiments.
    """
    fit, rise, effort = incumbent.fit, incumbent.rise, 0.0
    x, rivals, tolerance = fit.x, [], TOLERANCE.way * rise
    for group in groups_of(own):
        part, before = group.part_of(own), _gradients(own)
        here, start = part.evaluate(x).value, unevaluated(np.where(group.common, drawn, x))
        race = Race(here + rise, x, incumbent.radius)
        solver = Corrector(REFITTING.iterations, thorough=True, race=race)
        holds = Holds(tuple(np.flatnonzero(~group.local)))
        found = refit(part.at(Purpose.EXPLORE), holds, start, solver, tolerance).local.point
        if not (found.failure or race.is_known(found)):
            change = part.evaluate(found.x).value - here
            if change < -SAME_FIT:
                x = found.x
            elif change < REFITTING.worth_descending * rise and incumbent.basin.leaves_out(found.x):
                rivals.append(found.x)
        effort += group.cost * (_gradients(own) - before)
    outcome, before = Trial.ending_in(incumbent.basin), _gradients(own)
    if x is not fit.x:
        outcome = Trial(x, own.evaluate(x).value)
    elif rivals:
        gaps = abs(np.array(rivals) - x) / (incumbent.basin.errors + np.finfo(float).tiny)
        furthest = Proposal(Kind.HOP, rivals[gaps.max(axis=1).argmax()])
        outcome = Trial.ending_in(_descended(own, incumbent, furthest))
    return outcome._replace(effort=effort + _gradients(own) - before)


def _across_step(workspace: Workspace, side: Side, x: Vector) -> Trial:
    """For a prediction with no slope to follow: its first step past the end, on the way to x."""
    assert side.until is not None
    which, end = [side.quantity.position], side.until

    def is_past(x: Vector) -> bool:
        return side.direction * (predictions(workspace, (x[None], which)).item() - end) > 0

    near, far = side.fit.x, x
    for _ in range(REFITTING.bisections if is_past(far) else 0):
        middle = (near + far) / 2
        near, far = (near, middle) if is_past(middle) else (middle, far)
    return Trial(far, workspace.likelihood.evaluate(far).value, is_known=True)


def screened(workspace: Workspace, task: tuple[Matrix, None]) -> Vector:
    """The objective at some points, with the scales and σ at their best."""
    likelihood = workspace.likelihood.at(Purpose.EXPLORE)
    movable = ~likelihood.box.pinned
    return np.array([likelihood.projected(likelihood.evaluate(x), movable).value for x in task[0]])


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
