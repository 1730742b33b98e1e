"""What a solver can step over, or get wrong beside a dose, a switch or a state that is 0."""

import numpy as np
import pypesto.optimize
import pytest
from dosing import theophylline
from pypesto.petab import PetabImporter
from sbml_problems import sbml, write_problem
from scipy import optimize, special
from scipy.stats import norm
from small_problems import CHI2, codes

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.amici.solves import Shortcut
from pypesto_identifiability.adapters.internals.versions import misreads_timed_switches
from pypesto_identifiability.adapters.petab.build import _environment
from pypesto_identifiability.adapters.petab.hidden_features import HiddenFeatures
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

SIGMA = 0.1
PARAMETERS = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate"


def model(rates, parameters, events=(), initial=None):
    states = dict.fromkeys(rates, 0)
    return sbml(
        compartments={"cell": 1},
        species={},
        parameters=states | parameters,
        initial=initial or {},
        rates=rates,
        events=events,
    )


def parameter_rows(**nominal):
    return [PARAMETERS, *(f"{n}|log10|{v / 10}|{v * 10}|{v}|1" for n, v in nominal.items())]


def assert_intervals_of(closed_form, data, report, sigma=SIGMA):
    """The same intervals as those of the closed form, which needs no solver."""
    info = report.problem.parameters
    bounds = {name: (each.lower_bound, each.upper_bound) for name, each in info.items()}
    exact = pid.model_problem(
        lambda p: closed_form(**dict(zip(bounds, p, strict=True))), data, bounds, sigma
    )
    expected = pid.parameter_profile(exact, report.fit.parameters, threshold=CHI2)
    assert report.fit.objective == pytest.approx(expected.fit.objective, abs=2e-3)
    for name, interval in expected.intervals.items():
        ours, width = report.intervals[name], interval.upper - interval.lower
        assert [ours.lower, ours.upper] == pytest.approx(
            [interval.lower, interval.upper], abs=0.005 * width
        )


def assert_every_way_gives(problem, closed_form, data, sigma=SIGMA):
    """pyPESTO's objective and each of our purposes, in values and derivatives, at the guess."""
    estimation, x = read_problem(problem), problem.x_guesses[0]
    estimation.amici.choose_shortcuts()

    def exact(x):
        return -norm.logpdf(data, closed_form(**estimation.by_id(x)), sigma).sum()

    jacobian = optimize.approx_fprime(x, lambda x: closed_form(**estimation.by_id(x)), 1e-7)
    assert problem.objective(x) == pytest.approx(exact(x), abs=5e-3)
    for purpose in Purpose:
        # Before a fit, the loose purposes have their usual slack. A missed dose costs thousands.
        error, share = {Purpose.EXPLORE: (2, 0.2), Purpose.TRACE: (0.2, 0.02)}.get(
            purpose, (0.01, 0.01)
        )
        likelihood = estimation.likelihood.at(purpose)
        assert likelihood.evaluate(x).value == pytest.approx(exact(x), abs=error)
        slopes = likelihood.evaluate(x, True).source.simulation.d_mean
        # The rows come by condition, so only each parameter's set of values is compared.
        assert (
            abs(np.sort(slopes, 0) - np.sort(jacobian, 0)) <= share * abs(jacobian).max(0)
        ).all()


# One build serves each kind of hidden feature: a condition chooses it by a factor of 0 or 1.
HIDING = model(
    {"v": "0.5", "x": "pulsed * dose * exp(-((time - at) / width)^2) / width - k * x"},
    {"dose": 5, "k": 0.2, "window": 0, "periodic": 0, "timed": 0, "pulsed": 0, "at": 3, "width": 1},
    events=[
        ("v > at && v < at + width && window > 0.5", {"x": "x + dose"}),
        ("sin(2 * pi * (time - 1) / 24) > 0 && periodic > 0.5", {"x": "x + dose"}),
        ("time > at && time < at + width && timed > 0.5", {"x": "x + dose"}),
    ],
)
KINDS = ("window", "periodic", "timed", "pulsed")


def doses_at(moments, times):
    since = np.subtract.outer(times, moments)
    return lambda dose, k: times / 2 + dose * np.where(since > 0, np.exp(-k * abs(since)), 0).sum(1)


