from pathlib import Path

import pytest

SCHOOL = "petab_examples/boarding_school/problem.yaml"
QUICK = "--threshold chi2 --starts 0 --budget 0 --n-procs 1 -o out"


@pytest.mark.parametrize(
    "line", [f"check {SCHOOL}", f"analyze {SCHOOL} {QUICK}", f"reduce {SCHOOL} {QUICK}"]
)
def test_a_remark_that_holds_for_several_files_is_said_once(run, line):
    for name in ("parameters", "observables", "measurements"):
        table = Path(SCHOOL).with_name(f"{name}.tsv")
        table.write_text(table.read_text().replace("\t", ";"))
    status, text = run(line)
    said = "parameters.tsv, observables.tsv and measurements.tsv: the columns are separated by"
    assert (status, text.count("semicolons"), said in " ".join(text.split())) == (0, 1, True)
