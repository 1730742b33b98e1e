"""Running one experiment in AMICI, without pyPESTO's mapping of names at every call."""

import time
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import amici.sim.sundials as asd
import numpy as np
from amici._installation import amici as native
from numpy.typing import NDArray

from ...core.likelihood.box import LOG_BASES, Matrix, Vector, linear_per_scaled, to_linear
from ...core.likelihood.likelihood import Accuracy, Meter, SimulationError
from .accuracies import FINEST, TIGHTER, absolute_tolerance, tuned, with_steady_states_of
from .failures import failure_reason
from .formulas import Observable, Partial, partials
from .portable import PortableAmici
from .settings import SolverState, restore_solver, solver_state
from .switches import Switches, constants_of, is_early
from .vectors import as_array

Indices = NDArray[np.int64]
AMICI_LOG_BASES = {
    asd.ParameterScaling.none: LOG_BASES["lin"],
    asd.ParameterScaling.ln: LOG_BASES["log"],
    asd.ParameterScaling.log10: LOG_BASES["log10"],
}
_SCALINGS = {base: scaling for scaling, base in AMICI_LOG_BASES.items()}
# The solver's limit is for a whole simulation, and each output time costs it a step.
STEPS_PER_OUTPUT = 2
# How often a steady state may be put off for a later switch, each time to twice its time or more.
MAX_WAITS = 12
# The limit of time holds for so many parameters' sensitivities, and grows with more.
SLOPES_PER_LIMIT = 20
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

    def at(self, rows: Indices) -> "Outputs":
        return Outputs(*(array[rows] for array in self if array is not None))


