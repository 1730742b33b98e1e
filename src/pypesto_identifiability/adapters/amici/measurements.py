"""From a pyPESTO `AmiciObjective` to measurement rows that we simulate ourselves."""

from collections.abc import Sequence
from dataclasses import replace

import amici.sim.sundials as asd
import numpy as np

from ...core.errors import InputError
from ...core.likelihood.box import Box, Mask, Vector, to_scaled
from ...core.likelihood.likelihood import Meter, SimulationError
from ...core.likelihood.terms import Data, TermLikelihood
from ..petab.frames import has_censored_rows
from ..petab.hidden_features import HiddenFeatures
from ..petab.measured_rows import censoring_of
from ..pypesto.objective import VectorLayout
from .error_control import AmiciErrorControl
from .integrator import Integrator
from .portable import PortableAmici
from .runner import AmiciRunner, Experiment
from .settings import AMICI_LOG_BASES
from .simulator import AmiciSimulator
from .solves import Block
from .survey import resolve_features
from .tables import BlackBoxError, ObjectiveTables

# One random point shows what cannot reach a row. Another confirms it.
PROBES = 2


def read_amici(
    tables: ObjectiveTables,
    layout: VectorLayout,
    box: Box,
    near: Sequence[Vector],
    seconds: float,
    check: bool = True,
) -> tuple[AmiciSimulator, Data]:
    """`near` are points at which the model can probably be simulated.

    With `check`, it limits the solver's steps where they pass over something, and raises
    `BlackBoxError` unless our rows give AMICI's own value.
    """
    objective = tables.objective
    no_sensitivities = objective.amici_solver.get_sensitivity_method() == asd.SensitivityMethod.none
    if objective.max_sensi_order == 0 or no_sensitivities:
        raise BlackBoxError("its sensitivities are switched off")
    observables, originals = tables.observables(), tables.edatas()
    if observables.keys() != set(objective.amici_model.get_observable_ids()):
        raise BlackBoxError("its model and its PEtab tables have different observables")
    probed = [[asd.ExpData(edata) for edata in originals] for _ in range(2)]
    for edatas, full in zip(probed, markers(layout), strict=True):
        tables.fill(edatas, full)
    switches = tables.switches()
    control = AmiciErrorControl(objective.amici_solver, HiddenFeatures.of(switches.sbml).may_exist)
    amici, integrator = (
        PortableAmici(objective.amici_model, []),
        Integrator(control, Meter(), seconds),
    )
    runner = AmiciRunner(amici, observables, box, integrator, switches)
    experiments = [
        add_experiment(runner, layout, pair, tables) for pair in zip(*probed, strict=True)
    ]

    blocks, values = [], []
    for experiment, edata in zip(experiments, originals, strict=True):
        if experiment is None:
            # AMICI's gradient leaves that parameter's part out.
            reason = "an estimated parameter sets a constant of the compiled model"
            raise BlackBoxError(reason, has_gradient=False)
        shape = (edata.nt(), len(observables))
        measured = np.reshape(edata.get_measurements(), shape).T
        observable, time = np.nonzero(~np.isnan(measured))
        if len(time):
            sigma = np.reshape(edata.get_noise_scales(), shape)[time, observable]
            blocks.append(
                Block.of(experiment, np.array(edata.get_timepoints())[time], observable, sigma)
            )
            values.append(measured[observable, time])
    if not blocks:
        raise BlackBoxError("it has no measurements of observables")
    centre = near[0] if near else box.clip(np.zeros(len(box)))
    probes = [box.towards_random(centre, seed) for seed in range(PROBES)]
    simulator = AmiciSimulator(runner, blocks, centre, probes, tables.model_text())
    series = np.zeros(len(simulator.log_base), np.int64)
    for number, rows in enumerate(simulator.labels.series().values()):
        series[rows] = number
    laplace = np.array([observables[name].laplace for name in simulator.labels.observables])
    data = Data(
        to_scaled(np.concatenate(values), simulator.log_base), laplace, simulator.log_base, series
    )
    if tables.petab is not None and has_censored_rows(tables.petab):
        data = replace(data, censoring=censoring_of(tables.petab, simulator.labels, data))
    if check:
        # `load_petab` has looked at its guess, before it chose the tolerances. These points lie
        # around the fit, and the user may have changed the problem since.
        resolve_features(simulator, [centre, *probes])
        ours, exact = TermLikelihood(simulator, data, box), _without(data.discrete, originals)
        _check_agreement(ours, runner, tables, exact, layout, near)
    return simulator, data


