"""The check of a fit in words: the verdict, and each misfit with its series and what to try."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..core.adequacy.faults import Fault
from .adequacy import FitCheck, Misfit, row_id
from .words import counted, listed, number, place

# All of these say that the curve has the wrong shape.
_SHAPE = (Fault.TREND, Fault.CURVATURE, Fault.RUNS, Fault.LACK_OF_FIT)
# The series that one sentence names.
_MOST_NAMED = 4
# In standard deviations. One stray series can leave weaker offsets among the others.
_CLEAR_OFFSETS = 4.0


class Diagnosis(NamedTuple):
    """One kind of misfit, in all series that have it."""

    finding: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.finding} {self.remedy}"


def verdict_sentence(check: FitCheck) -> str:
    """Whether the fit can be trusted, in words as strong as the evidence."""
    if check.p_value is None:
        return "The fit leaves too few residuals to test."
    evidence = f"{counted(check.tests, 'test')} of the residuals, p = {number(check.p_value, 2)}"
    if check.adequate:
        return f"The fit shows no sign of a wrong model or noise ({evidence})."
    if check.provisional:
        return f"The best fit so far does not describe all data ({evidence}), but a better one may."
    if not check.is_clear_misfit:
        finding = (
            "One point is worth checking"
            if check.is_one_point
            else "There is weak evidence of a misfit"
        )
        return f"{finding} ({evidence}), though chance alone may explain it."
    return (
        f"The model and its noise do not describe the data ({evidence}), so intervals from this "
        "fit may be wrong."
    )


def verdict_label(check: FitCheck) -> str:
    """The same in a few words."""
    if check.adequate is None:
        return "no test"
    if check.provisional:
        return "adequate so far" if check.adequate else "not adequate so far"
    if check.adequate or check.is_clear_misfit:
        return "adequate" if check.adequate else "not adequate"
    return "a point to check" if check.is_one_point else "a possible misfit"


def diagnoses(check: FitCheck) -> list[Diagnosis]:
    """What is wrong, the strongest first. A finding that a stronger one explains is left out."""
    kinds: dict[Callable[[Sequence[Misfit], str], Diagnosis], list[Misfit]] = {}
    for misfit in leading_misfits(check):
        kinds.setdefault(_wording(misfit), []).append(misfit)
    return [wording(misfits, check.noise) for wording, misfits in kinds.items()]


def check_sentences(check: FitCheck) -> list[str]:
    """The verdict, the diagnoses, and a remark on a σ that is too large."""
    if check.provisional:
        # It is too early to say what the model lacks.
        return [verdict_sentence(check)]
    sentences = [verdict_sentence(check), *map(str, diagnoses(check))]
    if check.overstated:
        sentences.append(
            f"The residuals of {listed(list(check.overstated), _MOST_NAMED)} are at most "
            f"{number(max(check.overstated.values()), 2)} times the size that the noise model "
            "expects, so the intervals may be too wide."
        )
    return sentences


def subject(misfit: Misfit) -> str:
    """The data that a test looked at."""
    if misfit.observable is None:
        return "all data together"
    # A `model_problem` calls its one series "data".
    return re.sub("^data$", "the data", place(misfit.observable, misfit.condition or ""))


def concerns(misfit: Misfit, observable: str | None, condition: str | None) -> bool:
    """Whether a test has looked at any of these data. None stands for all."""
    pairs = ((misfit.observable, observable), (misfit.condition, condition))
    return all(one is None or other is None or one == other for one, other in pairs)


def leading_misfits(check: FitCheck) -> list[Misfit]:
    """One explanation for each series. A pattern makes outliers, and both make residuals large.

    Clear offsets between series explain the patterns within each, however strong. Only a stronger
    finding about the whole observable stands beside them.
    """
    kept: list[Misfit] = []
    offsets = [m for m in check.misfits if m.fault is Fault.OFFSETS and m.score >= _CLEAR_OFFSETS]
    lateness = {Fault.OUTLIER: 1, Fault.EXCESS: 2}
    for misfit in sorted(check.misfits, key=lambda each: lateness.get(each.fault, 0)):
        causes = kept if misfit.condition is None else kept + offsets
        is_explained = any(concerns(each, misfit.observable, misfit.condition) for each in causes)
        if misfit in offsets or not is_explained:
            kept.append(misfit)
    return kept


def _wording(misfit: Misfit) -> Callable[[Sequence[Misfit], str], Diagnosis]:
    if misfit.fault in _SHAPE:
        return _shape
    if misfit.fault is Fault.OFFSETS:
        return _offsets
    if misfit.fault is Fault.SPREAD:
        return _growing if misfit.size > 1 else _shrinking
    return _outliers if misfit.fault is Fault.OUTLIER else _excess


def _names(misfits: Sequence[Misfit]) -> str:
    return listed([subject(misfit) for misfit in misfits], _MOST_NAMED)


def _shape(misfits: Sequence[Misfit], _: str) -> Diagnosis:
    signs = {
        Fault.TREND: "they follow a trend",
        Fault.CURVATURE: "they depend on the fitted value",
        Fault.RUNS: "consecutive ones have the same sign",
        Fault.LACK_OF_FIT: "replicates agree better with each other than with the fit",
    }
    return Diagnosis(
        f"The residuals of {_names(misfits)} do not look random: {signs[misfits[0].fault]}.",
        "Look for a process, a delay or an offset that the model lacks, or for a better fit.",
    )


def _offsets(misfits: Sequence[Misfit], _: str) -> Diagnosis:
    of = f" of {_names(misfits)}" if misfits[0].observable else ""
    return Diagnosis(
        "The subjects differ, or the conditions do, by more than the model allows: some series"
        f"{of} lie above the fit, and others below it.",
        "Give each subject its own value of a parameter, as pypesto-ident init --per-subject "
        "does. If they are treatments, check how the model depends on what those set.",
    )


def _where(outlier: Misfit) -> str:
    # A `model_problem` has no conditions. Without times, it has its rows' numbers in their place.
    if not outlier.condition and outlier.time is not None and outlier.row in (None, outlier.time):
        return f"row {outlier.time:.0f}"
    when = "steady state" if outlier.time is None else f"time {number(outlier.time, 6)}"
    table = f" of {outlier.table}" if outlier.table else ""
    return when if outlier.row is None else f"{when}, in row {outlier.row}{table}"


def _outliers(misfits: Sequence[Misfit], _: str) -> Diagnosis:
    places = []
    for misfit in misfits:
        side = "above" if misfit.size > 0 else "below"
        size = f"{number(abs(misfit.size), 2)} standard deviations"
        places.append(f"{subject(misfit)} at {_where(misfit)} ({size} {side})")
    rows = [row_id(each.row, each.table) for each in misfits if each.row is not None]
    dropping = f" If it is wrong, --drop {rows[0]} leaves it out." if rows else ""
    return Diagnosis(
        f"{'An outlier lies' if len(places) == 1 else 'Outliers lie'} far from the fit: "
        f"{listed(places, _MOST_NAMED)}.",
        f"Check the value against its source.{dropping} If it is right, look for a brief process "
        "that the model lacks, or use Laplace noise, which gives such points less weight.",
    )


def _growing(misfits: Sequence[Misfit], noise: str) -> Diagnosis:
    remedies = {
        "continuous": "Fit on a log scale, or give σ a term that is proportional to the value.",
        "poisson": "Use the negative binomial distribution.",
        "negative_binomial": "Look for a process that the model lacks at high counts.",
    }
    return Diagnosis(
        f"The residuals of {_names(misfits)} grow with the fitted value.", remedies[noise]
    )


def _shrinking(misfits: Sequence[Misfit], noise: str) -> Diagnosis:
    return Diagnosis(
        f"The residuals of {_names(misfits)} are largest where the fitted value is small.",
        "Fit on the linear scale, or give σ a constant term."
        if noise == "continuous"
        else "Look for a background of counts that the model lacks.",
    )


def _excess(misfits: Sequence[Misfit], noise: str) -> Diagnosis:
    remedies = {
        "continuous": "Give these data a σ of their own to estimate, with a high upper bound.",
        "poisson": "Use the negative binomial distribution.",
        "negative_binomial": "Allow more overdispersion, or look for a missing process.",
    }
    ratio = number(max(misfit.size for misfit in misfits), 2)
    return Diagnosis(
        f"The residuals of {_names(misfits)} are {'up to ' * (len(misfits) > 1)}{ratio} times as "
        "large as the noise model expects.",
        remedies[noise],
    )
