"""Integrating period by period: AMICI solves each, from the changed states of the one before.

A change x_i ← g(x, p, t) at a fixed time takes the sensitivities s = ∂x/∂p along, as

    s_i ← ∂g/∂x · s + ∂g/∂p.

As in PEtab, an output at the very time of a period comes after its changes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import ulp
from typing import Any, NamedTuple

import amici.sim.sundials as asd
import numpy as np
import sympy

from ...core.likelihood.box import Matrix, Vector, linear_per_scaled
from ..internals.of_amici import as_array
from ..petab.schedule import Period, Schedule, number_symbol
from .settings import linear_parameters

# By an id, its kind (x, p, k, w or t, as AMICI calls them) and its position among those.
Symbols = Mapping[str, tuple[str, int]]

_BY_TIME = {"x", "sx", "y", "sy", "sigmay", "ssigmay", "w"}
_SUMMED = {"llh", "sllh", "chi2", "FIM", "cpu_time", "cpu_time_total"}
_OF_START = {"x0", "sx0", "x_ss", "sx_ss"}


def symbols_of(model: asd.Model) -> Symbols:
    kinds = {
        "w": model.get_expression_ids(),
        "k": model.get_fixed_parameter_ids(),
        "p": model.get_free_parameter_ids(),
        "x": model.get_state_ids(),
        "t": ["time"],
    }
    return {name: (kind, i) for kind, ids in kinds.items() for i, name in enumerate(ids)}


@dataclass(frozen=True)
class Restarts:
    """When the solver starts anew in one experiment, and what changes then."""

    schedule: Schedule
    symbols: Symbols
    # Whether the runs get the measurements, and so give a likelihood.
    with_data: bool = False

    def run(
        self,
        solve: Callable[[asd.ExpData], Any],
        model: asd.Model,
        edata: asd.ExpData,
        slopes: bool,
    ) -> Any:
        """The result of the whole experiment, or that of the first period that fails.

        `solve` must report the states, and their sensitivities if it integrates `slopes`.
        """
        times = edata.get_timepoints()
        periods = [each for each in self.schedule if times and each.time <= times[-1]]
        had_states = model.has_custom_initial_state()

        def solve_part(part: asd.ExpData) -> Any:
            try:
                return solve(part)
            finally:
                # AMICI leaves the initial values of an `ExpData` in a model that had none.
                if not had_states:
                    model.set_initial_state([])

        return self._run(solve_part, Changer(self.symbols, model, edata, slopes), periods)

    def _run(
        self, solve: Callable[[asd.ExpData], Any], changer: "Changer", periods: Sequence[Period]
    ) -> Any:
        edata = changer.edata
        part, times, start = asd.ExpData(edata), edata.get_timepoints(), edata.t_start
        cuts = [0, *np.searchsorted(times, [each.time for each in periods]).tolist(), len(times)]
        runs: list[_PeriodRun] = []
        for first, last, following in zip(cuts, cuts[1:], [*periods, None], strict=False):
            wanted = [*times[first:last], *([following.time] if following else [])]
            part.set_timepoints([max(time, start) for time in wanted])
            if self.with_data:
                _copy_data(edata, part, first, last)
            found = solve(part)
            if found.status != asd.AMICI_SUCCESS or not periods:
                return found
            runs.append(_PeriodRun(found, last - first, len(wanted)))
            if following:
                changed = changer.apply(following, changer.stacked(found, len(wanted))[-1])
                part.x0, part.sx0 = changed[0].tolist(), changed[1:].ravel().tolist()
                # At the very time of one of its own switches, a model would stay on the near side.
                part.t_start = start = following.time + max(ulp(following.time), 1e-300)
                if len(runs) == 1:
                    part.fixed_parameters_pre_equilibration, part.t_presim = (), 0.0
        return JoinedRuns(runs, np.array(times))


def _copy_data(whole: asd.ExpData, part: asd.ExpData, first: int, last: int) -> None:
    width = whole.nytrue()
    blank = [np.nan] * width * (part.nt() - (last - first))
    part.set_measurements([*whole.get_measurements()[first * width : last * width], *blank])
    part.set_noise_scales([*whole.get_noise_scales()[first * width : last * width], *blank])


class Changer:
    """Makes the changes of each period of one simulation."""

    def __init__(
        self, symbols: Symbols, model: asd.Model, edata: asd.ExpData, slopes: bool
    ) -> None:
        self.symbols, self.model, self.edata, self.has_slopes = symbols, model, edata, slopes

    @cached_property
    def constants(self) -> Vector:
        return np.array(self.edata.fixed_parameters or self.model.get_fixed_parameters())

    @cached_property
    def parameters(self) -> tuple[Vector, Vector]:
        return linear_parameters(self.model, self.edata)

    @cached_property
    def chain(self) -> Matrix:
        """The derivatives of the linear parameters by each scaled one that is integrated."""
        return np.diag(linear_per_scaled(*self.parameters))[self.integrated]

    @cached_property
    def integrated(self) -> list[int]:
        """The parameters by which there are sensitivities."""
        return list(self.edata.plist or self.model.get_parameter_list())

    def stacked(self, result: Any, outputs: int) -> Matrix:
        """For each output time, a row of the states and under it a row for each sensitivity."""
        states = as_array(result.x).reshape(outputs, 1, -1)
        if not self.has_slopes:
            return states
        return np.hstack([states, as_array(result.sx).reshape(outputs, -1, states.shape[2])])

    @np.errstate(all="ignore")
    def apply(self, period: Period, before: Matrix) -> Matrix:
        """The states and their sensitivities, as `stacked` has them, after the changes."""
        after = before.copy()
        for target, formula, numbers in period.changes:
            value, slopes = self.evaluate(formula, numbers, before, np.float64(period.time))
            place = self.symbols[target][1]
            after[0, place], after[1:, place] = value, slopes
        return after

    def evaluate(self, formula: sympy.Expr, numbers: Any, stacked: Matrix, time: Any) -> Any:
        """A change's value and sensitivities, or those of many that differ in numbers and time."""
        names, function = _with_derivatives(formula, len(numbers))
        inputs = [self.input(name, stacked, time) for name in names]
        value, *partials = function(*numbers, *(value for value, _ in inputs))
        terms = zip(partials, inputs, strict=True) if self.has_slopes else ()
        return value, sum(np.multiply.outer(by, s) for by, (_, s) in terms if s is not None)

    def input(self, name: str, stacked: Matrix, time: Any) -> tuple[Any, Matrix | None]:
        """What a formula reads, at one time or at many: a value, and its derivatives if any."""
        kind, place = self.symbols[name]
        if kind == "x":
            return stacked[..., 0, place], stacked[..., 1:, place]
        if kind == "p":
            return self.parameters[0][place], self.chain[:, place] if self.has_slopes else None
        return time if kind == "t" else self.constants[place], None


