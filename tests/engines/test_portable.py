import copy
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import amici
import amici.sim.sundials as asd
import cloudpickle
import numpy as np
import petab.v1
import pypesto
import pytest
from engines import jobs
from pypesto.objective import AggregatedObjective, NegLogPriors
from pypesto.petab import PetabImporter

from pypesto_identifiability.adapters.amici.portable import PortableAmici, portable_objective
from pypesto_identifiability.adapters.petab.build import _compile
from pypesto_identifiability.core.errors import InputError

SOLVER_SETTINGS = {
    "absolute_tolerance": 1e-11,
    "absolute_tolerance_b": 1e-10,
    "absolute_tolerance_fsa": 1e-9,
    "absolute_tolerance_quadratures": 1e-8,
    "absolute_tolerance_steady_state": 1e-7,
    "absolute_tolerance_steady_state_sensi": 1e-6,
    "constraints": (1.0, 1.0),
    "internal_sensitivity_method": asd.InternalSensitivityMethod.staggered,
    "interpolation_type": asd.InterpolationType.hermite,
    "linear_multistep_method": asd.LinearMultistepMethod.adams,
    "linear_solver": asd.LinearSolver.dense,
    "max_conv_fails": 11,
    "max_nonlin_iters": 4,
    "max_step_size": 0.3,
    "max_steps": 54321,
    "max_steps_backward_problem": 12345,
    "max_time": 100.0,
    "newton_damping_factor_lower_bound": 1e-5,
    "newton_damping_factor_mode": asd.NewtonDampingFactorMode.off,
    "newton_max_steps": 7,
    "newton_step_steady_state_check": True,
    # AMICI crashes on the fixed-point iteration with staggered sensitivities.
    "non_linear_solver_iteration": asd.NonlinearSolverIteration.newton,
    "relative_tolerance": 1e-5,
    "relative_tolerance_b": 2e-5,
    "relative_tolerance_fsa": 3e-5,
    "relative_tolerance_quadratures": 4e-5,
    "relative_tolerance_steady_state": 5e-5,
    "relative_tolerance_steady_state_sensi": 6e-5,
    "return_data_reporting_mode": asd.RDataReporting.residuals,
    "sensi_steady_state_check": False,
    "sensitivity_method": asd.SensitivityMethod.forward,
    "sensitivity_method_pre_equilibration": asd.SensitivityMethod.none,
    "sensitivity_order": asd.SensitivityOrder.first,
    "stability_limit_flag": False,
    "state_ordering": 1,
    "steady_state_sensi_tolerance_factor": 12.0,
    "steady_state_tolerance_factor": 13.0,
}


def pickled(value):
    return pickle.loads(cloudpickle.dumps(value))


each_trip = pytest.mark.parametrize("trip", [pickled, copy.deepcopy])


class Parts(PortableAmici):
    """With a solver, as in an objective."""

    def __init__(self, model, solver, edatas):
        super().__init__(model, edatas)
        self.solver = solver.clone()

    def __deepcopy__(self, memo):
        return Parts(self.model, self.solver, self.edatas)


def parts_of(problem):
    objective = problem.objective
    return Parts(objective.amici_model, objective.amici_solver, objective.edatas)


def readings(thing):
    """Whatever has a getter and a setter, or is a property."""
    found = {
        name: getattr(thing, f"get{name[3:]}")()
        for name in dir(thing)
        if name.startswith("set_") and hasattr(thing, f"get{name[3:]}") and "_by_" not in name
    }
    if isinstance(thing, asd.ExpData):
        found |= dict(thing)
    return {
        name: repr(list(value) if hasattr(value, "__len__") else value)
        for name, value in found.items()
    }


def simulate(parts):
    rdata = asd.run_simulation(parts.model, parts.solver, parts.edatas[0])
    assert rdata.status == asd.AMICI_SUCCESS
    return rdata.res.tobytes(), rdata.sres.tobytes()


