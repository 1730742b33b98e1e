"""Where the error of an ODE solver could pass for an end, or for an open side."""

import shutil

import numpy as np
import pypesto
import pytest
from small_problems import CHI2, Z, assert_ends, codes, write_tables

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.pypesto.problem import read_problem
from pypesto_identifiability.core.likelihood.box import Box
from pypesto_identifiability.core.likelihood.error_control import ErrorControl
from pypesto_identifiability.core.likelihood.likelihood import (
    Evaluation,
    Likelihood,
    Meter,
    Purpose,
)
from pypesto_identifiability.core.likelihood.terms import Data, Simulation, TermLikelihood
from pypesto_identifiability.core.optimize.fit import measure, polish
from pypesto_identifiability.core.optimize.precision import tighten
from pypesto_identifiability.core.optimize.quadratic_model import Local
from pypesto_identifiability.core.optimize.weak_directions import settle
from pypesto_identifiability.core.profile.intervals import Point, Quantity
from pypesto_identifiability.core.profile.side import Side
from pypesto_identifiability.core.profile.tracer import trace_side
from pypesto_identifiability.core.workspace import Workspace
from pypesto_identifiability.export.steps import next_steps

WIDTH = 1e-9


def optimum(workspace, x):
    return measure(workspace.likelihood, polish(workspace, x))


class Solved:
    """Stands for a model whose error depends on the decades by which its solver is loosened."""

    def __init__(self, size=0.0):
        self.meter, self.error_control, self.size = Meter(), ErrorControl(), size

    def slack(self, purpose=Purpose.TRACE):
        return self.error_control.slack_of(purpose)


def profile_of_a(blur, seed):
    def residuals(p):
        a, b = p
        error = np.random.default_rng([seed, *p.view(np.uint64)]).normal()
        return [a, (b - 1) / WIDTH + (blur * error if a > 0.5 else 0)]

    bounds, jacobian = {"a": (-3, 3), "b": (0.1, 10)}, np.diag([1, 1 / WIDTH])
    problem = pid.model_problem(
        residuals, [0, 0], bounds, 1.0, lambda _: jacobian, scales={"b": "log10"}
    )
    return pid.parameter_profile(problem, {"a": 0, "b": 1}, threshold=CHI2, parameters=["a"])


@pytest.mark.parametrize("seed", range(6))
def test_a_blurred_valley_gives_no_end(seed):
    found = profile_of_a(1.0, seed)
    a = found.parameters["a"]
    assert a.lower.value == pytest.approx(-Z, abs=2e-3)
    assert (a.upper.status, a.verdict) == ("failed", "inconclusive")
    assert "too large for the refits" in a.model_dump_json()
    assert [note.code for note in a.notes] == ["refits_stalled"]


def test_a_valley_that_is_only_narrow_gives_its_end():
    assert profile_of_a(0.0, 0).intervals["a"].upper == pytest.approx(Z, abs=2e-3)


@pytest.fixture
def slow_decay(examples, tmp_path):
    """I decays to 0 at any rate. Below 1e-6 the solver sees no change, and leaves it at 11."""
    folder = shutil.copytree(examples / "boarding_school", tmp_path / "slow")
    # `y` is also a name that AMICI reserves.
    tables = {
        "conditions": ["conditionId", "only"],
        "observables": ["observableId observableFormula noiseFormula", "y I+10*gamma 1"],
        "measurements": ["observableId simulationConditionId time measurement", "y only inf 10"],
        "parameters": [
            "parameterId parameterScale lowerBound upperBound nominalValue estimate",
            "I0 lin 0 100 11 0",
            "beta lin 0 1 0 0",
            "gamma log10 3e-8 10 1 1",
        ],
    }
    write_tables(folder, tables)
    return pid.load_petab(folder / "problem.yaml")


def test_a_false_steady_state_does_not_open_a_side(slow_decay):
    problem = slow_decay
    fit = pid.fit(problem, 3)
    fit.optimize_result.list[-1].x[problem.x_free_indices] = -7
    found = pid.parameter_profile(problem, fit, threshold=CHI2)
    assert_ends(found.parameters["gamma"], 1 - Z / 10, 1 + Z / 10)
    assert len(found.parameters["gamma"].pieces) == 1
    assert "tightened" in codes(found)

    whole = pid.analyze(problem, fit, threshold=CHI2)
    alone = pid.structural_rank(problem, whole, points=0)
    assert "tightened" in codes(whole.profiles[0])
    assert whole.ranks[0].cutoff == pytest.approx(alone.cutoff, rel=1e-3)