def pulse_at(at, width, times):
    def closed_form(dose, k):
        area = np.sqrt(np.pi) / 2 * special.erfc(k * width / 2 - (times - at) / width)
        return times / 2 + dose * area * np.exp((k * width / 2) ** 2 - k * (times - at))

    return closed_form


EARLY, WEEKLY = np.array([1.0, 2, 8, 10, 12, 16]), 168.0 * np.arange(1, 9)
LATE = np.array([100.0, 200, 340, 400, 600, 1000])
HIDDEN = {
    "a window of a state": ("window", 3, 0.5, EARLY, 0.2, doses_at([6], EARLY)),
    "a narrow window of a state": ("window", 3, 0.002, EARLY, 0.2, doses_at([6], EARLY)),
    "a periodic trigger": ("periodic", 3, 1, WEEKLY, 0.002, doses_at(range(1, 1344, 24), WEEKLY)),
    "an instant of time": ("timed", 6, 1e-6, EARLY, 0.2, doses_at([6], EARLY)),
    "a smooth pulse": ("pulsed", 333, 0.3, LATE, 0.004, pulse_at(333, 0.3, LATE)),
}


def hiding(folder, kind, at, width, times, k, closed_form, **settings):
    data = closed_form(5, k) + np.random.default_rng(0).normal(0, SIGMA, len(times))
    switches = "|".join(str(int(each == kind)) for each in KINDS)
    path = write_problem(
        folder,
        HIDING,
        condition=[
            f"conditionId|{'|'.join(KINDS)}|at|width",
            f"only|{switches}|{float(at)}|{float(width)}",
            "later|1|0|0|0|300.0|0.5",
        ],
        observable=["observableId|observableFormula|noiseFormula", f"seen|v + x|{SIGMA}"],
        measurement=[
            "observableId|simulationConditionId|time|measurement",
            *(f"seen|only|{time}|{value}" for time, value in zip(times, data, strict=True)),
        ],
        parameter=parameter_rows(dose=5, k=k),
    )
    return pid.load_petab(path, **settings), data


@pytest.mark.parametrize("name", HIDDEN)
def test_nothing_is_stepped_over(tmp_path, name):
    problem, data = hiding(tmp_path, *HIDDEN[name])
    assert_every_way_gives(problem, HIDDEN[name][-1], data)
    report = pid.analyze(problem, threshold=CHI2, n_starts=4)
    assert_intervals_of(HIDDEN[name][-1], data, report)
    assert report.ranks[0].rank == 2


def test_a_limit_on_the_step_that_is_given_holds_unless_it_is_too_long(tmp_path):
    case = HIDDEN["a window of a state"]
    problem, data = hiding(tmp_path, *case, max_step=0.25)
    assert problem.objective.amici_solver.get_max_step_size() == 0.25
    report = pid.analyze(problem, threshold=CHI2, n_starts=2)
    assert report.profiles[0].provenance.settings["max_step"] == 0.25

    problem, data = hiding(tmp_path, *case, max_step=100)
    report = pid.analyze(problem, threshold=CHI2, n_starts=2)
    assert report.profiles[0].provenance.settings["max_step"] < 1
    assert "steps_shortened" in codes(report.profiles[0])
    assert_intervals_of(case[-1], data, report)
    with pytest.raises(pid.InputError, match="longest step must be a time above 0"):
        hiding(tmp_path, *case, max_step=0)


def test_a_prediction_sees_a_window_that_no_measurement_has_met(tmp_path):
    problem, _ = hiding(tmp_path, "pulsed", 5, 2, EARLY, 0.2, pulse_at(5, 2, EARLY))
    wanted = pid.Prediction("x", 603, condition="later", label="x")
    found = pid.prediction_profile(problem, {"dose": 5, "k": 0.2}, [wanted], threshold=CHI2)
    dose, k = found.fit.parameters.values()
    assert found.predictions["x"].estimate == pytest.approx(dose * np.exp(-3 * k), rel=1e-4)
    assert "steps_shortened" in codes(found)


