"""Input past a limit is refused, in a process whose memory and time are capped."""

import json
import os
import shutil
import subprocess
import sys

import pytest

CAPPED_CHECK = """
import json, resource, sys
from pypesto_identifiability.adapters.petab.check import check_petab
from pypesto_identifiability.core.errors import InputError

resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
answers = []
for path in sys.argv[1:]:
    try:
        answers.append(repr(check_petab(path)))
    except InputError as error:
        answers.append(str(error))
print(json.dumps(answers))
"""
RATE = "<ci> gamma </ci>"
MATH = '<math xmlns="http://www.w3.org/1998/Math/MathML">'
NINE = '<cn type="integer">9</cn>'


def doubling_functions(count):
    """Functions that each call the one before twice, one call inside the other."""
    bodies = ["<apply><plus/><ci>x</ci><ci>x</ci></apply>"]
    for i in range(count):
        bodies.append(f"<apply><ci>f{i}</ci><apply><ci>f{i}</ci><ci>x</ci></apply></apply>")
    definitions = "".join(
        f'<functionDefinition id="f{i}">{MATH}<lambda><bvar><ci>x</ci></bvar>{body}</lambda></math>'
        "</functionDefinition>"
        for i, body in enumerate(bodies)
    )
    return f"<listOfFunctionDefinitions>{definitions}</listOfFunctionDefinitions>"


def in_formula(text):
    return "observables.tsv", "\tI\t", f"\t{text}\t"


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
# By name: the file, the text to replace, its replacement, and a part of the answer.
CASES = {
    "big YAML": ("problem.yaml", "problems", "#" * 10**6 + "\nproblems", "limit of 1 MB"),
    "deep YAML": ("problem.yaml", "[model.xml]", "[" * 10**5, "limit of 20 levels"),
    "aliases": ("problem.yaml", "problems", ALIASES + "problems", "limit of 20 aliases"),
    "URL": ("problem.yaml", "model.xml", "'https://example.invalid/m.xml'", "only local files"),
    "device": ("problem.yaml", "measurements.tsv", os.devnull, "not a regular file"),
    "big table": ("conditions.tsv", "outbreak", " " * (20 * 10**6), "limit of 20 MB"),
    "long table": ("conditions.tsv", "outbreak", "\n" * 200_001, "limit of 200,000 rows"),
    "wide table": ("conditions.tsv", "outbreak", "\t" * 10**6, "limit of 50,000 cells"),
    "entities": ("model.xml", "<sbml", '<!DOCTYPE s [<!ENTITY a "aa">]><sbml', "DOCTYPE"),
    "deep XML": ("model.xml", RATE, "<apply><minus/>" * 10**5, "limit of 200 levels"),
    "long sum": ("model.xml", RATE, RATE * 10**5, "limit of 2,000 operands"),
    "functions": (
        *("model.xml", "<listOfCompartments>"),
        *(doubling_functions(30) + "<listOfCompartments>", "limit of 1,000,000 terms"),
    ),
    "tower in XML": (
        *("model.xml", RATE),
        *(f"<apply><power/>{NINE}" * 3 + NINE + "</apply>" * 3, "exponent above the limit"),
    ),
    "long formula": (*in_formula("I+" * 10**4 + "I"), "limit of 20,000 characters"),
    "deep formula": (*in_formula("(" * 5000 + "I" + ")" * 5000), "limit of 150 levels"),
    "signs": (*in_formula("!" * 5000 + "I"), "limit of 150 levels"),
    "tower": (*in_formula("I * 9^9^9"), "exponent above the limit"),
    "powers of powers": (*in_formula("pow(pow(pow(2 * I, 999), 999), 999)"), "exponent above"),
    "huge number": (*in_formula("I * 1e999999999"), "too large an exponent"),
    "a sum of 1,000 terms is fine": (
        *("model.xml", RATE),
        *(f"<apply><plus/>{RATE * 1000}</apply>", "n_measurements=14"),
    ),
    "common powers are fine": (*in_formula("(I^2)^3 + 10^-9 * 2^(I/3)"), "n_measurements=14"),
}


@pytest.fixture(scope="module")
def answers(examples, tmp_path_factory):
    paths = []
    for name, old, new, _ in CASES.values():
        folder = tmp_path_factory.mktemp("limit")
        shutil.copytree(examples / "boarding_school", folder, dirs_exist_ok=True)
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new, 1))
        paths.append(folder / "problem.yaml")
    run = subprocess.run(
        [sys.executable, "-c", CAPPED_CHECK, *paths],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert run.returncode == 0, run.stderr
    return dict(zip(CASES, json.loads(run.stdout), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_limit(answers, case):
    assert CASES[case][-1] in answers[case]
    assert len(answers[case]) < 1000
