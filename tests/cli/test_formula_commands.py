import json
from pathlib import Path

import pandas as pd
import pytest

SERIES = "petab_examples/dose_series/problem.yaml --threshold chi2 --starts 0 --n-procs 1 -o out"


def test_formulas_by_flag_and_in_a_table(run):
    status, text = run(
        f"predict {SERIES} --formula log(2)/k_int --formula active/surface --times 2,5 --set dose=7"
    )
    assert status == 0, text
    Path("p.tsv").write_text("formula\ttime\tset\tlabel\nactive/surface\t5\tdose=7\ttabled\n")
    assert run(f"predict {SERIES} --table p.tsv")[0] == 0
    found = json.loads(Path("out/report.json").read_text())["predictions"]
    shares = [f"active/surface at {time} with dose = 7" for time in (2, 5)]
    assert set(found) == {"log(2)/k_int with dose = 7", *shares, "tabled"}
    assert found["tabled"]["pieces"][0] == pytest.approx(found[shares[1]]["pieces"][0], rel=1e-3)


def test_a_band_replaces_only_one_of_its_own_axis_and_setting(run):
    over_dose = "--over dose --values 1:100:3:log --time"
    for flags in (
        f"{over_dose} 5",
        f"{over_dose} 9",
        "--times 1,10,100 --set dose=2",
        f"{over_dose} 5",
    ):
        status, text = run(f"band {SERIES} --formula signal {flags} --budget 0")
        assert status == 0, text
    table = pd.read_csv("out/bands.tsv", sep="\t")
    assert table.groupby(["over", "setting"]).value.apply(list).to_dict() == {
        key: [1, 10, 100]
        for key in [("dose", "at time 5"), ("dose", "at time 9"), ("time", "with dose = 2")]
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("predict --formula log(2)/k_itn", "Did you mean 'k_int'"),
        ("predict --formula active --set dose", "NAME=VALUE"),
        ("predict --formula active --set dose=1", "needs a time"),
        ("band --over dose --values 1,2 --times 1,2", "one --time"),
        ("band --over dose --values 0:9:3:log --time 1", "above 0"),
        ("band --over dose --time 1", "needs its values"),
        ("band --over dose --values 1,2", "needs a time"),
        ("band --values 1,2", "needs over"),
    ],
)
def test_faulty_flags(run, flags, cause):
    status, text = run(f"{flags} {SERIES}")
    assert (status, cause in " ".join(text.split())) == (2, True), text
