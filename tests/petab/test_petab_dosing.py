"""Periods that are integrated one by one, against closed forms."""

import pickle

import dosing
import numpy as np
import pytest
from sbml_problems import sbml, write_problem
from scipy.stats import norm

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.check import read_petab
from pypesto_identifiability.adapters.petab.fingerprint import build_name
from pypesto_identifiability.adapters.petab.load import importing
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose
from pypesto_identifiability.records.identity import is_result_of

CHI2 = pid.Threshold.chi_square(0.95)


def differences(function, x):
    steps = 1e-5 * np.diag(x)
    return np.array([(function(x + h) - function(x - h)) / (2 * h.max()) for h in steps]).T


def assert_has_likelihood(problem, truth, x):
    """pyPESTO's objective, and our rows with and without their shortcuts."""
    value, gradient = truth(x), differences(truth, x)
    estimation = read_problem(problem)
    estimation.amici.choose_shortcuts()
    found = [problem.objective(x, sensi_orders=(0, 1))]
    for purpose in (Purpose.REPORT, Purpose.REFINE):
        point = estimation.likelihood.at(purpose).evaluate(x, True)
        found.append((point.value, point.gradient))
    for each in found:
        assert each[0] == pytest.approx(value, rel=1e-6)
        assert each[1] == pytest.approx(gradient, rel=1e-4, abs=1e-3)
    assert estimation.likelihood.at(Purpose.VERIFY).evaluate(x).value == pytest.approx(value)


def study_likelihood(names, doses, samples):
    def truth(x):
        p = dict(zip(names, x, strict=True))
        return -sum(
            norm.logpdf(
                own.DV, dosing.concentration_after(doses, n, p, own.TIME.values), p["s_add"]
            ).sum()
            for n, own in samples.groupby("ID")
        )

    return truth


def test_sixty_subjects_with_600_irregular_doses(tmp_path):
    doses, samples = dosing.generated_study(60, 10)
    problem = pid.load_petab(dosing.write_study(tmp_path, doses, samples))
    x = problem.x_guesses[0] * np.random.default_rng(0).uniform(0.8, 1.25, problem.dim)
    assert problem.remarks == ()
    assert_has_likelihood(problem, study_likelihood(problem.x_names, doses, samples), x)


def name_of_build(path):
    with importing():
        return build_name(read_petab(path)[0])


def test_one_build_serves_all_subjects_times_and_amounts(tmp_path):
    sizes = [(2, 2), (3, 9), (40, 4)]
    paths = [dosing.write_study(tmp_path / f"{n}", *dosing.generated_study(n, k)) for n, k in sizes]
    assert len(set(map(name_of_build, paths))) == 1


@pytest.mark.parametrize(
    ("subjects", "doses", "cause"),
    [(501, 2, "501 experiments .* limit is 500"), (1, 101, "ID_1 has 101 doses .* limit is 100")],
)
def test_a_study_that_is_too_large(tmp_path, subjects, doses, cause):
    path = dosing.write_study(tmp_path, *dosing.generated_study(subjects, doses, 1))
    with pytest.raises(pid.InputError, match=cause):
        pid.check_petab(path)


def test_two_conditions_of_one_period_may_not_set_one_target(tmp_path):
    path = dosing.write_study(tmp_path, *dosing.generated_study(2, 3))
    with (tmp_path / "experiment.tsv").open("a") as table:
        table.write("ID_2\t0\tdose_1\n")
    with pytest.raises(pid.InputError, match="ID_2 have overlapping targets"):
        pid.check_petab(path)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    tables = dosing.generated_study(3, 4)
    return pid.load_petab(dosing.write_study(tmp_path_factory.mktemp("small"), *tables)), *tables


def test_pypestos_residuals_and_fisher_matrix(small):
    problem, doses, samples = small
    problem = pickle.loads(pickle.dumps(problem))
    problem.fix_parameters([5], [0.5])

    def residuals(x):
        p = dict(zip(problem.x_names, x, strict=False))
        groups = samples.groupby("ID")
        model = [dosing.concentration_after(doses, n, p, own.TIME.values) for n, own in groups]
        return (samples.DV.values - np.concatenate(model)) / 0.5

    x = np.array([1.0, 1.5, 2.0, 3.2, 28])
    jacobian = differences(residuals, x)
    assert problem.objective.get_res(x) == pytest.approx(residuals(x), abs=1e-4)
    assert problem.objective.get_sres(x) == pytest.approx(jacobian, abs=1e-3)
    assert problem.objective.get_hess(x) == pytest.approx(jacobian.T @ jacobian, rel=1e-3, abs=1e-3)


def test_a_variant_without_a_subject(small):
    problem, doses, samples = small
    less = pid.variant(problem, drop=["ID_2"])
    truth = study_likelihood(problem.x_names, doses, samples[samples.ID != 2])
    assert less.dim == problem.dim - 1
    assert less.objective(less.x_guesses[0]) == pytest.approx(truth(problem.x_guesses[0]))


def test_a_result_is_of_its_own_doses(small, tmp_path):
    problem, doses, samples = small
    quick = pid.TraceOptions(budget=0)
    found = pid.parameter_profile(
        problem, pid.fit(problem, n_starts=0), threshold=CHI2, parameters=["CL"], options=quick
    )
    own = read_problem(problem).describe()
    other = doses.assign(TIME=doses.TIME * 1.001)
    other = read_problem(pid.load_petab(dosing.write_study(tmp_path, other, samples))).describe()
    assert own.hash == found.problem.hash != other.hash
    # Where the periods were compiled in, the hash was another.
    compiled = found.problem.model_copy(update={"hash": "0", "has_schedules": False})
    stored = found.model_copy(update={"problem": compiled})
    assert is_result_of(stored, own)
    assert not is_result_of(stored, other)


