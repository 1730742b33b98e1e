"""What new measurements are expected to do to confidence intervals."""

from statistics import fmean

from ..core.vocabulary import Status
from .base import Record
from .context import Analysis, Scale
from .words import number, place


class NewMeasurement(Record):
    """One measurement of a candidate."""

    # What is measured, where and when, in words.
    name: str
    # The model's value at the fit, and σ there on the scale of the transformation.
    value: float
    sigma: float
    transformation: Scale = "lin"
    # All that the user has said of it, a σ included. Empty for a default candidate.
    definition: str = ""
    # For a default candidate: what is measured and when, in words, and in which condition.
    idea: str = ""
    condition: str = ""


class Target(Record):
    """A parameter or prediction whose interval is to be narrowed, as it is today."""

    is_parameter: bool
    # The scale on which its widths are measured.
    scale: Scale
    estimate: float
    # The outermost values not rejected. The statuses say whether the data set them.
    lower: float
    upper: float
    lower_status: Status
    upper_status: Status
    # For a prediction: what it is, whatever its label says.
    definition: str = ""

    @property
    def open_sides(self) -> list[str]:
        """The sides that the data do not close."""
        statuses = {"lower": self.lower_status, "upper": self.upper_status}
        return [side for side, status in statuses.items() if status != Status.CROSSED]


class Expected(Record):
    """A target's interval with new data, averaged over what they may turn out to be."""

    # The expected width over today's, on the target's scale. An open side counts up to its bound.
    width_ratio: float
    # A tenth of the outcomes give a ratio below the first, and a tenth above the second.
    ratio_range: tuple[float, float]
    # The expected width on that scale, and the expected ends in linear units.
    width: float
    lower: float
    upper: float
    # The chance that both sides are closed, and that each is.
    closes: float
    lower_closes: float
    upper_closes: float
    # Whether it narrows the interval noticeably, or has a fair chance to close an open side.
    helps: bool


class PlanRecord(Analysis):
    """The forecasts of one call of `plan_experiments`."""

    noun = "plan"

    targets: dict[str, Target]
    candidates: dict[str, list[NewMeasurement]]
    # By candidate, then target.
    expected: dict[str, dict[str, Expected]]
    # The candidates' names, by ascending `scores`.
    ranking: list[str]
    # The candidates that do most together, and what they do to each target.
    best_set: list[str]
    expected_together: dict[str, Expected]

    @property
    def scores(self) -> dict[str, float]:
        """Each candidate's mean width ratio over the targets: the lower, the better."""
        return {name: mean_ratio(by_target) for name, by_target in self.expected.items()}

    @property
    def helpful(self) -> list[str]:
        """The candidates that help any target, best first."""
        return [name for name in self.ranking if any(e.helps for e in self.expected[name].values())]

    @property
    def ideas(self) -> dict[str, list[str]]:
        """The ranking, with default candidates that differ only in their condition folded into one.

        Each idea goes by the name of its best candidate, and has all of its candidates, best first.
        """
        groups: dict[str, list[str]] = {}
        for name in self.ranking:
            groups.setdefault(self.candidates[name][0].idea or name, []).append(name)
        return {names[0]: names for names in groups.values()}

    def best_for(self, target: str) -> str | None:
        """Find the candidate that narrows one target most.

        Parameters
        ----------
        target : str
            The id of a parameter, or the label of a prediction.

        Returns
        -------
        str or None
            The name of the candidate. None if no candidate helps.

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> plan = pid.plan_experiments(problem, fit, threshold=chi2, targets=["a"], n=1)
        >>> plan.best_for("a") == plan.ranking[0]
        True
        """
        helping = [name for name, each in self.expected.items() if each[target].helps]
        return min(helping, key=lambda name: self.expected[name][target].width_ratio, default=None)

    def leading(self, count: int) -> list[str]:
        """Choose the candidates for a short table.

        Parameters
        ----------
        count : int
            The most to choose.

        Returns
        -------
        list of str
            The best of the `ideas`, with room for those of the best set and of each target's best.

        Examples
        --------
        >>> import pypesto_identifiability as pid
        >>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
        >>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)
        >>> plan = pid.plan_experiments(problem, fit, threshold=chi2, targets=["a"], n=1)
        >>> plan.leading(1) == plan.ranking[:1]
        True
        """
        ideas = self.ideas
        idea_of = {name: idea for idea, names in ideas.items() for name in names}
        bests = [name for target in self.targets if (name := self.best_for(target))]
        wanted = [*list(ideas)[: count // 3], *self.best_set, *bests, *ideas]
        shown = list(dict.fromkeys(idea_of[name] for name in wanted))[:count]
        return [name for name in ideas if name in shown]


def mean_ratio(by_target: dict[str, Expected]) -> float:
    return fmean(each.width_ratio for each in by_target.values())


def measurement_name(output: str, condition: str, time: float | None, digits: int = 4) -> str:
    """A row of a series in words. A model without conditions has no time, and numbers its rows."""
    return f"{place(output, condition)} at {_when('time' if condition else 'row', time, digits)}"


def idea_name(output: str, time: float | None) -> str:
    """A measurement in any condition."""
    return f"{output} at {_when('time', time, 12)}"


def _when(axis: str, time: float | None, digits: int) -> str:
    return "steady state" if time is None else f"{axis} {number(time, digits)}"
