import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from output import linear
from PIL import Image
from scipy.ndimage import binary_dilation
from small_problems import CHI2

import pypesto_identifiability as pid
from pypesto_identifiability.core.errors import InputError
from pypesto_identifiability.export.plots.canvas import line_styles
from pypesto_identifiability.export.plots.sketch import Sketch
from pypesto_identifiability.results import ProfileResult, Report


def drawn(ax, label):
    return [line.get_xydata() for line in ax.lines if line.get_label() == label]


@pytest.mark.parametrize(
    ("status", "label"),
    [("bound", "open end"), ("box", "end set by other bounds"), ("failed", "simulation failed")],
)
def test_a_profile_marks_its_ends_on_the_given_axes(status, label):
    figure = Figure()
    ax = figure.subplots()
    assert linear.profiles(lower=status).plot(["a"], axes=ax) is figure
    assert drawn(ax, label)[0][0] == pytest.approx([1.608007, 1.920729])
    assert drawn(ax, "end set by the data")[0][0] == pytest.approx([2.391993, 1.920729])
    with pytest.raises(InputError, match="3 panels"):
        linear.profiles().plot(axes=ax)


def test_chi_square_rises_lie_on_the_diagonal():
    (points,) = drawn(linear.profiles().plot_calibration("a", axes=Figure()).axes[0], "replicates")
    assert points[:, 0] == pytest.approx(points[:, 1])


def test_the_fisher_ellipse_and_the_clipped_part():
    (ax,) = linear.region().plot(axes=Figure()).axes
    offsets = drawn(ax, "Fisher ellipse")[0] - 2
    distances = np.sum(offsets @ np.linalg.inv(linear.covariance(2)) * offsets, axis=1)
    assert distances == pytest.approx(5.991465)
    clipped = drawn(ax, "on a bound")[0][:, 0]
    assert set(clipped[np.isfinite(clipped)]) == {1.6}


@pytest.mark.parametrize(("ids", "kinds"), [("abc", ["3d"]), ("abcd", ["rectilinear"] * 6)])
def test_regions_of_more_parameters(ids, kinds):
    figure = linear.region(tuple("abcd"), tuple(ids)).plot(axes=Figure())
    assert [ax.name for ax in figure.axes] == kinds


def test_a_band_says_its_kind_and_marks_open_ends():
    control, other = linear.bands(conditions=("control", "x")).plot(axes=Figure()).axes
    assert "pointwise" in control.get_title("left")
    assert drawn(control, "open end")[0][0, 1] == 7.5
    assert (len(control.containers), len(other.containers)) == (1, 0)


def test_the_corner_has_profiles_on_its_diagonal():
    axes = linear.full_report().plot_corner(axes=Figure()).axes
    assert [bool(drawn(ax, "profile")) for ax in axes] == [True, False, False, True]
    assert (axes[2].get_xlabel(), axes[2].get_ylabel()) == ("a", "c")


def test_saving_leaves_matplotlib_as_it_was(tmp_path):
    with matplotlib.rc_context({"font.size": 31}):
        before = pyplot.get_fignums(), dict(matplotlib.rcParams)
        Report.of(linear.rank()).save(tmp_path)
        assert (pyplot.get_fignums(), dict(matplotlib.rcParams)) == before


def ink(plot, figure):
    canvas = FigureCanvasAgg(plot(axes=figure))
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].min(axis=2) < 240


@pytest.mark.parametrize("method", ["plot", "plot_paths"])
@pytest.mark.parametrize("sigma", [0.2, 1e-7, 0.95])
def test_a_sketch_looks_like_the_plot_on_real_axes(method, sigma, hostile_names, monkeypatch):
    monkeypatch.setattr(linear, "SIGMA", sigma)
    plot = getattr(linear.profiles((*hostile_names, *"defg"), lower="failed"), method)
    sketch = Sketch()
    light, real = ink(plot, sketch), ink(plot, Figure())
    assert not sketch.axes
    for one, other in ((light, real), (real, light)):
        astray = one & ~binary_dilation(other, iterations=3)
        assert astray.sum() < 0.02 * one.sum()


