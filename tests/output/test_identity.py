"""A problem is known where its model responds, so an edited one is never taken for it."""

import copy
import pickle

import numpy as np
import pypesto
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import CHI2

import pypesto_identifiability as pid

TIMES = np.linspace(0.5, 6, 12)
DATA = 3 * np.exp(-0.6 * TIMES) + np.random.default_rng(0).normal(0, 0.05, 12)
NEAR = {"a": 3.0, "k": 0.5}
QUICK = {"threshold": CHI2, "options": pid.TraceOptions(budget=0)}


def original(a, k):
    return a * np.exp(-k * TIMES)


def bump(value, centre, width):
    return max(1 - ((value - centre) / width) ** 2, 0) ** 2


EDITS = {
    "the time is squared": lambda a, k: a * np.exp(-k * TIMES**2),
    # No point that is chosen without the data can be expected to show these two.
    "only near the fit": lambda a, k: original(a, k) + 0.1 * bump(a, 3, 1) * bump(k, 0.6, 0.2),
    "only at a witness": lambda a, k: original(a, k) + 0.02 * bump(a, 3, 1) * bump(k, 0.65, 0.04),
}


def decay(curve=original, form="terms", most=1e4):
    bounds = {"a": (0, 10), "k": (0, most)}
    if form in ("terms", "squares"):
        sigma = 0.05 if form == "terms" else None
        return pid.model_problem(lambda p: curve(*p), DATA, bounds, sigma=sigma)
    objective = pypesto.Objective(fun=lambda x: np.sum((curve(*x) - DATA) ** 2) / 2 / 0.05**2)
    return pypesto.Problem(objective, [0, 0], [10, most], x_names=list(bounds))


def profiled(problem, given=NEAR, **more):
    is_squares = getattr(getattr(problem.objective, "model", None), "is_plain", False)
    asked = QUICK | ({"threshold": pid.Threshold.beale(0.95)} if is_squares else {})
    return pid.parameter_profile(problem, given, **asked, **more)


def stored(result):
    """As it comes from a file, without its model."""
    return pickle.loads(pickle.dumps(result))


@pytest.fixture(params=EDITS)
def edit(request):
    return EDITS[request.param]


@pytest.mark.parametrize("form", ["terms", "squares", "objective"])
def test_an_edited_model_has_no_part_in_a_checkpoint_a_merge_or_a_folder(edit, form, tmp_path):
    old = profiled(decay(form=form), checkpoint=tmp_path / "work")
    with pytest.raises(pid.InputError, match="differs in: problem"):
        profiled(decay(edit, form), checkpoint=tmp_path / "work")
    assert profiled(decay(form=form), checkpoint=tmp_path / "work").intervals == old.intervals

    new = profiled(decay(edit, form))
    assert new.problem.hash == old.problem.hash
    for pair in ((old, new), (stored(old), new), (new, stored(old))):
        with pytest.raises(pid.InputError, match="different problems"):
            pid.Report.of(*pair)
    assert len(pid.Report.of(stored(old), profiled(decay(form=form), seed=1)).profiles) == 2


def test_the_folder_of_an_edited_model_moves_aside(tmp_path):
    old, new = profiled(decay(most=100)), profiled(decay(EDITS["the time is squared"], most=100))
    pid.Report.of(old).save(tmp_path, formats=[])
    pid.Report.of(new).save(tmp_path, formats=[])
    assert pid.Report.load(tmp_path).profiles == [new]
    assert pid.Report.load(tmp_path / "earlier").profiles == [old]


def test_a_result_of_the_old_model_is_only_a_start(edit):
    old = stored(pid.analyze(decay(), NEAR, threshold=CHI2, rank=False))
    new, same = (profiled(decay(curve), old) for curve in (edit, original))
    assert (new.search.proposals, same.search.proposals) == (0, old.profiles[0].search.proposals)
    assert (len(new.problem.remarks), same.problem.remarks) == (1, [])
    assert pid.reduce(decay(edit), old, n_starts=0, **QUICK).full.profiles != old.profiles


def test_a_stopped_fit_does_not_resume_on_an_edited_model(tmp_path):
    def with_guess(curve):
        problem = decay(curve)
        problem.set_x_guesses([list(NEAR.values())])
        return problem

    with pytest.raises(pid.TimeLimitReached):
        pid.fit(with_guess(original), 3, checkpoint=tmp_path, time_limit=0)
    with pytest.raises(pid.InputError, match="differs in: problem"):
        pid.fit(with_guess(EDITS["only near the fit"]), 3, checkpoint=tmp_path)


def test_an_edited_prediction_is_known_at_the_fit(tmp_path):
    def predict(time):
        # Both are 0 at the point that is given.
        asked = pid.Prediction(lambda p: np.exp(-time * p["k"] ** 4))
        far = {"a": 3.0, "k": 6.0}
        return pid.prediction_profile(decay(), far, asked, checkpoint=tmp_path, **QUICK)

    assert predict(2).intervals == predict(2).intervals
    with pytest.raises(pid.InputError, match="differs in: predictions"):
        predict(3)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.floats(1, 9), st.floats(1.05, 3), st.floats(-4, 1))
def test_without_a_model_saturated_ones_are_still_told_apart(decades, power, log_rate):
    def rank(power):
        times = TIMES / 10**log_rate
        curve = lambda a, k: a * np.exp(-k * times * TIMES ** (power - 1))  # noqa: E731
        near = {"a": 3.0, "k": 0.5 * 10**log_rate}
        return stored(pid.structural_rank(decay(curve, most=10**decades), near, points=0))

    assert pid.Report.of(rank(1), rank(1)).ranks
    with pytest.raises(pid.InputError, match="different problems"):
        pid.Report.of(rank(1), rank(power))


def test_a_model_that_has_changed_since_speaks_for_neither_result():
    setting = {"power": 1}
    problem = decay(lambda a, k: a * np.exp(-k * TIMES ** setting["power"]))
    first, second = profiled(problem), profiled(problem, seed=1)
    setting["power"] = 2
    assert pid.Report.of(copy.deepcopy(first), second).profiles == [first, second]
    with pytest.raises(pid.InputError, match="different problems"):
        pid.Report.of(first, profiled(problem))


def test_another_tolerance_is_the_same_problem_and_another_initial_state_is_not(examples):
    fit = {"I0": 0.614, "beta": 0.00231, "gamma": 0.458}
    path = examples / "boarding_school/problem.yaml"
    old = stored(profiled(pid.load_petab(path), fit, parameters=["gamma"]))
    rough = pid.load_petab(path, rtol=1e-3)
    assert profiled(rough, old, parameters=["gamma"]).problem.remarks == old.problem.remarks
    later = pid.load_petab(path)
    later.objective.edatas[0].t_start = 0.5
    with pytest.raises(pid.InputError, match="different problems"):
        pid.Report.of(old, profiled(later, old, parameters=["gamma"]))
