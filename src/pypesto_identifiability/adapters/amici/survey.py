"""A look at a model's states before any fit: their sizes, and how short the steps must be."""

from collections.abc import Sequence
from functools import partial

import amici.sim.sundials as asd
import numpy as np

from ...core.likelihood.box import Matrix, Vector
from ...core.likelihood.likelihood import Purpose, SimulationError
from .error_control import ABSOLUTE, RELATIVE, VERIFYING_STEPS, smallest_size
from .simulator import AmiciSimulator

# An output that changes by this share of its size under short steps shows something stepped over.
# The loosest solve takes the longest steps, and may pass over what a report meets by luck.
STEPPED_OVER = {Purpose.REPORT: 1e-3, Purpose.EXPLORE: 0.05}
# A problem that is being loaded gets this many steps, which its experiments share.
LOADING_STEPS = 2**16
# It is simulated in about this many of its periods.
SURVEYED_PERIODS = 500
# The default absolute tolerance keeps the relative one down to this share of a state's size.
RESOLVED_SHARE = 1e-4
# It stays at AMICI's where it would move a row by this share of its σ, as a log of a tiny value.
HARMLESS = 1e-4


def part_to_survey(simulator: AmiciSimulator) -> AmiciSimulator:
    """Of a large study, evenly spread subjects. They show the states' sizes well enough."""
    periods = sum(len(block.experiment.schedule) for block in simulator.blocks)
    blocks = simulator.blocks[:: 1 + periods // SURVEYED_PERIODS]
    return AmiciSimulator(simulator.runner, blocks, simulator.centre, simulator.probes)


def resolve_features(simulator: AmiciSimulator, points: Sequence[Vector]) -> None:
    """Limit the solver's steps if they pass over a trigger, a pulse or an input at these points."""
    control = simulator.error_control
    if not control.may_step_over:
        return
    verified = _outputs(simulator, points, Purpose.VERIFY)
    sizes = [abs(np.nan_to_num(each)).max(axis=0) for each in verified]

    def probe(ordinary: Purpose, purpose: Purpose) -> Vector:
        found = verified if purpose is Purpose.VERIFY else _outputs(simulator, points, ordinary)
        # What stays near the absolute tolerance is noise, however short the steps are.
        floor = control.absolute_error(ordinary) / RESOLVED_SHARE
        # A state that cancels keeps the loosest solve's error of the larger ones.
        spill = 10 * control.relative_error(ordinary) * (ordinary is Purpose.EXPLORE)
        allowed = (STEPPED_OVER[ordinary] * size + spill * size.max() + floor for size in sizes)
        return np.concatenate([(a / b).ravel() for a, b in zip(found, allowed, strict=True)])

    for ordinary in STEPPED_OVER:
        control.shorten_steps(partial(probe, ordinary))


def choose_max_step(solver: asd.Solver, simulator: AmiciSimulator, guess: Vector) -> None:
    """Give the solver of a new problem the limit on its steps that the model needs, if any."""
    control = simulator.error_control
    control.verifying_steps = max(LOADING_STEPS // len(simulator.blocks), VERIFYING_STEPS)
    resolve_features(simulator, [guess])
    control.verifying_steps = VERIFYING_STEPS
    resolve_features(simulator, simulator.probes)
    if control.max_step < np.inf:
        solver.set_max_step_size(control.max_step)


def choose_absolute_tolerance(solver: asd.Solver, simulator: AmiciSimulator, guess: Vector) -> None:
    """Raise the absolute tolerance of a new problem's solver to what its smallest state needs.

    At AMICI's default, the first step after a dose is too short to move the time.
    """
    dense, first = simulator.dense(20), len(simulator.runner.observable_ids)
    outputs = _outputs(dense, [guess, *simulator.probes], Purpose.REPORT)
    # A state's size is its largest in any experiment, at the point where that is least.
    by_point = np.array_split(np.vstack(outputs)[:, first:], 1 + len(simulator.probes))
    size = min(map(smallest_size, by_point))
    if not np.isfinite(size):
        return
    absolute = 10 ** np.floor(np.log10(RELATIVE * RESOLVED_SHARE * size))
    raised = solver.clone()
    raised.set_absolute_tolerance(absolute)
    if absolute > ABSOLUTE and not _moves_rows(simulator, raised, guess):
        solver.set_absolute_tolerance_steady_state(solver.get_absolute_tolerance_steady_state())
        solver.set_absolute_tolerance(absolute)


def _moves_rows(simulator: AmiciSimulator, solver: asd.Solver, x: Vector) -> bool:
    try:
        before = simulator.simulate(x, False, Purpose.REPORT)
    except SimulationError:
        return False
    try:
        after = simulator.with_solver(solver).simulate(x, False, Purpose.REPORT)
    except SimulationError:
        return True
    relative = np.where(simulator.log_base > 0, 1.0, abs(before.mean)) * RELATIVE / RESOLVED_SHARE
    with np.errstate(invalid="ignore"):
        is_moved = abs(after.mean - before.mean) > HARMLESS * before.sigma + relative
    return bool(is_moved.any() or (np.isfinite(before.mean) > np.isfinite(after.mean)).any())


def _outputs(simulator: AmiciSimulator, points: Sequence[Vector], purpose: Purpose) -> list[Matrix]:
    """The observables and states of each experiment at each point; NaN where it fails."""
    runner, found = simulator.runner, []
    for x in points:
        runner.meter.count(False)
        for experiment, times, *_ in simulator.blocks:
            try:
                found.append(runner.run(experiment, times, x, False, purpose, True).values)
            except SimulationError:
                columns = len(runner.observable_ids) + len(runner.state_ids)
                found.append(np.full((len(times), columns), np.nan))
    return found
