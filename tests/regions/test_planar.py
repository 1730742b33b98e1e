"""Regions of two parameters, against closed forms and the objective itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from small_problems import CHI2, FORMS, Line, codes, least_squares

import pypesto_identifiability as pid
from pypesto_identifiability.results import RegionResult

# Twice the threshold: the region is where the squared residuals sum to no more.
R2 = stats.chi2.ppf(0.95, 2)
PLAIN = {"a": None, "b": None}
ORIGIN = {"a": 0, "b": 0}
ENDLESS = (-np.inf, np.inf)


def case_1(a, b):
    return [(a - 1) / 0.5, b - a]


def region_of(residuals, bounds=PLAIN, fit=ORIGIN, form="terms", **keywords):
    problem = least_squares(residuals, bounds, form)
    fit = fit or pid.fit(problem, n_starts=12, seed=0)
    return pid.confidence_region(problem, fit, threshold=CHI2, **keywords)


def excess(residuals, points):
    return sum(np.square(each) for each in residuals(*np.transpose(points))) / R2 - 1


def assert_true_to(region, residuals, tolerance=1e-5):
    """The boundary is on the level or within it on the box, and encloses the right points."""
    found = excess(residuals, region.boundary)
    assert abs(found[~region.on_box]).max(initial=0) <= tolerance
    assert found.max() <= tolerance
    low, high = region.boundary.min(axis=0), region.boundary.max(axis=0)
    points = low + (high - low) * np.random.default_rng(0).uniform(-0.2, 1.2, (4000, 2))
    bounds = [region.problem.parameters[name] for name in region.parameter_ids]
    lower, upper = np.array([(each.lower_bound, each.upper_bound) for each in bounds]).T
    expected = (excess(residuals, points) < 0) & ((lower < points) & (points < upper)).all(axis=1)
    clear = abs(excess(residuals, points)) > 0.01
    assert np.array_equal(region.contains(points)[clear], expected[clear])


def reason(region):
    assert region.area is None
    [note] = [note for note in region.contours[0].notes if note.code == "region_incomplete"]
    return note.values["reason"]


@pytest.mark.parametrize("form", FORMS)
def test_a_linear_model_gives_the_exact_ellipse(form):
    region = region_of(case_1, {"a": (-10, 10), "b": (-10, 10)}, form=form, levels=[0.95, 0.5])
    assert (region.kind, region.degrees_of_freedom) == ("joint", 2)
    assert region.covariance == pytest.approx(np.array([[0.25, 0.25], [0.25, 1.25]]), rel=1e-4)
    assert_true_to(region, case_1)
    assert np.array_equal(region.boundary[0], region.boundary[-1])
    for contour, level in zip(region.contours, (0.95, 0.5), strict=True):
        square = stats.chi2.ppf(level, 2)
        assert contour.threshold == pytest.approx(square / 2)
        assert contour.fisher_radius == pytest.approx(np.sqrt(square))
        assert contour.area == pytest.approx(np.pi * square / 2, rel=1e-5)
        assert contour.closure_error < 1e-5
        assert contour.notes == []
    assert region.contains([1, 3]) and not region.contains([1, 3], level=0.5)  # noqa: PT018


@pytest.mark.parametrize("form", FORMS)
def test_each_coordinate_stays_in_its_own_box(form):
    region = region_of(case_1, {"a": (0.5, 3), "b": (-10, 2)}, {"a": 1, "b": 1}, form)
    a, b = region.boundary.T
    assert (a.min(), b.max()) == (0.5, 2)
    assert b.min() < -1
    assert np.array_equal(region.on_box, (a == 0.5) | (b == 2))
    assert ((a == 0.5) & (b == 2)).any()
    assert region.contours[0].notes[0].values == {"parameters": ["a", "b"]}
    assert_true_to(region, case_1)

    def height(a):
        half = np.sqrt(R2 - 4 * (a - 1) ** 2)
        return max(min(a + half, 2) - (a - half), 0)

    area = integrate.quad(height, 0.5, 1 + np.sqrt(R2) / 2, limit=200)[0]
    assert region.area == pytest.approx(area, rel=1e-5)
    assert region.contains([[0.5, 2], [0.5, 1], [0.4999, 1]]).tolist() == [True, True, False]


@pytest.mark.parametrize("tolerance", [1e-2, 1e-8])
def test_the_tolerance_is_kept(tolerance):
    def bent(a, b):
        return [a, b - 0.3 * a * a]

    region = region_of(bent, {"a": (-9, 9), "b": (-9, 9)}, form="hessian", tolerance=tolerance)
    assert_true_to(region, bent, tolerance)
    assert region.contours[0].level_error <= tolerance


SHAPES = {
    "thin banana": (lambda a, b: [a, (b - 2 * a * a) / 0.1], 0.1 * np.pi * R2),
    "two scales": (lambda a, b: [a * np.where(a > 0, 1, 1e4), b], np.pi * R2 * 1.0001 / 2),
    "thin rhombus": (lambda a, b: [a / 1e4, b / 1e4, abs(a) + 20 * abs(b)], R2 / 10),
    "star": (lambda a, b: [a, b, 6 * np.minimum(abs(a), abs(b))], None),
}


@pytest.mark.parametrize("name", SHAPES)
def test_bent_and_kinked_regions(name):
    residuals, area = SHAPES[name]
    region = region_of(residuals, {"a": (-10, 10), "b": (-100, 100)})
    assert_true_to(region, residuals)
    assert area is None or region.area == pytest.approx(area, rel=2e-5)


def test_a_hole_is_traced():
    def ring(a, b):
        return [(a * a + b * b - 1) / 0.1, a - 1, b]

    region = region_of(ring, fit={"a": 1, "b": 0})
    assert len(region.contours[0].curve_starts) == 2
    assert region.contains([[0, 0], [-1, 0]]).tolist() == [False, True]
    assert codes(region.contours[0]) == []
    assert_true_to(region, ring)


@pytest.mark.parametrize("fit", [None, {"a": -1, "b": 0}], ids=["multistart", "worse well"])
def test_separate_pieces_are_traced(fit):
    def tilted(a, b):
        # The narrow wells lie too far apart for any ray.
        return [(a * a - 1) / (0.3 if fit else 0.02), (a - 1) / 1.5, b]

    region = region_of(tilted, fit=fit)
    assert region.fit.parameters["a"] == pytest.approx(1)
    assert ("restarted" in codes(region)) == (fit is not None)
    assert region.contours[0].notes[0].values == {"count": 2}
    assert_true_to(region, tilted)


def test_a_fit_in_a_corner_and_a_region_that_fills_the_box():
    corner = region_of(lambda a, b: [a, b], {"a": (0, 9), "b": (0, 9)})
    assert corner.area == pytest.approx(np.pi * R2 / 4, rel=1e-5)
    assert corner.contains([0, 0])
    whole = region_of(lambda a, b: [a / 10, b / 10])
    assert whole.area == pytest.approx(36)
    assert whole.on_box.all()


def test_infinite_bounds_and_tiny_units_cost_nothing():
    region = region_of(lambda a, b: [(a - 4e-9) / 3e-11, b / 1e7], {"a": (0, np.inf), "b": ENDLESS})
    assert region.area == pytest.approx(np.pi * R2 * 3e-4, rel=1e-5)
    plain = region_of(lambda a, b: [a - 1, b], dict.fromkeys("ab", (-99, 99)))
    assert region.cost.objective_calls < 1.5 * plain.cost.objective_calls


def test_a_log_scale_gives_the_same_region_in_linear_units():
    bounds = {"a": (0.3, 30), "b": (-10, 10)}
    linear, logged = (
        pid.confidence_region(
            pid.model_problem(lambda p: case_1(*p), [0, 0], bounds, 1.0, scales={"a": scale}),
            {"a": 1, "b": 1},
            parameters,
            threshold=CHI2,
        )
        for scale, parameters in (("lin", ["b", "a"]), ("log10", None))
    )
    assert logged.area == pytest.approx(linear.area, rel=1e-5)
    assert logged.boundary[:, 0].min() == linear.boundary[:, 1].min() == 0.3
    assert_true_to(logged, case_1)
    assert logged.contains([[0.3, 1], [0, 1], [-1, 1], [np.nan, 1]]).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("b", [ENDLESS, (-1, 1)])
def test_an_unbounded_region_is_reported(b):
    region = region_of(lambda a, b: [np.tanh(a), b], {"a": (-1, np.inf), "b": b})
    assert reason(region) == "the region is unbounded"
    with pytest.raises(pid.InputError, match="unbounded"):
        region.contains([0, 0])


@pytest.mark.parametrize(("beyond", "words"), [(np.nan, "simulation failed"), (9, "jumps")])
def test_a_broken_boundary_is_reported_and_kept_up_to_the_break(beyond, words):
    region = region_of(lambda a, b: [a if a < 1 else beyond, b])
    assert words in reason(region)
    assert abs(excess(lambda a, b: [a, b], region.boundary)).max() <= 1e-5
    assert region.boundary[[0, -1], 0] == pytest.approx([1, 1], abs=1e-3)
    assert region.boundary[:, 0].min() == pytest.approx(-np.sqrt(R2), abs=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_a_singular_fisher_matrix_names_its_parameters(form):
    def ridge(k, s, c):
        return [(k * s - 0.4) / 0.003, c]

    bounds, fit = {"k": (0.2, 0.8), "s": (0.5, 2), "c": None}, {"k": 0.5, "s": 1, "c": 0}
    with pytest.raises(pid.InputError, match=r"singular in k, s:.*parameter_profile"):
        region_of(ridge, bounds, fit, form)
    with pytest.raises(pid.InputError, match="singular in k:"):
        region_of(ridge, bounds, fit, form, parameters=["c", "k"])


def chain(a, b, c):
    return [(a - 1) / 0.5, b - a, c - a * b]


@pytest.mark.parametrize("form", ["gradient", "terms"])
def test_a_projection_refits_the_others(form):
    def with_a_flat_pair(a, b, c, d):
        return chain(a, b, c + d)

    bounds = dict.fromkeys("abcd", (-20, 20))
    region = region_of(
        with_a_flat_pair, bounds, dict.fromkeys("abcd", 0), form, parameters=["a", "b"]
    )
    assert (region.kind, region.degrees_of_freedom) == ("projection", 2)
    assert region.area == pytest.approx(np.pi * R2 / 2, rel=1e-3)
    assert_true_to(region, case_1, 1e-3)


def test_a_slice_keeps_the_degrees_of_freedom_of_the_whole():
    bounds, fit = dict.fromkeys("abc", (-20, 20)), dict.fromkeys("abc", 0)
    region = region_of(chain, bounds, fit, parameters=["b", "c"], others="fix")
    assert (region.kind, region.degrees_of_freedom) == ("slice", 3)
    assert region.area == pytest.approx(np.pi * stats.chi2.ppf(0.95, 3), rel=1e-5)


def test_a_projection_takes_the_lower_of_two_valleys():
    def valleys(a, b, c):
        return [(b * b - 1) / 0.1, (b - 1) / 2, a * (1 + 4.5 * (b + 1)), c]

    region = region_of(valleys, dict.fromkeys("abc"), None, "hessian", parameters=["a", "c"])
    b = np.linspace(-1.5, 1.5, 6001)[:, None]
    a, c = region.boundary.T
    profile = sum(np.square(each) for each in valleys(a, b, c)).min(axis=0)
    assert abs(profile / R2 - 1).max() <= 1e-3
    assert a.max() > 2


def test_a_projection_names_a_bound_that_holds_the_others_back():
    bounds = {"a": (-9, 9), "b": (-9, 9), "c": (-0.5, 0.5)}
    region = region_of(
        lambda a, b, c: [(a - c) * 3, b, c], bounds, dict.fromkeys("abc", 0), parameters=["a", "b"]
    )
    assert region.contours[0].notes[0].values == {"parameters": ["c"]}
    assert region.boundary[:, 0].max() == pytest.approx(0.5 + np.sqrt(R2 - 0.25) / 3, rel=1e-3)


@pytest.mark.parametrize("sigma", [None, "estimate", 0.5])
def test_beale_gives_the_f_ellipse(sigma):
    line = Line()
    fit = line.fit | ({"sigma": 1} if sigma == "estimate" else {})
    region = pid.confidence_region(line.problem(sigma), fit, threshold=pid.Threshold.beale(0.95))
    rise = line.squares * 2 * stats.f.ppf(0.95, 2, 10) / 10
    assert (region.kind, region.parameter_ids) == ("joint", ["a", "b"])
    assert region.contours[0].threshold == pytest.approx(rise)
    offsets = region.boundary - line.estimate
    assert abs(((offsets @ line.design.T) ** 2).sum(axis=1) / rise - 1).max() <= 1e-5
    radii = np.sqrt((offsets @ np.linalg.inv(region.covariance) * offsets).sum(axis=1))
    assert radii == pytest.approx(region.contours[0].fisher_radius, rel=1e-5)


def test_one_bootstrap_calibrates_the_joint_rise_at_every_level():
    line = Line()
    threshold = pid.Threshold.bootstrap_calibrated(pid.ParametricBootstrap(replicates=399), 0.9)
    region = pid.confidence_region(
        line.problem(0.5), line.fit, threshold=threshold, levels=[0.9, 0.5]
    )
    rises = region.contours[0].calibration.rises
    assert stats.kstest(2 * rises, stats.chi2(2).cdf).pvalue > 0.01
    unit_area = 2 * np.pi * 0.25 * np.sqrt(np.linalg.det(line.unit_covariance))
    for contour, rank in zip(region.contours, (360, 200), strict=True):
        assert contour.threshold == np.sort(rises)[rank - 1]
        assert contour.area == pytest.approx(unit_area * contour.threshold, rel=1e-5)


def test_a_loaded_region_knows_its_points():
    region = region_of(case_1, {"a": (-10, 10), "b": (-10, 10)})
    loaded = RegionResult.model_validate_json(region.model_dump_json())
    grid = np.stack(np.meshgrid(np.linspace(-1, 3, 7), np.linspace(-3, 5, 5)), axis=-1)
    assert np.array_equal(loaded.contains(grid), excess(case_1, grid).T < 0)
    with pytest.raises(pid.InputError, match=r"2 values \(a, b\)"):
        loaded.contains([1, 2, 3])
    with pytest.raises(pid.InputError, match=r"Its levels: 0\.95"):
        loaded.contains([1, 2], level=0.9)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"parameters": ["a"]}, "parameter_profile"),
        ({"parameters": ["a", "a"]}, "different parameters"),
        ({"parameters": ["a", "x"]}, "x"),
        ({"levels": []}, "empty"),
        ({"levels": [95]}, "between 0 and 1"),
        ({"others": "slice"}, "profile"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_input(keywords, words):
    with pytest.raises(pid.InputError, match=words):
        region_of(case_1, **keywords)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_random_bent_and_kinked_regions_in_random_boxes(seed):
    rng = np.random.default_rng(seed)
    linear = 2 * np.eye(2) + rng.uniform(-0.8, 0.8, (2, 2))
    bend, walls = rng.normal(size=2), rng.normal(size=(3, 3))

    def residuals(a, b):
        first, second = np.tensordot(linear, [a, b], 1)
        hinges = [np.maximum(2 * (p * a + q * b) - abs(r), 0) for p, q, r in walls]
        return [first, second + bend[0] * first**2 + bend[1] * np.sin(first), *hinges]

    bounds = {name: (-rng.uniform(0, 2.5), rng.uniform(0.05, 2.5)) for name in "ab"}
    region = region_of(residuals, bounds)
    assert region.area > 0
    assert_true_to(region, residuals)


def test_a_noisy_model_gets_a_looser_tolerance_unless_one_is_set():
    def model(p):
        return p + 1e-4 * np.sin(1e15 * (p[0] + 1.3 * p[1]) + 1)

    bounds = dict.fromkeys("ab", (-9, 9))
    problem = pid.model_problem(model, [0.3, 0.2], bounds, 1.0, lambda p: np.eye(2))
    region = pid.confidence_region(problem, ORIGIN, threshold=CHI2)
    assert region.area == pytest.approx(np.pi * R2, rel=1e-3)
    assert 1e-5 < region.contours[0].level_error < 1e-3
    assert "noisy" in reason(pid.confidence_region(problem, ORIGIN, threshold=CHI2, tolerance=1e-6))