@pytest.fixture
def unusual(school):
    parts = parts_of(school)
    model, edata = parts.model, parts.edatas[0]
    for name, value in SOLVER_SETTINGS.items():
        getattr(parts.solver, f"set_{name}")(value)
    model.set_parameter_scale(asd.ParameterScaling.none)
    for name, value in {"I0": 0.7, "beta": 0.0023, "gamma": 0.47}.items():
        model.set_free_parameter_by_id(name, value)
    model.set_parameter_scale(asd.ParameterScaling.ln)
    model.set_parameter_list([2, 0])
    model.set_initial_state([700.0, 2.0])
    model.set_initial_state_sensitivities([0.1, 0.2, 0.3, 0.4])
    model.set_add_sigma_residuals(True)
    model.set_minimum_sigma_residuals(60.0)
    model.set_always_check_finite(True)
    model.set_all_states_non_negative()
    model.set_n_max_event(3)
    model.set_reinitialization_state_idxs([1])
    model.set_steady_state_computation_mode(asd.SteadyStateComputationMode.newtonOnly)
    model.set_steady_state_sensitivity_mode(asd.SteadyStateSensitivityMode.newtonOnly)
    model.set_steadystate_mask([1.0, 0.0])
    model.set_t0(-0.5)
    model.set_t0_preeq(-3.0)
    model.set_timepoints([1.0, 2.0])
    parts.edatas[0] = edata = asd.ExpData(model)
    edata.id = "changed"
    edata.t_start = 0.25
    edata.plist = [1, 2]
    edata.sx0 = [0.5, 0.6, 0.7, 0.8]
    edata.x0 = [650.0, 3.0]
    edata.reinitialization_state_idxs_sim = [0]
    edata.set_timepoints([1.0, 4.0, 9.0])
    edata.set_measurements([5.0, np.nan, 150.0])
    edata.set_noise_scales([2.0, np.nan, 9.0])
    return parts


@each_trip
def test_every_setting_survives(trip, unusual):
    assert {f"set_{name}" for name in SOLVER_SETTINGS} == set(readings(unusual.solver))
    arrived = trip(unusual)
    assert readings(arrived.solver) == readings(unusual.solver)
    assert readings(arrived.model) == readings(unusual.model)
    assert readings(arrived.edatas[0]) == readings(unusual.edatas[0])
    assert simulate(arrived) == simulate(unusual)


@pytest.mark.parametrize("scale_last", [False, True])
def test_parameters_keep_their_last_digit(scale_last, school):
    parts = parts_of(school)
    model = parts.model
    for seed in range(5):
        model.set_parameter_scale(
            asd.ParameterScaling.none if scale_last else asd.ParameterScaling.log10
        )
        model.set_free_parameters(np.random.default_rng(seed).uniform(0.001, 3, model.np()))
        if scale_last:
            model.set_parameter_scale(asd.ParameterScaling.log10)
        arrived = pickled(parts).model
        assert arrived.get_free_parameters() == model.get_free_parameters()
        assert arrived.get_unscaled_parameters() == model.get_unscaled_parameters()


@each_trip
def test_tolerances_that_follow_another_go_on_following(trip, school):
    parts = parts_of(school)
    parts.solver.set_relative_tolerance_b(parts.solver.get_relative_tolerance())
    arrived = trip(parts)
    for solver in parts.solver, arrived.solver:
        solver.set_relative_tolerance(1e-3)
        solver.set_absolute_tolerance(1e-4)
    assert arrived.solver.get_relative_tolerance_fsa() == 1e-3
    assert readings(arrived.solver) == readings(parts.solver)


@pytest.mark.parametrize(
    "trip", [pickled, copy.deepcopy, lambda it: Parts(it.model, it.solver, it.edatas)]
)
def test_copies_are_private(trip, unusual):
    before = simulate(unusual)
    other = trip(unusual)
    other.model.set_add_sigma_residuals(False)
    other.solver.set_relative_tolerance(1e-2)
    other.edatas[0].set_measurements([1.0, 2.0, 3.0])
    assert simulate(unusual) == before != simulate(other)


@each_trip
def test_a_v1_objective_keeps_its_changed_data_and_settings(trip, school):
    objective, x = copy.deepcopy(school.objective), school.x_guesses[0]
    objective.edatas[0].set_measurements(np.arange(14.0))
    objective.amici_solver.set_relative_tolerance(1e-3)
    arrived = trip(trip(portable_objective(objective)))
    assert isinstance(arrived, pypesto.AmiciObjective)
    assert jobs.value_and_gradient(arrived, x) == jobs.value_and_gradient(objective, x)
    assert arrived(x) != school.objective(x)


