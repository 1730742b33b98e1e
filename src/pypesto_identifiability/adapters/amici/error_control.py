"""AMICI's solver settings for each purpose, and the remedies for a solve that is not verified."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from math import ceil, log10
from typing import Any, NamedTuple

import amici.sim.sundials as asd
import numpy as np

from ...core.likelihood.box import Matrix, Vector
from ...core.likelihood.error_control import PLAIN, ErrorControl, Probe, Purpose
from .settings import restore_solver, solver_state

# AMICI's default tolerances.
RELATIVE, ABSOLUTE = 1e-8, 1e-16
# The verifying relative tolerance is max(rtol / TIGHTER, FINEST), as double precision allows.
TIGHTER, FINEST = 100, 1e-13
# Sensitivities that cancel leave rounding noise, and a solver that is held to less crawls. So their
# absolute tolerance a is raised to min(max(a, ROUNDING), MAX_RAISE·a).
ROUNDING, MAX_RAISE = 1e-12, 1e4
# Where the states' tolerance is loosened by a factor f, the sensitivities' are these times √f.
SLOPES_RELATIVE, SLOPES_ABSOLUTE = 1e-3, 1e-6
# A state that stays under this share of the largest is what rounding has left of a zero.
NEGLIGIBLE = 1e-40
# The local error of the solver's highest method falls with this power of its step.
ORDER = 6
# The longest verifying step is min(span / VERIFYING_STEPS, a report's longest step / SHORTER).
VERIFYING_STEPS, SHORTER = 2048, 8
# A limit on the length of a step lies between span / MAX_STEPS and span / MIN_STEPS.
MAX_STEPS, MIN_STEPS = 2**20, 8
# A long step may meet a pulse by luck, so a limit counts once this many halvings in a row agree.
AGREEING_LIMITS = 3
# A remedy helps if the error falls to max(LEFT_OF_ALLOWED·allowed, LEFT_OF_ERROR·its old size).
LEFT_OF_ALLOWED, LEFT_OF_ERROR = 0.5, 0.03


class Adopted(NamedTuple):
    """How the settings of a report differ from those that the problem came with."""

    # All tolerances are divided by this.
    tighter: float = 1.0
    # Those of a steady state are divided by this too.
    steady_state_tighter: float = 1.0
    # Upper limits.
    absolute: float = np.inf
    max_step: float = np.inf


def smallest_size(states: Matrix) -> float:
    """The least of the sizes that some states reach; infinite if they all stay at 0."""
    sizes = abs(np.nan_to_num(states)).max(axis=0, initial=0.0)
    return float(sizes[sizes > NEGLIGIBLE * sizes.max(initial=0.0)].min(initial=np.inf))


class AmiciErrorControl(ErrorControl):
    """All runners of one problem share it."""

    def __init__(self, solver: asd.Solver, may_step_over: bool) -> None:
        super().__init__()
        self._state, self.may_step_over = solver_state(solver), may_step_over
        self.adopted, self.verifying_steps = Adopted(), VERIFYING_STEPS
        # Of the verifying solves since the last probe began: the spans of time, the smallest
        # state, and whether any had a steady state.
        self._spans: set[float] = set()
        self._smallest, self._has_steady_states = np.inf, False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_given"}

    @cached_property
    def _given(self) -> asd.Solver:
        return restore_solver(self._state)

    @property
    def tolerances(self) -> tuple[float, float]:
        return self._tolerances(self.adopted)

    @property
    def max_step(self) -> float:
        return float(min(self._given.get_max_step_size() or np.inf, self.adopted.max_step))

    @property
    def has_tightened(self) -> bool:
        return self.adopted._replace(max_step=np.inf) != Adopted()

    @property
    def has_shortened_steps(self) -> bool:
        return self.adopted.max_step < np.inf

    @property
    def settings(self) -> dict[str, float | None]:
        """The keywords with which `load_petab` gives a solver at least as exact."""
        adopted = self.adopted
        rtol, atol = self._tolerances(
            adopted._replace(tighter=adopted.tighter * adopted.steady_state_tighter)
        )
        return {
            "rtol": rtol,
            "atol": atol,
            "solver_steps": self._steps(adopted),
            "max_step": self.max_step if self.max_step < np.inf else None,
        }

    def relative_error(self, purpose: Purpose) -> float:
        """Of the states, at most."""
        relative = self.tolerances[0]
        return max(10.0 ** self.slack_of(purpose) * min(relative, RELATIVE), relative)

    def absolute_error(self, purpose: Purpose) -> float:
        """Of the states, in one step."""
        absolute = self.tolerances[1]
        usual = min(absolute, ABSOLUTE / self.adopted.tighter)
        return max(100.0 ** self.slack_of(purpose) * usual, absolute)

    def resolving(self, size: float) -> "AmiciErrorControl":
        """With an absolute tolerance that holds a state of this size to the relative one."""
        other = copy(self)
        absolute = min(self.adopted.absolute, self.tolerances[0] * size)
        other.adopted = self.adopted._replace(absolute=absolute)
        return other

    def as_given(self) -> "AmiciErrorControl":
        """With the tolerances that the problem came with, and the steps that it needs."""
        other = copy(self)
        other.adopted = Adopted(max_step=self.adopted.max_step)
        return other

    def solver(self, purpose: Purpose) -> asd.Solver:
        """A new solver. A verifying one still needs its `verifying_trials`."""
        adopted, slack = self.adopted, self.slack_of(purpose)
        if purpose is Purpose.VERIFY:
            adopted = adopted._replace(tighter=adopted.tighter * TIGHTER)
        solver = self._plain(adopted)
        if slack != PLAIN:
            self._loosen(solver, 10.0**slack)
            solver.set_absolute_tolerance(self.absolute_error(purpose))
        if purpose is Purpose.EXPLORE:
            # A simulation that blows up uses all its steps. One that does not needs fewer at this
            # tolerance, as a step's length grows with tolerance^(1 / order).
            fewer = (solver.get_relative_tolerance() / self.tolerances[0]) ** (1 / ORDER)
            solver.set_max_steps(ceil(solver.get_max_steps() / fewer))
        return solver

    def verifying_trials(self, span: float, is_steady: bool) -> list[tuple[float, float]]:
        """Absolute tolerances with limits on the step, each for use if those before it fail.

        A dose can be too sudden for a fine tolerance, and a steady state too far for short steps.
        """
        self._has_steady_states |= is_steady
        absolute = self.tolerances[1] / TIGHTER
        steps = [self.max_step]
        if self.may_step_over and span > 0:
            self._spans.add(span)
            short = min(span / self.verifying_steps, self.max_step / SHORTER)
            steps = [short, *[min(SHORTER**2 * short, self.max_step)] * is_steady, self.max_step]
        finest = min(absolute, ABSOLUTE / TIGHTER)
        return list(dict.fromkeys([(finest, steps[0]), *((absolute, step) for step in steps)]))

    def absolute_for(self, states: Matrix) -> float:
        """The absolute tolerance that holds the smallest state to the verifying relative one."""
        self._smallest = min(self._smallest, size := smallest_size(states))
        return max(self.tolerances[0] / TIGHTER, FINEST) * size

    def shorten_steps(self, probe: Probe) -> bool:
        trial = self._begin(probe)
        return bool(trial and self._shorten_steps(trial))

    def tighten(self, probe: Probe) -> bool:
        """Adopt the cheapest remedy that helps, and else the verifying tolerances."""
        if (trial := self._begin(probe)) is None:
            return False
        if any(trial.adopt_if_it_helps(each) for each in self._cheap_remedies()):
            return True
        if self._shorten_steps(trial):
            return True
        # A tolerance is adopted only while a tighter one is left to check it.
        has_room = self.tolerances[0] / TIGHTER >= 5 * FINEST
        if has_room:
            absolute = min(self._finer_absolute, self.adopted.absolute)
            tighter = self.adopted.tighter * TIGHTER
            self.adopted = self.adopted._replace(tighter=tighter, absolute=absolute)
        return has_room

    def _begin(self, probe: Probe) -> "_Trial | None":
        """None if reports are verified as they are."""
        self._smallest, self._has_steady_states = np.inf, False
        trial = _Trial(self, probe, probe(Purpose.VERIFY))
        return trial if trial.error > 1 else None

    @property
    def _finer_absolute(self) -> float:
        relative, absolute = self.tolerances
        return min(absolute / TIGHTER, ABSOLUTE, relative / TIGHTER * self._smallest)

    def _cheap_remedies(self) -> Iterator[Adopted]:
        steady_state_tighter = self.adopted.steady_state_tighter * TIGHTER
        if self._has_steady_states and self.tolerances[0] / steady_state_tighter >= 5 * FINEST:
            yield self.adopted._replace(steady_state_tighter=steady_state_tighter)
        yield self.adopted._replace(absolute=self._finer_absolute)

    def _shorten_steps(self, trial: "_Trial") -> bool:
        if not self._spans:
            return False
        longest, margin = max(self._spans), 2**AGREEING_LIMITS
        verified = min(min(self._spans) / self.verifying_steps, self.max_step / SHORTER)
        step = 2 ** np.floor(np.log2(min(longest / MIN_STEPS, self.max_step / 2)))
        agreeing = 0
        while step >= longest / MAX_STEPS and (agreeing or step > verified / 2):
            remedy = self.adopted._replace(max_step=float(step))
            agreeing = agreeing + 1 if trial.helps(remedy) else 0
            if agreeing == AGREEING_LIMITS or (agreeing and step <= verified / margin):
                self.adopted = remedy
                return True
            step /= 2
        return False

    def _tolerances(self, adopted: Adopted) -> tuple[float, float]:
        relative = _tightened(self._given.get_relative_tolerance(), adopted.tighter)
        absolute = self._given.get_absolute_tolerance() / adopted.tighter
        return relative, min(absolute, adopted.absolute)

    def _steps(self, adopted: Adopted) -> int:
        """Ten times as many for each tightening."""
        return int(self._given.get_max_steps() * 10 ** round(log10(adopted.tighter) / 2))

    def _plain(self, adopted: Adopted) -> asd.Solver:
        given, solver = self._given, self._given.clone()
        solver.set_sensitivity_method(asd.SensitivityMethod.forward)
        solver.set_sensitivity_method_pre_equilibration(asd.SensitivityMethod.forward)
        relative, absolute = self._tolerances(adopted)
        solver.set_relative_tolerance(relative)
        solver.set_absolute_tolerance(absolute)
        solver.set_max_steps(self._steps(adopted))
        solver.set_max_step_size(self.max_step if self.max_step < np.inf else 0.0)

        of_slopes = given.get_absolute_tolerance_fsa()
        of_slopes = min(max(of_slopes, ROUNDING), MAX_RAISE * of_slopes)
        solver.set_absolute_tolerance_fsa(of_slopes / adopted.tighter)
        solver.set_relative_tolerance_fsa(
            _tightened(given.get_relative_tolerance_fsa(), adopted.tighter)
        )

        steady_state_tighter = adopted.tighter * adopted.steady_state_tighter
        solver.set_relative_tolerance_steady_state(
            _tightened(given.get_relative_tolerance_steady_state(), steady_state_tighter)
        )
        solver.set_absolute_tolerance_steady_state(
            min(
                given.get_absolute_tolerance_steady_state() / steady_state_tighter,
                TIGHTER * adopted.absolute,
            )
        )
        # The sensitivities' steady state is no harder to reach than it was.
        solver.set_relative_tolerance_steady_state_sensi(
            given.get_relative_tolerance_steady_state_sensi()
        )
        return solver

    def _loosen(self, solver: asd.Solver, looser: float) -> None:
        """What counts as a steady state of the states stays."""
        relative, absolute = self.tolerances
        solver.set_relative_tolerance_steady_state_sensi(
            max(1e-4, solver.get_relative_tolerance_steady_state_sensi())
        )
        solver.set_absolute_tolerance_steady_state_sensi(
            max(1e-9, solver.get_absolute_tolerance_steady_state_sensi())
        )
        # So loose that the states decide the solver's steps, and a value is mostly the same with
        # derivatives as without. With no control at all, the sensitivities can diverge.
        root = (looser if looser > 1 else TIGHTER) ** 0.5
        solver.set_relative_tolerance_fsa(max(SLOPES_RELATIVE * root, relative))
        solver.set_absolute_tolerance_fsa(max(SLOPES_ABSOLUTE * root, absolute))
        solver.set_relative_tolerance(max(looser * min(relative, RELATIVE), relative))
        # The simultaneous method leaves errors of some per cent in such sensitivities where two
        # outputs nearly coincide. With fixed-point iteration, AMICI 1.0 crashes on the staggered.
        if solver.get_non_linear_solver_iteration() == asd.NonlinearSolverIteration.newton:
            solver.set_internal_sensitivity_method(asd.InternalSensitivityMethod.staggered)


class _Trial:
    """Sets the numbers of a report, under one remedy after another, against the verified ones."""

    def __init__(self, control: AmiciErrorControl, probe: Probe, verified: Vector) -> None:
        self.control, self.probe, self.verified = control, probe, verified
        self.error = self._error(control.adopted)

    def helps(self, remedy: Adopted) -> bool:
        left = LEFT_OF_ERROR * self.error if self.error < np.inf else 0.0
        return self._error(remedy) <= max(LEFT_OF_ALLOWED, left)

    def adopt_if_it_helps(self, remedy: Adopted) -> bool:
        if helps := self.helps(remedy):
            self.control.adopted = remedy
        return helps

    def _error(self, adopted: Adopted) -> float:
        known = np.isfinite(self.verified)
        before, self.control.adopted = self.control.adopted, adopted
        try:
            errors = abs(self.probe(Purpose.REPORT)[known] - self.verified[known])
        finally:
            self.control.adopted = before
        return float(np.where(np.isnan(errors), np.inf, errors).max(initial=0.0))


def _tightened(relative: float, factor: float) -> float:
    return min(max(relative / factor, FINEST), relative)
