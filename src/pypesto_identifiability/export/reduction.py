"""What a reduction shows: its steps, what stays open, and the full model beside the reduced."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ..core.profile.intervals import END_TOLERANCE
from ..core.vocabulary import Status
from ..records.comparison import ModelEntry
from ..records.reduction import ReductionRecord
from ..records.words import listed, number
from .comparison import comparison_view
from .tables import Table
from .views import View

# An interval that keeps less than this share of its width owes much to what was fixed.
_NARROWED = 0.8


def _rise(rise: float, threshold: float) -> str:
    """To the precision of an interval's end."""
    return number(rise, 3) if abs(rise) > END_TOLERANCE * threshold else "0"


def _lead(reduction: ReductionRecord) -> Iterator[str]:
    yield from reduction.headline
    if reduction.steps:
        rise = _rise(reduction.statistic, reduction.threshold)
        degrees = max(step.degrees_of_freedom for step in reduction.steps)
        basis = f", for {degrees} degrees of freedom" * (degrees > 1)
        yield (
            f"The objective is {rise} above the full model's, and the threshold is "
            f"{number(reduction.threshold)}{basis}."
        )
    if reduction.open:
        names = listed(list(reduction.open), 8)
        yield f"No further parameter can be fixed. Still undetermined: {names}."


def _steps_table(reduction: ReductionRecord) -> Table:
    watched = list(reduction.comparison.predictions)
    rows = [
        [
            str(place),
            step.parameter,
            number(step.value, 6),
            *(_rise(rise, reduction.threshold) for rise in (step.rise, step.statistic)),
            *(
                "" if (value := step.predictions.get(name)) is None else number(value)
                for name in watched
            ),
            step.reason,
        ]
        for place, step in enumerate(reduction.steps, start=1)
    ]
    columns = ["Step", "Parameter", "Fixed at", "Increase", "Total", *watched, "Reason"]
    return Table("Steps", columns, rows, range(2, len(columns) - 1))


def _is_narrowed(full: ModelEntry | None, reduced: ModelEntry | None) -> bool:
    if not (full and reduced and full.lower and full.upper and reduced.lower and reduced.upper):
        return False
    sides = (full.lower, reduced.lower), (full.upper, reduced.upper)
    closes = any(was.status is not Status.CROSSED is now.status for was, now in sides)
    before, after = (upper.reached - lower.reached for lower, upper in zip(*sides, strict=True))
    return closes or after < _NARROWED * before


def _cautions(reduction: ReductionRecord) -> Iterator[str]:
    comparison = reduction.comparison
    rows = [*comparison.predictions.items(), *comparison.parameters.items()]
    if names := [name for name, row in rows if _is_narrowed(row.get("full"), row.get("reduced"))]:
        yield (
            f"The reduced model gives narrower intervals for {listed(names)}. They are narrower "
            "because parameters were fixed, not because the data say more. For the full model, "
            "report its own intervals."
        )


def reduction_view(reduction: ReductionRecord) -> View:
    beside = comparison_view(reduction.comparison)
    title = f"Reduction of {reduction.comparison.models['full'].problem}"
    still_open = {"Still undetermined": [f"{name}: {why}" for name, why in reduction.open.items()]}
    if not reduction.steps:
        return View(title, list(_lead(reduction)), [], [], still_open)
    chosen = ["The reduced model was chosen from the same data, so this is no independent test."]
    return replace(
        beside,
        title=title,
        lead=list(_lead(reduction)),
        tables=[_steps_table(reduction), *beside.tables],
        cautions=[*beside.cautions, *_cautions(reduction)],
        remarks=still_open | {"The test": beside.lead + chosen},
    )


def steps_frame(reduction: ReductionRecord) -> pd.DataFrame:
    """One row for each step, with a column for each watched prediction."""
    titles = ["parameter", "value", "ground", "rise", "statistic", "reason", "removed"]
    steps = reduction.steps
    rows = [
        [
            *(step.parameter, step.value, str(step.ground), step.rise, step.statistic),
            *(step.reason, "; ".join(step.removed)),
        ]
        for step in steps
    ]
    watched = pd.DataFrame([step.predictions for step in steps])
    return pd.concat([pd.DataFrame(rows, columns=titles), watched], axis=1)
