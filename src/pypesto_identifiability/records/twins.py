"""Other fits that are as good."""

from .base import Record
from .catalogue import TWIN
from .words import listed, number

# A sentence gives the values of so many parameters that change without swapping.
_MOST_VALUES = 4


class Twin(Record):
    """A separate optimum that fits the data as well as the fit does.

    Attributes
    ----------
    parameters : dict of str to float
        Every estimated parameter there, in linear units.
    statistic : float
        How far its objective lies above the fit's: next to nothing.
    swapped : list of list of str
        The parameters that exchange their values. Each has the fit's value of the next in its list.
    reflected : list of str
        Those that change their sign.
    changed : list of str
        The others that differ from the fit by more than their standard error.
    bound_on, bound : str, float
        A parameter, and a value between its two. A bound there keeps only one of the two fits.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> bounds = {"a": (0, 10), "b": (0, 10)}
    >>> problem = pid.model_problem(lambda p: [p[0] + p[1], p[0] * p[1]], [7, 6], bounds, 0.1)
    >>> report = pid.analyze(problem, {"a": 1, "b": 6}, threshold=pid.Threshold.chi_square())
    >>> [twin] = report.twins
    >>> twin.swapped, round(twin.parameters["a"], 2)
    ([['a', 'b']], 6.0)
    """

    parameters: dict[str, float]
    statistic: float
    swapped: list[list[str]] = []
    reflected: list[str] = []
    changed: list[str] = []
    bound_on: str
    bound: float

    @property
    def sentence(self) -> str:
        """How it differs from the fit, and what would choose between the two."""
        parts = [f"{listed(cycle)} swap their values" for cycle in self.swapped]
        parts += [f"{name} changes its sign" for name in self.reflected]
        values = [f"{name} = {number(self.parameters[name], 3)}" for name in self.changed]
        parts += [listed(values, _MOST_VALUES)] * bool(values)
        return TWIN.says(
            differences=", and ".join(parts),
            parameter=self.bound_on,
            bound=number(self.bound, 15),
            side_of_twin="above" if self.parameters[self.bound_on] > self.bound else "below",
        )
