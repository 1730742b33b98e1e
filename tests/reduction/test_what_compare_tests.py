"""Each test of `compare` has the law that it claims. benchmarks/null_tests.py has the rates."""

import shutil

import nested_cases as cases
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from small_problems import CHI2, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.core.model_choice import (
    NoiseRows,
    chi_square_tail,
    fixed_noise_p_value,
)

BEALE = pid.Threshold.beale(0.95)
NOISE = cases.pure_noise(np.random.default_rng(3))
DECAY = cases.decayed(np.random.default_rng(0), base=0.2)


def analyzed(problem, threshold=CHI2, result=None, **more):
    options = pid.TraceOptions(budget=0)
    return pid.analyze(problem, result, threshold=threshold, n_starts=3, options=options, **more)


def reports(problem, fix, threshold=CHI2, **more):
    problems = {"full": problem, "small": pid.variant(problem, fix=fix)}
    return {name: analyzed(each, threshold, **more) for name, each in problems.items()}


def small(*arguments, **more):
    return pid.compare(*arguments, **more).models["small"]


def as_of_0_2_0(report):
    profiles = [each.model_copy(update={"structure": None}) for each in report.profiles]
    return report.model_copy(update={"profiles": profiles})


def peak_reports(problem, fix, **more):
    start = cases.best_peak(NOISE, is_positive="log10" in problem.x_scales)
    return reports(problem, fix, result=start, **more)


@pytest.fixture(scope="module")
def peak():
    problem = cases.peak(NOISE)
    return problem, peak_reports(problem, {"height": 0})


def test_an_undefined_position_has_no_chi_square_test(peak):
    for both in (peak[1], {name: as_of_0_2_0(each) for name, each in peak[1].items()}):
        comparison = pid.compare(both)
        model = comparison.models["small"]
        assert (model.p_value, model.no_test, model.undefined) == (None, "undefined", ["when"])
        assert "leaves when undefined" in " ".join(str(comparison).split())


@pytest.mark.parametrize(
    ("changes", "fix", "more"),
    [
        ({}, {"height": 0}, {"rank": False, "parameters": ["base"]}),
        ({}, {"height": 0, "when": 7}, {}),
        ({"sigma": None}, {"height": 0, "when": 7}, {"threshold": BEALE}),
        ({"height": (1e-4, 5), "scales": {"height": "log10"}}, {"height": 1e-4}, {}),
    ],
)
def test_it_is_seen_however_the_model_was_made_and_analysed(changes, fix, more):
    model = small(peak_reports(cases.peak(NOISE, **changes), fix, **more))
    assert (model.p_value, model.undefined) == (None, ["when"])


def test_a_declared_model_that_may_have_lost_a_parameter_has_no_test(peak):
    flat = pid.model_problem(lambda x: np.full(60, x[0]), NOISE, {"base": (-5, 5)}, 0.1)
    model = small({"full": peak[1]["full"], "small": analyzed(flat)}, nested=["small"])
    assert (model.p_value, model.no_test) == (None, "maybe_undefined")


def test_a_declared_polynomial_may_lack_several_terms():
    def polynomial(size):
        design = np.vander(cases.TIMES / 8, size, increasing=True)
        bounds = dict.fromkeys("abcd"[:size], (-99, 99))
        return analyzed(pid.model_problem(lambda x: design @ x, DECAY, bounds, 2.0))

    model = small({"full": polynomial(4), "small": polynomial(2)}, nested=["small"])
    assert model.p_value == pytest.approx(stats.chi2.sf(model.statistic, 2))


def test_the_time_of_a_step_of_no_height_is_undefined():
    bounds = {"base": (-5, 5), "height": (-5, 5), "when": (1, 19)}
    problem = pid.model_problem(
        lambda x: x[0] + x[1] * (x[2] < cases.PEAK_TIMES), NOISE, bounds, 0.1
    )
    assert small(reports(problem, {"height": 0})).undefined == ["when"]


def test_a_plain_objective_shows_it_too():
    problem = least_squares(lambda h, w: [h - 2, h * np.sin(w)], {"h": None, "w": None}, "gradient")
    assert small(reports(problem, {"h": 0})).undefined == ["w"]


def test_a_term_that_becomes_another_is_undefined():
    problem = pid.variant(cases.decay(DECAY, 3.0), bounds={"k": (0, 5), "a": (-9, 20)})
    assert small(reports(problem, {"k": 0})).undefined == ["a", "c"]


@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_the_bootstrap_has_the_law_of_the_maximum_over_the_position(peak, scale):
    problem, both = peak
    if scale == "log10":
        problem = cases.peak(NOISE, height=(1e-4, 5), scales={"height": scale})
        both = peak_reports(problem, {"height": 0})

    def statistics(noise):
        scores = cases.peak_scores(noise)[1]
        return (abs(scores) if scale == "lin" else scores).max(axis=0) ** 2

    model = small(both, problem=problem, bootstrap=pid.ParametricBootstrap(39))
    assert model.statistic == pytest.approx(statistics(NOISE / 0.1), rel=1e-2)
    # The bootstrap's own draws, so that no Monte Carlo error hides a search that falls short.
    rngs = (np.random.default_rng([0, 1, number]) for number in range(39))
    drawn = np.transpose([(rng.laplace(size=60), rng.normal(size=60))[1] for rng in rngs])
    exact = ((statistics(drawn) >= model.statistic).sum() + 1) / 40
    assert 0.1 < exact < 0.9
    assert (model.test, model.p_value) == ("bootstrap", pytest.approx(exact, abs=0.026))


