"""A problem, a fit and a threshold, made ready for tracing."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.likelihood.box import Vector
from ..core.likelihood.likelihood import Functions
from ..core.likelihood.terms import TermLikelihood
from ..core.notes import Code
from ..core.optimize.constrained import Corrector, Holds, refit
from ..core.optimize.fit import Optimum, Start, polish, reached_best, unevaluated
from ..core.profile.predictions import objectives, with_new_measurement
from ..core.profile.verdicts import Precision
from ..core.rank import generic_rank
from ..core.thresholds.asymptotic import Threshold, beale_rise, chi_square_coverage, chi_square_rise
from ..core.thresholds.bootstrap import WildBootstrap
from ..core.thresholds.calibration import FIT_TOLERANCE, Calibrated
from ..core.thresholds.statistic import (
    NoiseModel,
    Statistic,
    check_suitable,
    reads_squares,
    suitable_kinds,
)
from ..records.base import Note
from ..records.context import Calibration, Fit, ThresholdInfo
from .series import fitted_series
from .session import Session

# With fewer data per parameter, the wild bootstrap covers clearly less than it promises.
WILD_DATA_PER_PARAMETER = 15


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


class Study:
    """Polishes the fit, and turns what the methods find back into the problem's own terms."""

    def __init__(
        self,
        session: Session,
        starts: Sequence[Start],
        threshold: Threshold,
        noise: NoiseModel | None,
        functions: Functions | None = None,
        new_measurement: bool = False,
    ) -> None:
        starts = session.pending_fit() if session.pending_fit else starts
        self.session, self.estimation, self.threshold, self.starts = (
            session,
            session.estimation,
            threshold,
            starts,
        )
        likelihood = self.estimation.likelihood
        self.points = [start.x for start in starts if not start.failure]
        if new_measurement:
            likelihood = with_new_measurement(likelihood)
            self.points = [np.append(x, 0.0) for x in self.points]
        self.original = likelihood
        self.statistic = replace(self.estimation.statistic, likelihood=likelihood)
        self.runner = session.runner(likelihood, functions)
        self.fit = self._polished(self.points)
        self.noise_parameters = np.zeros(len(likelihood.box), bool)
        if isinstance(likelihood, TermLikelihood):
            noise = noise or NoiseModel.of([self.fit.local.point.source.simulation])
            self.noise_parameters[: len(noise.parameters)] = noise.parameters
            if likelihood.weights is None and reads_squares(threshold, likelihood, noise):
                self._read_squares(likelihood, functions)
        self.given = self.runner.workspace.likelihood.evaluate(self.points[0]).value

    def _polished(self, points: Sequence[Vector]) -> Optimum:
        for x in points[:5]:
            [found] = self.runner.run("Polish", polish, [x])
            if isinstance(found, Optimum):
                return found
            reason = found if isinstance(found, str) else found.reason
        raise InputError(f"The model cannot be simulated at the given fit: {reason}.")

    def _read_squares(self, terms: TermLikelihood, functions: Functions | None) -> None:
        x, sigma = self.fit.x, self.fit.local.point.source.sigma
        box = terms.box.pin(self.noise_parameters, x)
        squares = TermLikelihood(terms.simulator, terms.data, box, weights=sigma)
        measured = sigma[terms.data.series >= 0]
        # With one σ for all, the plain sum of squares is what a reader expects.
        factor = measured[0] ** 2 if np.ptp(measured) <= 1e-12 * measured[0] else 1.0
        self.statistic = Statistic(squares, factor if self.threshold.kind == "beale" else 0.5)
        self.runner = self.session.runner(squares, functions)
        self.points = [box.clip(point) for point in self.points]
        self.fit = self._polished([x])

    def other_starts(self, rise: float) -> list[Start]:
        """The multistart's other ends that may lie within `rise` of the fit, evaluated by us."""
        claimed = [start.objective for start in self.starts if not start.failure]
        plain = self.estimation.statistic.is_plain
        close = [
            x
            for x, f in zip(self.points[1:], claimed[1:], strict=True)
            if plain or f <= claimed[0] + 5 * rise
        ]
        if not close:
            return []
        [values] = self.runner.run("Optima", objectives, [np.array(close)])
        found = zip(close, values, strict=True) if isinstance(values, np.ndarray) else ()
        return [Start(x, float(value)) for x, value in found]

    @property
    def left_out(self) -> list[int]:
        """The noise parameters that this threshold says nothing about."""
        silent = self.statistic.squares is not None or isinstance(
            self.threshold.bootstrap, WildBootstrap
        )
        return np.flatnonzero(self.noise_parameters).tolist() if silent else []

    @cached_property
    def rank(self) -> int:
        """How many parameters of a sum of squares the data determine."""
        squares = self.statistic.squares
        assert squares is not None
        rank = generic_rank(
            squares.simulator, squares.box, self.fit.x, self.runner.workspace.rng(4)
        )
        if rank >= len(squares.data):
            raise InputError(
                f"{self.session.info.measurements} measurements leave nothing from which to judge "
                "the noise of a sum of squares: the model has as many free parameters. Give σ, "
                "and use the χ² threshold."
            )
        return rank

    @property
    def region_degrees(self) -> int:
        """The degrees of freedom of the region of all parameters."""
        return len(self.estimation.ids) if self.statistic.squares is None else self.rank

    def asymptotic(self, degrees: int = 1, level: float | None = None) -> float:
        """The χ² rise, or Beale's for a sum of squares."""
        level, squares = level or self.threshold.level, self.statistic.squares
        if squares is None:
            return chi_square_rise(level, degrees)
        return beale_rise(level, degrees, len(squares.data), self.rank)

    @property
    def precision(self) -> Precision:
        workspace = self.runner.workspace
        own = Corrector().tolerance(self.fit.objective)
        return Precision(max(own, workspace.solver().tolerance(self.fit.objective)), self.fit.noise)

    def calibrated_rise(
        self, found: Calibrated, degrees: int = 1, level: float | None = None
    ) -> float:
        """The bootstrap's threshold; the asymptotic one where its rises are lost in error."""
        rise = found.threshold(level or self.threshold.level)
        on_ridge = rise <= max(self.precision.tolerance, 2 * FIT_TOLERANCE)
        return self.asymptotic(degrees, level) if on_ridge else rise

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

    def common_fields(self, notes: Sequence[Note] = ()) -> dict[str, Any]:
        """The fields of `Analysis`. To be called last: it closes the account of the cost."""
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
        fit = self._fit_record()
        return {
            "problem": self.session.info,
            "provenance": self.session.provenance,
            "fit": fit,
            "threshold_rule": ThresholdInfo.model_validate(
                {
                    "kind": threshold.kind,
                    "level": threshold.level,
                    "statistic": statistic,
                    "bootstrap": bootstrap,
                }
            ),
            "notes": [*self._notes(fit), *notes],
            "cost": self.session.take_cost(),
        }

    def _fit_record(self) -> Fit:
        x, objective = self.fit.x, float(self.statistic.own_objective(self.fit.objective))
        if self.runner.workspace.likelihood.box.pinned.any():
            # σ stood still while the sum of squares was traced, and the fit may have moved.
            held = Holds(tuple(np.flatnonzero(~self.noise_parameters)))
            x = refit(self.original, held, unevaluated(x), Corrector(50), 1e-9).local.point.x
            objective = self.original.evaluate(x).value
        claimed = np.array([start.objective for start in self.starts])
        several = len(claimed) > 1
        comparable = claimed
        if self.statistic.is_plain and self.estimation.terms:
            comparable = len(self.estimation.terms.data) / 2 * np.log(np.maximum(claimed, 1e-300))
        return Fit(
            objective=objective,
            parameters=self.estimation.by_id(x),
            starts=np.where(np.isfinite(claimed), claimed, np.nan) if several else None,
            reached_best=reached_best(list(comparable)) if several else None,
            series=fitted_series(self.estimation, x[: len(self.estimation.ids)]),
        )

    def _notes(self, fit: Fit) -> list[Note]:
        estimation, threshold, notes = self.estimation, self.threshold, []
        gain = self.given - self.fit.objective
        if np.isfinite(gain) and gain > max(0.01, 2 * self.fit.noise):
            notes.append(note(Code.RESTARTED, improvement=self.reported(gain)))
        if fit.starts is not None and fit.reached_best == 1:
            notes.append(note(Code.BEST_FOUND_ONCE, starts=len(fit.starts)))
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
