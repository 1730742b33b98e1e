import subprocess
import sys

# pyPESTO imports both wherever it finds them, so they are made to look absent.
SCRIPT = """
import sys
sys.modules["amici"] = sys.modules["petab"] = None

import pypesto
import pypesto_identifiability as pid

chi2, engine = pid.Threshold.chi_square(), pid.ProcessEngine(2, "fork")
bounds = {"a": (-9, 9), "b": (-9, 9)}
problem = pid.model_problem(lambda p: [p[0], p[1], p[0] + p[1]], [1.0, 2.0, 3.0], bounds, sigma=1.0)
report = pid.analyze(problem, threshold=chi2, n_starts=2, engine=engine)
report.save(sys.argv[1], formats=[])
pid.prediction_profile(problem, report, pid.Prediction(lambda p: p["a"] + p["b"]), threshold=chi2)
pid.compare({"both": report, "a": pid.analyze(pid.variant(problem, fix={"b": 2}), threshold=chi2)})

own = pypesto.Problem(pypesto.Objective(lambda x: x @ x / 2), [-9], [9], x_names=["x"])
found = pid.analyze(own, threshold=chi2, n_starts=2, engine=engine)
print(round(report.intervals["a"].upper, 2), round(found.intervals["x"].upper, 2))
"""


def test_a_plain_python_model_needs_neither_amici_nor_petab(tmp_path):
    run = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    # 1 + 1.96 · √(2/3), and 1.96.
    assert run.stdout.split() == ["2.6", "1.96"]
