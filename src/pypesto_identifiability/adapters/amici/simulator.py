"""An AMICI model as a simulator of measurement rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import accumulate, compress
from math import isfinite
from typing import Any

import amici.sim.sundials as asd
import numpy as np
from numpy.typing import ArrayLike

from ...core.likelihood.box import Box, Matrix, Vector, linear_per_scaled
from ...core.likelihood.censoring import scaled_model
from ...core.likelihood.groups import ExperimentGroup
from ...core.likelihood.likelihood import Purpose, SimulationError
from ...core.likelihood.terms import Simulation
from ..rows import RowLabels
from .error_control import AmiciErrorControl
from .fallback import or_else, recovered
from .row_layout import LinearRows, RowLayout
from .runner import AmiciRunner, Experiment, Outputs, SteadyState
from .solves import Block, Shortcut, Solve, fewest_solves, one_each, read_by

# Each is a pair (a, b). A shortcut's value y may differ from the plain solve's by a·σ + b·|y|, and
# a column J of its Jacobian, in units of σ, by a·(1 + the largest ‖J‖) + b·‖J‖.
VALUE_AGREEMENT, SLOPE_AGREEMENT = (1e-3, 1e-4), (1e-3, 0.05)
# This many output times cost about as much as the integration itself.
OUTPUTS_PER_SOLVE = 30
# A refit of experiments with over this share of the work saves too little to be done apart.
LARGEST_GROUP = 0.51
# An experiment without rows has its superposition checked in this many more periods than it has
# states, as if σ were this share of each output's size.
CHECKED_PERIODS, CHECKED_SHARE = 4, 0.01


class AmiciSimulator:
    def __init__(
        self,
        runner: AmiciRunner,
        blocks: Sequence[Block],
        centre: Vector,
        probes: Sequence[Vector],
        model_text: str = "",
    ) -> None:
        """The model can probably be simulated at `centre`; `probes` are generic points."""
        self.runner, self.blocks, self.model_text = runner, blocks, model_text
        self.centre = centre
        self.probes, self._starts = probes, [0, *accumulate(len(each.sigma) for each in blocks)]
        self._fewest = one_each(blocks)
        # Those that it takes; None before they have been checked.
        self.shortcuts: Shortcut | None = None
        # By whether it has derivatives, and whether it takes the shortcuts.
        self._layouts: dict[tuple[bool, bool], RowLayout] = {}
        self._groups: list[ExperimentGroup] | None = None
        self.meter = runner.meter
        ids = [runner.observable_ids[i] for block in blocks for i in block.observable_of_row]
        self.labels = RowLabels(
            ids,
            [block.experiment.name for block in blocks for _ in block.sigma],
            np.concatenate([block.times[block.time_of_row] for block in blocks]),
        )
        self.log_base = np.array([runner.observables[name].log_base for name in ids])
        self.known_sigma = np.concatenate([block.sigma for block in blocks])
        self._has_logs = bool(self.log_base.any())
        self.is_known = ~np.isnan(self.known_sigma)
        self._ahead: dict[tuple[int, bytes, bool, Purpose], Outputs] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_layouts": {}}

    @property
    def error_control(self) -> AmiciErrorControl:
        return self.runner.error_control

    @property
    def has_schedules(self) -> bool:
        return any(each.schedule for each in self.runner.experiments)

    @property
    def work(self) -> float:
        """What a gradient costs, in equations integrated, whatever the machine."""
        return self._work(self._fewest)

    def _work(self, solves: Sequence[Solve]) -> float:
        return sum(
            self.runner.equations(solve.experiment) * (1 + len(solve.times) / OUTPUTS_PER_SOLVE)
            for solve in solves
        )

    def choose_shortcuts(self) -> None:
        """Find out, once and before workers get a copy, what loose simulations can leave out.

        Each shortcut is taken only if it gives the plain solve's values and derivatives.
        """
        if self.shortcuts is not None:
            return
        # No shortcut is chosen at these points, so each is a new test.
        points = [self.centre, self.runner.box.towards_random(self.centre, len(self.probes))]
        plain = [(x, found) for x in points if (found := self._tried(x, Purpose.REPORT))]

        def holds(shortcuts: Shortcut) -> bool:
            self.take(shortcuts)
            return bool(plain) and all(
                _agree(self._tried(x, Purpose.REFINE), found, x, self.runner.box)
                for x, found in plain
            )

        if not holds(~Shortcut(0)):
            kept = Shortcut(0)
            for each in Shortcut:
                kept |= each if holds(kept | each) else Shortcut(0)
            self.take(kept)

    def take(self, shortcuts: Shortcut) -> None:
        """Use these shortcuts, unchecked."""
        self.shortcuts = shortcuts
        self.runner.trusts_formulas = Shortcut.FORMULAS in shortcuts
        # Only where the rows take it, and so can check it.
        own = {
            experiment.position
            for experiment, times, *_ in self.blocks
            if self.runner.superposition(experiment, times[-1])
        }
        self.runner.superposed -= {block.experiment.position for block in self.blocks}
        self.runner.superposed |= own if Shortcut.SUPERPOSITION in shortcuts else set()
        self._use(fewest_solves(self.runner, self.blocks, self.probes, shortcuts))

    def try_superposition(self, runner: AmiciRunner, experiment: Experiment) -> None:
        """Let an experiment without rows, such as a new regimen, take that shortcut if it holds."""
        periods = experiment.schedule[: len(runner.state_ids) + CHECKED_PERIODS]
        begins = np.array([each.time for each in periods])
        if not (periods and runner.superposition(experiment, begins[-1])):
            return
        times = np.union1d(begins, (begins[1:] + begins[:-1]) / 2)

        def outputs(purpose: Purpose) -> Simulation:
            self.meter.count(True)
            found = runner.run(experiment, times, self.centre, True, purpose, True)
            values = np.hstack([found.values, found.sigma])
            slopes = np.hstack([np.asarray(found.d_values), np.asarray(found.d_sigma)])
            sigma = np.tile(CHECKED_SHARE * abs(np.nan_to_num(values)).max(axis=0), len(times))
            return Simulation(values.ravel(), sigma, slopes.reshape(values.size, -1))

        runner.superposed |= {experiment.position}
        with suppress(SimulationError):
            short, plain = outputs(Purpose.REFINE), outputs(Purpose.REPORT)
            if runner.takes_shortcuts(Purpose.REFINE) and _agree(
                short, plain, self.centre, runner.box
            ):
                return
        runner.superposed -= {experiment.position}

    def _tried(self, x: Vector, purpose: Purpose) -> Simulation | None:
        """With derivatives. Only the plain solve may fall back on differences."""
        try:
            if purpose is Purpose.REPORT:
                return self.simulate(x, True, purpose)
            self.meter.count(True)
            with np.errstate(all="ignore"):
                return self._scaled(self._rows({}, x, True, purpose, True))
        except SimulationError:
            return None

    def _use(self, solves: list[Solve]) -> None:
        self._fewest, self._layouts = solves, {}

    def groups(self) -> list[ExperimentGroup]:
        """For each parameter that sets the states of only a small part of the solves, those."""
        if self._groups is None:
            self._groups = list(self._find_groups())
        return self._groups

    def _find_groups(self) -> Iterator[ExperimentGroup]:
        by_solve = [read_by(self.runner, solve, self.blocks) for solve in self._fewest]
        reads, sets_states = np.transpose(by_solve, (1, 0, 2))
        dynamic, work = sets_states.any(axis=0), self.work
        for chosen in np.unique(reads.T[dynamic], axis=0):
            solves = list(compress(self._fewest, chosen))
            if (cost := self._work(solves) / work) > LARGEST_GROUP:
                continue
            numbers = [number for solve in solves for number in solve.blocks]
            part = AmiciSimulator(
                self.runner, [self.blocks[n] for n in numbers], self.centre, self.probes
            )
            part._use([s._replace(blocks=tuple(map(numbers.index, s.blocks))) for s in solves])
            rows = np.concatenate([np.arange(*self._starts[n : n + 2]) for n in numbers])
            local = reads.any(axis=0) & ~reads[~chosen].any(axis=0)
            common = local & dynamic & reads[chosen].all(axis=0)
            yield ExperimentGroup(local, common, rows, part, cost, common.sum() / dynamic.sum())

    def as_given(self) -> "AmiciSimulator":
        """The same rows at the tolerances that the problem came with."""
        return self._under(self.error_control.as_given())

    def with_solver(self, solver: asd.Solver) -> "AmiciSimulator":
        return self._under(AmiciErrorControl(solver, self.error_control.may_step_over))

    def _under(self, control: AmiciErrorControl) -> "AmiciSimulator":
        other = copy(self)
        other.runner, other._groups = self.runner.under(control), None
        return other

    def run_ahead(
        self,
        experiment: Experiment,
        times: Vector,
        x: Vector,
        derivatives: bool,
        purpose: Purpose,
        with_states: bool,
    ) -> Outputs:
        """Like the runner's `run`, and keep the measured times for a `simulate` that comes next."""
        for number, block in enumerate(self.blocks):
            if block.experiment is experiment:
                both = np.union1d(times, block.times)
                outputs = self.runner.run(experiment, both, x, derivatives, purpose, with_states)
                self._ahead = {
                    (number, x.tobytes(), derivatives, purpose): outputs.at(
                        np.searchsorted(both, block.times)
                    )
                }
                return outputs.at(np.searchsorted(both, times))
        return self.runner.run(experiment, times, x, derivatives, purpose, with_states)

    @np.errstate(all="ignore")
    def simulate(self, x: Vector, derivatives: bool, purpose: Purpose) -> Simulation:
        ready = self._ready(x, derivatives, purpose) if self._ahead else {}
        if not ready:
            self.meter.count(derivatives)
        is_short = self.runner.takes_shortcuts(purpose, derivatives)
        if not derivatives:
            return self._scaled(self._rows(ready, x, False, purpose, is_short))
        rows = partial(self._rows, ready, x, True, purpose, is_short)
        fallback = partial(self._recovered_rows, x, purpose)
        return self._scaled(or_else(rows, _has_derivatives, fallback, purpose))

    def _ready(self, x: Vector, derivatives: bool, purpose: Purpose) -> dict[int, Outputs]:
        """By block, what `run_ahead` has kept for this call."""
        ahead, self._ahead, call = self._ahead, {}, (x.tobytes(), derivatives, purpose)
        return {key[0]: outputs for key, outputs in ahead.items() if key[1:] == call}

    def _recovered_rows(self, x: Vector, failed: Purpose) -> LinearRows:
        def rows_of(block: Block) -> LinearRows:
            def is_usable(outputs: Outputs) -> bool:
                return _has_derivatives(LinearRows.of(block, outputs))

            outputs = recovered(self.runner, block.experiment, block.times, x, failed, is_usable)
            return LinearRows.of(block, outputs)

        return LinearRows(*map(np.concatenate, zip(*map(rows_of, self.blocks), strict=True)))

    def _scaled(self, rows: LinearRows) -> Simulation:
        linear, sigma, d_mean, d_log_sigma = rows
        mean = scaled_model(linear, self.log_base) if self._has_logs else linear
        if d_mean is None:
            return Simulation(mean, sigma)
        # In place, since with many rows a copy takes as long as a solve.
        if self._has_logs:
            d_mean /= linear_per_scaled(linear, self.log_base)[:, None]
        if d_log_sigma is None or not d_log_sigma.any():
            return Simulation(mean, sigma, d_mean)
        d_log_sigma /= sigma[:, None]
        return Simulation(mean, sigma, d_mean, d_log_sigma)

    def _layout(self, derivatives: bool, is_short: bool) -> RowLayout:
        if (layout := self._layouts.get((derivatives, is_short))) is None:
            solves = self._fewest if is_short else one_each(self.blocks)
            layout = RowLayout(self.runner, self.blocks, solves, derivatives, is_short)
            self._layouts[derivatives, is_short] = layout
        return layout

    def _rows(
        self,
        ready: Mapping[int, Outputs],
        x: Vector,
        derivatives: bool,
        purpose: Purpose,
        is_short: bool,
    ) -> LinearRows:
        """A block that is `ready` needs no solve of its own."""
        runner, layout = self.runner, self._layout(derivatives, is_short)
        guesses: dict[int, SteadyState] = {}
        results: list[Matrix] = []
        skipped: list[int] = []
        for (*_, blocks, pre_equilibration), job in zip(layout.solves, layout.jobs, strict=True):
            if blocks[0] in ready and len(blocks) == 1:
                skipped += blocks
                results.append(np.zeros(len(job.times) * sum(job.widths.values())))
                continue
            if pre_equilibration and pre_equilibration.position not in guesses:
                guesses[pre_equilibration.position] = runner.pre_equilibrate(
                    pre_equilibration, x, derivatives, purpose
                )
            guess = guesses[pre_equilibration.position] if pre_equilibration else None
            results += runner.results(job, x, purpose, guess)
        found = layout.rows(x, results)
        for number in skipped:
            own = LinearRows.of(self.blocks[number], ready[number])
            for target, part in zip(found, own, strict=True):
                if target is not None:
                    target[self._starts[number] : self._starts[number + 1]] = part
        return found

    def at_times(self, times_of: Callable[[float, Vector], Vector]) -> "AmiciSimulator":
        """The measured series at other times, from each experiment's start and measured times."""
        blocks = []
        for block in self.blocks:
            start = self.runner.amici.edatas[block.experiment.position].t_start
            times, measured = times_of(start, block.times), np.unique(block.observable_of_row)
            typical = [np.median(block.sigma[block.observable_of_row == i]) for i in measured]
            blocks.append(
                Block.of(
                    block.experiment,
                    np.tile(times, len(measured)),
                    np.repeat(measured, len(times)),
                    np.repeat(typical, len(times)),
                )
            )
        # Its shortcuts are checked apart.
        runner = self.runner.under(self.error_control)
        return AmiciSimulator(runner, blocks, self.centre, self.probes)

    def dense(self, count: int, beyond: float = 1.0, untimed: ArrayLike = ()) -> "AmiciSimulator":
        """The measured series at their own times and on a grid, to `beyond` times the last.

        An experiment with no finite time after its start gets the delays `untimed`.
        """

        def times_of(start: float, measured: Vector) -> Vector:
            last = measured[np.isfinite(measured)].max(initial=start)
            # Squares put more of the grid early, where the fast processes show.
            grid = start + (last - start) * beyond * np.linspace(0, 1, count) ** 2
            grid = np.maximum([float(f"{time:.3g}") for time in grid], start)
            return np.union1d(measured, grid if last > start else np.add(start, untimed))

        return self.at_times(times_of)

    def identity(self) -> list[str]:
        """What tells this model and design from any other, wherever and however it was built."""
        runner = self.runner
        text = [self.model_text, *self.labels.observables, *self.labels.conditions]
        text += [
            f"{o.formula} {o.noise_formula} {o.log_base} {o.laplace}".replace("**", "^")
            for o in runner.observables.values()
        ]
        numbers = [self.labels.times, self.known_sigma]
        for block in self.blocks:
            experiment = block.experiment
            edata = runner.amici.edatas[experiment.position]
            numbers += [
                experiment.values,
                experiment.sources,
                edata.fixed_parameters,
                edata.fixed_parameters_pre_equilibration,
            ]
        return text + [f"{value:.9g}" for part in numbers for value in part]


