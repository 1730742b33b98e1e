"""Problems and results that a user built with pyPESTO alone."""

import copy
import logging
import os
import pickle
import shutil
import sys

import numpy as np
import petab.v1
import pypesto
import pytest
from pypesto.engine import MultiProcessEngine
from pypesto.objective import AggregatedObjective, NegLogParameterPriors, get_parameter_prior_dict
from pypesto.optimize import FidesOptimizer, ScipyOptimizer, minimize
from pypesto.petab import PetabImporter
from scipy import optimize, stats
from small_problems import (
    CHI2,
    Line,
    T,
    Z,
    assert_ends,
    codes,
    guide_problem,
    least_squares,
    rise_by_pypesto,
    worked_example,
    write_tables,
)

import pypesto_identifiability as pid

TIMES = np.arange(1.0, 9)
NOISE = np.array([0.3, -0.1, 0.05, 0.6, -0.25, 0.02, -0.4, 0.15])
DATA = 2 * 10 * np.exp(-0.3 * TIMES) + NOISE


@pytest.fixture(scope="module")
def imported(examples, tmp_path_factory):
    """Laplace noise, a prior, a placeholder and an unmeasured condition, by pyPESTO's importer."""
    folder = tmp_path_factory.mktemp("own") / "decay"
    shutil.copytree(examples / "boarding_school", folder)
    tables = {
        "conditions": ["conditionId I0", "usual 10", "doubled 20"],
        "observables": [
            "observableId observableFormula noiseFormula noiseDistribution",
            "count observableParameter1_count*I noiseParameter1_count laplace",
        ],
        "measurements": [
            "observableId simulationConditionId time measurement "
            "observableParameters noiseParameters",
            *(
                f"count usual {time} {value} scale b"
                for time, value in zip(TIMES, DATA, strict=True)
            ),
        ],
        "parameters": [
            "parameterId parameterScale lowerBound upperBound nominalValue estimate "
            "objectivePriorType objectivePriorParameters",
            "beta lin 0 1 0 0  ",
            "gamma log10 0.01 10 0.3 1  ",
            "scale lin 0.1 10 2 1 normal 2;0.5",
            "b log10 0.01 10 0.3 1  ",
        ],
    }
    write_tables(folder, tables)
    importer = PetabImporter(
        petab.v1.Problem.from_yaml(str(folder / "problem.yaml")),
        output_folder=str(folder / "built"),
        model_name="users_own_decay",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        patch.setenv("AMICI_PARALLEL_COMPILE", "")
        return importer.create_problem()


def decay_objective(gamma, scale):
    """The same posterior by hand, with the Laplace scale at its best."""
    b = abs(scale * 10 * np.exp(-gamma * TIMES) - DATA).mean()
    return len(TIMES) * (1 + np.log(2 * b)) - stats.norm.logpdf(scale, 2, 0.5)


@pytest.fixture(scope="module")
def decay_fit(imported):
    return minimize(
        imported,
        ScipyOptimizer(),
        n_starts=1,
        startpoint_method=lambda **_: [[-0.5, 2, -0.5]],
        progress_bar=False,
    )


def test_laplace_noise_and_a_prior(imported, decay_fit):
    before = pickle.dumps(
        (decay_fit.optimize_result.list[0].x, imported.lb_full, imported.x_fixed_indices)
    )
    found = pid.parameter_profile(imported, decay_fit, threshold=CHI2, engine=MultiProcessEngine(2))
    assert (
        pickle.dumps(
            (decay_fit.optimize_result.list[0].x, imported.lb_full, imported.x_fixed_indices)
        )
        == before
    )
    assert "posterior" in codes(found)
    assert found.threshold_rule.statistic == "negative_log_posterior"

    def profile(gamma):
        options = {"bounds": (1.5, 2.5), "options": {"xatol": 1e-10}}
        return optimize.minimize_scalar(lambda scale: decay_objective(gamma, scale), **options).fun

    best = optimize.minimize_scalar(profile, bounds=(0.25, 0.35), options={"xatol": 1e-10})
    assert found.fit.objective == pytest.approx(best.fun, abs=1e-3)
    ends = [
        optimize.brentq(lambda g: profile(g) - best.fun - T, best.x, far) for far in (0.25, 0.35)
    ]
    assert_ends(found.parameters["gamma"], *ends, share=2e-3)
    rise = rise_by_pypesto(imported, found.fit.parameters)
    for each in found.parameters.values():
        assert [rise(end.witness) for end in (each.lower, each.upper)] == pytest.approx(
            [T, T], abs=0.003
        )


def test_beale_refuses_priors(imported, decay_fit):
    with pytest.raises(pid.InputError, match=r"priors.*chi_square"):
        pid.parameter_profile(imported, decay_fit, threshold=pid.Threshold.beale())


def test_a_placeholder_in_an_unmeasured_condition(imported, decay_fit):
    def predict(**arguments):
        predictions = [
            pid.Prediction("count", 2, condition="doubled", label="asked", **arguments),
            pid.Prediction("count", 2, condition="usual", factor=2, label="twice"),
        ]
        return pid.prediction_profile(imported, decay_fit, predictions, threshold=CHI2)

    with pytest.raises(pid.InputError, match=r"observableParameter1_count has no value.*scale"):
        predict()
    found = predict(placeholders={"observableParameter1_count": "scale"})
    assert_ends(found.predictions["asked"], *found.intervals["twice"])
    found = predict(placeholders={"observableParameter1_count": 3})
    assert found.predictions["asked"].estimate == pytest.approx(
        60 * np.exp(-2 * found.fit.parameters["gamma"])
    )


def test_an_amici_objective_with_a_term_of_the_users_own(load_example):
    stock = load_example("boarding_school")
    penalty = pypesto.Objective(
        fun=lambda x: 50 * (x[0] + 0.3) ** 2, grad=lambda x: np.array([100 * (x[0] + 0.3), 0, 0])
    )
    objective = AggregatedObjective([copy.deepcopy(stock.objective), penalty])
    problem = pypesto.Problem(
        objective, stock.lb, stock.ub, x_names=stock.x_names, x_scales=stock.x_scales
    )
    fit = {"I0": 0.6, "beta": 0.0023, "gamma": 0.46}
    found = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=["I0"])
    assert rise_by_pypesto(problem, found.fit.parameters)(
        found.parameters["I0"].upper.witness
    ) == pytest.approx(T, abs=0.003)
    assert found.intervals["I0"].upper < 0.9
    assert "black box, since it is summed with a term" in " ".join(map(str, found.notes))


