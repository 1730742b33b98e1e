"""The solver's settings at each accuracy, from the problem's own."""

from math import ceil

import amici.sim.sundials as asd
import numpy as np

from ...core.likelihood.box import Matrix
from ...core.likelihood.likelihood import Accuracy

# Tight tolerances are so many times smaller, down to what double precision allows.
TIGHTER, FINEST = 100, 1e-13
# Sensitivities that cancel leave rounding noise, and a solver that is held to less crawls. So their
# absolute tolerance is raised towards the first, by at most the second.
ROUNDING, MOST_RAISED = 1e-12, 1e4
# How much looser than the default tolerances the others are. Each 100 saves about half the time.
LOOSER = {Accuracy.MEDIUM: 1e1, Accuracy.ROUGH: 1e2, Accuracy.COARSE: 1e4}
# Those of the sensitivities grow from these, with the root of that factor.
SLOPES_RELATIVE, SLOPES_ABSOLUTE = 1e-3, 1e-6
# A state that stays under this share of the largest is what rounding has left of a zero.
NEGLIGIBLE = 1e-40
# The local error of the solver's highest method falls with this power of its step.
ORDER = 6


def absolute_tolerance(states: Matrix, relative: float) -> float:
    """The absolute tolerance that holds the smallest of some states to the relative one."""
    sizes = abs(np.nan_to_num(states)).max(axis=0, initial=0.0)
    return relative * float(sizes[sizes > NEGLIGIBLE * sizes.max(initial=0.0)].min(initial=np.inf))


def with_steady_states_of(tight: asd.Solver, given: asd.Solver) -> asd.Solver:
    """The given solver, but as strict as the tight one about what a steady state is."""
    solver = given.clone()
    solver.set_relative_tolerance_steady_state(tight.get_relative_tolerance_steady_state())
    solver.set_absolute_tolerance_steady_state(tight.get_absolute_tolerance_steady_state())
    return solver


def tuned(own: asd.Solver, accuracy: Accuracy, seconds: float) -> asd.Solver:
    if accuracy is Accuracy.FINE:
        return tuned(tuned(own, Accuracy.TIGHT, seconds), Accuracy.QUICK, seconds)
    solver = own.clone()
    solver.set_sensitivity_method(asd.SensitivityMethod.forward)
    solver.set_sensitivity_method_pre_equilibration(asd.SensitivityMethod.forward)
    solver.set_max_time(min(own.get_max_time() or seconds, seconds))
    relative, absolute = own.get_relative_tolerance(), own.get_absolute_tolerance()
    of_slopes = own.get_absolute_tolerance_fsa()
    of_slopes = min(max(of_slopes, ROUNDING), MOST_RAISED * of_slopes)
    if accuracy is Accuracy.OWN:
        solver.set_absolute_tolerance_fsa(of_slopes)
        return solver
    if accuracy is Accuracy.TIGHT:
        for kind in ("", "_fsa", "_steady_state"):
            value = getattr(own, f"get_relative_tolerance{kind}")()
            getattr(solver, f"set_relative_tolerance{kind}")(
                min(max(value / TIGHTER, FINEST), value)
            )
        solver.set_absolute_tolerance(absolute / TIGHTER)
        solver.set_absolute_tolerance_fsa(of_slopes / TIGHTER)
        # The sensitivities' steady state is no harder to reach than it was.
        solver.set_relative_tolerance_steady_state_sensi(
            own.get_relative_tolerance_steady_state_sensi()
        )
        solver.set_max_steps(10 * own.get_max_steps())
        return solver
    # What counts as a steady state follows the other tolerances unless it is set.
    solver.set_relative_tolerance_steady_state(own.get_relative_tolerance_steady_state())
    solver.set_absolute_tolerance_steady_state(own.get_absolute_tolerance_steady_state())
    solver.set_relative_tolerance_steady_state_sensi(
        max(1e-4, own.get_relative_tolerance_steady_state_sensi())
    )
    solver.set_absolute_tolerance_steady_state_sensi(
        max(1e-9, own.get_absolute_tolerance_steady_state_sensi())
    )
    # So loose that the states decide the solver's steps, and a value is mostly the same with
    # derivatives as without. With no control at all, the sensitivities can diverge.
    slack = LOOSER.get(accuracy, LOOSER[Accuracy.ROUGH]) ** 0.5
    solver.set_relative_tolerance_fsa(max(SLOPES_RELATIVE * slack, relative))
    solver.set_absolute_tolerance_fsa(max(SLOPES_ABSOLUTE * slack, absolute))
    if accuracy is Accuracy.QUICK:
        return solver
    looser = LOOSER[accuracy]
    solver.set_relative_tolerance(max(looser * min(relative, 1e-8), relative))
    if accuracy is Accuracy.COARSE:
        # A simulation that blows up uses all its steps. One that does not needs so many fewer.
        fewer = (solver.get_relative_tolerance() / relative) ** (1 / ORDER)
        solver.set_max_steps(ceil(own.get_max_steps() / fewer))
    solver.set_absolute_tolerance(max(looser**2 * min(absolute, 1e-16), absolute))
    # With fixed-point iteration, AMICI 1.0 crashes on the staggered method.
    if own.get_non_linear_solver_iteration() == asd.NonlinearSolverIteration.newton:
        solver.set_internal_sensitivity_method(asd.InternalSensitivityMethod.staggered)
    return solver