def test_a_profile_of_one_point_can_be_sketched(tmp_path, monkeypatch):
    monkeypatch.setattr(linear, "SIGMA", np.float64(1e-100))
    Report.of(linear.profiles()).save(tmp_path, formats=["png", "svg"])
    assert b"rise in objective" in (tmp_path / "profiles.svg").read_bytes()
    assert (np.asarray(Image.open(tmp_path / "profiles.png").convert("L")) < 100).mean() > 0.005


def key_of(ax):
    """The colour and the style of each line that a panel's key names."""
    if (legend := ax.get_legend()) is None:
        return {}
    pairs = zip(legend.get_texts(), legend.get_lines(), strict=True)
    return {text.get_text(): (line.get_color(), line.get_linestyle()) for text, line in pairs}


def test_a_parameter_and_a_data_set_keep_their_colours_across_panels():
    design = np.random.default_rng(0).normal(size=(12, 5))
    bounds, series = dict.fromkeys("abcde", (0, 9)), np.repeat(list("xyz"), 4).tolist()
    problem = pid.model_problem(lambda p: design @ p, design.sum(1), bounds, 0.1, series=series)
    profiles = pid.parameter_profile(problem, dict.fromkeys(bounds, 1), threshold=CHI2)
    for plot, names in ((profiles.plot_paths, "abcde"), (profiles.plot_shares, "xyz")):
        keys = [key_of(ax) for ax in [*plot(axes=Figure()).axes, *plot("c", axes=Figure()).axes]]
        assert len({tuple(key) for key in keys}) > 2, "the panels list them in different orders"
        colours = [{key[name][0] for key in keys if name in key} for name in names]
        assert [len(each) for each in colours] == [1] * len(names)
        assert len(set.union(*colours)) == len(names)


def test_two_lines_of_a_panel_never_look_alike():
    every = [f"p{i}" for i in range(120)]
    styles = line_styles(every[::36], every)
    assert len({(style["color"], style["ls"]) for style in styles}) == 4


def test_the_paths_leave_out_what_only_wanders_and_keep_what_compensates():
    """The data hold a · b, c and c + d. Nothing depends on `idle`."""
    bounds = dict.fromkeys(["a", "b", "c", "d", "idle"], (0.1, 10))
    problem = pid.model_problem(lambda p: [p[0] * p[1], p[2], p[2] + p[3]], [1, 1, 2], bounds, 0.1)
    content = pid.parameter_profile(problem, dict.fromkeys(bounds, 1), threshold=CHI2).to_dict()
    # A refit may leave them anywhere on their ridges.
    paths = content["parameters"]["c"]["path"]["parameters"]
    steady = np.geomspace(0.3, 3, len(paths["c"]))
    paths |= {"a": steady, "b": 1 / steady, "idle": np.resize([0.2, 9], steady.size)}
    profiles = ProfileResult(**content)
    along_a, along_c = profiles.plot_paths(["a", "c"], axes=Figure()).axes
    assert "b" in key_of(along_a)
    assert list(key_of(along_c)) == ["d"]
    assert "left out: 3" in along_c.get_title("left")

    # Off their ridge, a and b change their product, and so take part in the refit.
    paths["b"] = 2 / steady
    (along_c,) = ProfileResult(**content).plot_paths("c", axes=Figure()).axes
    assert set(key_of(along_c)) == {"a", "b", "d"}

    # Without their own profiles, only a path that goes back and forth is known to wander.
    alone = profiles.model_copy(update={"parameters": {"c": profiles.parameters["c"]}})
    assert set(key_of(*alone.plot_paths(axes=Figure()).axes)) == {"a", "b", "d"}
