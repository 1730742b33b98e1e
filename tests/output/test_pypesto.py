import h5py
import numpy as np
import pypesto
import pypesto.optimize
import pypesto.sample
import pypesto.visualize
import pytest
from matplotlib import pyplot
from output import linear
from pypesto.store import read_result, write_result
from small_problems import CHI2, Line

import pypesto_identifiability as pid
from pypesto_identifiability.core.errors import InputError
from pypesto_identifiability.results import Report


def users_result():
    result = linear.profiles(level=0.5).to_pypesto()
    result.optimize_result.append(pypesto.OptimizerResult(id="mine", x=np.ones(4), fval=99.0))
    return result


def test_profiles_feed_pypestos_plots_and_store(tmp_path):
    result = linear.profiles().to_pypesto()
    write_result(result, tmp_path / "r.h5")
    (slots,) = read_result(tmp_path / "r.h5").profile_result.list
    assert slots[0] is None
    assert slots[2].x_path[:, -1] == pytest.approx([7, 2.195996, np.log10(2.391993), 2.195996])
    assert slots[2].ratio_path[[0, 4]] == pytest.approx([np.exp(-1.920729), 1])
    assert len(pypesto.visualize.profiles(result, show_bounds=True)) == 3
    pyplot.close("all")


def test_a_given_result_is_reused_and_unchanged():
    given = users_result()
    before = given.profile_result.list[0]
    new = linear.profiles().to_pypesto(given)
    assert new.problem is given.problem
    assert new.optimize_result.id == ["0", "mine"]
    new.optimize_result.list.pop()
    assert len(given.optimize_result) == 2
    assert [slots is before for slots in given.profile_result.list] == [True]


def test_adding_to_a_file_keeps_what_it_holds(tmp_path):
    path = tmp_path / "mine.h5"
    write_result(users_result(), path)
    for result in (linear.profiles(), linear.rank(), linear.profiles()):
        Report.of(result).add_to_hdf5(path)
    assert Report.load(path) == Report.of(linear.profiles(), linear.rank())
    stored = read_result(path)
    assert stored.optimize_result.id == ["0", "mine"]
    assert len(stored.profile_result.list) == 2


def test_a_file_of_another_problem_is_left_alone(tmp_path):
    path = tmp_path / "mine.h5"
    write_result(users_result(), path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="'b' in place of 'x'"):
        Report.of(linear.profiles(("a", "x", "c"))).add_to_hdf5(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_saving_again_keeps_the_multistart(tmp_path):
    Report.of(linear.rank()).save(tmp_path, users_result(), formats=[])
    Report.load(tmp_path).save(tmp_path, formats=[])
    assert read_result(tmp_path / "report.h5").optimize_result.id == ["0", "mine"]


@pytest.mark.parametrize("unit", [1e-6, 1, 100])
def test_the_ratios_of_a_sum_of_squares_do_not_depend_on_its_units(unit):
    line = Line()
    bounds = dict.fromkeys("ab", (-50, 50))
    problem = pid.model_problem(lambda p: unit * line.design @ p, unit * line.data, bounds)
    found = pid.parameter_profile(problem, line.fit, threshold=pid.Threshold.beale(0.95))
    slope = found.to_pypesto().profile_result.list[0][1]
    t = (slope.x_path[1] - line.fit["b"]) / line.unit_error((0, 1))
    assert slope.ratio_path == pytest.approx((1 + t**2 / line.squares) ** -6, rel=1e-3)

    def worse_by(factor):
        fit = found.fit.model_copy(update={"objective": factor * found.fit.objective})
        return found.model_copy(update={"fit": fit})

    report = Report.of(found)
    assert [report.is_outdated(worse_by(factor)) for factor in (1.0001, 1.1)] == [False, True]


def test_our_file_holds_what_pypestos_own_writer_would_write(tmp_path):
    line = Line()
    problem = line.problem(0.5)
    problem.fix_parameters(0, 1.0)
    result = pypesto.optimize.minimize(problem, n_starts=2, progress_bar=False)
    result = pid.parameter_profile(problem, result, threshold=CHI2).to_pypesto(result)
    result = pypesto.sample.sample(
        problem, 20, pypesto.sample.MetropolisSampler({"show_progress": False}), result=result
    )
    write_result(result, tmp_path / "theirs.h5")
    Report.of(pid.structural_rank(problem)).save(tmp_path, result, formats=[])

    def content(name):
        found = {}

        def visit(place, item):
            found.update({(place, key): np.asarray(value) for key, value in item.attrs.items()})
            if isinstance(item, h5py.Dataset) and item.size:
                found[place] = np.asarray(item)

        with h5py.File(tmp_path / name) as file:
            file.visititems(visit)
        return found

    ours, theirs = content("report.h5"), content("theirs.h5")
    assert len(theirs) > 50
    np.testing.assert_equal({place: ours.get(place) for place in theirs}, theirs)
    assert read_result(tmp_path / "report.h5").problem.x_names == ["a", "b"]
