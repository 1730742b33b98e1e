"""The problems that `init_petab` writes, compiled, against closed forms and reference values."""

import dosing
import numpy as np
import pandas as pd
import pytest
from pypesto.petab import PetabImporter
from scipy import stats
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.amici import superposition
from pypesto_identifiability.adapters.amici.solves import Shortcut
from pypesto_identifiability.adapters.petab.build import _environment
from pypesto_identifiability.adapters.petab.linearity import linear_rates
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.likelihood import Purpose

PK = {"observables": {"DV": "Cp"}, "dose_into": "gut"}
# A concentration in a compartment, with a baseline, and a rate that is computed at the start.
BODY = """
compartment plasma = V; species drug in plasma = base
drug -> ; ke * (drug - base) * plasma
ke = CL / V; CL = 4; V = 20; base = 0.5
"""
# The time, amount and rate of each dose; then each sample's time and the boluses before it.
DOSES = [(0, 100, 0), (2, 60, 20), (3, 40, 40), (6, 30, 0), (6, 20, 0), (10, 30, 0)]
SAMPLES = [(0, 0), (0, 1), (2.5, 1), (3.5, 1), (6, 1), (6, 3), (10, 3), (12, 4)]
TABLE = (
    "ID,TIME,AMT,RATE,II,ADDL,DV,CENS|{0},0,.,.,.,.,0.6,0|{0},0,100,.,.,.,.,0|{0},0,.,.,.,.,5,0|"
    "{0},2,60,20,.,.,.,0|{0},2.5,.,.,.,.,4,0|{0},3,40,40,.,.,.,0|{0},3.5,.,.,.,.,6,0|"
    "{0},6,.,.,.,.,5,0|{0},6,30,.,4,1,.,0|{0},6,20,.,.,.,.,0|{0},6,.,.,.,.,7,0|"
    "{0},10,.,.,.,.,3,0|{0},12,.,.,.,.,4,1"
)
VALUES = np.array([0.6, 5, 4, 6, 5, 7, 3, 4])


def concentrations(clearance, volume, base):
    ke, boluses = clearance / volume, [dose for dose in DOSES if not dose[2]]
    for time, given in SAMPLES:
        amount = sum(size * np.exp(-ke * (time - start)) for start, size, _ in boluses[:given])
        for start, size, rate in (dose for dose in DOSES if dose[2]):
            since = np.maximum(time - np.array([start + size / rate, start]), 0)
            amount -= rate / ke * np.diff(np.exp(-ke * since))[0]
        yield base + amount / volume


@pytest.fixture
def infused(init):
    table = TABLE.format("a") + "|" + TABLE.format("b").partition("|")[2]
    written = init(table, BODY, observables={"DV": "drug"}, per_subject="V", noise="combined")
    assert "a concentration, divided by plasma" in written.said
    return pid.load_petab(written.yaml)


def infused_likelihood(p):
    expected = 0.0
    for volume in (p["V_a"], p["V_b"]):
        mean = np.array(list(concentrations(p["CL"], volume, p["base"])))
        noise = stats.norm(mean, np.hypot(p["sigma_add"], p["sigma_prop"] * mean))
        expected -= noise.logpdf(VALUES)[:-1].sum() + noise.logcdf(VALUES)[-1]
    return expected


def checked_solves(problem, truth, point, solves):
    """When the solves of a gradient with shortcuts start. It and pyPESTO's value must be true."""
    x = np.array([point[name] for name in problem.x_names])
    steps = 1e-5 * np.diag(x)
    up, down = (
        [truth(dict(zip(problem.x_names, each, strict=True))) for each in xs]
        for xs in (x + steps, x - steps)
    )
    estimation = read_problem(problem)
    estimation.amici.choose_shortcuts()
    solves.clear()
    short = estimation.likelihood.at(Purpose.REFINE).evaluate(x, True)
    starts = solves.copy()
    assert [problem.objective(x), short.value] == pytest.approx([truth(point)] * 2, rel=1e-6)
    assert short.gradient == pytest.approx(np.subtract(up, down) / (2e-5 * x), rel=1e-4)
    return starts


POINT = {"CL": 3.5, "base": 0.4, "V_a": 18, "V_b": 25, "sigma_add": 0.3, "sigma_prop": 0.1}


def test_boluses_infusions_and_samples_at_a_doses_time_match_the_closed_form(infused, solves):
    # For each subject the initial values, the baseline, and the response to each of two inputs.
    assert checked_solves(infused, infused_likelihood, POINT, solves) == [0] * 8


def test_a_superposition_that_is_wrong_is_not_taken(infused, solves, monkeypatch):
    def without_baseline(*arguments):
        return linear_rates(*arguments)._replace(has_sources=False)

    monkeypatch.setattr(superposition, "linear_rates", without_baseline)
    assert any(checked_solves(infused, infused_likelihood, POINT, solves))
    simulator = read_problem(infused).amici
    simulator.choose_shortcuts()
    assert simulator.shortcuts == ~Shortcut.SUPERPOSITION


# Two subjects take 100 and 150 at the times 0, 8 and 16.
TIMES, LEVELS = np.array([1, 7.5, 17, 40]), np.array([1.1, 1.3, 2.2, 0.4])
ORAL_TABLE = "ID,TIME,AMT,II,ADDL,DV,WT" + "".join(
    f"|{subject},0,{amount},8,2,.,{weight}"
    + "".join(f"|{subject},{t},.,.,.,{y},{weight}" for t, y in zip(TIMES, LEVELS, strict=True))
    for subject, amount, weight in [(1, 100, 60), (2, 150, 80)]
)
ORAL_POINT = {"ka_1": 0.8, "ka_2": 1.4, "CL": 4, "V": 45, "sigma": 0.3, "sigma_prop": 0.2}


