"""The command `init`, and the other commands when they are given its input."""

from pathlib import Path

import pytest

EXAMPLE = "petab_examples/repeated_doses"
INIT = f"init {EXAMPLE}/model.ant {EXAMPLE}/data.csv --observable DV=Cp --dose-into gut"


def test_it_says_what_it_assumed_and_ends_with_the_next_command(run):
    status, text = run([*INIT.split(), "--per-subject", "ka", "-o", "my study"])
    assert status == 0
    for said in (
        "ADDL is the number of further doses",
        "The column WT sets WT",
        "Added to gut: 24 doses",
        "DV = Cp has 64 measurements, with normal noise of σ = sigma",
        "CL, from 5, between 0.05 and 500",
        "ka for each subject (ka_1 to ka_4)",
    ):
        assert said in text
    assert text.splitlines()[-1] == (
        "pypesto-ident analyze 'my study/problem.yaml' --threshold chi2 -o 'my study/out'"
    )
    assert "valid PEtab v2" in run(["check", "my study/problem.yaml"])[1]


def test_no_file_is_overwritten(run):
    Path("study").mkdir()
    Path("study/parameters.tsv").write_text("mine")
    status, text = run(f"{INIT} -o study")
    assert (status, "already holds parameters.tsv" in text) == (2, True)
    assert [path.read_text() for path in Path("study").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"check {EXAMPLE}/model.xml", "pypesto-ident init MODEL DATA"),
        (f"analyze {EXAMPLE}/model.ant {EXAMPLE}/data.csv", "pypesto-ident init MODEL DATA"),
        (f"rank {EXAMPLE}/data.csv -o new", "is a table"),
        (f"init {EXAMPLE}/data.csv {EXAMPLE}/model.ant -o new", "The model comes first"),
        (f"{INIT} --observable Cp -o new", "--observable takes COLUMN=FORMULA"),
        (f"{INIT} --dose-into central -o new", "--dose-into takes CMT=STATE"),
        (f"{INIT} -o {EXAMPLE}/data.csv/new", "cannot be written"),
    ],
)
def test_bad_input_exits_2_with_its_cause(run, line, cause):
    status, text = run(line)
    assert (status, cause in text) == (2, True), text
    assert not Path("new").exists()
