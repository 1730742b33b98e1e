"""Confidence bands over time, or over a dose."""

from typing import Literal

from ..core.errors import InputError
from ..core.vocabulary import Status
from .base import Floats, Note, Record
from .context import Analysis, Series
from .words import place


class Band(Record):
    """The confidence band of one output in one condition.

    Attributes
    ----------
    output, condition : str
        What the band is of.
    over : str
        "time", or the id of the dose that varies along it.
    times, values : numpy.ndarray
        The times or the doses, under either name. A steady state is NaN.
    estimate : numpy.ndarray
        The output at the fit.
    lower, upper : numpy.ndarray
        The outermost values that the data do not reject.
    lower_status, upper_status : list of Status
        What sets each of those. Only "crossed" is a confidence limit that the data set.
    lower_witnesses, upper_witnesses : numpy.ndarray
        The parameters at each edge: one row for each time, one column for each parameter.
    setting : str
        What is the same all along the band, such as "at time 24 with inhibitor = 1".
    data : list
        The measurements along a band over a dose, with their doses as times.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
    >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
    >>> line = lambda p, t: p["a"] + p["b"] * t
    >>> band = pid.confidence_band(problem, fit, line, times=[0, 1], threshold=chi2)
    >>> band.bands[0].estimate.round(2).tolist()
    [1.0, 3.0]
    """

    output: str
    condition: str
    times: Floats
    estimate: Floats
    lower: Floats
    upper: Floats
    lower_status: list[Status]
    upper_status: list[Status]
    lower_witnesses: Floats
    upper_witnesses: Floats
    thresholds: Floats
    notes: list[Note] = []
    over: str = "time"
    setting: str = ""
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
        """Pick one band.

        Parameters
        ----------
        key : str or (str, str)
            An output, or an output and a condition.

        Returns
        -------
        Band
            The only band that matches.

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> line = lambda p, t: p["a"] + p["b"] * t
        >>> band = pid.confidence_band(problem, fit, line, times=[0, 1], threshold=chi2)
        >>> band[band.bands[0].output].times.tolist()
        [0.0, 1.0]
        """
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
