"""Simulating a condition for predictions, as the tables have it or with some things set anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import amici.sim.sundials as asd
import numpy as np

from ...core.functionals.curve import Timeline
from ...core.functionals.dual import Dual
from ...core.likelihood.box import Vector, to_linear
from ...core.likelihood.error_control import PLAIN
from ...core.likelihood.likelihood import Purpose, SimulationError
from ..formulas.nodes import FormulaInputs, Request
from ..internals.of_amici import as_array
from .error_control import ORDER
from .fallback import or_else, recovered
from .integrator import Integrator
from .portable import PortableAmici
from .restarts import Restarts
from .runner import AmiciRunner, Experiment, Outputs
from .simulator import AmiciSimulator
from .switches import Switches, constants_of

# A value y is simulated again if the absolute tolerance is over min(UNRESOLVED·rtol, LOOSEST)·|y|.
UNRESOLVED, LOOSEST = 1e3, 1e-3
# The true value may be far smaller than y, so the next solve resolves REFINED_SHARE·|y|.
REFINED_SHARE, MAX_REFINEMENTS = 1e-4, 4
# A random start often has an output of 0, and each further try to resolve that costs more.
EXPLORING_REFINEMENTS = 2
# The solver takes well over STEPS_PER_PULSE·rtol^(−1 / order) steps through a smooth pulse, and
# over STEPS_PER_EVENTS through two events that turn something on and off.
STEPS_PER_PULSE, STEPS_PER_EVENTS = 2.0, 8.0


class ModelSlot(NamedTuple):
    """Where in AMICI a value is set."""

    kind: Literal["parameter", "constant", "state"]
    place: int


class ChangedConditionRunner(AmiciRunner):
    """For changed conditions. It has a model of its own, so nothing reaches the likelihood's."""

    def __init__(self, leader: AmiciRunner, model: asd.Model, switches: Switches) -> None:
        own = Integrator(leader.error_control, leader.meter, leader.integrator.seconds)
        super().__init__(PortableAmici(model, []), leader.observables, leader.box, own, switches)
        # The initial values of the next run, by state.
        self.initial: Mapping[int, float] = {}

    def _solve(
        self,
        edata: asd.ExpData,
        purpose: Purpose,
        slopes: bool,
        full: bool,
        restarts: Restarts | None,
    ) -> Any:
        if not self.initial:
            return super()._solve(edata, purpose, slopes, full, restarts)
        # AMICI takes all initial values or none, so the others come from a run of no length.
        own = asd.ExpData(edata)
        own.set_timepoints([edata.t_start])
        start = super()._solve(own, purpose, slopes, True, None)
        states, chosen = as_array(start.x0), list(self.initial)
        states[chosen] = list(self.initial.values())
        own.x0 = states.tolist()
        if slopes:
            sensitivities = as_array(start.sx0).reshape(-1, len(states))
            sensitivities[:, chosen] = 0.0
            own.sx0 = sensitivities.ravel().tolist()
        own.set_timepoints(edata.get_timepoints())
        return super()._solve(own, purpose, slopes, full, restarts)


