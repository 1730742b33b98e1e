"""The measured design beside the dense one: is the model at fault, or only the sampling?"""

import shutil

import numpy as np
import pandas as pd
import pytest
from output import linear
from small_problems import CHI2

import pypesto_identifiability as pid


@pytest.fixture
def measured_at(examples, tmp_path):
    """An example whose only measurements are three at one time."""

    def load(name, time, value):
        folder = shutil.copytree(examples / name, tmp_path / name)
        rows = pd.read_csv(folder / "measurements.tsv", sep="\t").head(3)
        rows = rows.assign(time=time, measurement=value * np.array([0.95, 1, 1.05]))
        rows.to_csv(folder / "measurements.tsv", sep="\t", index=False)
        return pid.load_petab(folder / "problem.yaml")

    return load


def said(report):
    return " ".join(str(report).split())


def test_one_time_is_a_fault_of_the_sampling_and_a_product_one_of_the_model(measured_at):
    report = pid.analyze(measured_at("product_ridge", 16, 320), threshold=CHI2, n_starts=0)
    assert [(rank.design, rank.rank) for rank in report.ranks] == [
        ("observations", 1),
        ("dense", 2),
    ]
    entries = report.to_dict()["parameters"]
    assert {entry["structural"] for entry in entries.values()} == {"in_combination"}
    causes = {name: entry["structural_cause"] for name, entry in entries.items()}
    assert causes == {"k1": "model", "s": "model", "k2": "sampling"}
    assert "more time points would make k2 identifiable" in said(report)
    assert "more time points would not make k1 and s identifiable" in said(report)
    assert "can determine k1 * s" not in said(report)


def test_a_series_measured_only_at_its_start_still_has_a_dense_design(measured_at):
    problem = measured_at("boarding_school", 0, 1)
    assert [pid.structural_rank(problem, design=d).rank for d in ("observations", "dense")] == [
        1,
        3,
    ]


def test_a_full_rank_needs_no_dense_one(load_example):
    report = pid.analyze(load_example("boarding_school"), threshold=CHI2, n_starts=0)
    assert [rank.design for rank in report.ranks] == ["observations"]


def test_without_a_dense_rank_nothing_is_said_of_more_times():
    problem = pid.model_problem(
        lambda p: np.full(3, p[0] * np.exp(-2 * p[1])),
        [0.9, 1, 1.1],
        {"A": (1, 10), "k": (0.1, 1)},
        0.1,
    )
    report = pid.analyze(problem, threshold=CHI2, n_starts=2)
    assert report.parameters["A"].structural == "in_combination"
    assert report.parameters["A"].cause is None
    assert "would not" not in said(report)


VERDICTS = ["identifiable", "in_combination", "non_identifiable", None]


@pytest.mark.parametrize("measured", VERDICTS)
@pytest.mark.parametrize("dense", VERDICTS)
def test_two_designs_never_conflict(measured, dense):
    ranks = linear.rank(first=measured), linear.rank(first=dense, design="dense")
    assert pid.Report.of(*ranks).parameters["a"].structural == (measured or dense)


def test_a_flat_profile_does_not_conflict_with_a_full_dense_rank():
    flat = linear.profiles(verdict="structurally_non_identifiable", structural="in_combination")
    finding = pid.Report.of(flat, linear.rank(design="dense")).parameters["a"]
    assert (finding.structural, finding.cause) == ("in_combination", "sampling")


def test_the_dense_design_passes_over_the_log_of_zero(examples, tmp_path):
    folder = shutil.copytree(examples / "two_doses", tmp_path / "doses")
    observables = pd.read_csv(folder / "observables.tsv", sep="\t")
    observables["noiseDistribution"] = "log-normal"
    observables.to_csv(folder / "observables.tsv", sep="\t", index=False)
    found = pid.structural_rank(pid.load_petab(folder / "problem.yaml"), design="dense")
    assert [name for name, kind in found.verdicts.items() if kind != "identifiable"] == ["k_unused"]


@pytest.mark.parametrize(
    ("author", "lacking"), [("Boehm", 0), ("Crauste", 0), ("Fiedler", 0), ("Zheng", 0), ("Raia", 2)]
)
def test_dense_ranks_agree_with_the_exact_ones(load_benchmark, author, lacking):
    """The exact ranks are those of symident 0.12.0."""
    found = pid.structural_rank(load_benchmark(author), design="dense")
    assert len(found.verdicts) - found.rank == lacking
    assert None not in found.verdicts.values()