def rough_tolerance_once_tightened(estimation, x, allowed=0.01):
    assert tighten(estimation.likelihood, [x], allowed)
    return estimation.amici.error_control.relative_error(Purpose.TRACE)


def test_rough_simulations_stay_rough_where_only_a_steady_state_was_false(slow_decay, examples):
    slow, x = read_problem(slow_decay), np.array([-7.0])
    assert slow.amici.simulate(x, False, Purpose.TRACE).mean == pytest.approx(11, abs=0.01)
    assert rough_tolerance_once_tightened(slow, x) == pytest.approx(1e-6)
    assert slow.amici.simulate(x, False, Purpose.TRACE).mean == pytest.approx(0, abs=1e-5)

    problem = pid.load_petab(examples / "boarding_school" / "problem.yaml")
    [guess] = problem.x_guesses
    assert rough_tolerance_once_tightened(read_problem(problem), guess, 1e-9) == pytest.approx(1e-8)


def test_two_blurred_sides_leave_no_other_end_trusted(tmp_path):
    """Only a search says that c reaches no further, and its refits stall where a's did."""

    def residuals(p):
        a, b, c = p
        error = np.random.default_rng(p.view(np.uint64)).normal()
        return [a, (b - 1) / WIDTH + (error if abs(a) > 0.5 else 0), c]

    bounds, jacobian = {"a": (-3, 3), "b": (0.1, 10), "c": (-3, 3)}, np.diag([1, 1 / WIDTH, 1])
    problem = pid.model_problem(
        residuals, [0, 0, 0], bounds, 1.0, lambda _: jacobian, scales={"b": "log10"}
    )
    fit = {"a": 0, "b": 1, "c": 0}
    found = pid.parameter_profile(problem, fit, threshold=CHI2, parameters=["a", "c"])
    c = found.parameters["c"]
    assert (c.verdict, c.upper.value) == ("inconclusive", None)
    assert c.upper.reached == pytest.approx(Z, abs=2e-3)
    assert "no search can rule out" in c.model_dump_json()
    pid.Report.of(found).save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Refits have stalled" in page
    assert "Search longer" not in page

    # As if AMICI had solved it.
    solved = found.provenance.model_copy(update={"settings": {"rtol": 1e-8}})
    [step] = next_steps(pid.Report.of(found.model_copy(update={"provenance": solved})), tmp_path, 1)
    assert step.title == "Tighten the ODE solver's tolerance"
    assert "--rtol 1e-10" in step.command


class LowerWithDerivatives(pypesto.ObjectiveBase):
    """As at a steady state, which the solver gets closer to while it waits for sensitivities."""

    def call_unprocessed(self, x, sensi_orders, mode, return_dict=False, **_):
        value = x @ x / 2 - 0.008 * (1 in sensi_orders)
        return {"fval": value, "grad": x.copy(), "hess": np.eye(len(x))}

    def check_sensi_orders(self, sensi_orders, mode):
        return mode == "mode_fun"

    def check_mode(self, mode):
        return mode == "mode_fun"


def test_an_end_is_reached_where_derivatives_shift_the_objective():
    problem = pypesto.Problem(LowerWithDerivatives(), [-5, -5], [5, 5], x_names=["a", "b"])
    found = pid.parameter_profile(problem, {"a": 0, "b": 0}, threshold=CHI2).intervals
    assert [found["a"].lower, found["a"].upper] == pytest.approx([-Z, Z], abs=2e-3)


@pytest.mark.parametrize(("slope", "tolerance"), [(0.1, 1e-3), (0.01, 1e-6)])
def test_a_gain_that_is_only_noise_costs_one_gradient(slope, tolerance):
    """Values are a little lower without derivatives, and the slope promises a gain that is none."""

    class Noisy(Likelihood):
        box, meter = Box(np.full(1, -5.0), np.full(1, 5.0), np.zeros(1)), Meter()

        def evaluate(self, x, derivatives=False):
            self.meter.count(derivatives)
            if derivatives:
                return Evaluation(x, 0.0, np.array([slope]), np.eye(1))
            return Evaluation(x, -0.003)

    likelihood = Noisy()
    start = Local(likelihood.evaluate(np.zeros(1), True), trusts_secant=False, confident=False)
    assert settle(likelihood, (), start, tolerance, 50).point.value <= 0
    assert likelihood.meter.gradient_calls == 2


class WrongWhenLoose(Solved):
    """b presses on its bound alike everywhere. Far out, its roughest sensitivity is wrong."""

    def simulate(self, x, derivatives, purpose):
        is_wrong = self.slack(purpose) >= 2 and x[0] > 1.5
        slopes = np.diag([1, 0.3 if is_wrong else 0.1]) if derivatives else None
        return Simulation(np.array([x[0], 3 + 0.1 * x[1]]), np.ones(2), slopes)


