"""Running one experiment in AMICI, without pyPESTO's mapping of names at every call."""

from collections.abc import Mapping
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
from .superposition import LinearModel, Superposition
from .switches import Switches, constants_of, is_early, with_output_at

Indices = NDArray[np.int64]
_SCALINGS = {base: scaling for scaling, base in AMICI_LOG_BASES.items()}
# How often a steady state may be put off for a later switch, each time to twice its time or more.
MAX_WAITS = 12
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


class _Query(NamedTuple):
    """The arguments of `AmiciRunner.run` that stay the same when output times are added."""

    x: Vector
    derivatives: bool
    purpose: Purpose
    with_states: bool
    guess: SteadyState | None


class _Plan(NamedTuple):
    """Which derivatives the solver integrates, and which come from formulas."""

    integrated: list[int]
    # From the integrated derivatives to those by the estimated parameters.
    spread: Matrix
    # Slot, source, observable, and the derivatives of its value and its σ.
    direct: list[tuple[int, int, int, Partial | None, Partial | None]]
    needs_states: bool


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
        self._scaled_for: dict[int, Vector] = {}
        self._plans: dict[tuple[bytes, bytes, frozenset[int], bool], _Plan] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}, "_superpositions": {}}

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
        guess: SteadyState | None = None,
    ) -> Outputs:
        """At ascending `times`, with a pre-equilibration from `guess`. Raises `SimulationError`."""
        query = _Query(x, derivatives, purpose, with_states, guess)
        if not self.switches.has_windows:
            return self._past_switches(experiment, times, query)
        asked = np.union1d(times, self._within_windows(experiment, x, times))
        return self._past_switches(experiment, asked, query).at(asked.searchsorted(times))

    def _constants(self, experiment: Experiment, x: Vector) -> dict[str, float]:
        linear = to_linear(experiment.at(x), experiment.log_base)
        return constants_of(self.amici.model, self.amici.edatas[experiment.position], linear)

    def _within_windows(self, experiment: Experiment, x: Vector, times: Vector) -> Vector:
        start = self.amici.edatas[experiment.position].t_start
        return self.switches.within_windows(start, times[-1], self._constants(experiment, x))

    def _past_switches(self, experiment: Experiment, times: Vector, query: _Query) -> Outputs:
        """A steady state is taken only after the last switch."""
        if times[-1] < np.inf or not self._may_switch:
            return self._run(experiment, times, query)
        edata, values = self.amici.edatas[experiment.position], self._constants(experiment, query.x)
        wait = self.switches.wait(edata.t_start, values)
        # A switch's time may itself be a state, which an event or a period sets.
        if self.switches.reads_any(self.state_ids):
            query = query._replace(with_states=True)
        for _ in range(MAX_WAITS):
            asked = np.union1d(times, [wait]) if is_early(times, edata.t_start, wait) else times
            found = self._run(experiment, asked, query)
            states = found.values[-1, len(self.observable_ids) :]
            values |= dict(zip(self.state_ids, states, strict=False))
            wait = self.switches.wait(
                edata.t_start, values, self.amici.model.get_trigger_timepoints()
            )
            if not is_early(asked, edata.t_start, wait):
                return found.at(np.searchsorted(asked, times))
        raise SimulationError(f"events keep coming in {experiment.name}, so it has no steady state")

    def pre_equilibrate(
        self, experiment: Experiment, x: Vector, derivatives: bool, purpose: Purpose
    ) -> SteadyState:
        start = np.array([self.amici.edatas[experiment.position].t_start])
        integrated = self._plan(experiment, self.trusts_formulas).integrated if derivatives else []
        found = self._integrate(experiment, start, x, integrated, purpose, True)
        slopes = as_array(found.sx_ss).reshape(-1, len(self.state_ids)).tolist()
        return SteadyState(
            as_array(found.x_ss).tolist(), dict(zip(integrated, slopes, strict=False))
        )

    def _integrate(
        self,
        experiment: Experiment,
        times: Vector,
        x: Vector,
        integrated: list[int],
        purpose: Purpose,
        full: bool,
        guess: SteadyState | None = None,
        superposition: Superposition | None = None,
    ) -> Any:
        edata = self.amici.edatas[experiment.position]
        edata.free_parameters = experiment.at(x).tolist()
        edata.set_timepoints(times.tolist())
        if self._scaled_for.get(experiment.position) is not experiment.log_base:
            scales = [_SCALINGS[base] for base in experiment.log_base]
            edata.pscale = asd.parameter_scaling_from_int_vector(scales)
            self._scaled_for[experiment.position] = experiment.log_base
        # An empty list would mean all of them, and AMICI sizes its work arrays by it.
        edata.plist = integrated or [0][: len(experiment.values)]
        if guess:
            edata, still = asd.ExpData(edata), [0.0] * len(guess.states)
            edata.x0 = guess.states
            edata.sx0 = [each for slot in integrated for each in guess.slopes.get(slot, still)]
        restarts = superposition or self._restarts(experiment)
        return self._solve(edata, purpose, bool(integrated), full, restarts)

    def _restarts(self, experiment: Experiment, with_data: bool = False) -> Restarts | None:
        schedule = experiment.schedule
        return Restarts(schedule, self.symbols, with_data) if schedule else None

    def superposition(self, experiment: Experiment, last: float) -> Superposition | None:
        """None unless the model is linear, and it takes fewer solves up to the time `last`."""
        schedule, position = experiment.schedule, experiment.position
        if not schedule or last == np.inf:
            return None
        if position not in self._superpositions:
            dosed = frozenset(each.target for period in schedule for each in period.changes)
            observables = {name: self.observables[name] for name in self.observable_ids}
            linear = LinearModel.of(self.switches.sbml, dosed, self.symbols, observables)
            self._superpositions[position] = linear and Superposition(
                schedule, self.symbols, linear=linear
            )
        found = self._superpositions[position]
        return found if found and found.saves_solves(last) else None

    def _run(self, experiment: Experiment, times: Vector, query: _Query) -> Outputs:
        x, derivatives, purpose, with_states, guess = query
        is_short, superposition = self.takes_shortcuts(purpose), None
        if is_short and experiment.position in self.superposed:
            verifies = purpose is Purpose.VERIFY and not derivatives
            superposition = None if verifies else self.superposition(experiment, times[-1])
        # A superposition takes all the derivatives that it can from formulas itself.
        shortcut = self.trusts_formulas and is_short and not superposition
        plan = self._plan(experiment, shortcut) if derivatives else None
        integrated = plan.integrated if plan else []
        full = with_states or (plan is not None and plan.needs_states)
        found = self._integrate(
            experiment, times, x, integrated, purpose, full, guess, superposition
        )

        def read(name: str, *shape: int) -> Matrix:
            return as_array(getattr(found, name)).reshape(len(times), *shape)

        count = len(self.observable_ids)
        outputs, sigma = read("y", count), read("sigmay", count)
        if with_states:
            outputs = np.hstack([outputs, read("x", len(self.state_ids))])
        if plan is None:
            if not with_states:
                return Outputs(outputs, sigma)
            # Neither a stop nor a step that only the limit on their length forces shows a feature.
            forced = np.where(times < np.inf, times, 0.0) / self.error_control.max_step
            steps = np.array(found.numsteps) - np.arange(len(times)) - forced
            return Outputs(outputs, sigma, steps=steps)
        if integrated:
            by_slot = read("sy", len(integrated), count)
            if with_states:
                by_slot = np.dstack([by_slot, read("sx", len(integrated), len(self.state_ids))])
            d_values = by_slot.transpose(0, 2, 1) @ plan.spread
            d_sigma = read("ssigmay", len(integrated), count).transpose(0, 2, 1) @ plan.spread
        else:
            d_values = np.zeros((*outputs.shape, self.size))
            d_sigma = np.zeros((len(times), len(self.observable_ids), self.size))
        if plan.direct:
            linear = to_linear(experiment.at(x), experiment.log_base)
            chain = linear_per_scaled(linear, experiment.log_base)
            constants = self.amici.edatas[experiment.position].fixed_parameters
            known = {"p": linear, "k": constants, "t": [times]}
            if plan.needs_states:
                known |= {"x": read("x", found.nx_rdata).T, "w": read("w", found.nw).T}
            with np.errstate(all="ignore"):
                for slot, source, observable, *both in plan.direct:
                    for target, partial in zip((d_values, d_sigma), both, strict=True):
                        if partial:
                            places = (self.symbols[name] for name in partial.arguments)
                            slope = partial.function(*(known[kind][i] for kind, i in places))
                            target[:, observable, source] += slope * chain[slot]
        return Outputs(outputs, sigma, d_values, d_sigma)

    def equations(self, experiment: Experiment) -> float:
        """How many equations the solver integrates for a gradient, or does the work of."""
        idle = len(experiment.idle - self.output_slots) * IDLE_COST
        states = max(len(self.state_ids), 1)
        return states * (1 + len(self._plan(experiment, self.trusts_formulas).integrated) + idle)

    def takes_shortcuts(self, purpose: Purpose) -> bool:
        """A report never does, and so checks them."""
        return purpose is Purpose.VERIFY or self.error_control.slack_of(purpose) != PLAIN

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
        other._scaled_for = {}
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

    def _plan(self, experiment: Experiment, shortcut: bool) -> _Plan:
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
            needs_states = any(self.symbols[name][0] in "xw" for name in used)
            spread = np.equal.outer(sources, np.arange(self.size)).astype(float)
            self._plans[key] = _Plan(integrated, spread, direct, needs_states)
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
