"""The fewest solves that give the rows of some experiments, with the fewest sensitivities.

Experiments that differ only in their observables' parameters share a solve, those with one
pre-equilibration share that, and no solve carries a parameter that cannot reach its rows.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from ...core.likelihood.box import Mask, Vector
from ...core.likelihood.likelihood import Purpose, SimulationError
from ..petab.branching import Branching
from .formulas import is_rational, terms_of
from .runner import AmiciRunner, Experiment, Indices

# What an `ExpData` says about the states before and after they leave the pre-equilibration.
_BEFORE = ("fixed_parameters_pre_equilibration", "t_start_preeq", "t_start", "x0", "sx0")
_AFTER = (
    "fixed_parameters",
    "fixed_parameters_presimulation",
    "t_presim",
    "reinitialize_fixed_parameter_initial_states",
    "reinitialization_state_idxs_presim",
    "reinitialization_state_idxs_sim",
)


class Shortcut(Flag):
    """The ways in which a solve that is not reported may differ from the plain one."""

    # Parameters that enter only observables and their noise get no sensitivity equations.
    FORMULAS = auto()
    # Experiments that differ only in such parameters share a solve.
    SHARED_SOLVES = auto()
    # A solve leaves out the parameters that cannot reach its rows.
    IDLE_PARAMETERS = auto()
    SHARED_PRE_EQUILIBRATIONS = auto()
    # In a linear model, one solve from each state serves all the doses of an experiment.
    SUPERPOSITION = auto()


class Block(NamedTuple):
    """The rows of one experiment."""

    experiment: Experiment
    times: Vector
    time_of_row: Indices
    observable_of_row: Indices
    # Where the measurement table gives a number; NaN where the model gives σ.
    sigma: Vector

    @classmethod
    def of(
        cls, experiment: Experiment, times: Vector, observables: Indices, sigma: Vector
    ) -> "Block":
        distinct, time_of_row = np.unique(times, return_inverse=True)
        return cls(experiment, distinct, time_of_row, observables, sigma)


class Solve(NamedTuple):
    experiment: Experiment
    times: Vector
    # The blocks that it serves. The rows of several come from its states, by their formulas.
    blocks: tuple[int, ...]
    # The experiment that is pre-equilibrated for all that share that, with all their sensitivities.
    pre_equilibration: Experiment | None = None


def one_each(blocks: Sequence[Block]) -> list[Solve]:
    return [Solve(each.experiment, each.times, (number,)) for number, each in enumerate(blocks)]


def fewest_solves(
    runner: AmiciRunner, blocks: Sequence[Block], probes: Sequence[Vector], shortcuts: Shortcut
) -> list[Solve]:
    """`probes` are random points, at which the model is differentiated."""
    branching = Branching.of(runner.switches.sbml)
    if len(blocks) == 1 or branching is None:
        return one_each(blocks)
    groups = defaultdict(list)
    for number, block in enumerate(blocks):
        key = _dynamics(runner, block.experiment, *_BEFORE, *_AFTER)
        groups[key].append(number)
    solves, alone = [], one_each(blocks)
    for numbers in groups.values():
        shares = len(numbers) > 1 and Shortcut.SHARED_SOLVES in shortcuts
        sharing = [n for n in numbers if shares and _has_formulas(runner, blocks[n])]
        solves += [alone[number] for number in sorted({*numbers} - {*sharing})]
        if sharing:
            times = np.unique(np.concatenate([blocks[number].times for number in sharing]))
            solves.append(Solve(blocks[sharing[0]].experiment, times, tuple(sharing)))
    probes = probes if Shortcut.IDLE_PARAMETERS in shortcuts else ()
    for _ in probes:
        runner.meter.count(True)
    solves = [_without_idle(runner, solve, blocks, branching, probes) for solve in solves]
    # An event would come a second time on the way from a steady state that is given.
    shares = Shortcut.SHARED_PRE_EQUILIBRATIONS in shortcuts and not branching.has_events
    return _with_shared_pre_equilibrations(runner, solves) if shares else solves


def read_by(runner: AmiciRunner, solve: Solve, blocks: Sequence[Block]) -> Mask:
    """The estimated parameters that can reach a solve's rows, and those that set its states."""
    reads = np.zeros((2, runner.size), bool)
    idle = solve.experiment.idle - (runner.output_slots if len(solve.blocks) > 1 else set())
    for experiment in (blocks[number].experiment for number in solve.blocks):
        for found, left_out in zip(reads, (idle, idle | runner.output_slots), strict=True):
            found[experiment.sources[~np.isin(experiment.slots, list(left_out))]] = True
    return reads


