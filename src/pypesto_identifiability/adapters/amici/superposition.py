"""Many doses from a few solves, where the rates are x′ = A·x + b with constant A and b.

Every period then follows the same flow. AMICI solves it once from each state alone, and once from
none if there is a source b. A period that starts at the time t_k from the states c has

    x(t_k + τ) = x₀(τ) + Σᵢ cᵢ·rᵢ(τ),    rᵢ(τ) = (xᵢ(τ) − x₀(τ)) / m,

where x₀ starts from 0, and xᵢ from the amount m of the state i. The sensitivities follow by the
product rule. The changes between periods, the observables and their noise need not be linear.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import amici.sim.sundials as asd
import numpy as np

from ...core.likelihood.box import Matrix, Vector
from ..petab.linearity import linear_rates
from ..petab.schedule import Period
from .formulas import Observable, Terms, terms_of, written_out_observable
from .restarts import Changer, Restarts, Symbols

# Times since a dose that differ by no more than this many roundings of its time are one.
ROUNDINGS = 4


class LinearModel(NamedTuple):
    """What superposition needs to know of a model's equations."""

    # The positions of the states that change, and of the parameters that the rates read.
    variables: list[int]
    rate_parameters: frozenset[int]
    has_sources: bool
    # In AMICI's order.
    observables: list[Terms]

    @classmethod
    def of(
        cls,
        sbml: str,
        dosed: frozenset[str],
        symbols: Symbols,
        observables: Mapping[str, Observable],
    ) -> "LinearModel | None":
        """None if it is not linear, or if an observable does not follow from a plain formula."""
        if (rates := linear_rates(sbml, dosed)) is None:
            return None
        known = frozenset(name for name, (kind, _) in symbols.items() if kind != "w")
        formulas = []
        for name, observable in observables.items():
            terms = terms_of(name, written_out_observable(name, observable, sbml, known))
            if terms is None or not known.issuperset(terms.slopes):
                return None
            formulas.append(terms)
        states, parameters = ({n: i for n, (k, i) in symbols.items() if k == kind} for kind in "xp")
        variables = sorted(i for name, i in states.items() if name not in rates.constants)
        read = frozenset(i for name, i in parameters.items() if name in rates.read)
        return cls(variables, read, rates.has_sources, formulas)


