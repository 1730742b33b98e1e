"""From the results of some solves to the rows, by places that are worked out once.

One vector holds all that is known at a point: AMICI's results, the parameters, the constants, and
the values of the observables' formulas. A row's value and σ are two of its entries, and each of
their derivatives is a sum of products of two entries.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ...core.likelihood.box import LOG_BASES, Matrix, Vector, to_linear
from .formulas import Pair, Partial, terms_of
from .runner import AmiciRunner, Indices, Job, Outputs
from .solves import Block, Solve

# An experiment has its own scales, so each estimated parameter is converted from all three.
_BASES = np.array([LOG_BASES[scale] for scale in ("lin", "log", "log10")])
# What a row has, by its position in a `Pair`, and AMICI's name for it.
_VALUE, _SIGMA = 0, 1
_NAMES = "y", "sigmay"


class LinearRows(NamedTuple):
    """The rows before any logarithm, with their derivatives by the estimated parameters."""

    values: Vector
    sigma: Vector
    d_values: Matrix | None = None
    # It may be None, beside `d_values`, if the table gives every σ.
    d_sigma: Matrix | None = None

    @classmethod
    def of(cls, block: Block, outputs: Outputs) -> "LinearRows":
        """From a run of the block's experiment at its times."""
        cells, is_known = (block.time_of_row, block.observable_of_row), ~np.isnan(block.sigma)
        values, sigma, *slopes = (each[cells] for each in outputs[:4] if each is not None)
        if slopes:
            slopes[_SIGMA][is_known] = 0.0
        return cls(values, np.where(is_known, block.sigma, sigma), *slopes)


class _Formula(NamedTuple):
    """A function, with the places of its arguments and of its values in some rows."""

    function: Callable[..., Any]
    arguments: Indices
    places: slice


class RowLayout:
    """For one list of solves, with derivatives or without. `is_short` is as in `runner.job`.

    The rows of a solve that serves one block are AMICI's own. Those of a shared solve follow from
    its states, by the observables' formulas.
    """

    def __init__(
        self,
        runner: AmiciRunner,
        blocks: Sequence[Block],
        solves: Sequence[Solve],
        derivatives: bool,
        is_short: bool,
    ) -> None:
        self.solves = solves
        self.jobs = [
            runner.job(each.experiment, each.times, derivatives, is_short, _wanted(each, blocks))
            for each in solves
        ]
        placer = _Placer(runner, blocks, solves, self.jobs)
        placer.place_rows(derivatives)
        self._length, self._tail = placer.length, np.concatenate(placer.tail)
        self._reads_parameters, self._formulas = placer.reads_parameters, placer.formulas
        (self._of_values, self._of_sigma), self._columns = placer.places, placer.columns
        kinds = [_VALUE, _SIGMA] if placer.lacks_sigma.any() else [_VALUE]
        self._products = [np.vstack(placer.products[kind]) for kind in kinds if derivatives]

    def rows(self, x: Vector, results: Sequence[Matrix]) -> LinearRows:
        """From the results of all jobs, in their order."""
        parts = [*results, self._tail]
        known = np.concatenate(parts, axis=None, out=np.empty(self._length))
        if self._reads_parameters:
            _write_parameters(x, known, self._length - len(self._tail))
        for function, arguments, places in self._formulas:
            known[places] = function(*known[arguments])
        values = known[self._of_values]
        slopes = [_summed(known, p, self._columns, len(values), len(x)) for p in self._products]
        return LinearRows(values, known[self._of_sigma], *slopes)


def _wanted(solve: Solve, blocks: Sequence[Block]) -> tuple[str, ...]:
    if len(solve.blocks) > 1:
        return ("x",)
    return _NAMES if np.isnan(blocks[solve.blocks[0]].sigma).any() else _NAMES[:1]


@njit(cache=True, nogil=True)
def _write_parameters(x: Vector, known: Vector, start: int) -> None:
    """Their linear values under each of the `_BASES`, and then the derivatives of those."""
    for j, scaled in enumerate(x):
        natural, decimal = np.exp(scaled), 10.0**scaled
        for k, value in enumerate((scaled, natural, decimal, 1.0, natural, decimal * _BASES[2])):
            known[start + k * len(x) + j] = value


