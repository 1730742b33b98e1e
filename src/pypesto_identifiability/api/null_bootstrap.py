"""The bootstrap test of `compare`, from the first report's problem."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pypesto

from ..adapters.engines.checkpoint import part_of
from ..adapters.pypesto.fits import holds, read_starts
from ..adapters.variants.variant import variant
from ..core.errors import InputError
from ..core.likelihood.box import Vector
from ..core.null_bootstrap import bootstrap_p_value, fit_null
from ..core.thresholds.asymptotic import Threshold
from ..core.thresholds.bootstrap import Bootstrap
from ..core.thresholds.calibration import FIT_TOLERANCE
from ..records.nesting import bounds_of
from ..records.report import ReportRecord
from .fit import start_points
from .profiles import open_session
from .session import Settings
from .study import Study, vet_threshold

# The starts of a multistart, for a report whose fit was given as one point.
STARTS = 20


@dataclass(frozen=True)
class BootstrapTest:
    """Tests models against the one of `first`, which is a report of `problem`."""

    problem: pypesto.Problem
    first: ReportRecord
    bootstrap: Bootstrap
    settings: Settings

    def p_value(
        self, other: ReportRecord, statistic: float, undefined: Sequence[str], by_squares: bool
    ) -> float | None:
        """None if too many fits fail. `by_squares` says that the size of σ is not to count."""
        # The lowest level, since a p-value needs no quantile.
        drawing = Threshold.bootstrap_calibrated(self.bootstrap, 0.5)
        threshold = Threshold.beale() if by_squares else drawing
        session, starts, noise = open_session(
            self.problem, self.first, threshold, self._settings("full", other)
        )
        if not session.owns(self.first):
            raise InputError("The problem must be the one that the first report is of.")
        vet_threshold(session, drawing, [starts[0].x])
        smaller = self._nested_problem(other)
        if statistic <= 2 * FIT_TOLERANCE:
            return 1.0
        with self._nested_study(smaller, other, threshold) as nested:
            null = fit_null(nested.runner, nested.fit, self.bootstrap, _fresh(nested, other))
        with session.start(test=other.problem.hash, bootstrap=self.bootstrap):
            full = Study(session, starts, threshold, noise)
            return bootstrap_p_value(
                full.runner,
                full.fit,
                null,
                nested.fit.objective - full.fit.objective,
                full.box.clip(read_starts(session.problem, other)[0].x),
                [session.estimation.ids.index(name) for name in undefined],
                _fresh(full, self.first),
            )

    @contextmanager
    def _nested_study(
        self, problem: pypesto.Problem, other: ReportRecord, threshold: Threshold
    ) -> Iterator[Study]:
        assert other.fit is not None
        if not holds(
            other.fit.objective, float(problem.objective(read_starts(problem, other)[0].x))
        ):
            raise InputError(
                "A bootstrap test needs a nested model that is the first with some parameters "
                "fixed, and the first gives another objective at this one's fit. Make that model "
                "with variant."
            )
        settings = self._settings("nested", other)
        session, starts, noise = open_session(problem, other, threshold, settings)
        with session.start(test=other.problem.hash, bootstrap=self.bootstrap):
            yield Study(session, starts, threshold, noise)

    def _nested_problem(self, other: ReportRecord) -> pypesto.Problem:
        """A problem of its own, since a value such as 0 may lie outside the full model's box."""
        ours, theirs = self.first.problem.parameters, other.problem.parameters
        values, fix, bounds = other.problem.fixed_values, {}, {}
        for name, info in ours.items():
            if name in theirs:
                if bounds_of(theirs[name]) != bounds_of(info):
                    bounds[name] = bounds_of(theirs[name])
            elif name in values:
                fix[name] = values[name]
            else:
                raise InputError(
                    f"A bootstrap test needs the value at which the nested model fixes {name}. "
                    "Make that model with variant."
                )
        return variant(self.problem, fix=fix, bounds=bounds)

    def _settings(self, role: str, other: ReportRecord) -> Settings:
        if (folder := self.settings.get("checkpoint")) is None:
            return self.settings
        return self.settings | {"checkpoint": part_of(folder, f"{role}-{other.problem.hash[:12]}")}


def _fresh(study: Study, report: ReportRecord) -> list[Vector]:
    """The starts of a multistart as large as the one behind a report."""
    starts = report.fit.starts if report.fit else None
    points = start_points(study.session, STARTS if starts is None else len(starts))
    return [study.box.clip(x) for x in points]