OPTIMIZERS = {
    "corrector": pid.CorrectorOptimizer(),
    "nelder-mead": ScipyOptimizer("Nelder-Mead"),
    "powell": ScipyOptimizer("Powell"),
    "l-bfgs-b": ScipyOptimizer(),
    "trf": ScipyOptimizer("ls_trf"),
    "fides": FidesOptimizer(verbose=logging.ERROR),
}


@pytest.mark.parametrize("step", ["auto", "raue"])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_guide_example_under_any_optimizer(shared, optimizer, step):
    guide = worked_example(shared, "guide")
    found = pid.parameter_profile(
        guide_problem(shared, 10),
        {"k1": 0.4, "k2": 0.1},
        threshold=CHI2,
        optimizer=OPTIMIZERS[optimizer],
        options=pid.TraceOptions(step=step),
    )
    assert found.fit.objective == pytest.approx(guide["objective"], abs=1e-6)
    for name in ("k1", "k2"):
        assert_ends(found.parameters[name], *guide["intervals"][name], share=3e-4)
    if step == "raue" or optimizer == "nelder-mead":
        assert np.diff(found.parameters["k1"].path.statistics).max() <= 0.2 * T * 1.3


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_ridge_under_any_optimizer(optimizer):
    problem = least_squares(
        lambda k, s: [(k * s - 0.4) / 0.003], {"k": (0.2, 0.8), "s": (0.8, 1.25)}, "gradient"
    )
    result = pid.fit(problem, 2, optimizer=OPTIMIZERS[optimizer])
    k = pid.parameter_profile(
        problem, result, threshold=CHI2, optimizer=OPTIMIZERS[optimizer]
    ).parameters["k"]
    assert (k.verdict, k.structural, k.compensated_by) == (
        "structurally_non_identifiable",
        "in_combination",
        ["s"],
    )
    assert (k.lower.status, k.upper.status) == ("box", "box")
    assert_ends(k, 0.315296, 0.507350)