def _has_derivatives(rows: LinearRows) -> bool:
    """Whether they are finite, or the values are to blame if not."""
    total = sum(each.sum() for each in rows[2:] if each is not None)
    return isfinite(total) or not np.isfinite(rows.values + rows.sigma).all()


@np.errstate(all="ignore")
def _agree(short: Simulation | None, plain: Simulation, x: Vector, box: Box) -> bool:
    if short is None:
        return False
    rows = np.isfinite(plain.mean + np.asarray(plain.d_mean).sum(axis=1)) & (plain.sigma > 0)
    sigma, moves = plain.sigma[rows], np.where((box.log_base > 0) | (x == 0), 1.0, abs(x))

    def in_sigmas(found: Simulation) -> tuple[Vector, Matrix]:
        d_mean = np.asarray(found.d_mean)[rows] / sigma[:, None]
        d_noise = 0 * d_mean if found.d_log_sigma is None else found.d_log_sigma[rows]
        values = np.r_[found.mean[rows] / sigma, found.sigma[rows] / sigma]
        return values, np.vstack([d_mean, d_noise]) * moves

    (values, slopes), (exact, exact_slopes) = in_sigmas(short), in_sigmas(plain)
    misses, lengths = (
        np.linalg.norm(each, axis=0) for each in (slopes - exact_slopes, exact_slopes)
    )
    # The solver's error grows with the largest value, and shows in the others' derivatives too.
    floor = SLOPE_AGREEMENT[0] * (1 + lengths.max(initial=0.0))
    return bool(
        (abs(values - exact) <= VALUE_AGREEMENT[0] + VALUE_AGREEMENT[1] * abs(exact)).all()
        and (misses <= floor + SLOPE_AGREEMENT[1] * lengths).all()
    )
