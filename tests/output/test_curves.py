"""The drawn profile: between the stored points, past the ends, and over gaps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from output import linear
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.export.plots.curve import monotone, smooth, tangents
from pypesto_identifiability.records.profiles import Profile

T = 1.920729


def profile(values, statistics, slopes, pieces=None, **changes):
    fields = linear.profile("a", ("a",), 0.95, 0.0, **changes)
    path = {"values": values, "statistics": statistics, "objectives": statistics, "slopes": slopes}
    fields["path"] |= path | {"parameters": {}}
    return Profile(**fields | {"pieces": pieces or [(values[0], values[-1])]})


def lines(curve):
    """The unbroken lines of a curve, each as rows of value and statistic."""
    points = np.transpose(curve)
    parts = np.split(points, np.flatnonzero(np.isnan(curve.values)) + 1)
    return [part[:-1] for part in parts if len(part)]


@pytest.mark.parametrize("has_slopes", [True, False])
@pytest.mark.parametrize("scale", ["lin", "log10"])
def test_a_parabola_on_the_axis_is_drawn_exactly(scale, has_slopes):
    x = np.array([-1, -0.3, 0, 0.6, 1])
    values, per_value = (x, 1) if scale == "lin" else (10**x, 1 / (10**x * np.log(10)))
    slopes = 2 * T * x * per_value if has_slopes else x * np.nan
    (line,) = lines(smooth(profile(values, T * x**2, slopes, scale=scale)))
    drawn = line[:, 0] if scale == "lin" else np.log10(line[:, 0])
    assert len(line) > 50
    assert line[:, 1] == pytest.approx(T * drawn**2, abs=1e-9)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(st.floats(1e-6, 1e3), st.floats(0, 2), st.floats(-1e9, 1e9)),
        min_size=2,
        max_size=6,
    )
)
def test_whatever_the_slopes_there_is_no_dip_or_bump_between_two_points(points):
    gaps, y, slopes = np.transpose(points)
    x = np.cumsum(gaps)
    assert monotone(x, y, slopes, x) == pytest.approx(y, abs=1e-9)
    for i in range(len(x) - 1):
        steps = np.diff(monotone(x, y, slopes, np.linspace(x[i], x[i + 1], 100)))
        assert np.all(steps * (1 if y[i + 1] > y[i] else -1) > -1e-9)


def test_a_steep_slope_beside_a_plateau_is_kept():
    x, y = np.array([0.0, 5]), np.exp([0.0, -5])
    near = monotone(x, y, -y, np.array([1e-6]))
    assert (near - 1) / 1e-6 == pytest.approx(-1, rel=1e-4)


def test_a_tangent_crosses_the_threshold_only_at_an_end_that_does():
    x = np.array([-1.0, 0, 1])
    both = lines(tangents(profile(x, T * x**2, 2 * T * x)))
    assert np.array(both) == pytest.approx(
        np.array([[[-1, T], [-1.15, 1.3 * T]], [[1, T], [1.15, 1.3 * T]]]), rel=1e-5
    )
    (upper,) = lines(tangents(profile(x, T * x**2, 2 * T * x, lower="bound"), (-1, 1.05)))
    assert upper[:, 0].tolist() == [1, 1.05]
    assert not lines(tangents(profile(x, T * x**2 / 2, T * x))), "both ends are jumps"


def test_nothing_is_drawn_under_the_threshold_between_two_pieces():
    offsets = np.tile([-1.0, 0, 1], 2)
    two = profile(
        offsets + np.repeat([0, 3], 3), T * offsets**2, 2 * T * offsets, [(-1, 1), (2, 4)]
    )
    assert [line[[0, -1], 0].tolist() for line in lines(smooth(two))] == [[-1, 1], [2, 4]]
    assert [line[0, 0] for line in lines(tangents(two))] == [-1, 1, 2, 4]


def test_the_drawn_curves_of_boehm_follow_a_profile_of_fifty_points_a_side(load_benchmark):
    problem = load_benchmark("Boehm")
    fit = pid.fit(problem, 0)
    coarse, fine = (
        pid.parameter_profile(problem, fit, threshold=CHI2, options=pid.TraceOptions(**options))
        for options in ({"budget": 0.1}, {"budget": 0.1, "points": 50})
    )
    axes = coarse.plot(axes=Figure()).axes
    for ax, dense in zip(axes, fine.parameters.values(), strict=True):
        (drawn,) = [line.get_xydata()[:-1] for line in ax.lines if line.get_label() == "profile"]
        heights = np.interp(np.log(dense.path.values), np.log(drawn[:, 0]), drawn[:, 1])
        assert dense.path.values.size >= 45
        assert heights == pytest.approx(dense.path.statistics, abs=0.03 * T)
        assert max(np.nanmax(line.get_ydata()) for line in ax.lines) > 1.1 * T
    assert axes[1].get_xlabel() == r"k$_{\text{exp,hetero}}$"