def oral_levels(p):
    """A row for each subject."""
    central = [
        dosing.bateman(p[k], p["CL"] / p["V"], TIMES, [0, 8, 16], [1] * 3) for k in ("ka_1", "ka_2")
    ]
    return np.array([[100 / 60], [150 / 80]]) * central * 70 / p["V"]


@pytest.mark.parametrize(
    ("noise", "formula", "law"),
    [
        ("log", "Cp", lambda p, f: stats.lognorm(p["sigma"], scale=f)),
        ("proportional", "Cp", lambda p, f: stats.norm(f, p["sigma_prop"] * f)),
        ("additive", "4 * Cp / (2 + Cp)", lambda p, f: stats.norm(4 * f / (2 + f), p["sigma"])),
    ],
)
def test_noise_and_a_saturating_observable(init, solves, noise, formula, law):
    def truth(p):
        return -law(p, oral_levels(p)).logpdf(LEVELS).sum()

    options = PK | {"observables": {"DV": formula}}
    problem = pid.load_petab(init(ORAL_TABLE, per_subject="ka", noise=noise, **options).yaml)
    # A superposition restarts at no dose.
    assert checked_solves(problem, truth, ORAL_POINT, solves) == [0] * 6


def test_a_combined_noise_is_superposed_where_the_level_is_0(init, solves):
    def truth(p):
        levels, at_start = oral_levels(p), stats.norm(0, p["sigma_add"]).logpdf(0.1)
        law = stats.norm(levels, np.hypot(p["sigma_add"], p["sigma_prop"] * levels))
        return -law.logpdf(LEVELS).sum() - at_start

    table = ORAL_TABLE.replace("|1,0,", "|1,0,.,.,.,0.1,60|1,0,")
    problem = pid.load_petab(init(table, per_subject="ka", noise="combined", **PK).yaml)
    assert checked_solves(problem, truth, ORAL_POINT | {"sigma_add": 0.3}, solves) == [0] * 6


def test_a_state_that_would_grow_without_limit_but_is_never_dosed(init):
    """The solve from that state alone fails, and the doses are then solved one by one."""
    model = "B = 0; A = 0; B' = g * B; A' = -k * A; g = 0.01; k = 0.2"
    table = "ID,TIME,AMT,II,ADDL,DV|1,0,100,12,6,." + "".join(f"|1,{t},.,.,.,50" for t in (1, 80))
    written = init(table, model, observables={"DV": "A + B"}, dose_into="A", bounds={"g": (0, 200)})
    estimation = read_problem(pid.load_petab(written.yaml))
    estimation.amici.choose_shortcuts()
    x = np.where(np.array(estimation.ids) == "g", 100, estimation.amici.centre)
    found = estimation.amici.simulate(x, False, Purpose.REFINE).mean
    expected = [100 * np.exp(-0.2 * (t - np.arange(0, t, 12))).sum() for t in (1, 80)]
    assert found == pytest.approx(expected, rel=1e-5)


def test_pypesto_alone_reads_the_written_problem_alike(init, tmp_path, monkeypatch):
    written = init(ORAL_TABLE, per_subject="ka", **PK)
    monkeypatch.setenv("PATH", _environment()["PATH"])
    importer = PetabImporter.from_yaml(written.yaml, output_folder=str(tmp_path / "build"))
    problem = importer.create_problem()
    x = np.array([ORAL_POINT[name] for name in problem.x_names])
    expected = -stats.norm(oral_levels(ORAL_POINT), 0.3).logpdf(LEVELS).sum()
    assert problem.objective(x) == pytest.approx(expected, rel=1e-6)


def test_the_example_is_what_init_writes_and_its_intervals_hold_the_truth(
    init, examples, load_example
):
    folder = examples / "repeated_doses"
    options = {"observables": {"DV": "Cp"}, "dose_into": "gut", "noise": "combined"}
    written = init(
        folder / "data.csv", (folder / "model.ant").read_text(), per_subject="ka", **options
    )
    assert written.tables == {path.name: path.read_text() for path in folder.glob("*.tsv")}
    truth = {"CL": 4, "V": 40, "ka_4": 2.2}
    problem = load_example("repeated_doses")
    report = pid.analyze(problem, threshold=CHI2, n_starts=0, parameters=list(truth), rank=False)
    assert report.check.adequate
    for name, value in truth.items():
        assert report.intervals[name].lower < value < report.intervals[name].upper


def test_theophylline_has_the_reference_intervals(init, shared):
    data = shared / "data" / "theo_md.csv"
    # The reference has fast absorption. These bounds leave out its flip-flop, which fits better.
    written = init(data, per_subject="ka", bounds={"V": (10, 1000)}, **PK)
    assert len(written["measurement"]) == (pd.read_csv(data).EVID == 0).sum() == 264
    expected = {"CL": (2.7164, 3.0165), "V": (29.4035, 33.4797), "ka_1": (1.7901, 3.5283)}
    problem = pid.load_petab(written.yaml)
    options = pid.TraceOptions(budget=0)
    report = pid.analyze(
        problem, threshold=CHI2, n_starts=0, parameters=list(expected), rank=False, options=options
    )
    assert report.fit.objective == pytest.approx(455.372, abs=1e-3)
    for name, ends in expected.items():
        assert tuple(report.intervals[name]) == pytest.approx(ends, abs=0.005 * np.ptp(ends))
    # Their clearances and volumes differ too.
    assert "subjects differ" in " ".join(str(report.check).split())