@pytest.mark.parametrize("with_jacobian", [False, True])
def test_an_objective_of_residuals_only(with_jacobian):
    sres = (lambda x: np.array([[2.0, 0], [-1, 1]])) if with_jacobian else None
    objective = pypesto.Objective(res=lambda x: np.array([2 * (x[0] - 1), x[1] - x[0]]), sres=sres)
    found = pid.parameter_profile(
        pypesto.Problem(objective, [-9, -9], [9, 9]), {"x0": 0, "x1": 0}, threshold=CHI2
    )
    assert_ends(found.parameters["x1"], 1 - 2.19131, 1 + 2.19131)


def test_a_prior_on_a_plain_objective():
    likelihood = pypesto.Objective(fun=lambda x: (x[0] / 3) ** 2 / 2, grad=lambda x: x / 9)
    prior = NegLogParameterPriors([get_parameter_prior_dict(0, "normal", [0, 4], "lin")])
    problem = pypesto.Problem(AggregatedObjective([likelihood, prior]), [-20], [20])
    found = pid.parameter_profile(problem, {"x0": 1}, threshold=CHI2)
    assert_ends(found.parameters["x0"], -2.4 * Z, 2.4 * Z)
    assert "posterior" in codes(found)


@pytest.mark.parametrize("sigma", [None, 0.5, "estimate"])
def test_model_problems_and_the_corrector_serve_pypesto(sigma):
    line = Line()
    problem = line.problem(sigma)
    x = np.array([1.0, 2.0, -0.2])[: problem.dim]
    np.testing.assert_allclose(
        problem.objective.get_grad(x), optimize.approx_fprime(x, problem.objective), rtol=1e-4
    )
    for optimizer in (pid.CorrectorOptimizer(), FidesOptimizer(verbose=logging.ERROR)):
        problem.set_x_guesses([x])
        best = minimize(problem, optimizer, n_starts=1, progress_bar=False).optimize_result.list[0]
        np.testing.assert_allclose(best.x[:2], line.estimate, atol=1e-3)
        assert best.fval == pytest.approx(problem.objective(best.x))


@pytest.mark.parametrize(
    ("result", "arguments", "cause"),
    [
        ({"a": 1, "bb": 2}, {}, "Did you mean 'b'"),
        ({"p": 1}, {}, "no parameter in common"),
        ({"a": 1, "b": 99}, {}, "b = 99, outside its bounds"),
        ({"a": 1, "b": 2, "B": 2}, {}, "Did you mean 'b'"),
        ([1, 2], {}, "pypesto.Result"),
        (pypesto.Result(), {}, "no successful start"),
        ({"a": 1, "b": 2}, {"parameters": ["c"]}, "choices: a, b"),
        ({"a": 1, "b": 2}, {"threshold": 0.95}, "must be a Threshold"),
        ({"a": 1, "b": 2}, {"optimizer": "fides"}, "pyPESTO optimizer"),
        ({"a": 1, "b": 2}, {"seed": -1}, "seed"),
    ],
)
def test_bad_arguments(result, arguments, cause):
    with pytest.raises(pid.InputError, match=cause):
        pid.parameter_profile(Line().problem(0.5), result, **{"threshold": CHI2, **arguments})


def test_a_result_of_another_problem():
    other = pid.fit(least_squares(lambda p, q: [p, q], {"p": None, "q": None}, "gradient"), 1)
    with pytest.raises(pid.InputError, match="another problem"):
        pid.parameter_profile(Line().problem(0.5), other, threshold=CHI2)


