"""The bootstrap test of `compare`, from the first report's problem."""

from collections.abc import Sequence
from dataclasses import dataclass

import pypesto

from ..adapters.engines.checkpoint import part_of
from ..adapters.pypesto.fits import is_same_objective, read_starts
from ..adapters.pypesto.starts import multistart_points
from ..adapters.variants.variant import variant
from ..core.errors import InputError
from ..core.inference import Inference
from ..core.likelihood.box import Vector
from ..core.null_bootstrap import bootstrap_p_value, fit_null
from ..core.thresholds.asymptotic import Threshold
from ..core.thresholds.bootstrap import Bootstrap
from ..core.thresholds.calibration import FIT_TOLERANCE
from ..records.nesting import bounds_of
from ..records.report import ReportRecord
from .context import Context, make_context
from .fit import find_fit
from .run import start_run
from .settings import Settings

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
        settings = self._settings("full", other)
        context = make_context(self.problem, self.first, settings).with_threshold(threshold)
        if context.has_related_fit:
            raise InputError("The problem must be the one that the first report is of.")
        # This refuses a bootstrap that does not suit the data.
        context.with_threshold(drawing)
        smaller = self._nested_problem(other)
        if statistic <= 2 * FIT_TOLERANCE:
            return 1.0
        nested_context = self._nested_context(smaller, other).with_threshold(threshold)
        asked = {"nested": other.problem.hash, "bootstrap": self.bootstrap}
        with start_run(nested_context, "compare", **asked) as run:
            nested = find_fit(run)
            starts = _multistart_like(other, nested_context, nested)
            null = fit_null(nested.runner, nested.fit, self.bootstrap, starts)
        with start_run(context, "compare", **asked) as run:
            full = find_fit(run)
            return bootstrap_p_value(
                full.runner,
                full.fit,
                null,
                nested.fit.objective - full.fit.objective,
                full.box.clip(read_starts(context.problem, other)[0].x),
                [context.estimation.ids.index(name) for name in undefined],
                _multistart_like(self.first, context, full),
            )

    def _nested_context(self, problem: pypesto.Problem, other: ReportRecord) -> Context:
        assert other.fit is not None
        value = float(problem.objective(read_starts(problem, other)[0].x))
        if not is_same_objective(other.fit.objective, value):
            raise InputError(
                "A bootstrap test needs a nested model that is the first with some parameters "
                "fixed, and the first gives another objective at this one's fit. Make that model "
                "with variant."
            )
        return make_context(problem, other, self._settings("nested", other))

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
        settings = self.settings.copy()
        settings["on_provisional"] = None
        if (folder := settings.get("checkpoint")) is not None:
            settings["checkpoint"] = part_of(folder, f"{role}-{other.problem.hash[:12]}")
        return settings


def _multistart_like(report: ReportRecord, context: Context, inference: Inference) -> list[Vector]:
    """The starts of a multistart as large as the one behind a report."""
    starts = report.fit.starts if report.fit else None
    count = STARTS if starts is None else len(starts)
    return [inference.box.clip(x) for x in multistart_points(context.problem, count, context.seed)]
