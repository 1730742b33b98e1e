"""How closely Boehm's drawn profiles follow dense ones, and what a report's figures cost.

python benchmarks/figures.py SHARED [REPORT_FOLDER ...]
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from matplotlib.figure import Figure
from page import publish

import pypesto_identifiability as pid
from pypesto_identifiability.export import gallery
from pypesto_identifiability.export.html import report_html
from pypesto_identifiability.export.plots.curve import smooth


def curves(shared):
    problem = pid.load_petab(next(Path(shared, "petab-benchmarks").glob("Boehm_*/*.yaml")))
    chi2 = pid.Threshold.chi_square()
    usual = pid.analyze(problem, threshold=chi2, rank=False)
    options = pid.TraceOptions(points=50, budget=0.1)
    dense = pid.parameter_profile(problem, usual.fit.parameters, threshold=chi2, options=options)
    worst = {"our curve": 0.0, "straight lines": 0.0}
    for name, profile in usual.profiles[0].parameters.items():
        truth, curve = dense.parameters[name].path, smooth(profile)
        lines = {"our curve": (curve.values[:-1], curve.statistics[:-1])}
        lines["straight lines"] = profile.path.values, profile.path.statistics
        for kind, (x, y) in lines.items():
            errors = np.interp(np.log(truth.values), np.log(x), y) - truth.statistics
            worst[kind] = max(worst[kind], abs(errors).max() / profile.threshold)
    rows = [[kind, f"{100 * error:.2g}"] for kind, error in worst.items()]
    publish("curves", "Drawn with|Largest error, % of the threshold", rows)


def cost(folder):
    report, started = pid.Report.load(folder), time.process_time()
    report_html(report, gallery.draw_gallery(report, ["png"]), Path(folder))
    seconds, analysis = time.process_time() - started, report.cost.cpu_seconds
    print(
        f"{report.problem.name}: the figures and the page take {seconds:.1f} s of CPU time, "
        f"{seconds / analysis:.1%} of the analysis's {analysis:.0f} s"
    )


def against_axes(folder):
    """What `save` would cost if every panel were drawn on matplotlib's own Axes."""
    for label, figure in (("our panels", gallery.Sketch), ("Axes", Figure)):
        with patch.object(gallery, "Sketch", figure), tempfile.TemporaryDirectory() as out:
            report, started = pid.Report.load(folder), time.process_time()
            report.save(out)
            print(f"  save with {label}: {time.process_time() - started:.1f} s")


if __name__ == "__main__":
    curves(sys.argv[1])
    for each in sys.argv[2:]:
        cost(each)
        against_axes(each)
