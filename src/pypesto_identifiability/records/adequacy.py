"""The check of a fit: whether its residuals look like the noise that was assumed."""

from typing import Literal

from ..core.adequacy.faults import Fault
from .base import Floats, Record
from .context import Cost, ProblemInfo

# A misfit is clear at this p-value. Above it, one right model in a hundred or more shows as much.
CLEAR = 0.01
# One point says little of the model, unless chance explains it this seldom or it lies so many
# standard deviations off. The Monte Carlo p-value of a large data set cannot fall that low.
CLEAR_OUTLIER, FAR_OUTLIER = 0.001, 5.0


def row_id(row: int, table: str | None = None) -> str:
    """One measurement, as `--drop` takes it."""
    return f"row:{table}:{row}" if table else f"row:{row}"


class Misfit(Record):
    """A test that failed."""

    fault: Fault
    # None where the test took all observables, or all conditions of one.
    observable: str | None
    condition: str | None
    # Corrected for the number of tests.
    p_value: float
    # The test's statistic, in standard deviations from what a right model gives.
    score: float
    # An outlier's studentized residual; the spread at high values over that at low ones; for any
    # other fault, the residuals' size over what the noise model says.
    size: float
    # An outlier's time, or its row in a `model_problem` without times. None at a steady state.
    time: float | None = None
    # An outlier's row, as a spreadsheet numbers the measurement table, or from 0 in a
    # `model_problem`. None for a row that a variant has added to a table.
    row: int | None = None
    # That table's name, if the problem has several.
    table: str | None = None


class SeriesResiduals(Record):
    """The residuals of one observable in one condition."""

    observable: str
    condition: str
    # A steady state is NaN. A `model_problem` that was given no times has row numbers here.
    times: Floats
    # Reports of release 0.2.0 lack it, and have times wherever they have a condition.
    has_times: bool = False
    simulations: Floats
    # Datum less model, on the scale on which a right model makes them standard normal.
    residuals: Floats


class FitCheck(Record):
    """The tests of a fit's residuals."""

    # None where the fit leaves too few residuals to test.
    adequate: bool | None
    # How often a right model gives a finding as strong as the strongest one here.
    p_value: float | None
    tests: int
    noise: Literal["continuous", "poisson", "negative_binomial"] = "continuous"
    # The strongest first. A pattern that is gone once the outliers are left out is not listed.
    misfits: list[Misfit]
    # The observables whose given σ is clearly too large, and their residuals' size over it.
    overstated: dict[str, float]
    series: list[SeriesResiduals]
    # Whether the search for a better fit had not ended, so that a misfit may not be the model's.
    provisional: bool = False

    @property
    def is_one_point(self) -> bool:
        """Whether a single outlier explains all that the tests have found."""
        return [misfit.fault for misfit in self.misfits] == [Fault.OUTLIER]

    @property
    def outlier_ids(self) -> list[str]:
        """The rows of the outliers, as `variant(drop=...)` takes them."""
        return [row_id(each.row, each.table) for each in self.misfits if each.row is not None]

    @property
    def is_clear_misfit(self) -> bool:
        """Whether the evidence is strong enough to doubt every interval, and not just to look."""
        if self.is_one_point:
            [point] = self.misfits
            return point.p_value <= CLEAR_OUTLIER or abs(point.size) >= FAR_OUTLIER
        return any(misfit.p_value <= CLEAR for misfit in self.misfits)


class CheckRecord(FitCheck):
    """The result of `check_fit`: the tests, and the fit that they were made at."""

    problem: ProblemInfo
    objective: float
    parameters: dict[str, float]
    cost: Cost