@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_the_bootstrap_tests_0_below_the_lower_bound(scale):
    """The statistic grows with the datum, so p is the chance of a larger one under 0."""
    problem = pid.model_problem(
        lambda x: x, [0.11, 0], {"base": (0.1, 10), "b": (-1, 1)}, 0.06, scales={"base": scale}
    )
    model = small(
        reports(problem, {"base": 0}), problem=problem, bootstrap=pid.ParametricBootstrap(399)
    )
    assert model.statistic == pytest.approx((0.11 / 0.06) ** 2, rel=1e-4)
    # Three standard errors.
    assert model.p_value == pytest.approx(stats.norm.sf(0.11 / 0.06), abs=0.027)


@pytest.mark.parametrize("threshold", [CHI2, BEALE])
@pytest.mark.parametrize("factor", [0.2, 1.3, 18])
def test_a_fixed_sigma_is_tested_by_the_law_of_the_squares(threshold, factor):
    problem = cases.decay(DECAY, "estimate")
    full = analyzed(problem, threshold)
    value = factor * full.fit.parameters["sigma"]
    both = {"full": full, "small": analyzed(pid.variant(problem, fix={"sigma": value}), threshold)}
    model, squares = small(both), stats.chi2(13).ppf((np.arange(10**5) + 0.5) / 10**5)
    assert model.statistic == pytest.approx(16 * (factor**-2 - 1 + 2 * np.log(factor)), rel=1e-4)
    exact = np.mean(squares - 16 - 16 * np.log(squares / 16) >= model.statistic)
    assert model.p_value == pytest.approx(exact, abs=1e-3 if factor == 1.3 else 1e-8)
    if factor == 18:
        drawn = small(both, problem=problem, bootstrap=pid.ParametricBootstrap(19))
        assert drawn.p_value == 0.05
        resampled = small(both, problem=problem, bootstrap=pid.ResidualBootstrap(19))
        assert (resampled.p_value, resampled.no_test) == (None, "fixed_noise")


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.integers(5, 60), st.integers(1, 4), st.integers(1, 2), st.integers(0, 3), st.floats(0.5, 15)
)
def test_the_law_of_fixed_sigmas_equals_a_simulation(rows, fitted, count, more, statistic):
    rng = np.random.default_rng(0)
    squares = rng.chisquare(rows - fitted, (count, 40_000))
    drawn = (squares - rows - rows * np.log(squares / rows)).sum(axis=0)
    drawn += rng.chisquare(more, 40_000) if more else 0
    rest = (lambda x: chi_square_tail(x, more)) if more else None
    p_value = fixed_noise_p_value(statistic, [NoiseRows(rows, rows - fitted)] * count, rest)
    assert p_value == pytest.approx(np.mean(drawn > statistic), abs=0.01)


@pytest.mark.parametrize("fix", [{"c": 0}, {"c": 0, "b": 1}])
def test_degrees_of_freedom_do_not_depend_on_the_rank_being_asked_for(fix):
    problem = cases.product(DECAY, 0.2)
    ranked, bare = reports(problem, fix), reports(problem, fix, rank=False, parameters=["k"])
    old = {
        name: as_of_0_2_0(analyzed(each, rank=False))
        for name, each in {"full": problem, "small": pid.variant(problem, fix=fix)}.items()
    }
    for first in (ranked, bare, old):
        for second in (ranked, bare, old):
            model = small({"full": first["full"], "small": second["small"]})
            assert model.degrees_of_freedom == 1
            assert model.p_value == pytest.approx(stats.chi2.sf(model.statistic, 1))


def test_every_file_says_that_a_report_is_provisional(tmp_path):
    both = reports(cases.decay(DECAY, 0.2), {"c": 0})
    both["small"] = both["small"].profiles[0].model_copy(update={"provisional": True})
    comparison = pid.compare(both)
    assert "small is provisional" in " ".join(str(comparison).split())
    paths = comparison.save(tmp_path, formats=["svg"])
    assert len(paths) == 7
    for path in paths:
        if path.suffix == ".tsv":
            table = pd.read_csv(path, sep="\t")
            assert (table.provisional == (table.model == "small")).all()
        else:
            assert "provisional" in path.read_text(), path.name
    for name in ("comparison.md", "comparison.tex"):
        assert (tmp_path / name).read_text().count("small is provisional") == 2


@pytest.mark.parametrize(
    ("example", "values", "undefined"),
    [
        ("product_ridge", {"k2": 0, "s": 1}, []),
        ("product_ridge", {"k1": 0, "s": 1}, ["s"]),
        ("two_doses", {"k_abs": 50, "k_elim": 0.25}, []),
    ],
)
def test_values_that_a_parameter_table_fixes(examples, tmp_path, example, values, undefined):
    folder = shutil.copytree(examples / example, tmp_path / "edited")
    table = pd.read_csv(folder / "parameters.tsv", sep="\t", index_col=0, dtype=str)
    for name, value in values.items():
        off = "false" if table.estimate[name] == "true" else "0"
        table.loc[name, ["nominalValue", "estimate"]] = str(value), off
    table.to_csv(folder / "parameters.tsv", sep="\t")
    paths = {"full": examples / example, "small": folder}
    model = small({n: analyzed(pid.load_petab(path / "problem.yaml")) for n, path in paths.items()})
    assert (model.undefined, model.p_value is None) == (undefined, bool(undefined))
