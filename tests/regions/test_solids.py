"""Regions of three parameters and more."""

from collections import Counter

import numpy as np
import pytest
from scipy import special, stats
from small_problems import CHI2, codes, least_squares

import pypesto_identifiability as pid

WIDE = (-10, 10)


def solid_of(residuals, bounds, **keywords):
    problem = least_squares(residuals, bounds, "hessian")
    fit = keywords.pop("fit", dict.fromkeys(bounds, 0))
    fit = fit or pid.fit(problem, n_starts=8, seed=0)
    return pid.confidence_region(problem, fit, threshold=CHI2, **keywords)


def ball(size):
    """The volume within the threshold, for residuals that keep volumes."""
    return (np.pi * stats.chi2.ppf(0.95, size)) ** (size / 2) / special.gamma(size / 2 + 1)


def assert_true_to(region, residuals, blur):
    def excess(points):
        return sum(np.square(each) for each in residuals(*points.T)) / (2 * contour.threshold) - 1

    contour = region.contours[0]
    assert abs(excess(region.boundary[~region.on_box])).max() <= 1e-3
    low, high = region.boundary.min(axis=0), region.boundary.max(axis=0)
    points = np.random.default_rng(0).uniform(low, high, (20000, len(low)))
    clear = abs(excess(points)) > blur
    assert np.array_equal(region.contains(points)[clear], excess(points)[clear] < 0)
    if contour.triangles is None:
        return
    # Watertight and facing one way: each edge is run once in each direction.
    edges = Counter(
        (a, b) for t in contour.triangles.tolist() for a, b in zip(t, t[1:] + t[:1], strict=True)
    )
    assert all(count == 1 == edges.get((b, a)) for (a, b), count in edges.items())
    enclosed = np.linalg.det(region.boundary[contour.triangles]).sum() / 6
    assert enclosed == pytest.approx(region.area, rel=0.01)


def chain(a, b, c):
    return [a, b - a, c - b]


def test_half_an_ellipsoid():
    region = solid_of(chain, {"a": (0, 10), "b": WIDE, "c": WIDE})
    assert region.degrees_of_freedom == 3
    assert region.area == pytest.approx(ball(3) / 2, rel=2e-4)
    assert [note.values["parameters"] for note in region.contours[0].notes] == [["a"]]
    assert region.contains([0, 0, 0])
    assert_true_to(region, chain, 0.02)


def test_a_horseshoe_is_cut_along_the_parameter_that_keeps_it_whole():
    def horseshoe(a, b, c):
        return [2 * a - b * b, b, c]

    region = solid_of(horseshoe, dict.fromkeys("abc", WIDE))
    assert region.area == pytest.approx(ball(3) / 2, rel=2e-4)
    assert_true_to(region, horseshoe, 0.04)


def test_two_pieces():
    def wells(a, b, c):
        return [a, (b * b - 1) / 0.3, (b - 1) / 1.5, c]

    region = solid_of(wells, {"a": WIDE, "b": None, "c": WIDE}, fit=None)
    assert codes(region.contours[0]) == ["pieces"]
    assert_true_to(region, wells, 0.04)


def test_a_solid_that_cannot_be_closed_has_no_volume():
    endless = solid_of(lambda a, b, c: [np.tanh(a), b, c], dict.fromkeys("abc", (-5, np.inf)))
    assert endless.area is None
    assert endless.contours[0].notes[-1].values == {"reason": "the region is unbounded"}


def test_a_slice_of_three_on_an_engine_and_from_a_checkpoint(tmp_path):
    def four(a, b, c, d):
        return [a - d, b, c, d]

    problem = pid.model_problem(lambda p: four(*p), np.zeros(4), dict.fromkeys("abcd", WIDE), 1.0)
    arguments = (problem, dict.fromkeys("abcd", 0), ["c", "a", "b"])
    keywords = {"threshold": CHI2, "others": "fix", "checkpoint": tmp_path}
    region = pid.confidence_region(*arguments, engine=pid.ProcessEngine(2), **keywords)
    assert region.area == pytest.approx(4 / 3 * np.pi * stats.chi2.ppf(0.95, 4) ** 1.5, rel=2e-4)
    assert np.array_equal(pid.confidence_region(*arguments, **keywords).boundary, region.boundary)


def test_four_parameters():
    def four(a, b, c, d):
        return [*chain(a, b, c), d - 0.03 * c * c]

    region = solid_of(four, dict.fromkeys("abcd", WIDE))
    assert region.area == pytest.approx(ball(4), rel=1e-3)
    assert_true_to(region, four, 0.1)


def test_a_hollow_region_is_not_passed_off_as_a_ball():
    def shell(a, b, c):
        return [(a * a + b * b + c * c - 1) / 0.2, a - 1, b, c]

    region = solid_of(
        shell, dict.fromkeys("abc", WIDE), fit={"a": 1, "b": 0, "c": 0}, tolerance=1e-2
    )
    assert region.area is None
    assert codes(region.contours[0]) == ["region_incomplete"]


def test_the_mesh_keeps_the_edges_of_the_box():
    region = solid_of(chain, {"a": WIDE, "b": (-0.3, 10), "c": (-10, 0.2)})
    along_edge = [(a, -0.3, 0.2) for a in np.linspace(-1.9, 1.6, 200)]
    assert region.contains(along_edge).all()
    assert_true_to(region, chain, 0.03)