def _dynamics(runner: AmiciRunner, experiment: Experiment, *settings: str) -> Hashable:
    """Equal for experiments whose states are, as far as these settings of their data go."""
    sources = np.full(len(experiment.values), -1)
    sources[experiment.slots] = experiment.sources
    table = np.array([np.where(sources < 0, experiment.values, 0.0), sources, experiment.log_base])
    edata = runner.amici.edatas[experiment.position]
    table[:, list(runner.output_slots)] = 0.0
    return table.tobytes(), repr([getattr(edata, name) for name in settings]), experiment.schedule


def _has_formulas(runner: AmiciRunner, block: Block) -> bool:
    """Whether the rows follow from the states, which AMICI differentiates, and not from rules."""
    for index in np.unique(block.observable_of_row):
        name = runner.observable_ids[index]
        terms = terms_of(name, runner.observables[name])
        if terms is None or any(runner.symbols.get(s, "w")[0] == "w" for s in terms.slopes):
            return False
    return True


def _without_idle(
    runner: AmiciRunner,
    solve: Solve,
    blocks: Sequence[Block],
    branching: Branching,
    probes: Sequence[Vector],
) -> Solve:
    """In a model of sums, products and ratios, a slope that is 0 at random points always is."""
    experiment, served = solve.experiment, [blocks[number] for number in solve.blocks]
    is_shared = len(served) > 1
    measured = np.unique(np.concatenate([block.observable_of_row for block in served]))
    names = [runner.observable_ids[index] for index in measured]
    varying = [*runner.state_ids, *(runner.parameter_ids[slot] for slot in experiment.slots)]
    idle = runner.output_slots if is_shared else frozenset()
    if (
        probes
        and branching.names.isdisjoint(varying)
        and all(is_rational(runner.observables[n]) for n in names)
    ):
        columns = measured.tolist()
        if is_shared:
            symbols = {s for n in names for s in terms_of(n, runner.observables[n]).slopes}  # type: ignore[union-attr]
            states = [runner.symbols[s][1] for s in symbols if runner.symbols[s][0] == "x"]
            columns = [len(runner.observable_ids) + state for state in states]
        acts, trial = np.zeros(runner.size, bool), replace(experiment, idle=idle)
        for x in probes:
            try:
                found = runner.run(trial, solve.times, x, True, Purpose.EXPLORE, is_shared)
            except SimulationError:
                return solve._replace(experiment=trial)
            acts |= np.asarray(found.d_values)[:, columns].any(axis=(0, 1))
            acts |= np.asarray(found.d_sigma)[:, measured].any(axis=(0, 1))
        idle |= frozenset(experiment.slots[~acts[experiment.sources]].tolist())
    return solve._replace(experiment=replace(experiment, idle=idle))


def _with_shared_pre_equilibrations(runner: AmiciRunner, solves: list[Solve]) -> list[Solve]:
    groups = defaultdict(list)
    for number, solve in enumerate(solves):
        if runner.amici.edatas[solve.experiment.position].fixed_parameters_pre_equilibration:
            groups[_dynamics(runner, solve.experiment, *_BEFORE)].append(number)
    for numbers in (each for each in groups.values() if len(each) > 1):
        experiments = [solves[number].experiment for number in numbers]
        idle = frozenset.intersection(*(each.idle for each in experiments)) | runner.output_slots
        pre_equilibration = replace(experiments[0], idle=idle)
        for number in numbers:
            solves[number] = solves[number]._replace(pre_equilibration=pre_equilibration)
    return solves