@pytest.mark.parametrize(
    ("rate", "trigger", "expected"),
    [
        ("k * x^2 / (1 + x)", None, (False, False)),
        ("piecewise(k, 2 * time - 1 < k && time > 0.1, 0)", "time >= k", (False, False)),
        ("k * exp(-time)", None, (True, False)),
        ("k * sin(x)", None, (True, False)),
        ("k^x", None, (True, False)),
        ("piecewise(k, time^2 < 4, 0)", None, (True, False)),
        ("k", "x > 3", (True, False)),
        ("k", "time > 3 && time < 4", (True, True)),
    ],
)
def test_what_could_hide(rate, trigger, expected):
    events = [(trigger, {"x": "0"})] if trigger else []
    assert HiddenFeatures.of(model({"x": rate}, {"k": 1}, events)) == expected


AFTER = np.array([0.0, 0.5, 1, 2, 3, 5])


def pre_equilibrated(folder, text, closed_form, columns, conditions, **nominal):
    """Two conditions that share the pre-equilibration `before`."""
    data = closed_form(**nominal) + np.random.default_rng(1).normal(0, SIGMA, 2 * len(AFTER))
    cells = [(name, time) for name in ("one", "two") for time in AFTER]
    path = write_problem(
        folder,
        text,
        condition=[f"conditionId|{columns}", *conditions],
        observable=["observableId|observableFormula|noiseFormula", f"seen|X|{SIGMA}"],
        measurement=[
            "observableId|preequilibrationConditionId|simulationConditionId|time|measurement",
            *(f"seen|before|{c}|{t}|{y}" for (c, t), y in zip(cells, data, strict=True)),
        ],
        parameter=parameter_rows(**nominal),
    )
    return path, data


def test_a_timed_switch_in_a_pre_equilibration(tmp_path):
    def closed_form(load, off):
        course = (1 - np.exp(-off * np.minimum(AFTER, 2))) * np.exp(-off * (AFTER - 2).clip(0))
        return np.concatenate([(load + pulse * course) / off for pulse in (3, 0)])

    text = model(
        {"X": "load + piecewise(pulse, time < 2, 0) - off * X"}, {"load": 2, "off": 1, "pulse": 0}
    )
    conditions = ["before|1", "one|3", "two|0"]
    path, data = pre_equilibrated(tmp_path, text, closed_form, "pulse", conditions, load=2, off=1)
    problem = pid.load_petab(path)
    assert_every_way_gives(problem, closed_form, data)
    assert_intervals_of(closed_form, data, pid.analyze(problem, threshold=CHI2, n_starts=4))


@pytest.mark.skipif(not misreads_timed_switches(), reason="this AMICI reads them rightly")
def test_the_stock_importers_timed_switch_is_refused(tmp_path, monkeypatch):
    text = model({"X": "load + piecewise(pulse, time < 2, 0) - X"}, {"load": 2, "pulse": 0})
    conditions = ["before|1", "one|3", "two|0"]
    path, _ = pre_equilibrated(tmp_path, text, lambda load: load, "pulse", conditions, load=2)
    monkeypatch.setenv("PATH", _environment()["PATH"])
    problem = PetabImporter.from_yaml(path, output_folder=str(tmp_path / "build")).create_problem()
    with pytest.raises(pid.InputError, match="a timed switch acts in the pre-equilibration"):
        pid.fit(problem, 1)


def test_an_input_acts_once_in_a_shared_pre_equilibration(tmp_path):
    def closed_form(load, off):
        # X′ = u · load · e^(−t) − drain · off · X, with u = 1 and no drain before.
        return np.concatenate([load * np.exp(-drain * off * AFTER) for drain in (1, 3)])

    text = model(
        {"X": "u * load * exp(-time) - drain * off * X"}, {"load": 2, "off": 1, "u": 1, "drain": 1}
    )
    conditions = ["before|1|0", "one|0|1", "two|0|3"]
    path, data = pre_equilibrated(
        tmp_path, text, closed_form, "u|drain", conditions, load=4, off=0.3
    )
    problem = pid.load_petab(path)
    assert_every_way_gives(problem, closed_form, data)
    simulator = read_problem(problem).amici
    simulator.choose_shortcuts()
    assert simulator.shortcuts == ~Shortcut.SHARED_PRE_EQUILIBRATIONS
    report = pid.analyze(problem, threshold=CHI2, n_starts=4)
    assert_intervals_of(closed_form, data, report)
    assert report.ranks[0].rank == 2