@cache
def _with_derivatives(formula: sympy.Expr, count: int) -> tuple[list[str], Callable[..., Any]]:
    """The ids that it reads, and a function of its `count` numbers and of those."""
    numbers = [number_symbol(position) for position in range(count)]
    read = sorted(formula.free_symbols - set(numbers), key=str)
    terms = [formula, *(formula.diff(each) for each in read)]
    return [each.name for each in read], sympy.lambdify([*numbers, *read], terms, dummify=True)


class _PeriodRun(NamedTuple):
    result: Any
    # How many of its output times were asked for, and how many it has with the period's end.
    kept: int
    outputs: int


class JoinedRuns:
    """Stands for AMICI's result of a whole experiment. Its diagnostics are the last period's."""

    def __init__(self, runs: Sequence[_PeriodRun], times: Vector) -> None:
        self._runs, self.ts = runs, times

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __contains__(self, name: str) -> bool:
        return name in self._runs[-1].result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._runs[0 if name in _OF_START else -1].result, name)
        if value is None:
            return None
        if name in _SUMMED:
            return sum(getattr(each.result, name) for each in self._runs)
        if name in _BY_TIME:
            return np.concatenate([_kept(each, name) for each in self._runs if each.kept])
        if name in ("res", "sres"):
            return self._residuals(name)
        return self._steps() if name == "numsteps" else value

    def _residuals(self, name: str) -> Matrix:
        """By time and observable. Where a model has those of σ, they follow in the same order."""
        parts = []
        for result, kept, outputs in self._runs:
            found = getattr(result, name)
            parts.append(found.reshape(-1, outputs, result.nytrue, *found.shape[1:])[:, :kept])
        return np.concatenate(parts, axis=1).reshape(-1, *found.shape[1:])

    def _steps(self) -> Vector:
        """Up to each output time, without the one that ends each period."""
        parts, before = [], 0
        for result, kept, _ in self._runs:
            steps = before + np.array(result.numsteps)
            parts.append(steps[:kept])
            before = max(steps[-1] - 1, before)
        return np.concatenate(parts)


def _kept(run: _PeriodRun, name: str) -> Vector:
    """A field is flat or has a row for each time. Either way the period's end comes last."""
    values = as_array(getattr(run.result, name))
    return values[: len(values) * run.kept // run.outputs]
