"""A problem, a fit and a threshold, made ready for tracing."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..adapters.predictor import Predictor
from ..core.errors import InputError
from ..core.inference import Inference
from ..core.likelihood.box import Matrix, Vector
from ..core.likelihood.likelihood import Functions
from ..core.notes import Code
from ..core.optimize.constrained import Corrector, Holds, refit
from ..core.optimize.fit import Start, unevaluated
from ..core.profile.predictions import with_new_measurement
from ..core.thresholds.asymptotic import Threshold, chi_square_coverage
from ..core.thresholds.bootstrap import WildBootstrap
from ..core.thresholds.calibration import Calibrated
from ..core.thresholds.statistic import (
    NoiseModel,
    check_suitable,
    suitable_kinds,
)
from ..core.vocabulary import SAME_FIT
from ..records.base import Note
from ..records.context import Calibration, Fit, SearchInfo, ThresholdInfo
from .series import fitted_series
from .session import Session

# With fewer data per parameter, the wild bootstrap covers clearly less than it promises.
WILD_DATA_PER_PARAMETER = 15
# How many optima, and how many other points of the pool, a result keeps beside its ends.
SAVED_POINTS = 24


def note(code: Code, **values: Any) -> Note:
    return Note(code=code, values=values)


def vet_threshold(
    session: Session, threshold: Threshold, near: Sequence[Vector]
) -> NoiseModel | None:
    """Refuse an unsuitable threshold before any work. Returns how σ varies, if that was needed."""
    if not isinstance(threshold, Threshold):
        raise InputError(
            f"threshold must be a Threshold, such as Threshold.chi_square(0.95), not {threshold!r}."
        )
    terms, noise = session.estimation.terms, None
    if terms is not None and terms.weights is not None:
        noise = NoiseModel.constant(len(terms.box))
    elif terms is not None and threshold.kind != "chi_square":
        noise = NoiseModel.probed(terms, near)
    check_suitable(threshold, terms, noise)
    return noise


def _earlier_search(session: Session, near: Vector) -> tuple[Matrix, int]:
    """The points that earlier results know, and how many proposals they have tried.

    A run that resumes keeps those that it began with, or its saved tasks would be of no use.
    """
    has_points = session.earlier or session.known
    known = session.earlier_points(near) if has_points else np.empty((0, len(near)))
    # A relative's proposals are no evidence on this problem.
    own = [each for each in session.earlier if session.owns(each)]
    done = max((each.search.proposals for each in own if each.search), default=0)
    return session.scheduler.remembered("Earlier pool", (known, done))


class Study(Inference):
    """Turns what the methods find back into the problem's own terms."""

    def __init__(
        self,
        session: Session,
        starts: Sequence[Start],
        threshold: Threshold,
        noise: NoiseModel | None,
        functions: Functions | None = None,
        new_measurement: bool = False,
    ) -> None:
        self.session, self.estimation = session, session.estimation
        known, done = _earlier_search(session, starts[0].x)
        self.starts = session.pending_fit() if session.pending_fit else starts
        likelihood, ids = self.estimation.likelihood, self.estimation.ids
        likelihood = with_new_measurement(likelihood) if new_measurement else likelihood
        padding = ((0, 0), (0, int(new_measurement)))
        points = np.pad([start.x for start in self.starts if not start.failure], padding)
        statistic = replace(self.estimation.statistic, likelihood=likelihood)
        runner = session.runner(likelihood, functions)
        super().__init__(runner, ids, statistic, list(points), threshold, noise)
        self._ended = [row for row in self.search.starts if row is not None]
        if isinstance(functions, Predictor):
            # The call's first point may be a random one, at which any function has saturated.
            session.confirm("predictions", functions.identity(self.fit.x[: len(ids)]))
        if len(known):
            self.search.continue_from(np.pad(known, padding), done)

    @cached_property
    def is_unreliable(self) -> bool:
        """Whether no verdict can stand, whatever the profiles say."""
        return bool(self.unknown_noise())

    def reported(self, rise: float) -> float:
        return float(self.statistic.rise(rise, self.fit.objective))

    def calibration(
        self, found: Calibrated, degrees: int = 1, level: float | None = None
    ) -> tuple[Calibration, list[Note]]:
        level = level or self.threshold.level
        rise, used = found.threshold(level), self.calibrated_rise(found, degrees, level)
        record = Calibration(
            rises=self.statistic.rise(found.rises, self.fit.objective),
            threshold=self.reported(rise),
            asymptotic=self.reported(self.asymptotic(degrees, level)),
            degrees_of_freedom=degrees,
            monte_carlo_error=self.reported(rise + found.monte_carlo_error(level))
            - self.reported(rise),
            failed=found.failed,
            not_converged=found.not_converged,
        )
        notes = []
        if found.failed:
            total = len(found.failed) + len(found.rises)
            notes.append(note(Code.REPLICATES_FAILED, failed=len(found.failed), replicates=total))
        if used != rise:
            notes.append(
                note(
                    Code.ASYMPTOTIC_THRESHOLD,
                    calibrated=record.threshold,
                    threshold=self.reported(used),
                )
            )
        return record, notes

    @property
    def threshold_rule(self) -> ThresholdInfo:
        threshold = self.threshold
        statistic = (
            "negative_log_posterior" if self.estimation.has_priors else "negative_log_likelihood"
        )
        if self.statistic.is_plain or threshold.kind == "beale":
            statistic = "sum_of_squares"
        bootstrap = threshold.bootstrap and {
            "kind": threshold.bootstrap.kind,
            **asdict(threshold.bootstrap),
        }
        return ThresholdInfo.model_validate(
            {
                "kind": threshold.kind,
                "level": threshold.level,
                "statistic": statistic,
                "bootstrap": bootstrap,
            }
        )

    def common_fields(
        self, notes: Sequence[Note] = (), provisional: bool = False
    ) -> dict[str, Any]:
        """The fields of `Analysis`. To be called last: it closes the account of the cost."""
        fit = self._fit_record()
        return {
            "problem": self.session.info,
            "provenance": self.session.provenance,
            "fit": fit,
            "threshold_rule": self.threshold_rule,
            "search": self._search_record(),
            "notes": [*self._notes(fit), *notes],
            "cost": self.session.take_cost(provisional),
            "provisional": provisional,
        }

    def _search_record(self) -> SearchInfo:
        search, count = self.search, len(self.ids)
        return SearchInfo(
            proposals=search.earlier_proposals + search.budget.proposals,
            quiet=search.ledger.quiet,
            chance_of_change=search.ledger.chance,
            starts=len(search.starts),
            reached_fit=search.reached_fit,
            budget_spent=not search.budget.affordable(),
            pool=self.estimation.box.linear(search.summary(SAVED_POINTS)[:, :count]),
        )

    def _fit_record(self) -> Fit:
        x, objective = self.fit.x, float(self.statistic.own_objective(self.fit.objective))
        if self.box.pinned.any():
            # σ stood still while the sum of squares was traced, and the fit may have moved.
            held = Holds(tuple(np.flatnonzero(~self.noise_parameters)))
            x = refit(self.original, held, unevaluated(x), Corrector(50), 1e-9).local.point.x
            objective = self.original.evaluate(x).value
        claimed = np.array([start.objective for start in self.starts])
        several = len(claimed) > 1
        return Fit(
            objective=objective,
            parameters=self.estimation.by_id(x),
            starts=np.where(np.isfinite(claimed), claimed, np.nan) if several else None,
            reached_best=sum(map(self.search.is_fit, self._ended)) if several else None,
            series=fitted_series(self.estimation, x[: len(self.estimation.ids)]),
        )

    def _notes(self, fit: Fit) -> list[Note]:
        estimation, threshold, notes = self.estimation, self.threshold, []
        gain = self.gain
        if np.isfinite(gain) and gain > max(SAME_FIT, 2 * self.fit.noise):
            notes.append(note(Code.RESTARTED, improvement=self.reported(gain)))
        if fit.starts is not None and self.search.reached_fit <= 1:
            notes.append(note(Code.BEST_FOUND_ONCE, starts=len(self.search.starts)))
        control, solver = (
            estimation.amici and estimation.amici.error_control,
            self.session.solver_settings,
        )
        if control and control.has_tightened:
            notes.append(note(Code.TIGHTENED, relative=solver["rtol"], absolute=solver["atol"]))
        if control and control.has_shortened_steps:
            notes.append(note(Code.STEPS_SHORTENED, max_step=solver["max_step"]))
        if unknown := self.unknown_noise():
            notes.append(note(Code.NOISE_UNKNOWN, parameters=[self.ids[i] for i in unknown]))
        if estimation.has_priors:
            notes.append(note(Code.POSTERIOR))
        if estimation.black_box:
            notes.append(note(Code.BLACK_BOX, reason=estimation.black_box))
        if self.left_out:
            notes.append(
                note(
                    Code.NOISE_PARAMETERS_LEFT_OUT,
                    parameters=[estimation.ids[i] for i in self.left_out],
                )
            )
        if estimation.terms is None:
            return notes
        rows, noisy = len(estimation.terms.data), int(self.noise_parameters.sum())
        counts = {"data": rows, "parameters": len(estimation.ids)}
        covered = chi_square_coverage(threshold.level, rows, len(estimation.ids) - noisy)
        if threshold.kind == "chi_square" and noisy and 1 - covered > 1.2 * (1 - threshold.level):
            noise = NoiseModel.probed(estimation.terms, [self.fit.x[: len(estimation.ids)]])
            others = [
                kind for kind in suitable_kinds(estimation.terms, noise) if kind != "chi_square"
            ]
            notes.append(note(Code.FEW_DATA_FOR_CHI_SQUARE, **counts, thresholds=others))
        if isinstance(threshold.bootstrap, WildBootstrap) and rows < WILD_DATA_PER_PARAMETER * len(
            estimation.ids
        ):
            notes.append(note(Code.FEW_DATA_FOR_WILD, **counts))
        return notes