@njit(cache=True, nogil=True)
def _summed(known: Vector, products: Indices, columns: Indices, rows: int, size: int) -> Matrix:
    """A Jacobian. Each product adds one entry times some evenly spaced others to a row."""
    slopes = np.zeros((rows, size))
    for each in range(len(products)):
        row, factor, first, stride, first_column, count = products[each]
        for k in range(count):
            slopes[row, columns[first_column + k]] += known[factor] * known[first + k * stride]
    return slopes


class _Placer:
    """Works out a layout. The vector has the jobs' results first, and then its `tail`."""

    def __init__(
        self,
        runner: AmiciRunner,
        blocks: Sequence[Block],
        solves: Sequence[Solve],
        jobs: Sequence[Job],
    ) -> None:
        self.runner, self.blocks, self.solves, self.jobs = runner, blocks, solves, jobs
        self.block_of_row = np.repeat(np.arange(len(blocks)), [len(b.sigma) for b in blocks])
        self.observable_of_row = np.concatenate([block.observable_of_row for block in blocks])
        self.times = np.concatenate([block.times[block.time_of_row] for block in blocks])
        starts = np.cumsum([0, *(len(block.sigma) for block in blocks)])
        self.job_of_row = np.empty(starts[-1], np.int64)
        # By the name of a result, where its numbers at each row's time begin.
        self.begins: dict[str, Indices] = defaultdict(lambda: np.zeros(starts[-1], np.int64))
        self.length = 0
        for number, (solve, job) in enumerate(zip(solves, jobs, strict=True)):
            rows = np.concatenate([np.arange(*starts[n : n + 2]) for n in solve.blocks])
            self.job_of_row[rows], moments = number, job.times.searchsorted(self.times[rows])
            for name, width in job.widths.items():
                self.begins[name][rows] = self.length + moments * width
                self.length += len(job.times) * width
        # The Jacobian's columns: each once, and then those of each job's sensitivities.
        sources = [np.arange(runner.size), *(job.plan.sources for job in jobs)]
        self.columns, self.counts = np.concatenate(sources), np.array(list(map(len, sources)))[1:]
        self.first_columns = runner.size + np.cumsum(self.counts) - self.counts

        self.tail: list[Vector] = []
        # As `_write_parameters` fills them in.
        self.linear, self.chain = self._store(np.zeros((2, len(_BASES), runner.size)))
        self.zero, self.one = self._store([0.0, 1.0])
        sigma = np.concatenate([block.sigma for block in blocks])
        self.lacks_sigma, self.reads_parameters = np.isnan(sigma), False
        # Each of these two has a part for the rows' values and one for their σ.
        self.places = np.full(len(sigma), self.zero), self._store(sigma)
        self.products: list[list[Indices]] = [[np.empty((0, 6), np.int64)] for _ in _NAMES]
        self.formulas: list[_Formula] = []
        self._done: dict[tuple[Partial, bytes], Indices] = {}

    def place_rows(self, derivatives: bool) -> None:
        is_shared = np.array([len(each.blocks) > 1 for each in self.solves])[self.job_of_row]
        self._place_from_outputs(np.flatnonzero(~is_shared))
        # The jobs in which a formula gives an observable's derivatives by a slot.
        direct: dict[tuple[int, int, Pair], list[int]] = defaultdict(list)
        for number, job in enumerate(self.jobs):
            for slot, _, observable, of_value, of_sigma in job.plan.direct:
                direct[slot, observable, (of_value, of_sigma)].append(number)
        for (slot, observable, both), numbers in direct.items():
            is_served = (self.observable_of_row == observable) & np.isin(self.job_of_row, numbers)
            self._add_slopes_by_parameter(both, np.flatnonzero(is_served), slot)
        for observable in np.unique(self.observable_of_row[is_shared]):
            rows = np.flatnonzero(is_shared & (self.observable_of_row == observable))
            self._place_from_states(self.runner.observable_ids[observable], rows, derivatives)

    def _place_from_outputs(self, all_rows: Indices) -> None:
        for kind, name in enumerate(_NAMES):
            rows = self._needing(kind, all_rows)
            observables = self.observable_of_row[rows]
            self.places[kind][rows] = self.begins[name][rows] + observables
            first, stride = self.begins[f"s{name}"][rows] + observables, self.runner.widths[name]
            self._add_sensitivities(kind, rows, self.one, first, stride)

    def _place_from_states(self, name: str, all_rows: Indices, derivatives: bool) -> None:
        terms = terms_of(name, self.runner.observables[name])
        assert terms is not None
        for kind, term in enumerate(terms.values):
            rows = self._needing(kind, all_rows)
            self.places[kind][rows] = self._evaluated(term, rows) if term else self.zero
        for symbol, both in terms.slopes.items() if derivatives else ():
            what, position = self.runner.symbols[symbol]
            if what == "p":
                self._add_slopes_by_parameter(both, all_rows, position)
            for kind, slope in enumerate(both) if what == "x" else ():
                if slope:
                    rows = self._needing(kind, all_rows)
                    first, stride = self.begins["sx"][rows] + position, self.runner.widths["x"]
                    self._add_sensitivities(kind, rows, self._evaluated(slope, rows), first, stride)

    def _needing(self, kind: int, rows: Indices) -> Indices:
        return rows if kind == _VALUE else rows[self.lacks_sigma[rows]]

    def _add_sensitivities(
        self, kind: int, rows: Indices, factors: Indices, first: Indices, stride: int
    ) -> None:
        jobs = self.job_of_row[rows]
        self._add(kind, rows, factors, first, stride, self.first_columns[jobs], self.counts[jobs])

    def _add_slopes_by_parameter(self, both: Pair, all_rows: Indices, slot: int) -> None:
        _, scales, sources = (each[:, slot] for each in self._parameters)
        all_rows = all_rows[sources[self.block_of_row[all_rows]] >= 0]
        for kind, slope in enumerate(both):
            if slope:
                rows = self._needing(kind, all_rows)
                scale, source = scales[self.block_of_row[rows]], sources[self.block_of_row[rows]]
                factors = self._evaluated(slope, rows)
                self._add(kind, rows, factors, self.chain[scale, source], 0, source, 1)

    def _add(self, kind: int, *fields: Indices | int) -> None:
        """Products, with the fields that `_summed` reads."""
        self.products[kind].append(np.column_stack(np.broadcast_arrays(*fields)))

    def _evaluated(self, formula: Partial, rows: Indices) -> Indices:
        """The places of a formula's values. A number or a bare symbol needs no evaluation."""
        if not (formula.arguments and len(rows)):
            return self._store([formula.function() for _ in rows])
        if formula.is_symbol:
            return self._symbol(formula.arguments[0], rows)
        if (key := (formula, rows.tobytes())) not in self._done:
            arguments = np.array([self._symbol(name, rows) for name in formula.arguments])
            first, self._done[key] = self.length, self._store(np.zeros(len(rows)))
            self.formulas.append(_Formula(formula.function, arguments, slice(first, self.length)))
        return self._done[key]

    def _symbol(self, name: str, rows: Indices) -> Indices:
        what, position = self.runner.symbols[name]
        if what == "t":
            return self._store(self.times[rows])
        if what in "xw":
            return self.begins[what][rows] + position
        table = self._parameters[0] if what == "p" else self._constants
        return table[self.block_of_row[rows], position]

    @cached_property
    def _parameters(self) -> tuple[Indices, Indices, Indices]:
        """By block and slot: the linear value's place, the scale, and the source or else −1."""
        self.reads_parameters = True
        experiments = [block.experiment for block in self.blocks]
        bases = np.array([each.log_base for each in experiments])
        fixed = self._store(to_linear(np.array([each.values for each in experiments]), bases))
        scales, sources = _BASES.searchsorted(bases), np.full(bases.shape, -1)
        for own, experiment in zip(sources, experiments, strict=True):
            own[experiment.slots] = experiment.sources
        is_estimated = sources >= 0
        fixed[is_estimated] = self.linear[scales[is_estimated], sources[is_estimated]]
        return fixed, scales, sources

    @cached_property
    def _constants(self) -> Indices:
        amici = self.runner.amici
        edatas = (amici.edatas[block.experiment.position] for block in self.blocks)
        default = amici.model.get_fixed_parameters()
        return self._store([edata.fixed_parameters or default for edata in edatas])

    def _store(self, values: Any) -> Indices:
        """Append numbers to the tail, and give their places in the same shape."""
        values = np.asarray(values, float)
        self.tail.append(values.ravel())
        self.length += values.size
        return np.arange(self.length - values.size, self.length).reshape(values.shape)
