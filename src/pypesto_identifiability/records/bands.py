"""Confidence bands over time, or over a dose."""

from typing import Literal

from ..core.errors import InputError
from ..core.vocabulary import Status
from .base import Floats, Note, Record
from .context import Analysis, Series
from .words import place


class Band(Record):
    """The band of one formula in one condition."""

    output: str
    condition: str
    # The values of `over`. A steady state is NaN.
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
    over: str = "time"
    # What is the same all along the band, in words: "at time 24 with inhibitor = 1".
    setting: str = ""
    # The measurements along a band over a dose, with their doses as times.
    data: list[Series] = []

    @property
    def values(self) -> Floats:
        """The times or the doses."""
        return self.times

    @property
    def title(self) -> str:
        """What the band is of."""
        return f"{place(self.output, self.condition)} {self.setting}".strip()


class BandRecord(Analysis):
    """The bands of one call of `confidence_band`."""

    noun = "band"

    # `simultaneous` holds at all times at once; `validation` is for one new measurement.
    kind: Literal["pointwise", "simultaneous", "validation"]
    method: Literal["profiles", "region"]
    bands: list[Band]
    # The σ and the placeholders that the user gave, in words.
    given: str = ""

    def __getitem__(self, key: str | tuple[str, str]) -> Band:
        """The band of `output`, or of `output, condition`."""
        found = [band for band in self.bands if key in (band.output, (band.output, band.condition))]
        if len(found) != 1:
            cause = "Several bands match" if found else "No band matches"
            raise InputError(f"{cause} {key!r}. Choose one of {self._choices()}.")
        return found[0]

    def _choices(self) -> str:
        return ", ".join(f"result[{band.output!r}, {band.condition!r}]" for band in self.bands)

    def _only(self) -> Band:
        if len(self.bands) != 1:
            raise InputError(
                f"This result holds {len(self.bands)} bands. Choose one of {self._choices()}."
            )
        return self.bands[0]

    @property
    def times(self) -> Floats:
        """The times of the only band."""
        return self._only().times

    @property
    def values(self) -> Floats:
        """The times or the doses of the only band."""
        return self._only().values

    @property
    def lower(self) -> Floats:
        """The lower edge of the only band."""
        return self._only().lower

    @property
    def upper(self) -> Floats:
        """The upper edge of the only band."""
        return self._only().upper
