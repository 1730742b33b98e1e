"""The bootstrap of the command `compare`."""

import json
from pathlib import Path

import numpy as np
import pytest

import pypesto_identifiability as pid

ANALYZE = (
    "analyze petab_examples/product_ridge/problem.yaml --threshold chi2 --starts 2 --n-procs 1"
)


def small(folder):
    return json.loads(Path(folder, "comparison.json").read_text())["models"]["small"]


def test_it_loads_the_first_reports_variant_and_tests_as_python_does(run):
    assert run(f"{ANALYZE} --fix s=1 --bounds k1=0.1:2 -o full")[0] == 0
    value = np.dot([0.25, 0.75], pid.Report.load("full").intervals["k2"])
    assert run(f"{ANALYZE} --fix s=1 --bounds k1=0.1:2 --fix k2={value} -o small")[0] == 0
    status, text = run("compare full small --bootstrap parametric --replicates 19 --seed 3 -o out")
    assert (status, "The bootstrap test of small" in text) == (0, True)

    problem = pid.load_petab("petab_examples/product_ridge/problem.yaml")
    comparison = pid.compare(
        {name: pid.Report.load(name) for name in ("full", "small")},
        problem=pid.variant(problem, fix={"s": 1}, bounds={"k1": (0.1, 2)}),
        bootstrap=pid.ParametricBootstrap(19),
        seed=3,
    )
    assert small("out")["p_value"] == pytest.approx(comparison.models["small"].p_value)
    assert small("out")["p_value"] < 1

    Path("petab_examples").rename("moved")
    line = "compare full small --replicates 9 --n-procs 1 -o again"
    for flags, expected in {
        "": (2, "Give it with --problem"),
        "--problem moved/product_ridge/problem.yaml --block-length 2": (2, "--bootstrap residual"),
        "--problem moved/product_ridge/problem.yaml": (0, "The bootstrap test"),
    }.items():
        status, text = run(f"{line} {flags}")
        assert (status, expected[1] in " ".join(text.split())) == (expected[0], True)


def test_a_rate_of_0_leaves_its_scale_undefined(run):
    assert run(f"{ANALYZE} --no-rank -o full")[0] == 0
    assert run(f"{ANALYZE} --no-rank --fix k1=0 --fix s=1 -o small")[0] == 0
    assert run("compare full small -o out")[0] == 0
    assert (small("out")["undefined"], small("out")["p_value"]) == (["s"], None)
    assert run("compare full small --replicates 9 --n-procs 1 -o out")[0] == 0
    assert small("out")["p_value"] == 0.1