def markers(layout: VectorLayout) -> list[Vector]:
    """Two full vectors in which each estimated parameter has a value of its own."""
    numbers = np.arange(1, len(layout.free) + 1) / (len(layout.free) + 1)
    return [layout.full(numbers), layout.full(1 + numbers)]


def add_experiment(
    runner: AmiciRunner,
    layout: VectorLayout,
    filled: Sequence[asd.ExpData],
    tables: ObjectiveTables,
) -> Experiment | None:
    """Learn the parameter mapping from the `ExpData` that the two markers gave.

    None if an estimated parameter sets one of AMICI's constants, which have no sensitivities.
    """
    first, second = filled
    for constants in ("fixed_parameters", "fixed_parameters_pre_equilibration"):
        if not np.array_equal(
            getattr(first, constants), getattr(second, constants), equal_nan=True
        ):
            return None
    values, others = np.array(first.free_parameters), np.array(second.free_parameters)
    slots = np.flatnonzero((values != others) & ~np.isnan(values))
    sources = np.rint(values[slots] * (len(layout.free) + 1)).astype(np.int64) - 1
    log_base = np.array([AMICI_LOG_BASES[scale] for scale in first.pscale] or [0.0] * len(values))

    # Without measurements AMICI skips its own likelihood; a guessed steady state must go too.
    blank = asd.ExpData(first)
    blank.set_timepoints([])
    if blank.fixed_parameters_pre_equilibration:
        blank.x0 = ()
    position = len(runner.amici.edatas)
    runner.amici.edatas.append(blank)
    name = first.id or f"condition {position + 1}"
    experiment = Experiment(
        name, position, values, log_base, slots, sources, schedule=tables.schedule(name)
    )
    runner.experiments.append(experiment)
    return experiment


def _without(censored: Mask, edatas: Sequence[asd.ExpData]) -> Sequence[asd.ExpData]:
    """AMICI knows no censoring, and has no value for a stand-in where a log's model is 0."""
    if not censored.any():
        return edatas
    copies, done = [asd.ExpData(edata) for edata in edatas], 0
    for edata in (each for each in copies if each.nt()):
        measured = np.reshape(edata.get_measurements(), (edata.nt(), -1)).T
        rows = ~np.isnan(measured)
        measured[rows] = np.where(censored[done : done + rows.sum()], np.nan, measured[rows])
        edata.set_measurements(measured.T.ravel())
        done += rows.sum()
    return copies


def _check_agreement(
    ours: TermLikelihood,
    runner: AmiciRunner,
    tables: ObjectiveTables,
    edatas: Sequence[asd.ExpData],
    layout: VectorLayout,
    near: Sequence[Vector],
) -> None:
    box = ours.box.finite(ours.box.clip(np.zeros(len(ours.box))))
    failure = "the likelihood is not finite"
    for x in (*near[:3], *box.latin_hypercube(20, np.random.default_rng(0))):
        tables.fill(edatas, layout.full(x))
        ours.meter.count(False)
        try:
            pairs = zip(runner.experiments, edatas, strict=True)
            theirs = -sum(runner.log_likelihood(*pair, x) for pair in pairs if pair[1].nt())
        except SimulationError as error:
            failure = str(error)
            continue
        if np.isfinite(theirs):
            point = ours.evaluate(x)
            if point.failure and ours.data.has_discrete:
                failure = point.failure
                continue
            value = point.value
            if ours.data.has_discrete:
                value -= point.source.terms.values[ours.data.discrete].sum()
            if np.isclose(value, theirs, rtol=1e-7, atol=1e-5):
                return
            raise BlackBoxError(
                f"its value is {theirs:.8g} where normal or Laplace noise gives {value:.8g}"
            )
    raise InputError(
        f"The model cannot be simulated at its guess or at 20 points across the bounds: {failure}."
    )