class SteadyState(NamedTuple):
    """Where a pre-equilibration has ended, with the sensitivities by slot."""

    states: list[float]
    slopes: dict[int, list[float]]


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
        size: int,
        seconds: float,
        switches: Switches,
    ) -> None:
        self.switches = switches
        self.amici, self.observables, self.size, self.seconds = amici, observables, size, seconds
        self.meter = Meter()
        # As it was before the first tightening.
        self._given_solver: SolverState | None = None
        # Whether its only fault was to take states for steady too soon.
        self._given_guides = False
        # The smallest absolute tolerance that a tight simulation has needed, for its small states.
        self.needed_atol = np.inf
        self.experiments: list[Experiment] = []
        model = amici.model
        self.observable_ids = list(model.get_observable_ids())
        self.state_ids = list(model.get_state_ids())
        self.parameter_ids = list(model.get_free_parameter_ids())
        kinds = {
            "w": model.get_expression_ids(),
            "k": model.get_fixed_parameter_ids(),
            "p": self.parameter_ids,
            "x": self.state_ids,
            "t": ["time"],
        }
        self.symbols = {
            name: (kind, i) for kind, ids in kinds.items() for i, name in enumerate(ids)
        }
        own = {
            s for each in observables.values() for s in each.own_symbols | each.own_noise_symbols
        }
        # The parameters that only observables and their noise read.
        self.output_slots = frozenset(i for i, name in enumerate(self.parameter_ids) if name in own)
        self._scaled_for: dict[int, Vector] = {}
        self._solvers: dict[tuple[Accuracy, int, bool], tuple[Any, int]] = {}
        self._plans: dict[tuple[bytes, bytes, frozenset[int], bool], _Plan] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_solvers": {}, "_plans": {}}

    @cached_property
    def _may_switch(self) -> bool:
        return self.switches.exist or bool(self.amici.model.ne)

    @property
    def tolerances(self) -> tuple[float, float]:
        solver = self.amici.solver
        return solver.get_relative_tolerance(), solver.get_absolute_tolerance()

    def relative_error(self, accuracy: Accuracy) -> float:
        """Of the states, at most."""
        if not accuracy.loosens_states:
            return self.tolerances[0]
        return self._solver(accuracy, 0, False)[0].get_relative_tolerance()

    @property
    def solver_settings(self) -> dict[str, float]:
        """Under the names that `load_petab` takes."""
        rtol, atol = self.tolerances
        return {"rtol": rtol, "atol": atol, "solver_steps": self.amici.solver.get_max_steps()}

    def run(
        self,
        experiment: Experiment,
        times: Vector,
        x: Vector,
        derivatives: bool,
        accuracy: Accuracy,
        with_states: bool = False,
        guess: SteadyState | None = None,
    ) -> Outputs:
        """At ascending `times`, with a pre-equilibration from `guess`. Raises `SimulationError`."""
        if times[-1] < np.inf or not self._may_switch:
            return self._run(experiment, times, x, derivatives, accuracy, with_states, guess)
        edata = self.amici.edatas[experiment.position]
        linear = to_linear(experiment.at(x), experiment.log_base)
        values = constants_of(self.amici.model, edata, linear)
        wait = self.switches.wait(edata.t_start, values)
        # A switch's time may itself be a state, which an event or a period sets.
        follows_states = self.switches.reads_any(self.state_ids)
        for _ in range(MAX_WAITS):
            asked = np.union1d(times, [wait]) if is_early(times, edata.t_start, wait) else times
            found = self._run(
                experiment, asked, x, derivatives, accuracy, with_states or follows_states, guess
            )
            states = found.values[-1, len(self.observable_ids) :]
            values |= dict(zip(self.state_ids, states, strict=False))
            wait = self.switches.wait(
                edata.t_start, values, self.amici.model.get_trigger_timepoints()
            )
            if not is_early(asked, edata.t_start, wait):
                return found.at(np.searchsorted(asked, times))
        raise SimulationError(f"events keep coming in {experiment.name}, so it has no steady state")

    def pre_equilibrate(
        self, experiment: Experiment, x: Vector, derivatives: bool, accuracy: Accuracy
    ) -> SteadyState:
        start = np.array([self.amici.edatas[experiment.position].t_start])
        integrated = self._plan(experiment, True).integrated if derivatives else []
        found = self._integrate(experiment, start, x, integrated, accuracy, True)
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
        accuracy: Accuracy,
        full: bool,
        guess: SteadyState | None = None,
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
        try:
            if accuracy is Accuracy.TIGHT and not integrated:
                return self._solve_tightly(edata)
            return self._solve(edata, accuracy, bool(integrated), full)
        except SimulationError:
            if not integrated or accuracy in (Accuracy.COARSE, Accuracy.TIGHT):
                raise
            # Sensitivities can fail where the states do not, and at one tolerance only.
            other = Accuracy.OWN if accuracy is Accuracy.QUICK else Accuracy.QUICK
            return self._solve(edata, other, True, full)

    def _run(
        self,
        experiment: Experiment,
        times: Vector,
        x: Vector,
        derivatives: bool,
        accuracy: Accuracy,
        with_states: bool,
        guess: SteadyState | None,
    ) -> Outputs:
        plan = self._plan(experiment, accuracy is not Accuracy.OWN) if derivatives else None
        integrated = plan.integrated if plan else []
        full = with_states or (plan is not None and plan.needs_states)
        found = self._integrate(experiment, times, x, integrated, accuracy, full, guess)

        def read(name: str, *shape: int) -> Matrix:
            return as_array(getattr(found, name)).reshape(len(times), *shape)

        count = len(self.observable_ids)
        outputs, sigma = read("y", count), read("sigmay", count)
        if with_states:
            outputs = np.hstack([outputs, read("x", len(self.state_ids))])
        if plan is None:
            return Outputs(outputs, sigma)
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
        return states * (1 + len(self._plan(experiment, True).integrated) + idle)

    def log_likelihood(self, edata: asd.ExpData) -> float:
        """AMICI's own log-likelihood of data, to check ours against."""
        return float(self._solve(edata, Accuracy.OWN, False, False).llh)

    def tighten(self) -> bool:
        """Make the tight tolerances the problem's own, unless none would be left to check them."""
        relative, absolute = self.tolerances
        has_room = relative / TIGHTER >= 5 * FINEST
        if not has_room and self.needed_atol >= absolute / TIGHTER:
            return False
        self._given_solver = self._given_solver or solver_state(self.amici.solver)
        if has_room:
            of_slopes = self.amici.solver.get_absolute_tolerance_fsa()
            self.amici.solver = tuned(self.amici.solver, Accuracy.TIGHT, self.seconds)
            self.amici.solver.set_absolute_tolerance_fsa(of_slopes / TIGHTER)
        self.amici.solver.set_absolute_tolerance(min(absolute / TIGHTER, self.needed_atol))
        self._solvers = {}
        return True

    def guide_by_given(self, guides: bool) -> None:
        """Have the loosest solvers start from the given tolerances, except for steady states."""
        self._given_guides, self._solvers = guides, {}

    def as_given(self) -> "AmiciRunner":
        """A runner of the same model at the tolerances that the problem came with."""
        if self._given_solver is None:
            return self
        other = copy(self)
        other._scaled_for = {}
        solver = restore_solver(self._given_solver)
        other.amici = PortableAmici(self.amici.model, solver, self.amici.edatas)
        return other

    def _solve_tightly(self, edata: asd.ExpData) -> Any:
        """At an absolute tolerance that the states' own sizes set, where they are that small."""
        found = self._solve(edata, Accuracy.TIGHT, False, True)
        solver, _ = self._solver(Accuracy.TIGHT, 0, True)
        states = np.concatenate([as_array(found.x0), as_array(found.x)]).reshape(edata.nt() + 1, -1)
        usual, relative = solver.get_absolute_tolerance(), solver.get_relative_tolerance()
        if (needed := absolute_tolerance(states, relative)) >= usual:
            return found
        solver.set_absolute_tolerance(needed)
        try:
            finer = self._solve(edata, Accuracy.TIGHT, False, True)
        except SimulationError:
            return found
        finally:
            solver.set_absolute_tolerance(usual)
        outputs = as_array(finer.y)
        if abs(outputs - as_array(found.y)).max() > TIGHTER**2 * relative * abs(outputs).max():
            self.needed_atol = min(self.needed_atol, needed)
        return finer

    def _solve(
        self, edata: asd.ExpData, accuracy: Accuracy, sensitivities: bool, full: bool
    ) -> Any:
        solver, steps = self._solver(accuracy, sensitivities * len(edata.plist), full)
        solver.set_max_steps(steps + STEPS_PER_OUTPUT * edata.nt())
        model = _raw(self.amici.model)
        had = (
            (model.has_custom_initial_state(), model.has_custom_initial_state_sensitivities())
            if edata.x0
            else None
        )
        started = time.thread_time()
        # The native call, since AMICI's wrapper logs a dozen lines for every failure.
        found = native.run_simulation(_raw(solver), edata, model)
        self.meter.solver_seconds += time.thread_time() - started
        # AMICI leaves the initial values of an `ExpData` in a model that had none.
        if had and not had[0]:
            model.set_initial_state([])
        if had and not had[1]:
            model.set_initial_state_sensitivities([])
        if found.status != asd.AMICI_SUCCESS:
            raise SimulationError(failure_reason(found, edata))
        return found

    def _solver(self, accuracy: Accuracy, slopes: int, full: bool) -> tuple[Any, int]:
        """With its limit of steps. AMICI frees a solver's memory whenever its task changes."""
        if (key := (accuracy, slopes, full)) not in self._solvers:
            solver = tuned(self._origin(accuracy), accuracy, self.seconds)
            reporting = asd.RDataReporting
            solver.set_max_time(solver.get_max_time() * max(slopes / SLOPES_PER_LIMIT, 1))
            solver.set_sensitivity_order(int(slopes > 0))
            solver.set_return_data_reporting_mode(
                reporting.full if full else reporting.observables_likelihood
            )
            self._solvers[key] = solver, solver.get_max_steps()
        return self._solvers[key]

    def _origin(self, accuracy: Accuracy) -> asd.Solver:
        """The solver from which that of an accuracy is made."""
        if self._given_solver and self._given_guides and accuracy.loosens_states:
            return with_steady_states_of(self.amici.solver, restore_solver(self._given_solver))
        return self.amici.solver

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
            self._plans[key] = _Plan(integrated, np.eye(self.size)[sources], direct, needs_states)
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


def _raw(handle: Any) -> Any:
    return handle.get() if isinstance(handle, asd.ModelPtr | asd.SolverPtr) else handle
