"""An experiment with many doses in a linear model, from one AMICI solve for each state.

`core/superposition.py` has the equations. The observables and their noise need not be linear.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, Self

import amici.sim.sundials as asd
import numpy as np
import sympy

from ...core.likelihood.box import Matrix, Vector
from ...core.superposition import Indices, lags_of, superpose
from ..petab.linearity import linear_rates
from ..petab.schedule import Period, Schedule, ids_read_by, symbol
from .formulas import Observable, Terms, terms_of, written_out_observable
from .restarts import Changer, Restarts, Symbols


class _Doses(NamedTuple):
    """The changes of one state that differ only in their numbers."""

    state: int
    # What they add to the state or put in its place, with a row of `numbers` for each of its own.
    amount: sympy.Expr
    adds: bool
    numbers: Matrix
    # The experiment's start is the period 0.
    periods: Indices


class _Superposed(NamedTuple):
    """Stands for AMICI's result of a whole experiment, under its names."""

    x: Matrix
    sx: Matrix
    y: Matrix
    sy: Matrix
    sigmay: Matrix
    ssigmay: Matrix
    count_steps: Callable[[], Vector]
    status: int = asd.AMICI_SUCCESS

    @property
    def numsteps(self) -> Vector:
        return self.count_steps()


class _SolveError(Exception):
    """AMICI has failed on one of the solves that stand for the periods."""


