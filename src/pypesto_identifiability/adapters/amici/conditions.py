"""Simulating a condition for predictions, as the tables have it or with some things set anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import amici.sim.sundials as asd
import numpy as np

from ...core.functionals.dual import Dual
from ...core.functionals.panels import Timeline
from ...core.likelihood.box import Vector, to_linear
from ...core.likelihood.error_control import PLAIN
from ...core.likelihood.likelihood import Purpose, SimulationError
from ..formulas.nodes import Point, Request
from .integrator import Integrator
from .portable import PortableAmici
from .runner import AmiciRunner, Experiment
from .simulator import AmiciSimulator
from .switches import Switches, constants_of
from .vectors import as_array


class Target(NamedTuple):
    """Where in AMICI a value is set."""

    kind: Literal["parameter", "constant", "state"]
    place: int


class SideRunner(AmiciRunner):
    """For changed conditions. It has a model of its own, so nothing reaches the likelihood's."""

    def __init__(self, leader: AmiciRunner, model: asd.Model, switches: Switches) -> None:
        own = Integrator(leader.error_control, leader.meter, leader.integrator.seconds)
        super().__init__(PortableAmici(model, []), leader.observables, leader.box, own, switches)
        # The initial values of the next run, by state.
        self.initial: Mapping[int, float] = {}

    def _solve(self, edata: asd.ExpData, purpose: Purpose, sensitivities: bool, full: bool) -> Any:
        if not self.initial:
            return super()._solve(edata, purpose, sensitivities, full)
        # AMICI takes all initial values or none, so the others come from a run of no length.
        own = asd.ExpData(edata)
        own.set_timepoints([edata.t_start])
        start = super()._solve(own, purpose, sensitivities, True)
        states, chosen = as_array(start.x0), list(self.initial)
        states[chosen] = list(self.initial.values())
        own.x0 = states.tolist()
        if sensitivities:
            slopes = as_array(start.sx0).reshape(-1, len(states))
            slopes[:, chosen] = 0.0
            own.sx0 = slopes.ravel().tolist()
        own.set_timepoints(edata.get_timepoints())
        return super()._solve(own, purpose, sensitivities, full)


@dataclass(frozen=True, eq=False)
class AmiciCondition:
    measured: AmiciSimulator
    runner: AmiciRunner
    experiment: Experiment
    # To the last measurement.
    duration: float
    targets: Mapping[str, Target] = field(default_factory=dict)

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

    def answer(self, requests: Sequence[Request], point: Point) -> list[Dual]:
        times = np.unique(np.concatenate([request.times for request in requests]))
        if times[0] < (start := self.start):
            raise SimulationError(f"it needs the time {times[0]:g}, before the start at {start:g}")
        derivatives, observables = requests[0].derivatives, len(self.runner.observable_ids)
        states = any(request.output.column >= observables for request in requests)
        # At the problem's own tolerances, more output times could change the likelihood.
        shares = (
            point.ahead == derivatives
            and self.runner.error_control.slack_of(point.purpose) != PLAIN
        )
        shares &= self.runner is self.measured.runner
        experiment, solve = self._having(requests[0].values), self.runner.run
        try:
            run = (self.measured.run_ahead if shares else solve)(
                experiment, times, point.x, derivatives, point.purpose, states
            )
            columns = [(each.output.is_sigma, each.output.column) for each in requests]
            has_failed = derivatives and not all(
                np.isfinite(np.asarray(run[2 + is_sigma])[:, column]).all()
                for is_sigma, column in set(columns)
            )
        except SimulationError:
            if not derivatives or point.purpose is Purpose.EXPLORE:
                raise
            has_failed = True
        if has_failed:
            run = self.runner.differenced(experiment, times, point.x, states)
        answers = []
        for output, _, asked, _ in requests:
            values, slopes = (
                (run.sigma, run.d_sigma) if output.is_sigma else (run.values, run.d_values)
            )
            cells = times.searchsorted(asked), output.column
            answers.append(Dual(values[cells], 0.0 if slopes is None else slopes[cells]))
        return answers

    def timeline(self, point: Point) -> Timeline:
        experiment = self._having([point.settings[name] for name in self.targets])

        def switch_times(x: Vector) -> Vector:
            linear = to_linear(experiment.at(x), experiment.log_base)
            known = constants_of(self.runner.amici.model, self.edata, linear)
            return self.runner.switches.times(known)

        if not self.runner.switches.exist:
            return Timeline(self.start, self.duration)
        # Each parameter moves by another amount, so that no sum or ratio of them stays.
        shifts = 1e-3 * (1 + abs(point.x)) * np.sqrt(np.arange(2, len(point.x) + 2))
        here, there = switch_times(point.x), switch_times(point.x + shifts)
        counts = np.isfinite(here) & (here > self.start)
        fixed, moving = (here[counts & chosen] for chosen in (here == there, here != there))
        return Timeline(self.start, self.duration, fixed, moving)

    def _having(self, values: Sequence[float]) -> Experiment:
        """Make the runner ready for these values of the targets."""
        if not isinstance(self.runner, SideRunner):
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