class _Flow(NamedTuple):
    """By the time τ since a period's start. States stand above their sensitivities."""

    variables: list[int]
    # x₀, and rᵢ for each of the variables.
    unforced: Matrix
    responses: Matrix
    # AMICI's results.
    runs: list[Any]

    def at(self, lags: Any, starts: Matrix) -> Matrix:
        """From one start to the lag at one position, or from each of many to its own."""
        amounts, responses = starts[..., self.variables], self.responses[lags]
        found = np.einsum("...i,...ipx->...px", amounts[..., 0, :], responses)
        found[..., 1:, :] += amounts[..., 1:, :] @ responses[..., 0, :]
        return found + self.unforced[lags]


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

    linear: LinearModel

    def saves_solves(self, last: float) -> bool:
        """Whether it takes fewer than there are periods up to the time `last`."""
        solves = len(self.linear.variables) + self.linear.has_sources
        return 0 < solves <= len(self.schedule) and self.schedule[solves - 1].time <= last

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
        self, solve: Callable[[asd.ExpData], Any], changer: Changer, periods: Sequence[Period]
    ) -> Any:
        part, times = asd.ExpData(changer.edata), np.array(changer.edata.get_timepoints())
        part.set_timepoints([part.t_start])
        [initial] = changer.stacked(solve(part), 1)
        begins = np.array([part.t_start, *(each.time for each in periods)])
        period_of = begins.searchsorted(times, "right") - 1
        lags, places = _distinct(
            np.concatenate([times - begins[period_of], np.diff(begins)]),
            ROUNDINGS * np.spacing(abs(begins).max()),
        )
        of_times, of_ends = places[: len(times)], places[len(times) :]

        part.t_start, part.fixed_parameters_pre_equilibration, part.t_presim = 0.0, (), 0.0
        part.set_timepoints(lags.tolist())
        # The absolute tolerance is meant for states of the sizes that the doses give them.
        distinct = {each.changes: each for each in periods}.values()
        dosed = np.array([initial, *(changer.apply(each, initial) for each in distinct)])
        size = abs(dosed[:, 0, self.linear.variables]).max()
        flow = self._flow(solve, changer, part, initial, size)

        starts = [initial]
        for period, end in zip(periods, of_ends, strict=True):
            starts.append(changer.apply(period, flow.at(end, starts[-1])))
        states = flow.at(of_times, np.array(starts)[period_of])
        y, sigma = self._observed(changer, states, times)

        def count_steps() -> Vector:
            """As if each period had been solved, with a forced step at its own outputs only."""
            between = np.diff([list(each.numsteps) for each in flow.runs], prepend=0).max(axis=0)
            free = (between - 1).clip(0).cumsum()
            earlier = np.concatenate([[0], free[of_ends].cumsum()])[period_of]
            return earlier + free[of_times] + np.arange(len(times))

        x, sx = states[:, 0], states[:, 1:]
        return _Superposed(x, sx, y[:, 0], y[:, 1:], sigma[:, 0], sigma[:, 1:], count_steps)

    def _flow(
        self,
        solve: Callable[[asd.ExpData], Any],
        changer: Changer,
        part: asd.ExpData,
        initial: Matrix,
        size: float,
    ) -> _Flow:
        """At the output times of `part`."""
        linear, count, runs = self.linear, part.nt(), []
        empty = initial.copy()
        empty[:, linear.variables] = 0.0
        # Other parameters, such as a bioavailability, need no sensitivity equations. AMICI would
        # take an empty list for all of them.
        rows = [0] + [
            row
            for row, slot in enumerate(changer.integrated, start=1)
            if slot in linear.rate_parameters or empty[row].any()
        ]
        if changer.has_slopes:
            rows += [1] * (len(rows) == 1)
            part.plist = [changer.integrated[row - 1] for row in rows[1:]]
            part.sx0 = empty[rows[1:]].ravel().tolist()

        def course(states: Vector) -> Matrix:
            part.x0 = states.tolist()
            runs.append(solve(part))
            found = np.zeros((count, *empty.shape))
            found[:, rows] = changer.stacked(runs[-1], count)
            return found

        unforced = course(empty[0]) if linear.has_sources else np.tile(empty, (count, 1, 1))
        # A response that is small beside x₀ would be lost in the error of their difference.
        size = max(size, abs(unforced[:, 0, linear.variables]).max()) or 1.0
        units = np.eye(empty.shape[1])[linear.variables]
        responses = np.stack([course(empty[0] + size * each) - unforced for each in units], axis=1)
        return _Flow(linear.variables, unforced, responses / size, runs)

    def _observed(self, changer: Changer, states: Matrix, times: Vector) -> Matrix:
        """The observables and their σ, each above its sensitivities as the `states` are."""
        found = np.zeros((2, *states.shape[:2], len(self.linear.observables)))
        for column, terms in enumerate(self.linear.observables):
            inputs = {name: changer.input(name, states, times) for name in terms.slopes}
            values = {name: value for name, (value, _) in inputs.items()}
            for target, term in zip(found, terms.values, strict=True):
                target[:, 0, column] = term.at(values) if term else 0.0
            for name, (_, slopes) in inputs.items() if changer.has_slopes else ():
                for target, term in zip(found, terms.slopes[name], strict=True):
                    if term and slopes is not None:
                        target[:, 1:, column] += np.reshape(term.at(values), (-1, 1)) * slopes
        return found


def _distinct(lags: Vector, rounding: float) -> tuple[Vector, Any]:
    """As `np.unique` with its inverse. Two outputs that nearly coincide cost a dozen steps."""
    ordered = np.sort(lags)
    kept = ordered[np.diff(ordered, prepend=-np.inf) > rounding]
    return kept, kept.searchsorted(lags, "right") - 1
