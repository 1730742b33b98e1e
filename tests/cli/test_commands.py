import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from small_problems import worked_example

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.predictions import read_predictions

SCHOOL = "petab_examples/boarding_school/problem.yaml"


def document(folder="out"):
    return json.loads(Path(folder, "report.json").read_text("utf-8"), parse_constant=pytest.fail)


def test_the_installed_command_does_the_main_job_with_nothing_activated(examples, tmp_path):
    program, out = (
        Path(sysconfig.get_path("scripts"), "pypesto-ident"),
        tmp_path / "mein Ergebnis é",
    )
    command = [
        program,
        "analyze",
        examples / "product_ridge/problem.yaml",
        "--threshold",
        "chi2",
        "-o",
        out,
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "k1 * s" in done.stdout
    k1 = document(out)["parameters"]["k1"]
    assert (k1["verdict"], k1["structural"], k1["compensated_by"]) == (
        "structurally_non_identifiable",
        "in_combination",
        ["s"],
    )
    assert {"report.html", "intervals.tsv", "profiles.png"} <= {path.name for path in out.iterdir()}
    assert [path.name for path in tmp_path.iterdir()] == [out.name]
    assert not (out / ".resume").exists()


def test_commands_build_up_one_report(run, shared):
    expected = worked_example(shared, "boarding_school")
    Path("asked.tsv").write_text("observable\ttime\tlabel\ninfected\t20\tday 20\n")
    assert (
        run(f"analyze {SCHOOL} --threshold chi2 -o out --starts 3 --parameters beta,gamma")[0] == 0
    )
    common = f"{SCHOOL} --threshold chi2 -o out --from-result out/report.h5 --n-procs 1"
    assert run(f"predict {common} --table asked.tsv --observable S+I --times 3")[0] == 0
    assert run(f"band {common} --times 3,6 --simultaneous")[0] == 0
    assert run(f"region {common} --parameters beta,gamma --slice")[0] == 0
    found = document()
    assert found["parameters"]["beta"]["upper"]["value"] == pytest.approx(
        expected["intervals"]["beta"][1], rel=1e-4
    )
    assert list(found["predictions"]) == ["day 20", "S + I at 3"]
    assert found["predictions"]["day 20"]["upper"]["value"] == pytest.approx(
        expected["pointwise"][3][1], rel=1e-3
    )
    bands = pd.read_csv("out/bands.tsv", sep="\t")
    assert list(bands["upper"]) == pytest.approx(
        [pair[1] for pair in expected["simultaneous"][:2]], rel=1e-3
    )
    assert len(pid.Report.load("out").regions) == 1

    assert run(f"rank {SCHOOL} -o ranked --design dense --n-procs 1")[0] == 0
    assert run("report out ranked -o both")[0] == 0
    assert [rank.design for rank in pid.Report.load("both").ranks] == ["observations", "dense"]

    status, text = run(
        "rank petab_examples/two_doses/problem.yaml -o new --from-result out/report.h5"
    )
    assert (status, "another problem" in text) == (2, True)
    measurements = Path(SCHOOL).with_name("measurements.tsv")
    measurements.write_text(measurements.read_text().replace("221", "150"))
    status, text = run(f"rank {SCHOOL} -o new --from-result out/report.h5")
    assert status == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyze missing.yaml --threshold chi2 -o out", "missing"),
        (f"analyze {SCHOOL} -o out", "--threshold"),
        (f"analyze {SCHOOL} --threshold chi2 -o {SCHOOL}/out", "cannot be written"),
        (f"analyze {SCHOOL} --threshold chi2 -o out --level 95", "between 0 and 1"),
        (f"analyze {SCHOOL} --threshold chi2 -o out --parameters betta", "Did you mean 'beta'"),
        (f"analyze {SCHOOL} --threshold chi2 -o out --starts -1", "number of starts"),
        (f"analyze {SCHOOL} --threshold chi2 -o out --n-procs 0", "number of processes"),
        (
            f"analyze {SCHOOL} --threshold chi2 -o out --replicates 99",
            "go with --threshold bootstrap",
        ),
        (f"analyze {SCHOOL} --threshold bootstrap -o out --replicates 5", "too few"),
        (f"analyze {SCHOOL} --threshold chi2 -o out --from-result {SCHOOL}", "not a result file"),
        (f"predict {SCHOOL} --threshold chi2 -o out", "Say what to predict"),
        (f"predict {SCHOOL} --threshold chi2 -o out --observable R --times 1", "infected, S, I"),
        (f"band {SCHOOL} --threshold chi2 -o out --times 0:9", "FIRST:LAST:COUNT"),
        *(
            (line.format(path), cause)
            for path, cause in [
                ("~nouser/x", "user who is not known"),
                ("out/" + "x" * 300, "too long"),
                ("out/" + "x/" * 3000, "too long"),
                ("out/" + "x/" * 1500, "too long"),
            ]
            for line in [
                f"rank {SCHOOL} -o {{}}",
                f"rank {SCHOOL} -o out --from-result {{}}",
                f"predict {SCHOOL} --threshold chi2 -o out --table {{}}",
                "rank {} -o out",
                "check {}",
                "report {} -o out",
                "report stored -o {}",
                "example two_doses {}",
            ]
        ),
        *(
            (f"{line} {count} {SCHOOL} -o out", "at most")
            for count in (10**9, 10**30)
            for line in [
                "analyze --threshold chi2 --starts",
                "analyze --threshold chi2 --challenges",
                "analyze --threshold bootstrap --replicates",
                "analyze --threshold bootstrap --bootstrap residual --block-length",
                "rank --points",
                "rank --n-procs",
            ]
        ),
        ("report nowhere -o out", "nowhere"),
        ("example boarding", "boarding_school"),
    ],
    ids=lambda text: text.replace(SCHOOL, "")[:70],
)
def test_bad_input_exits_2_with_its_cause(run, line, cause):
    shutil.copytree(Path(__file__).parents[1] / "output/stored_v1", "stored")
    status, text = run(line)
    assert status == 2
    assert cause in text
    assert not Path("out").exists()


def test_example_check_and_cache(run, monkeypatch):
    assert "two_doses" in run("example")[1]
    assert run("example two_doses mine")[0] == 0
    status, text = run("check mine/problem.yaml")
    assert (status, "measurements: 16" in text) == (0, True)
    monkeypatch.setenv("PYPESTO_IDENT_CACHE", "mine")
    assert "mine: 0" in run("cache --clear")[1]
    assert Path("mine/problem.yaml").exists()


@pytest.mark.parametrize(
    "content",
    [
        "observable\ttime\tlabel\tvalidation\nS + I\t2.5\tTag é\t1\n".encode(),
        "Title\r\n\r\nObservable ;TIME;Label;validation;\r\nS + I; 2,5;Tag é;Yes;\r\n;;\r\n".encode(
            "cp1252"
        ),
        "observable,time,label,validation\nS + I,2.5,Tag é,TRUE\n".encode("utf-16"),
    ],
)
def test_a_table_of_predictions_as_people_save_it(tmp_path, content):
    (tmp_path / "p.tsv").write_bytes(content)
    assert read_predictions(tmp_path / "p.tsv")[0] == [
        pid.Prediction("S + I", 2.5, label="Tag é", validation=True)
    ]
