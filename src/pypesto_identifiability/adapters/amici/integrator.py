"""One call of AMICI's solver, with the settings that a purpose gets."""

import time
from functools import partial
from typing import Any

import amici.sim.sundials as asd
import numpy as np

from ...core.likelihood.likelihood import Meter, Purpose, SimulationError
from ..internals.of_amici import as_array, run_silently
from .error_control import AmiciErrorControl
from .failures import failure_reason
from .restarts import Restarts

# The solver's limit is for a whole simulation, and each output time costs it a step.
STEPS_PER_OUTPUT = 2
# With a limit on their length, the way to a steady state may take this many more.
STEPS_TO_STEADY_STATE = 50_000
# The limit of time holds for this many parameters' sensitivities, and grows in proportion.
SENSITIVITIES_PER_TIME_LIMIT = 20
# AMICI gives up, with these words, where the first step after a switch meets another.
SECOND_ROOT = "root after reinitialization"


class Integrator:
    """`seconds` is the CPU time after which a simulation counts as failed."""

    def __init__(self, control: AmiciErrorControl, meter: Meter, seconds: float) -> None:
        self.control, self.meter, self.seconds = control, meter, seconds
        self._solvers: dict[Any, tuple[Any, int, float]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_solvers": {}}

    def solve(
        self,
        model: asd.Model,
        edata: asd.ExpData,
        purpose: Purpose,
        slopes: bool,
        full: bool,
        restarts: Restarts | None = None,
    ) -> Any:
        """AMICI's result, with the states if it is `full`. Raises `SimulationError`."""
        try:
            return self._solve(model, edata, purpose, slopes, full, restarts)
        except SimulationError as error:
            if purpose is Purpose.VERIFY or SECOND_ROOT not in str(error):
                raise
        # A more exact solver's first step is shorter.
        stricter = Purpose.VERIFY if purpose is Purpose.REPORT else Purpose.REPORT
        return self.solve(model, edata, stricter, slopes, full, restarts)

    def _solve(
        self,
        model: asd.Model,
        edata: asd.ExpData,
        purpose: Purpose,
        slopes: bool,
        full: bool,
        restarts: Restarts | None,
    ) -> Any:
        verifies = purpose is Purpose.VERIFY and not slopes
        full = full or verifies or restarts is not None
        solver, steps, max_step = self._solver(purpose, len(edata.plist) if slopes else 0, full)
        if not verifies:
            solver.set_max_steps(steps + steps_for(edata, max_step))
            return self._run(model, solver, edata, restarts)

        def verify(absolute: float, max_step: float) -> Any:
            solver.set_absolute_tolerance(absolute)
            solver.set_max_step_size(max_step if max_step < np.inf else 0.0)
            solver.set_max_steps(steps + steps_for(edata, max_step))
            return self._run(model, solver, edata, restarts)

        for absolute, max_step in self.control.verifying_trials(*_extent(edata)):
            try:
                found = verify(absolute, max_step)
            except SimulationError as error:
                failure = error
                continue
            states = np.concatenate([as_array(found.x0), as_array(found.x)])
            if (needed := self.control.absolute_for(states.reshape(edata.nt() + 1, -1))) < absolute:
                try:
                    return verify(needed, max_step)
                except SimulationError:
                    pass
            return found
        raise failure

    def _run(
        self, model: asd.Model, solver: asd.Solver, edata: asd.ExpData, restarts: Restarts | None
    ) -> Any:
        had = (
            (model.has_custom_initial_state(), model.has_custom_initial_state_sensitivities())
            if edata.x0
            else None
        )
        started = time.thread_time()
        if restarts:
            slopes = solver.get_sensitivity_order() > 0
            found = restarts.run(partial(run_silently, model, solver), model, edata, slopes)
        else:
            found = run_silently(model, solver, edata)
        self.meter.solver_seconds += time.thread_time() - started
        # AMICI leaves the initial values of an `ExpData` in a model that had none.
        if had and not had[0]:
            model.set_initial_state([])
        if had and not had[1]:
            model.set_initial_state_sensitivities([])
        if found.status != asd.AMICI_SUCCESS:
            raise SimulationError(failure_reason(found, edata))
        return found

    def _solver(self, purpose: Purpose, slopes: int, full: bool) -> tuple[Any, int, float]:
        """With its limits on steps. AMICI frees a solver's memory whenever its task changes."""
        control = self.control
        key = (control.adopted, control.slack_of(purpose), purpose, slopes, full)
        if key not in self._solvers:
            solver, reporting = control.solver(purpose), asd.RDataReporting
            seconds = min(solver.get_max_time() or self.seconds, self.seconds)
            solver.set_max_time(seconds * max(slopes / SENSITIVITIES_PER_TIME_LIMIT, 1))
            solver.set_sensitivity_order(int(slopes > 0))
            solver.set_return_data_reporting_mode(
                reporting.full if full else reporting.observables_likelihood
            )
            self._solvers[key] = solver, solver.get_max_steps(), control.max_step
        return self._solvers[key]


def steps_for(edata: asd.ExpData, max_step: float) -> int:
    """The steps that an experiment's output times, and a limit on their length, may add."""
    steps = STEPS_PER_OUTPUT * edata.nt()
    if max_step < np.inf:
        span, is_steady = _extent(edata)
        steps += int(min(2 * span / max_step, 1e11)) + STEPS_TO_STEADY_STATE * is_steady
    return int(steps)


def _extent(edata: asd.ExpData) -> tuple[float, bool]:
    """The span to the last finite time, and whether there is a steady state before or after."""
    times = edata.get_timepoints()
    span = next((time for time in reversed(times) if time < np.inf), edata.t_start) - edata.t_start
    return span, bool(edata.fixed_parameters_pre_equilibration) or np.inf in times[-1:]