# Experiment, time and observable.
ROWS = [
    *(("bolus", time, "level") for time in (1, 2, 2, 5, 5.5, 9, np.inf)),
    *(("infused", time, "level") for time in (3, 4, 5, 6, 8)),
    *(("swapped", time, name) for time in (2, 3, 7) for name in ("level", "other")),
    ("", 6, "level"),
    ("", 6, "other"),
]


def mixed_problem(folder, events=()):
    """A is a concentration in a volume that follows the weight. B is made until the time 5."""
    model = sbml(
        compartments={"body": 1},
        species={"A": ("body", "concentration", 0, False), "B": ("body", "amount", 1, True)},
        parameters={"k": 0.3, "V": 2, "WT": 70, "rate": 0, "dilution": 1, "made": 0.5, "clock": 0},
        initial={"body": "V * WT / 70"},
        rules={"dilution": "1 / body", "clock": "time"},
        reactions=[
            ("", "A", "rate"),
            ("A", "", "k * A * body"),
            ("", "B", "piecewise(made, time <= 5, 0)"),
        ],
        events=events,
    )
    return write_problem(
        folder,
        model,
        parameter=[
            "parameterId|lowerBound|upperBound|nominalValue|estimate",
            *(f"{name}|0.01|10|{value}|true" for name, value in MIXED.items()),
            "given|||4|false",
        ],
        condition=[
            "conditionId|targetId|targetValue",
            *("heavy|WT|105", "heavy|A|3 * F", "dose|A|A + 10 * F * dilution"),
            *("fixed|A|A + given / body", "on|rate|6 * F_infused", "off|rate|0"),
            *("full|A|2", "swap|A|B", "swap|B|A * clock"),
        ],
        experiment=[
            "experimentId|time|conditionId",
            *("bolus|0|heavy", "bolus|2|dose", "bolus|5|fixed"),
            *("infused|1|", "infused|3|on", "infused|5|off", "infused|5|dose"),
            *("swapped|0|full", "swapped|3|swap", "swapped|5|dose", "swapped|99|dose"),
        ],
        observable=[
            "observableId|observableFormula|noiseFormula|observablePlaceholders|noisePlaceholders",
            "level|A + offset|width|offset|width",
            "other|B|0.7||",
        ],
        measurement=[
            "observableId|experimentId|time|measurement|observableParameters|noiseParameters",
            *(
                f"{name}|{where}|{time}|{row % 5}|"
                + (
                    f"{'shift' if where == 'bolus' else 1}|{1 + row / 10}"
                    if name == "level"
                    else "|"
                )
                for row, (where, time, name) in enumerate(ROWS)
            ),
        ],
    )


MIXED = {"k": 0.3, "V": 2, "made": 0.5, "F": 0.8, "F_infused": 0.6, "shift": 0.4}


def mixed_value(where, time, name, k, volume, made, share, share_infused, shift):
    def left(amount, start):
        return amount * np.exp(-k * (time - start)) if time >= start else 0.0

    if name == "other":
        is_swapped = where == "swapped" and time >= 3
        first, since = (2 * np.exp(-3 * k) * 3, 3) if is_swapped else (1, 0)
        return first + made * (min(time, 5) - since)
    if where == "bolus":
        size = 1.5 * volume
        return shift + left(3 * share, 0) + left(10 * share / size, 2) + left(4 / size, 5)
    if where == "infused":
        plateau = 6 * share_infused / volume / k
        reached = plateau * (1 - np.exp(-k * (min(time, 5) - 3)))
        return 1 + left(reached, min(time, 5)) + left(10 * share / volume, 5)
    if where == "swapped":
        return (
            1 + (left(1 + 3 * made, 3) if time >= 3 else left(2, 0)) + left(10 * share / volume, 5)
        )
    return 1.0


def test_every_kind_of_period(tmp_path):
    problem = pid.load_petab(mixed_problem(tmp_path))
    assert read_problem(problem).amici.has_schedules

    def truth(x):
        return -sum(
            norm.logpdf(row % 5, mixed_value(*place, *x), 1 + row / 10 if "level" in place else 0.7)
            for row, place in enumerate(ROWS)
        )

    assert_has_likelihood(problem, truth, problem.x_guesses[0] * 1.1)


def test_many_periods_in_a_model_with_events(tmp_path):
    path = mixed_problem(tmp_path, events=[("B > 100", {"B": "0"})])

    def add_doses(times):
        with (tmp_path / "experiment.tsv").open("a") as table:
            table.writelines(f"{name}\t{time}\tdose\n" for name, time in times)

    add_doses(("bolus", time) for time in range(10, 40))
    assert any("has events, so each of 37 periods" in r for r in pid.check_petab(path).remarks)
    add_doses((f"more_{number}", time) for number in range(6) for time in range(-1, 50))
    table = (tmp_path / "experiment.tsv").read_text().replace("-1\tdose", "-1\t")
    (tmp_path / "experiment.tsv").write_text(table)
    with pytest.raises(pid.InputError, match=r"has events, .* The limit is 300"):
        pid.check_petab(path)
