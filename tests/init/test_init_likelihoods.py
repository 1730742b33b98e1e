"""The problems that `init_petab` writes, compiled, against closed forms and reference values."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_problems import CHI2

import pypesto_identifiability as pid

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


def test_boluses_infusions_and_samples_at_a_doses_time_match_the_closed_form(init):
    table = TABLE.format("a") + "|" + TABLE.format("b").partition("|")[2]
    written = init(table, BODY, observables={"DV": "drug"}, per_subject="V", noise="combined")
    assert "a concentration, divided by plasma" in written.said
    problem = pid.load_petab(written.yaml)
    point = {"CL": 3.5, "base": 0.4, "V_a": 18, "V_b": 25, "sigma_add": 0.3, "sigma_prop": 0.1}
    expected = 0.0
    for volume in (18, 25):
        mean = np.array(list(concentrations(3.5, volume, 0.4)))
        noise = stats.norm(mean, np.hypot(0.3, 0.1 * mean))
        expected -= noise.logpdf(VALUES)[:-1].sum() + noise.logcdf(VALUES)[-1]
    x = np.array([point[name] for name in problem.x_names])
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
