"""The text that the docstrings of the results share. `$name` in a docstring stands for an entry."""

import inspect
from collections.abc import Mapping
from string import Template
from types import FunctionType
from typing import TypeVar

C = TypeVar("C", bound=type)

_SHARED_TEXT = {
    "axes": """\
axes : Axes, sequence of Axes or Figure, optional
    One axes for each panel, or an empty figure. By default a new pyplot figure.""",
    "names": """\
names : sequence of str, optional
    The ids or labels of the profiles to draw. By default all.""",
    "figure": """\
matplotlib.figure.Figure
    The figure that holds the panels.""",
    "folder": """\
folder : str or path
    It is made if it does not exist.""",
    "formats": """\
formats : str or iterable of str
    The formats of the figures: any of "png", "svg" and "pdf".""",
    "paths": """\
list of pathlib.Path
    The files that were written.""",
    "fit_notes_cost": """\
fit : Fit
    The optimum from which the result was computed.
notes : list
    What to know about the analysis as a whole. `str` gives each as a sentence.
cost : Cost
    The simulations and the CPU time that it took.""",
    "reading_an_interval": """\
A profile fixes one quantity at a value and refits all other parameters. The confidence
interval holds the values at which the objective then exceeds its minimum by no more than the
threshold. `intervals[id]` gives its ends, and `verdicts[id]` says whether to report them:

identifiable
    The data set both ends. Report the interval.
practically_non_identifiable
    At least one side is open. Its end is None, or is a number that only the bounds of other
    parameters set (status "box"). Report that side as open.
structurally_non_identifiable
    The profile is flat. More data of the same kind cannot help: fix a parameter, or measure
    something else.
inconclusive
    The computation failed or did not finish. That says nothing about the data.
constant
    No parameter changes this prediction.""",
    "small_problem": """\
>>> import pypesto_identifiability as pid
>>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
>>> fit, chi2 = {"a": 1, "b": 2}, pid.Threshold.chi_square(0.95)""",
    "small_bootstrap": """\
>>> import pypesto_identifiability as pid
>>> problem = pid.model_problem(lambda p: p, [1, 2], {"a": (0, 5), "b": (0, 5)}, 0.1)
>>> bootstrap = pid.ParametricBootstrap(replicates=19)
>>> fit, calibrated = {"a": 1, "b": 2}, pid.Threshold.bootstrap_calibrated(bootstrap)""",
    "small_comparison": """\
>>> problems = {"full": problem, "nested": pid.variant(problem, fix={"a": 1.2})}
>>> reports = {name: pid.analyze(p, threshold=chi2) for name, p in problems.items()}
>>> comparison = pid.compare(reports)""",
    "small_reduction": """\
>>> import pypesto_identifiability as pid
>>> bounds = {"a": (0.1, 10), "b": (0.1, 10)}
>>> problem = pid.model_problem(lambda p: [p[0] * p[1]], [2], bounds, 0.1)
>>> reduction = pid.reduce(problem, threshold=pid.Threshold.chi_square(), protect=["a"])""",
}


def with_shared_text(result: C) -> C:
    """Fill in the docstrings of a class and of the methods that it defines.

    >>> import pypesto_identifiability as pid
    >>> "One axes for each panel" in pid.RankResult.plot.__doc__
    True
    """
    fill_docstring(result, _SHARED_TEXT)
    for member in vars(result).values():
        if isinstance(member, classmethod):
            # Help shows the docstring of the function inside, and doctest reads the wrapper's.
            fill_docstring(member.__func__, _SHARED_TEXT)
        if isinstance(member, FunctionType | classmethod):
            fill_docstring(member, _SHARED_TEXT)
    return result


def fill_docstring(documented: object, text: Mapping[str, str]) -> None:
    if documented.__doc__:
        documented.__doc__ = Template(inspect.cleandoc(documented.__doc__)).substitute(text)