@each_trip
def test_a_v2_objective_stays_joined_to_its_simulator(trip, two_doses):
    objective, x = copy.deepcopy(two_doses.objective), two_doses.x_guesses[0]
    objective.petab_problem.measurements[0].measurement += 5
    objective.amici_solver.set_relative_tolerance(1e-3)
    arrived = trip(trip(portable_objective(objective)))
    assert isinstance(arrived, pypesto.objective.amici.amici.AmiciPetabV2Objective)
    assert arrived.amici_solver is arrived.calculator.petab_simulator.solver
    assert jobs.value_and_gradient(arrived, x) == jobs.value_and_gradient(objective, x)
    assert abs(arrived(x) - two_doses.objective(x)) > 1


@each_trip
def test_priors_and_fixed_parameters_survive(trip, school):
    prior = pypesto.Objective(fun=lambda x: x @ x, grad=lambda x: 2 * x)
    parts = [copy.deepcopy(school.objective), NegLogPriors([prior])]
    problem = pypesto.Problem(
        AggregatedObjective(parts), school.lb, school.ub, x_fixed_indices=[0], x_fixed_vals=[0.1]
    )
    x = school.x_guesses[0, 1:]
    arrived = trip(portable_objective(problem.objective))
    assert isinstance(arrived, AggregatedObjective)
    assert jobs.value_and_gradient(arrived, x) == jobs.value_and_gradient(problem.objective, x)


def test_the_argument_is_left_alone(school):
    stock = object.__new__(pypesto.AmiciObjective)
    vars(stock).update(vars(copy.deepcopy(school.objective)))
    whole, x = AggregatedObjective([stock]), school.x_guesses[0]
    before = whole(x)
    portable_objective(whole)._objectives[0].edatas[0].set_measurements(np.zeros(14))
    assert whole._objectives == [stock]
    assert type(stock) is pypesto.AmiciObjective
    assert whole(x) == before


def test_other_objectives_are_returned_as_they_are():
    plain = pypesto.Objective(fun=sum)
    whole = AggregatedObjective([plain])
    assert portable_objective(plain) is plain
    assert portable_objective(whole) is whole


def test_two_builds_of_one_name_stay_apart_without_their_folder(school, examples, tmp_path):
    tables = petab.v1.Problem.from_yaml(examples / "boarding_school" / "problem.yaml")
    tables.observable_df.loc["infected", "observableFormula"] = "2 * I"
    name = school.objective.amici_model.get_name()
    (tmp_path / "build").mkdir()
    _compile(tables, name, tmp_path / "build")
    importer = PetabImporter(tables, output_folder=str(tmp_path / "build"), model_name=name)
    objectives, x = [school.objective, importer.create_problem().objective], school.x_guesses[0]
    expected = [float(objective(x)) for objective in objectives]
    assert abs(expected[0] - expected[1]) > 1

    content = pickle.dumps(([portable_objective(each) for each in objectives], x))
    shutil.rmtree(tmp_path / "build")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    program = (
        "import pickle, sys\n"
        "objectives, x = pickle.loads(pickle.dumps(pickle.load(sys.stdin.buffer)))\n"
        "print([float(objective(x)) for objective in objectives])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], input=content, env=os.environ | {"TMPDIR": str(scratch)}
    )
    assert output.decode().strip() == str(expected)
    assert list(scratch.iterdir()) == []


@pytest.fixture
def relocated(school, tmp_path):
    """The model, loaded from a copy of its build, and the file of that copy."""
    module = school.objective.amici_model.module
    shutil.copytree(Path(module.extension_path).parent, tmp_path / module.__name__)
    model = amici.import_model_module(module.__name__, tmp_path).get_model()
    return PortableAmici(model, []), Path(model.module.extension_path)


def test_a_build_that_was_replaced_after_loading_is_not_sent(relocated):
    parts, extension = relocated
    content = extension.read_bytes()
    extension.unlink()
    with pytest.raises(InputError, match="cannot be sent"):
        pickle.dumps(parts)
    extension.write_bytes(content + b"another build")
    os.utime(extension, (2e9, 4e9))
    with pytest.raises(InputError, match="changed after it was loaded"):
        pickle.dumps(parts)


@pytest.mark.skipif(sys.platform != "linux", reason="relies on the Linux kernel")
def test_a_file_server_whose_clock_is_ahead_does_no_harm(relocated):
    parts, extension = relocated
    os.utime(extension, (2e9, 4e9))
    assert pickled(parts).model.get_name() == parts.model.get_name()