@dataclass(frozen=True, kw_only=True)
class Superposition(Restarts):
    """Gives the result of the restarts without them. It has no likelihood and no rules' values."""

    # The positions of the states that change, and of the parameters that the rates read.
    variables: Indices
    rate_parameters: frozenset[int]
    has_sources: bool
    doses: list[_Doses]
    # In AMICI's order.
    observables: list[Terms]

    @classmethod
    def of(
        cls, schedule: Schedule, symbols: Symbols, sbml: str, observables: Mapping[str, Observable]
    ) -> Self | None:
        """None unless the rates are linear, and the amounts read no state that changes.

        The observables, in AMICI's order, must follow from formulas without a jump or a kink.
        """
        doses = _doses_of(schedule, symbols)
        dosed = frozenset(each.target for period in schedule for each in period.changes)
        if (rates := linear_rates(sbml, dosed)) is None:
            return None
        states, parameters = ({n: i for n, (k, i) in symbols.items() if k == kind} for kind in "xp")
        variables = states.keys() - rates.constants
        if any(variables.intersection(ids_read_by(each.amount)) for each in doses):
            return None
        known = frozenset(name for name, (kind, _) in symbols.items() if kind != "w")
        formulas = []
        for name, observable in observables.items():
            terms = terms_of(name, written_out_observable(name, observable, sbml, known))
            if terms is None or not known.issuperset(terms.slopes):
                return None
            formulas.append(terms)
        return cls(
            schedule,
            symbols,
            variables=np.array(sorted(states[name] for name in variables)),
            rate_parameters=frozenset(parameters[name] for name in rates.read & parameters.keys()),
            has_sources=rates.has_sources,
            doses=doses,
            observables=formulas,
        )

    def saves_solves(self, last: float) -> bool:
        """Whether it takes fewer than there are periods up to the time `last`."""
        solves = len(self.variables) + self.has_sources
        return solves <= len(self.schedule) and self.schedule[solves - 1].time <= last

    def _run(
        self, solve: Callable[[asd.ExpData], Any], changer: Changer, periods: Sequence[Period]
    ) -> Any:
        def solved(edata: asd.ExpData) -> Any:
            if (found := solve(edata)).status != asd.AMICI_SUCCESS:
                raise _SolveError
            return found

        try:
            return self._superposed(solved, changer, periods)
        except _SolveError:
            # One state alone may excite a growth that the experiment never does.
            return super()._run(solve, changer, periods)

    @np.errstate(all="ignore")
    def _superposed(
        self, solve: Callable[[asd.ExpData], Any], changer: Changer, later: Sequence[Period]
    ) -> _Superposed:
        part, times = asd.ExpData(changer.edata), np.array(changer.edata.get_timepoints())
        starts = np.array([part.t_start, *(each.time for each in later)])
        # A run of no length gives the initial values.
        part.set_timepoints([part.t_start])
        added, kept = self._changes(changer, changer.stacked(solve(part), 1)[0], starts)
        lags, periods, positions = lags_of(starts, times)
        part.t_start, part.fixed_parameters_pre_equilibration, part.t_presim = 0.0, (), 0.0
        part.set_timepoints(lags.tolist())
        runs, solved, amount = self._from_each_state(solve, changer, part, added)
        states = superpose(solved, amount, self.variables, added, kept, periods, positions)
        y, sigma = self._observed(changer, states, times)
        x, sx, steps = states[:, 0], states[:, 1:], partial(_steps, runs, periods, positions)
        return _Superposed(x, sx, y[:, 0], y[:, 1:], sigma[:, 0], sigma[:, 1:], steps)

    def _changes(self, changer: Changer, initial: Matrix, starts: Vector) -> tuple[Matrix, Matrix]:
        """What each period adds to the stacked states, and which of them it keeps."""
        added, kept = (
            np.zeros((len(starts), *initial.shape)),
            np.ones((len(starts), len(initial.T))),
        )
        added[0] = initial
        for state, amount, adds, numbers, periods in self.doses:
            count = periods.searchsorted(len(starts))
            own = periods[:count]
            value, slopes = changer.evaluate(amount, numbers[:, :count], initial, starts[own])
            added[own, 0, state], kept[own, state] = value, adds
            if changer.has_slopes:
                added[own, 1:, state] = slopes
        return added, kept

    def _from_each_state(
        self,
        solve: Callable[[asd.ExpData], Any],
        changer: Changer,
        part: asd.ExpData,
        added: Matrix,
    ) -> tuple[list[Any], Matrix, float]:
        """AMICI's results at the times of `part`, their stacked states, and the amount m."""
        empty, rows = added[0].copy(), [0]
        empty[:, self.variables] = 0.0
        if changer.has_slopes:
            # Other parameters, such as a bioavailability, need no sensitivity equations. AMICI
            # would take an empty list for all of them.
            slots = enumerate(changer.integrated, start=1)
            rows += [n for n, slot in slots if slot in self.rate_parameters or any(empty[n])] or [1]
            part.plist = [changer.integrated[row - 1] for row in rows[1:]]
            part.sx0 = empty[rows[1:]].ravel().tolist()
        runs, solved = [], np.empty((1 + len(self.variables), part.nt(), *empty.shape))
        solved[:] = empty

        def run(number: int, states: list[float]) -> None:
            part.x0 = states
            runs.append(solve(part))
            solved[number][:, rows] = changer.stacked(runs[-1], solved.shape[1])

        # The absolute tolerance is meant for states of the sizes that the doses give them.
        amount = abs(added[:, 0, self.variables]).max()
        if self.has_sources:
            run(0, empty[0].tolist())
            # A response that is small beside x₀ would be lost in the error of their difference.
            amount = max(amount, abs(solved[0, :, 0][:, self.variables]).max())
        for number, variable in enumerate(self.variables.tolist(), start=1):
            states = empty[0].tolist()
            states[variable] = amount = float(amount) or 1.0
            run(number, states)
        return runs, solved, amount

    def _observed(self, changer: Changer, states: Matrix, times: Vector) -> Matrix:
        """The observables and their σ, each stacked as the `states` are."""
        found = np.zeros((2, *states.shape[:2], len(self.observables)))
        for column, terms in enumerate(self.observables):
            inputs = {name: changer.input(name, states, times) for name in terms.slopes}
            values = {name: value for name, (value, _) in inputs.items()}
            for part, term in enumerate(terms.values):
                found[part, :, 0, column] = term.at(values) if term else 0.0
            for name, (_, slopes) in inputs.items() if changer.has_slopes else ():
                for part, term in enumerate(terms.slopes[name]):
                    if term and slopes is not None:
                        found[part, :, 1:, column] += (
                            np.asarray(term.at(values))[..., None] * slopes
                        )
        return found


def _doses_of(schedule: Schedule, symbols: Symbols) -> list[_Doses]:
    alike = defaultdict(list)
    for number, period in enumerate(schedule, start=1):
        for target, formula, numbers in period.changes:
            alike[target, formula].append((number, numbers))
    found = []
    for (target, formula), changes in alike.items():
        periods, all_numbers = map(np.array, zip(*changes, strict=True))
        found.append(_Doses(symbols[target][1], *_amount(target, formula), all_numbers.T, periods))
    return found


@cache
def _amount(target: str, formula: sympy.Expr) -> tuple[sympy.Expr, bool]:
    adds = target in ids_read_by(formula)
    return formula - symbol(target) if adds else formula, adds


def _steps(runs: Sequence[Any], periods: Indices, positions: Indices) -> Vector:
    """Up to each time, as if each period had been solved with a forced step at its own outputs."""
    between = np.diff([list(each.numsteps) for each in runs], prepend=0).max(axis=0)
    free = (between - 1).clip(0).cumsum()[positions]
    earlier = np.concatenate([[0], free[len(periods) :].cumsum()])
    return earlier[periods] + free[: len(periods)] + np.arange(len(periods))
