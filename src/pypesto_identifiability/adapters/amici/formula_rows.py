"""The rows of experiments that share a solve, from its states and the observables' formulas."""

from collections.abc import Sequence

import numpy as np

from ...core.likelihood.box import Matrix, Vector, linear_per_scaled, to_linear
from .formulas import terms_of
from .runner import AmiciRunner, Outputs
from .solves import Block, Solve


class FormulaRows:
    """Each observable is evaluated once, on its rows of all these solves."""

    def __init__(self, runner: AmiciRunner, blocks: Sequence[Block], solves: Sequence[Solve]):
        self.runner = runner
        starts = np.cumsum([0, *(len(block.sigma) for block in blocks)])
        rows, moments, owners, earlier = [], [], [], 0
        served: list[Block] = []
        for solve in solves:
            for number in solve.blocks:
                block = blocks[number]
                rows.append(np.arange(*starts[number : number + 2]))
                moments.append(earlier + solve.times.searchsorted(block.times)[block.time_of_row])
                owners.append(np.full(len(block.sigma), len(served)))
                served.append(block)
            earlier += len(solve.times)
        # Its rows among all, and for each its time among those of the solves, and its experiment.
        self.rows, self.moments, self.owners = map(np.concatenate, (rows, moments, owners))
        self.times = np.concatenate([solve.times for solve in solves])
        observables = np.concatenate([block.observable_of_row for block in served])
        self.series = {
            runner.observable_ids[index]: np.flatnonzero(observables == index)
            for index in np.unique(observables)
        }
        experiments = [block.experiment for block in served]
        self.values = np.array([each.values for each in experiments])
        self.log_base = np.array([each.log_base for each in experiments])
        # A slot that is not estimated reads one column more, which is dropped.
        self.sources = np.full(self.values.shape, runner.size)
        for sources, each in zip(self.sources, experiments, strict=True):
            sources[each.slots] = each.sources
        default = runner.amici.model.get_fixed_parameters()
        self.constants = np.array(
            [runner.amici.edatas[each.position].fixed_parameters or default for each in experiments]
        )

    def evaluate(self, x: Vector, solved: Sequence[Outputs]) -> list[Matrix]:
        """Values and σ, and their derivatives if the solves have any."""
        runner, first = self.runner, len(self.runner.observable_ids)
        scaled = np.where(self.sources < len(x), np.append(x, 0.0)[self.sources], self.values)
        linear = to_linear(scaled, self.log_base)
        states = np.concatenate([each.values[:, first:] for each in solved])
        found: list[Matrix] = list(np.zeros((2, len(self.rows))))
        slopes = np.zeros((2, len(self.rows), len(x) + 1))
        if derivatives := solved[0].d_values is not None:
            d_states = np.concatenate([np.asarray(each.d_values)[:, first:] for each in solved])
            chain = linear_per_scaled(linear, self.log_base)
        for name, rows in self.series.items():
            terms, moments, owners = (
                terms_of(name, runner.observables[name]),
                self.moments[rows],
                self.owners[rows],
            )
            assert terms is not None
            tables = {"x": states[moments], "p": linear[owners], "k": self.constants[owners]}
            tables["t"] = self.times[moments, None]
            places = {symbol: runner.symbols[symbol] for symbol in terms.slopes}
            known = {symbol: tables[kind][:, i] for symbol, (kind, i) in places.items()}
            for target, term in zip(found, terms.values, strict=True):
                target[rows] = term.at(known) if term else 0.0
            for symbol, (kind, i) in places.items() if derivatives else ():
                for target, term in zip(slopes, terms.slopes[symbol], strict=True):
                    if term and kind == "p":
                        target[rows, self.sources[owners, i]] += term.at(known) * chain[owners, i]
                    elif term and kind == "x":
                        target[rows, :-1] += (term.at(known) * d_states[moments, i].T).T
        return [*found, *slopes[:, :, :-1]] if derivatives else found