@dataclass(frozen=True, eq=False)
class AmiciCondition:
    measured: AmiciSimulator
    runner: AmiciRunner
    experiment: Experiment
    # To the last measurement.
    duration: float
    targets: Mapping[str, ModelSlot] = field(default_factory=dict)
    has_new_doses: bool = False

    @property
    def changed(self) -> Sequence[str]:
        return list(self.targets)

    @property
    def edata(self) -> asd.ExpData:
        return self.runner.amici.edatas[self.experiment.position]

    @property
    def start(self) -> float:
        return self.edata.t_start

    def error(self, purpose: Purpose) -> float:
        return self.runner.error_control.relative_error(purpose)

    def steps_per_pulse(self, purpose: Purpose) -> float:
        if self.runner.amici.model.ne:
            return STEPS_PER_EVENTS
        return STEPS_PER_PULSE * self.error(purpose) ** (-1 / ORDER)

    def answer(self, requests: Sequence[Request], point: FormulaInputs) -> list[Dual]:
        times = np.unique(np.concatenate([request.times for request in requests]))
        if times[0] < (start := self.start):
            raise SimulationError(f"it needs the time {times[0]:g}, before the start at {start:g}")
        experiment, runner = self._prepared_with(requests[0].values), self.runner
        run = self._run(runner, experiment, requests, times, point)
        answers = [_cells(run, request, times) for request in requests]
        most = EXPLORING_REFINEMENTS if point.purpose is Purpose.EXPLORE else MAX_REFINEMENTS
        for _ in range(most * point.resolves_small):
            control, size = runner.error_control, _least_size(requests, answers)
            share = min(UNRESOLVED * control.relative_error(point.purpose), LOOSEST)
            if control.absolute_error(point.purpose) <= share * size:
                break
            runner = runner.under(control.resolving(REFINED_SHARE * size))
            try:
                run = self._run(runner, experiment, requests, times, point)
            except SimulationError:
                # The check against the verifying solve then finds the value to be noise.
                break
            answers = [_cells(run, request, times) for request in requests]
        return answers

    def _run(
        self,
        runner: AmiciRunner,
        experiment: Experiment,
        requests: Sequence[Request],
        times: Vector,
        point: FormulaInputs,
    ) -> Outputs:
        derivatives, outputs = requests[0].derivatives, [each.output for each in requests]
        first_state = len(runner.observable_ids)
        states = any(each.column >= first_state or each.kind == "steps" for each in outputs)
        # At the problem's own tolerances, more output times could change the likelihood.
        is_loose = runner.error_control.slack_of(point.purpose) != PLAIN
        shares = point.ahead == derivatives and is_loose and runner is self.measured.runner
        run = partial(
            self.measured.run_ahead if shares else runner.run,
            *(experiment, times, point.x, derivatives, point.purpose, states),
        )
        if not derivatives:
            return run()

        def is_usable(found: Outputs) -> bool:
            return all(np.isfinite(_cells(found, each, times).gradient).all() for each in requests)

        def fallback() -> Outputs:
            return recovered(runner, experiment, times, point.x, point.purpose, is_usable, states)

        return or_else(run, is_usable, fallback, point.purpose)

    def timeline(self, point: FormulaInputs) -> Timeline:
        experiment = self._prepared_with([point.settings[name] for name in self.targets])

        def switch_times(x: Vector) -> Vector:
            linear = to_linear(experiment.at(x), experiment.log_base)
            known = constants_of(self.runner.amici.model, self.edata, linear)
            return self.runner.switches.times(known)

        periods = np.array([time for time, _ in experiment.schedule if time > self.start])
        if not self.runner.switches.exist:
            return Timeline(self.start, self.duration, periods)
        # Each parameter moves by another amount, so that no sum or ratio of them stays.
        shifts = 1e-3 * (1 + abs(point.x)) * np.sqrt(np.arange(2, len(point.x) + 2))
        here, there = switch_times(point.x), switch_times(point.x + shifts)
        counts = np.isfinite(here) & (here > self.start)
        fixed, moving = (here[counts & chosen] for chosen in (here == there, here != there))
        return Timeline(self.start, self.duration, np.r_[fixed, periods], moving)

    def _prepared_with(self, values: Sequence[float]) -> Experiment:
        """Make the runner ready for these values of the targets."""
        if not isinstance(self.runner, ChangedConditionRunner):
            return self.experiment
        given: dict[str, dict[int, float]] = {"parameter": {}, "constant": {}, "state": {}}
        for (kind, place), value in zip(self.targets.values(), values, strict=True):
            given[kind][place] = value
        self.runner.initial = given["state"]
        if given["constant"]:
            known = self.edata.fixed_parameters or self.runner.amici.model.get_fixed_parameters()
            self.edata.fixed_parameters = [
                given["constant"].get(*each) for each in enumerate(known)
            ]
        if not given["parameter"]:
            return self.experiment
        parameters = self.experiment.values.copy()
        parameters[list(given["parameter"])] = list(given["parameter"].values())
        return replace(self.experiment, values=parameters)


def _cells(run: Outputs, request: Request, times: Vector) -> Dual:
    """The answer to one request, from a run at the times of all."""
    output, rows = request.output, times.searchsorted(request.times)
    if output.kind == "steps":
        return Dual(np.asarray(run.steps)[rows])
    values, slopes = (
        (run.sigma, run.d_sigma) if output.kind == "sigma" else (run.values, run.d_values)
    )
    return Dual(values[rows, output.column], 0.0 if slopes is None else slopes[rows, output.column])


def _least_size(requests: Sequence[Request], answers: Sequence[Dual]) -> float:
    """Each request needs its largest value. A 0 is exact, and a steady state may only near one."""
    sizes = [
        abs(answer.value).max(where=np.isfinite(request.times + answer.value), initial=0.0)
        for request, answer in zip(requests, answers, strict=True)
        if request.output.kind == "value"
    ]
    return min(filter(None, sizes), default=np.inf)