def test_one_wrong_sensitivity_does_not_blame_a_bound():
    box = Box(np.array([-5.0, 0]), np.array([5.0, 10]), np.zeros(2))
    workspace = Workspace(TermLikelihood(WrongWhenLoose(), Data.normal(np.zeros(2)), box))
    fit = optimum(workspace, np.zeros(2))
    trace = trace_side(workspace, Side(Quantity(0), 1, fit, 0.0, Z**2 / 2))
    assert workspace.likelihood.simulator.slack() == 2
    assert (trace.stop.status, trace.stop.confined_by) == ("crossed", (1,))
    assert trace.points[-1].value == pytest.approx(Z, abs=2e-3)


class Jittery(Solved):
    """A parabola in each parameter, with a solver's error of `size` at the roughest tolerances."""

    def simulate(self, x, derivatives, purpose):
        self.meter.count(derivatives)
        size = self.size * {2: 1, 1: 0.1}.get(self.slack(purpose), 0)
        error = size * np.random.default_rng(x.view(np.uint64)).uniform(-1, 1) * x.any()
        slopes = np.eye(len(x) + 1, len(x)) if derivatives else None
        return Simulation(np.append(x, 1 + error), np.ones(len(x) + 1), slopes)


@pytest.mark.parametrize(("size", "slack"), [(3e-4, 2), (3e-3, 1)])
def test_sides_avoid_tolerances_that_jitter_though_the_fit_shows_no_error(size, slack):
    box = Box(np.full(3, -5.0), np.full(3, 5.0), np.zeros(3))
    workspace = Workspace(TermLikelihood(Jittery(size), Data.normal(np.zeros(4)), box))
    fit = optimum(workspace, np.zeros(3))
    trace = trace_side(workspace, Side(Quantity(0), 1, fit, 0.0, Z**2 / 2))
    assert workspace.likelihood.simulator.slack() == slack
    assert trace.points[-1].value == pytest.approx(Z, abs=2e-3)


class DipToTheThreshold(Solved):
    """At a = 4 the profile dips to a hair above the threshold. There the slopes promise in vain."""

    def simulate(self, x, derivatives, purpose):
        a, b = x
        is_far = a > 3
        mean = np.array([Z + 8e-4 + 50 * (a - 4) ** 2, 0] if is_far else [a, b])
        slopes = np.array([[100 * (a - 4) - 0.01, 0.08] if is_far else [1, 0], [0, 1]])
        return Simulation(mean, np.ones(2), slopes if derivatives else None)


def test_a_dip_that_only_touches_the_threshold_has_an_end():
    box = Box(np.full(2, -5.0), np.full(2, 5.0), np.zeros(2))
    workspace = Workspace(TermLikelihood(DipToTheThreshold(), Data.normal(np.zeros(2)), box))
    fit, x = optimum(workspace, np.zeros(2)), np.array([4.0, 0.0])
    start = Point(4.0, workspace.likelihood.evaluate(x).value, x)
    side = Side(Quantity(0), 1, fit, 0.0, Z**2 / 2, start=start)
    trace = trace_side(workspace, side)
    assert trace.stop.status == "crossed"
    assert trace.points[-1].value == pytest.approx(4, abs=0.01)


class MisleadingWhenRough(Solved):
    """Beyond a = 1, b could follow a, but its roughest sensitivity has the wrong sign."""

    def simulate(self, x, derivatives, purpose):
        a, b = x
        lead, sign = 0.2 * max(a - 1, 0), -1 if self.slack(purpose) >= 2 and a > 1 else 1
        slopes = np.array([[1, 0], [-0.2 * (a > 1), sign]]) if derivatives else None
        return Simulation(np.array([a, b - lead]), np.ones(2), slopes)


def test_a_refit_that_rough_sensitivities_mislead_goes_on_with_better_ones():
    box = Box(np.full(2, -5.0), np.full(2, 5.0), np.zeros(2))
    workspace = Workspace(TermLikelihood(MisleadingWhenRough(), Data.normal(np.zeros(2)), box))
    fit = optimum(workspace, np.zeros(2))
    trace = trace_side(workspace, Side(Quantity(0), 1, fit, 0.0, Z**2 / 2))
    assert (workspace.likelihood.simulator.slack(), trace.stop.status) == (2, "crossed")
    assert trace.points[-1].value == pytest.approx(Z, abs=2e-3)
