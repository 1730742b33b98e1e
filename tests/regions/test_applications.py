"""The paper's two applications, and a projection of a published model."""

import json
import runpy
import shutil
import sys

import numpy as np
import pytest
from needs import reference_path
from scipy import stats
from small_problems import CHI2, codes, worked_example
from supernovae_model import GUESS, Supernovae

import pypesto_identifiability as pid


@pytest.fixture(scope="module")
def supernovae(shared):
    return Supernovae(shared / "data" / "union2.1.txt")


def at_sigmas(sigmas):
    return 2 * stats.norm.cdf(sigmas) - 1


def assert_matches(contour, reference):
    assert contour.area == pytest.approx(reference["area"], rel=1e-4)
    assert contour.boundary.min(axis=0) == pytest.approx(reference["lowest"], abs=1e-5)
    assert contour.boundary.max(axis=0) == pytest.approx(reference["highest"], abs=1e-5)


@pytest.mark.parametrize("level", [0.6827, 0.95])
def test_supernovae(shared, supernovae, level):
    threshold = pid.Threshold.chi_square(level)
    region = pid.confidence_region(supernovae.problem(), GUESS, threshold=threshold)
    reference = worked_example(shared, "supernovae")
    assert_matches(region.contours[0], reference["regions"][str(level)])
    rises = np.array(list(map(supernovae.objective, region.boundary))) - reference["chi2"] / 2
    assert abs(rises / (stats.chi2.ppf(level, 2) / 2) - 1).max() <= 1e-5
    # Over half of these go to the search for other optima.
    assert region.cost.gradient_calls <= 250
    x, y = region.boundary.T
    assert (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 == pytest.approx(region.area, rel=5e-5)


def test_supernovae_meet_the_bound_at_2_75_sigma(shared, supernovae):
    meets = worked_example(shared, "supernovae")["sigmas_at_which_the_region_meets_omega_m_0"]
    levels = at_sigmas(np.array([meets - 1e-4, meets + 1e-4, 3, meets]))
    region = pid.confidence_region(supernovae.problem(), GUESS, threshold=CHI2, levels=levels)
    before, after, clipped, touching = region.contours
    assert not before.on_box.any()
    assert after.on_box.any()
    assert before.area < touching.area < after.area
    assert clipped.notes[0].values == {"parameters": ["omega_m"]}
    assert np.array_equal(clipped.on_box, clipped.boundary[:, 0] == 0)
    edge = clipped.boundary[clipped.on_box]
    for junction in edge[[edge[:, 1].argmin(), edge[:, 1].argmax()]]:
        rise = supernovae.objective(junction) - supernovae.objective(
            [*region.fit.parameters.values()]
        )
        assert rise == pytest.approx(clipped.threshold, rel=1e-5)


def test_supernovae_from_petab(shared, examples, tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("measurements.tsv")
    folder = shutil.copytree(examples / "supernovae", tmp_path / "supernovae", ignore=ignored)
    monkeypatch.setattr(sys, "argv", ["", str(shared / "data" / "union2.1.txt")])
    runpy.run_path(str(folder / "make_measurements.py"), run_name="__main__")
    problem = pid.load_petab(folder / "problem.yaml")
    region = pid.confidence_region(problem, GUESS, threshold=pid.Threshold.chi_square(0.6827))
    assert_matches(region.contours[0], worked_example(shared, "supernovae")["regions"]["0.6827"])


@pytest.fixture(scope="module")
def school(shared, examples):
    problem = pid.load_petab(examples / "boarding_school" / "problem.yaml")
    return problem, worked_example(shared, "boarding_school")


def test_the_boarding_school_solid_extends_as_far_as_the_profiles(school):
    problem, reference = school
    region = pid.confidence_region(problem, reference["fit"], threshold=CHI2)
    same_rise = pid.Threshold.chi_square(stats.chi2.cdf(stats.chi2.ppf(0.95, 3), 1))
    profiles = pid.parameter_profile(problem, reference["fit"], threshold=same_rise)
    for name, values in zip(region.parameter_ids, region.boundary.T, strict=True):
        ends = profiles.intervals[name].lower, profiles.intervals[name].upper
        assert (values.min(), values.max()) == pytest.approx(ends, abs=1e-3 * np.ptp(ends))
    objective = problem.objective
    for point in region.boundary[::200]:
        rise = objective(np.log10(point)) - region.fit.objective
        assert rise == pytest.approx(region.contours[0].threshold, rel=1e-3)
    assert region.contains(list(reference["fit"].values()))


def test_the_boarding_school_band(school):
    problem, reference = school
    result = pid.confidence_band(
        problem,
        reference["fit"],
        "infected",
        times=reference["times"],
        threshold=CHI2,
        simultaneous=True,
        method="region",
    )
    [band], (lower, upper) = result.bands, np.transpose(reference["simultaneous"])
    assert result.method == "region"
    assert (abs(band.lower - lower) <= 0.005 * (upper - lower)).all()
    assert (abs(band.upper - upper) <= 0.005 * (upper - lower)).all()


def test_a_projection_of_boehm_closes(shared):
    name, pair = "Boehm_JProteomeRes2014", ["k_phos", "k_imp_hetero"]
    problem = pid.load_petab(shared / "petab-benchmarks" / name / f"{name}.yaml")
    reference = json.loads(reference_path(shared, f"intervals/{name}.json").read_text())
    # At the threshold of one degree of freedom, the extents are the reference's intervals.
    level = stats.chi2.cdf(stats.chi2.ppf(0.95, 1), 2)
    region = pid.confidence_region(
        problem, reference["fit"]["parameters"], pair, threshold=CHI2, levels=[level]
    )
    assert codes(region.contours[0]) == []
    assert np.array_equal(region.boundary[0], region.boundary[-1])
    assert region.closure_error < 1e-3
    for name, values in zip(pair, region.boundary.T, strict=True):
        ends = [reference["parameters"][name][side]["value"] for side in ("lower", "upper")]
        assert (values.min(), values.max()) == pytest.approx(ends, abs=1e-3 * np.ptp(ends))