@pytest.fixture(scope="module")
def from_zero(tmp_path_factory):
    """A = 1 − e^(−kt) is 0 in the first row, where the plain power rule gives NaN."""

    def closed_form(k, half, n, scale):
        amount = 1 - np.exp(-k * AFTER)
        return np.concatenate([amount**n / (half**n + amount**n), scale * amount, 2 * amount])

    def load(n):
        nominal = {"k": 0.6, "half": 0.5, "n": n, "scale": 3}
        rows = [("hill", "one", ""), ("plain", "one", "scale"), ("plain", "two", "2")]
        cells = [f"{o}|{c}|{time}|{given}" for o, c, given in rows for time in AFTER]
        data = closed_form(**nominal) + np.random.default_rng(2).normal(0, 0.02, len(cells))
        path = write_problem(
            tmp_path_factory.mktemp("zero"),
            model({"A": "k * (1 - A)"}, {"k": 1}),
            condition=["conditionId", "one", "two"],
            observable=[
                "observableId|observableFormula|noiseFormula",
                "hill|A^n / (half^n + A^n)|0.02",
                "plain|observableParameter1_plain * A|sqrt(0.02^2 + (1e-9 * scale * A)^2)",
            ],
            measurement=[
                "observableId|simulationConditionId|time|observableParameters|measurement",
                *(f"{row}|{value}" for row, value in zip(cells, data, strict=True)),
            ],
            parameter=parameter_rows(**nominal),
        )
        return pid.load_petab(path), closed_form, data

    return load


@pytest.mark.parametrize("n", [2, 0.7])
def test_a_power_of_a_state_that_starts_at_zero(from_zero, n):
    problem, closed_form, data = from_zero(n)
    assert_every_way_gives(problem, closed_form, data, 0.02)
    result = pid.fit(problem, 4)
    assert all((run.x != run.x0).any() for run in result.optimize_result.list)
    assert_intervals_of(closed_form, data, pid.analyze(problem, result, threshold=CHI2), 0.02)


def test_a_start_that_could_not_be_optimised_is_not_finished():
    def jacobian(p):
        return np.full((2, 1), np.nan if p[0] < 0 else 1.0)

    problem = pid.model_problem(lambda p: [p[0], p[0]], [1, 2], {"a": (-3, 3)}, 1.0, jacobian)
    runs = pid.fit(problem, 8).optimize_result.list
    assert {run.message == "Finished." for run in runs} == {True, False}
    for run in runs:
        assert (run.message == "Finished.") == (run.x0[0] >= 0) == np.isfinite(run.fval)


@pytest.fixture(scope="module")
def dosed(shared, tmp_path_factory):
    return pid.load_petab(theophylline(shared, tmp_path_factory.mktemp("theophylline")))


def test_repeated_doses(dosed):
    report = pid.analyze(dosed, threshold=CHI2, n_starts=0, parameters=["CL", "s_add"])
    assert report.fit.objective == pytest.approx(125.929, abs=1e-3)
    for name, ends in {"CL": (2.7578, 3.2261), "s_add": (0.9352, 1.2705)}.items():
        interval = report.intervals[name]
        assert (interval.lower, interval.upper) == pytest.approx(ends, abs=5e-4)
        assert report.verdicts[name] == "identifiable"
    assert report.ranks[0].rank == 8


def test_pypesto_fits_repeated_doses(dosed):
    result = pypesto.optimize.minimize(
        dosed, pypesto.optimize.ScipyOptimizer(), n_starts=1, progress_bar=False
    )
    best = result.optimize_result.list[0]
    assert best.fval == pytest.approx(125.929, abs=0.01)
    near = best.x * np.random.default_rng(0).uniform(0.8, 1.25, (20, len(best.x)))
    assert np.isfinite([dosed.objective.get_grad(x) for x in near]).all()


def test_the_tolerances_that_are_given_hold(shared, tmp_path):
    solver = pid.load_petab(theophylline(shared, tmp_path), rtol=1e-7, atol=1e-9)
    solver = solver.objective.amici_solver
    assert (solver.get_relative_tolerance(), solver.get_absolute_tolerance()) == (1e-7, 1e-9)