def test_a_hierarchical_problem_without_tables_is_refused_with_the_way_out():
    problem = object.__new__(pypesto.problem.HierarchicalProblem)
    with pytest.raises(pid.InputError, match="plain form"):
        pid.fit(problem)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"data": [1, np.nan]}, "Datum 1"),
        ({"data": np.ma.masked_equal([1, -999], -999)}, "Datum 1 is masked"),
        ({"data": [np.ma.masked_equal([-999, 1], -999)]}, "Datum 0 is masked"),
        ({"sigma": np.ma.masked_equal([1, 999], 999)}, "above 0"),
        ({"model": lambda p: np.ma.masked_all(2)}, "not finite"),
        ({"model": lambda p: [p[0] + 1j] * 2}, "not finite"),
        ({"data": np.ones((2, 3)), "model": lambda p: np.ones((3, 2))}, r"shape \(3, 2\)"),
        ({"data": [1, 2, 3]}, "returns 2 values for 3 data"),
        ({"bounds": {"a": (1, 1)}}, "a lower and a higher"),
        ({"bounds": {}}, "nothing to estimate"),
        ({"sigma": 0}, "above 0"),
        ({"sigma": "unknown"}, "estimate"),
        ({"scales": {"a": "log10"}}, "log scale"),
        ({"jacobian": lambda p: np.ones((3, 3))}, r"\(2, 1\)"),
        ({"model": lambda p: p[5]}, "IndexError"),
    ],
)
def test_bad_model_problems(arguments, cause):
    good = {"model": lambda p: [p[0]] * 2, "data": [1, 2], "bounds": {"a": (0, 5)}, "sigma": 1}
    with pytest.raises(pid.InputError, match=cause):
        pid.fit(pid.model_problem(**good | arguments), 2)


@pytest.mark.parametrize("with_gradient", [False, True])
def test_a_plain_objective_with_kinks(with_gradient):
    rng = np.random.default_rng(1)
    design = np.vander(np.linspace(-1, 1, 15), 3)
    data = design @ [1, -1, 0.5] + rng.laplace(size=15)
    gradient = (lambda x: np.sign(design @ x - data) @ design) if with_gradient else None
    objective = pypesto.Objective(fun=lambda x: abs(design @ x - data).sum(), grad=gradient)
    problem, fit = (
        pypesto.Problem(objective, [-9] * 3, [9] * 3),
        dict.fromkeys(["x0", "x1", "x2"], 0.3),
    )
    found = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=["x0"])

    total, first = np.r_[np.zeros(3), np.ones(30)], np.eye(33)[0]
    rows = {"A_eq": np.hstack([design, np.eye(15), -np.eye(15)]), "b_eq": data}
    rows["bounds"] = [(-9, 9)] * 3 + [(0, None)] * 30
    best = optimize.linprog(total, **rows).fun
    ends = [optimize.linprog(sign * first, [total], [best + T], **rows).x[0] for sign in (1, -1)]
    assert found.fit.objective == pytest.approx(best, abs=2e-3)
    assert_ends(found.parameters["x0"], *ends, share=5e-3)


def test_a_parameter_that_is_fixed_at_zero_on_a_log_scale(tmp_path):
    bounds = {"offset": (1e-3, 1), "a": (-5, 5)}
    problem = pid.model_problem(
        lambda p: [p[0] + p[1]] * 4, [0, 1, 2, 1], bounds, 1, scales={"offset": "log10"}
    )
    problem.fix_parameters([0], [-np.inf])
    assert problem.objective.get_grad(np.array([2.0])) == pytest.approx([4])
    result = pid.fit(problem, 2)
    report = pid.analyze(problem, result, threshold=CHI2)
    assert_ends(report.profiles[0].parameters["a"], 1 - Z / 2, 1 + Z / 2)
    for name, fit in (("with", result), ("without", None)):
        report.save(tmp_path / name, fit)
        assert pid.Report.load(tmp_path / name) == report
        assert pid.Report.load(tmp_path / name / "report.h5") == report
        stored = pypesto.store.read_result(str(tmp_path / name / "report.h5"), optimize=True)
        assert stored.optimize_result.x[0] == pytest.approx([-np.inf, 1], abs=1e-4)
