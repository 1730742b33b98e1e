"""Formulas in the table of predictions."""

import pytest

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.predictions import read_predictions

EXPECTED = [
    pid.Prediction("auc(A, 0, 2.5)", set={"dose": 0.5, "B": "k"}),
    pid.Prediction("A / B", 5),
]


@pytest.mark.parametrize(
    "text",
    [
        "formula\ttime\tset\nauc(A, 0, 2.5)\t\tdose=0.5;B=k\nA / B\t5\n",
        'Title\r\n\r\nTime;Formula ;SET\r\n;auc(A, 0, 2.5);"dose = 0,5; B = k"\r\n5;A / B;\r\n',
        'observable,time,set\n"auc(A, 0, 2.5)",,"dose=0.5, B=k"\nA / B,5,\n',
        "observable\tformula\ttime\tset\n\tauc(A, 0, 2.5)\t\tdose=0.5;B=k\nA / B\t\t5\n",
    ],
)
def test_a_table_of_formulas(tmp_path, text):
    (tmp_path / "p.tsv").write_text(text)
    assert read_predictions(tmp_path / "p.tsv")[0] == EXPECTED


def test_a_table_of_one_column(tmp_path):
    (tmp_path / "p.csv").write_text("formula\nat(A, 2)\n")
    assert read_predictions(tmp_path / "p.csv")[0] == [pid.Prediction("at(A, 2)")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("formula,label\nauc(A, 0, 2),area\n", "row 2.*in quotes"),
        ("formula\tset\nA\tdose\n", "row 2.*name=value"),
        ("formula\tset\nA\tdose=1;dose=2\n", "each name once"),
        ("formula\tobservable\nA\tB\n", "one formula or observable"),
        ("formula\nA\nauc(A, 0\n", "row 3.*cannot be read at its end"),
        ("observable\ttime\nI\tsoon\n", "row 2.*needs a time"),
        ("observable\ttime\nI\t1\t5\n", "row 2.*more cells"),
        ("observable\ttime\tweight\nI\t1\t5\n", "'weight' is none of"),
        ("observable\ttime\n", "no predictions"),
    ],
)
def test_a_faulty_table_of_formulas(tmp_path, text, cause):
    (tmp_path / "p.tsv").write_text(text)
    with pytest.raises(pid.InputError, match=cause):
        read_predictions(tmp_path / "p.tsv")
