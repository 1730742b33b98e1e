"""Running one experiment in AMICI, without pyPESTO's mapping of names at every call."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import amici.sim.sundials as asd
import numpy as np
from numpy.typing import NDArray

from ...core.likelihood.box import Box, Matrix, Vector, linear_per_scaled, to_linear
from ...core.likelihood.error_control import PLAIN
from ...core.likelihood.likelihood import Meter, Purpose, SimulationError
from ..internals.of_amici import as_array
from ..petab.schedule import Schedule
from .error_control import AmiciErrorControl
from .formulas import Observable, Partial, partials
from .integrator import Integrator
from .portable import PortableAmici
from .restarts import Restarts, symbols_of
from .settings import AMICI_LOG_BASES
from .superposition import Superposition
from .switches import Switches, constants_of, is_early, with_output_at

Indices = NDArray[np.int64]
_SCALINGS = {base: scaling for scaling, base in AMICI_LOG_BASES.items()}
# How often a steady state may be put off for a later switch, each time to twice its time or more.
MAX_WAITS = 12
# The results that AMICI gives without its full report.
_OBSERVED = frozenset({"y", "sigmay", "sy", "ssigmay"})
# AMICI still differentiates the rates by an idle parameter, for about this share of its cost.
IDLE_COST = 0.25


@dataclass(frozen=True)
class Experiment:
    """How the estimated parameters enter one simulation."""

    name: str
    # Its position among the runner's `ExpData`.
    position: int
    # The model's parameters, on their scales; `slots` take the estimated ones at `sources`.
    values: Vector
    log_base: Vector
    slots: Indices
    sources: Indices
    # The slots whose derivatives are not wanted.
    idle: frozenset[int] = frozenset()
    # The changes that are not compiled in, such as doses.
    schedule: Schedule = ()

    def at(self, x: Vector) -> Vector:
        values = self.values.copy()
        values[self.slots] = x[self.sources]
        return values


class Outputs(NamedTuple):
    """By time, then output, then estimated parameter. The outputs are observables, then states."""

    values: Matrix
    sigma: Matrix
    d_values: Matrix | None = None
    d_sigma: Matrix | None = None
    # The solver's steps up to each time, less the forced ones. Only with states and no slopes.
    steps: Vector | None = None

    def at(self, rows: Indices) -> "Outputs":
        return Outputs(*(array if array is None else array[rows] for array in self))  # type: ignore[arg-type]


class SteadyState(NamedTuple):
    """Where a pre-equilibration has ended, with the sensitivities by slot."""

    states: list[float]
    slopes: dict[int, list[float]]


class Plan(NamedTuple):
    """Which derivatives the solver integrates, and which come from formulas."""

    # Slots, and the estimated parameters that they take.
    integrated: list[int]
    sources: Indices
    # From the integrated derivatives to those by the estimated parameters.
    spread: Matrix
    # Slot, source, observable, and the derivatives of its value and its σ.
    direct: list[tuple[int, int, int, Partial | None, Partial | None]]
    # Which of AMICI's results, "x" and "w", those formulas read.
    reads: tuple[str, ...]


_NO_DERIVATIVES = Plan([], np.empty(0, np.int64), np.empty((0, 0)), [], ())


class Job(NamedTuple):
    """All about a solve that is the same at every point and for every tolerance."""

    experiment: Experiment
    times: Vector
    plan: Plan
    # The results to read, by AMICI's names, and how many numbers each has at one time.
    widths: dict[str, int]
    restarts: Restarts | None
    # Whether more output times may be needed, between switches or before a steady state.
    meets_switches: bool


class AmiciRunner:
    def __init__(
        self,
        amici: PortableAmici,
        observables: Mapping[str, Observable],
        box: Box,
        integrator: Integrator,
        switches: Switches,
    ) -> None:
        self.amici, self.observables, self.switches = amici, observables, switches
        self.box, self.size, self.integrator = box, len(box), integrator
        # Whether the observables' formulas have been seen to give AMICI's own derivatives.
        self.trusts_formulas = False
        # The positions of the experiments in which superposition has given the plain solve.
        self.superposed: frozenset[int] = frozenset()
        self._superpositions: dict[int, Superposition | None] = {}
        self.experiments: list[Experiment] = []
        model = amici.model
        self.observable_ids = list(model.get_observable_ids())
        self.state_ids = list(model.get_state_ids())
        self.parameter_ids = list(model.get_free_parameter_ids())
        self.symbols = symbols_of(model)
        own = {
            s for each in observables.values() for s in each.own_symbols | each.own_noise_symbols
        }
        # The parameters that only observables and their noise read.
        self.output_slots = frozenset(i for i, name in enumerate(self.parameter_ids) if name in own)
        count = len(self.observable_ids)
        self.widths = {"y": count, "sigmay": count, "x": len(self.state_ids), "w": model.nw}
        # By position, the job that each `ExpData` was last set up for.
        self._set_up: dict[int, Job] = {}
        self._plans: dict[tuple[bytes, bytes, frozenset[int], bool], Plan] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}, "_superpositions": {}, "_set_up": {}}

    @cached_property
    def _may_switch(self) -> bool:
        return self.switches.exist or bool(self.amici.model.ne)

    @property
    def meter(self) -> Meter:
        return self.integrator.meter

    @property
    def error_control(self) -> AmiciErrorControl:
        return self.integrator.control

    @property
    def tolerances(self) -> tuple[float, float]:
        return self.error_control.tolerances

    def run(
        self,
        experiment: Experiment,
        times: Vector,
        x: Vector,
        derivatives: bool,
        purpose: Purpose,
        with_states: bool = False,
    ) -> Outputs:
        """At ascending `times`. Raises `SimulationError`."""
        wanted = ("y", "sigmay", "x") if with_states else ("y", "sigmay")
        is_short = self.takes_shortcuts(purpose, derivatives)
        job = self.job(experiment, times, derivatives, is_short, wanted)
        if with_states and not derivatives:
            job.widths["numsteps"] = 1
        found = {
            name: each.reshape(len(times), width)
            for (name, width), each in zip(
                job.widths.items(), self.results(job, x, purpose), strict=True
            )
        }
        values = np.hstack([found["y"], found["x"]]) if with_states else found["y"]
        if not derivatives:
            steps = found["numsteps"].ravel() if with_states else None
            return Outputs(values, found["sigmay"], steps=steps)
        spread = job.plan.spread

        def slopes(name: str) -> Matrix:
            shape = len(times), len(spread), self.widths[name]
            by_slot = found[f"s{name}"].reshape(shape) if len(spread) else np.empty(shape)
            return by_slot.transpose(0, 2, 1) @ spread

        d_values = np.hstack([slopes("y"), slopes("x")]) if with_states else slopes("y")
        outputs = Outputs(values, found["sigmay"], d_values, slopes("sigmay"))
        if job.plan.direct:
            self._add_direct_slopes(job, x, found, outputs)
        return outputs

    @np.errstate(all="ignore")
    def _add_direct_slopes(
        self, job: Job, x: Vector, found: Mapping[str, Matrix], outputs: Outputs
    ) -> None:
        experiment = job.experiment
        linear = to_linear(experiment.at(x), experiment.log_base)
        chain = linear_per_scaled(linear, experiment.log_base)
        constants = self.amici.edatas[experiment.position].fixed_parameters
        known = {"p": linear, "k": constants, "t": [job.times]}
        known |= {name: found[name].T for name in job.plan.reads}
        for slot, source, observable, *both in job.plan.direct:
            for target, partial in zip(outputs[2:4], both, strict=True):
                if partial and target is not None:
                    places = (self.symbols[name] for name in partial.arguments)
                    slope = partial.function(*(known[kind][i] for kind, i in places))
                    target[:, observable, source] += slope * chain[slot]

    def job(
        self,
        experiment: Experiment,
        times: Vector,
        derivatives: bool,
        is_short: bool,
        wanted: Sequence[str],
    ) -> Job:
        """For some of "y", "sigmay" and "x". If it `is_short`, with the shortcuts that hold."""
        superposition = None
        if is_short and experiment.position in self.superposed:
            superposition = self.superposition(experiment, times[-1])
        # A superposition takes all the derivatives that it can from formulas itself.
        uses_formulas = self.trusts_formulas and is_short and not superposition
        plan = self._plan(experiment, uses_formulas) if derivatives else _NO_DERIVATIVES
        widths = {name: self.widths[name] for name in (*wanted, *plan.reads)}
        if plan.integrated:
            widths |= {f"s{name}": self.widths[name] * len(plan.integrated) for name in wanted}
        meets_switches = self.switches.has_windows or (times[-1] == np.inf and self._may_switch)
        restarts = superposition or self._restarts(experiment)
        return Job(experiment, times, plan, widths, restarts, meets_switches)

    def results(
        self, job: Job, x: Vector, purpose: Purpose, guess: SteadyState | None = None
    ) -> list[Matrix]:
        """Those of the job's `widths`, each by time first. Raises `SimulationError`.

        A pre-equilibration starts from `guess`.
        """
        if not job.meets_switches:
            return self._read(job, x, purpose, guess)
        times = job.times
        if self.switches.has_windows:
            times = np.union1d(times, self._within_windows(job.experiment, x, times))
        asked, found = self._past_switches(job._replace(times=times), x, purpose, guess)
        kept = asked.searchsorted(job.times)
        return [each.reshape(len(asked), -1)[kept] for each in found[: len(job.widths)]]

    def _constants(self, experiment: Experiment, x: Vector) -> dict[str, float]:
        linear = to_linear(experiment.at(x), experiment.log_base)
        return constants_of(self.amici.model, self.amici.edatas[experiment.position], linear)

    def _within_windows(self, experiment: Experiment, x: Vector, times: Vector) -> Vector:
        start = self.amici.edatas[experiment.position].t_start
        return self.switches.within_windows(start, times[-1], self._constants(experiment, x))

    def _past_switches(
        self, job: Job, x: Vector, purpose: Purpose, guess: SteadyState | None
    ) -> tuple[Vector, list[Matrix]]:
        """The times that it asks for, and the results. A steady state follows the last switch."""
        experiment, times = job.experiment, job.times
        if times[-1] < np.inf or not self._may_switch:
            return times, self._read(job, x, purpose, guess)
        edata, values = self.amici.edatas[experiment.position], self._constants(experiment, x)
        wait = self.switches.wait(edata.t_start, values)
        # A switch's time may itself be a state, which an event or a period sets.
        if reads_states := self.switches.reads_any(self.state_ids):
            job = job._replace(widths=job.widths | {"x": self.widths["x"]})
        for _ in range(MAX_WAITS):
            asked = np.union1d(times, [wait]) if is_early(times, edata.t_start, wait) else times
            found = self._read(job._replace(times=asked), x, purpose, guess)
            if reads_states:
                states = found[list(job.widths).index("x")].reshape(len(asked), -1)[-1]
                values |= dict(zip(self.state_ids, states, strict=True))
            wait = self.switches.wait(
                edata.t_start, values, self.amici.model.get_trigger_timepoints()
            )
            if not is_early(asked, edata.t_start, wait):
                return asked, found
        raise SimulationError(f"events keep coming in {experiment.name}, so it has no steady state")

    def pre_equilibrate(
        self, experiment: Experiment, x: Vector, derivatives: bool, purpose: Purpose
    ) -> SteadyState:
        start = np.array([self.amici.edatas[experiment.position].t_start])
        plan = self._plan(experiment, self.trusts_formulas) if derivatives else _NO_DERIVATIVES
        job = Job(
            experiment, start, plan, {"x": self.widths["x"]}, self._restarts(experiment), False
        )
        found = self._integrate(job, x, purpose, None)
        slopes = as_array(found.sx_ss).reshape(-1, len(self.state_ids)).tolist()
        return SteadyState(
            as_array(found.x_ss).tolist(), dict(zip(plan.integrated, slopes, strict=False))
        )

    def _read(
        self, job: Job, x: Vector, purpose: Purpose, guess: SteadyState | None
    ) -> list[Matrix]:
        found = self._integrate(job, x, purpose, guess)
        return [
            self._own_steps(found, job.times)
            if name == "numsteps"
            else as_array(getattr(found, name))
            for name in job.widths
        ]

    def _own_steps(self, found: Any, times: Vector) -> Vector:
        """Neither a stop nor a step that only the limit on their length forces shows a feature."""
        forced = np.where(times < np.inf, times, 0.0) / self.error_control.max_step
        return np.array(found.numsteps) - np.arange(len(times)) - forced

    def _integrate(self, job: Job, x: Vector, purpose: Purpose, guess: SteadyState | None) -> Any:
        experiment, integrated = job.experiment, job.plan.integrated
        edata = self.amici.edatas[experiment.position]
        edata.free_parameters = experiment.at(x).tolist()
        if (last := self._set_up.get(experiment.position)) is not job:
            if last is None or last.experiment.log_base is not experiment.log_base:
                scales = [_SCALINGS[base] for base in experiment.log_base]
                edata.pscale = asd.parameter_scaling_from_int_vector(scales)
            edata.set_timepoints(job.times.tolist())
            # An empty list would mean all of them, and AMICI sizes its work arrays by it.
            edata.plist = integrated or [0][: len(experiment.values)]
            self._set_up[experiment.position] = job
        if guess:
            edata, still = asd.ExpData(edata), [0.0] * len(guess.states)
            edata.x0 = guess.states
            edata.sx0 = [each for slot in integrated for each in guess.slopes.get(slot, still)]
        full = not _OBSERVED.issuperset(job.widths)
        return self._solve(edata, purpose, bool(integrated), full, job.restarts)

    def _restarts(self, experiment: Experiment, with_data: bool = False) -> Restarts | None:
        schedule = experiment.schedule
        return Restarts(schedule, self.symbols, with_data) if schedule else None

    def superposition(self, experiment: Experiment, last: float) -> Superposition | None:
        """None unless the model is linear, and it takes fewer solves up to the time `last`."""
        schedule, position = experiment.schedule, experiment.position
        if not schedule or last == np.inf:
            return None
        if position not in self._superpositions:
            observables = {name: self.observables[name] for name in self.observable_ids}
            self._superpositions[position] = Superposition.of(
                schedule, self.symbols, self.switches.sbml, observables
            )
        found = self._superpositions[position]
        return found if found and found.saves_solves(last) else None

    def equations(self, experiment: Experiment) -> float:
        """How many equations the solver integrates for a gradient, or does the work of."""
        idle = len(experiment.idle - self.output_slots) * IDLE_COST
        states = max(len(self.state_ids), 1)
        return states * (1 + len(self._plan(experiment, self.trusts_formulas).integrated) + idle)

    def takes_shortcuts(self, purpose: Purpose, derivatives: bool = True) -> bool:
        """What counts in a result is simulated as pyPESTO would, and so checks the shortcuts."""
        if purpose is Purpose.VERIFY:
            return derivatives
        return self.error_control.slack_of(purpose) != PLAIN

    def log_likelihood(self, experiment: Experiment, edata: asd.ExpData, x: Vector) -> float:
        """AMICI's own log-likelihood of an experiment's data, to check ours against."""
        if self.switches.has_windows:
            edata = asd.ExpData(edata)
            for time in self._within_windows(experiment, x, np.array(edata.get_timepoints())):
                with_output_at(edata, time)
        restarts = self._restarts(experiment, with_data=True)
        return float(self._solve(edata, Purpose.REPORT, False, False, restarts).llh)

    def under(self, control: AmiciErrorControl) -> "AmiciRunner":
        """A runner of the same model with other solver settings."""
        other = copy(self)
        other.amici = PortableAmici(self.amici.model, self.amici.edatas)
        other.integrator = Integrator(control, self.meter, self.integrator.seconds)
        return other

    def _solve(
        self,
        edata: asd.ExpData,
        purpose: Purpose,
        slopes: bool,
        full: bool,
        restarts: Restarts | None,
    ) -> Any:
        return self.integrator.solve(self.amici.model, edata, purpose, slopes, full, restarts)

    def _plan(self, experiment: Experiment, shortcut: bool) -> Plan:
        key = (experiment.slots.tobytes(), experiment.sources.tobytes(), experiment.idle, shortcut)
        if key not in self._plans:
            integrated, sources, direct = [], [], []
            for slot, source in zip(
                experiment.slots.tolist(), experiment.sources.tolist(), strict=True
            ):
                if slot in experiment.idle:
                    continue
                found = self._direct(self.parameter_ids[slot]) if shortcut else None
                if found:
                    direct += [(slot, source, *entry) for entry in found]
                else:
                    integrated.append(slot)
                    sources.append(source)
            used = (name for *_, a, b in direct for p in (a, b) if p for name in p.arguments)
            reads = tuple(sorted({self.symbols[name][0] for name in used} & {"x", "w"}))
            spread = np.equal.outer(sources, np.arange(self.size)).astype(float)
            self._plans[key] = Plan(integrated, np.array(sources, np.int64), spread, direct, reads)
        return self._plans[key]

    def _direct(self, symbol: str) -> list[tuple[int, Partial | None, Partial | None]] | None:
        """Each observable's derivatives by a parameter, if formulas can give them all."""
        found = []
        for name, observable in self.observables.items():
            if self.observables.keys() & (observable.own_symbols | observable.own_noise_symbols):
                return None  # it reads another observable
            if symbol in observable.own_symbols | observable.own_noise_symbols:
                both = partials(name, observable, symbol)
                if both is None or not all(
                    each in self.symbols for p in both if p for each in p.arguments
                ):
                    return None
                found.append((self.observable_ids.index(name), *both))
        return found
