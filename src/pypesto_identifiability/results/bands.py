"""Confidence bands over time."""

from typing import Literal

from ..core.vocabulary import Status
from .base import Floats, Note, Record
from .context import Analysis


class Band(Record):
    """The band of one observable, state or sum in one condition."""

    output: str
    condition: str
    # A steady state is NaN.
    times: Floats
    estimate: Floats
    # The outermost values not rejected. The statuses say whether the data or a bound set them.
    lower: Floats
    upper: Floats
    lower_status: list[Status]
    upper_status: list[Status]
    # One row per time, one column per estimated parameter.
    lower_witnesses: Floats
    upper_witnesses: Floats
    thresholds: Floats
    notes: list[Note] = []


class BandResult(Analysis):
    """The bands of one call of `confidence_band`."""

    # `simultaneous` holds at all times at once; `validation` is for one new measurement.
    kind: Literal["pointwise", "simultaneous", "validation"]
    method: Literal["profiles", "region"]
    bands: list[Band]
