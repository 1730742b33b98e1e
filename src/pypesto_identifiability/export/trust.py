"""Whether the fit and the search can be trusted, for the opening of a report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..core.notes import Code
from ..core.vocabulary import Status
from ..records import catalogue
from ..records.catalogue import NOTES
from ..records.context import Analysis
from ..records.diagnosis import check_sentences, verdict_label, verdict_sentence
from ..records.messages import Place
from ..records.profiles import Profile, ProfileRecord, by_name
from ..records.report import ReportRecord
from .summary import rank_caveats, search_effort, starts_at_fit
from .topics import having, input_remarks, said_at

# A search that ends with a higher estimated probability of a change has not converged.
LIKELY_CHANGE = 0.25


@dataclass(frozen=True)
class Assurance:
    """One thing that the intervals depend on, and how well it holds."""

    subject: str
    state: Literal["good", "doubtful", "bad", "unknown"]
    verdict: str
    text: str


def alarms(report: ReportRecord) -> list[str]:
    """What must be read before any number."""
    misfit = [verdict_sentence(check)] if (check := report.check) and check.is_clear_misfit else []
    return said_at(report, Place.ALARM) + misfit


def asides(report: ReportRecord) -> list[str]:
    """The notes on the report as a whole that have no more prominent place."""
    return said_at(report, Place.OWN) + input_remarks(report)


def current(report: ReportRecord) -> list[Analysis]:
    """The results that were computed from the best fit."""
    return [part for part in report.analyses if not report.is_outdated(part)]


def _profiles(analysis: Analysis) -> list[Profile]:
    return list(analysis.profiles.values()) if isinstance(analysis, ProfileRecord) else []


def refits_stalled(analysis: Analysis) -> bool:
    """Whether the ODE solver's error has stopped refits, as it would in a longer search too."""
    return any(note.code == Code.REFITS_STALLED for p in _profiles(analysis) for note in p.notes)


def search_doubt(analysis: Analysis) -> str | None:
    """Why another search might change a result. None if nothing speaks for that."""
    codes, search = {note.code for note in analysis.notes}, analysis.search
    statuses = {end.status for each in _profiles(analysis) for end in (each.lower, each.upper)}
    # The report says these in full elsewhere, so their titles do here.
    elsewhere = {
        Code.PROVISIONAL: analysis.provisional,
        Code.REFITS_STALLED: refits_stalled(analysis),
        Code.BELOW_FIT: Code.BELOW_FIT in codes,
        Code.UNSETTLED: Status.UNSETTLED in statuses,
    }
    for code, holds in elsewhere.items():
        if holds:
            return f"{NOTES[code].title}."
    # The note is only made after a multistart, and a fit may have been given as one point.
    if Code.BEST_FOUND_ONCE in codes or (search and search.reached_fit <= 1):
        return NOTES[Code.BEST_FOUND_ONCE].in_full()
    if search and search.budget_spent:
        return catalogue.BUDGET_SPENT.says()
    if search and (search.chance_of_change or 0) > LIKELY_CHANGE:
        return catalogue.FEW_TRIAL_POINTS.says()
    return None


def search_assurance(report: ReportRecord) -> Iterator[Assurance]:
    """Whether the search has converged. Nothing for a report without a fit."""
    parts = current(report)
    if not parts:
        return
    # The weakest search speaks for the report.
    part = max(parts, key=lambda each: (bool(search_doubt(each)), each.search is None))
    doubt, search, fit = search_doubt(part), part.search, part.fit
    if having(by_name(report.parameters, report.predictions), Code.OUTREACHED):
        doubt = doubt or f"{NOTES[Code.OUTREACHED].title}."
    effort = []
    if search and search.proposals:
        effort = [search_effort(search), *starts_at_fit(search.reached_fit, search.starts)]
    elif fit.starts is not None and fit.reached_best is not None:
        effort = starts_at_fit(fit.reached_best, fit.starts.size)
    if doubt:
        yield Assurance("The search", "doubtful", "Not converged.", " ".join([doubt, *effort]))
    elif search:
        yield Assurance("The search", "good", "Converged.", " ".join(effort))
    else:
        yield Assurance("The search", "unknown", "Not recorded.", " ".join(effort))


def _fit(report: ReportRecord) -> Iterator[Assurance]:
    if check := report.check:
        # The verdict on a clear misfit is an alarm.
        text = " ".join(check_sentences(check)[check.is_clear_misfit :])
        text = text.replace("p = ", "p\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
        label = f"{verdict_label(check).capitalize()}."
        if check.adequate:
            yield Assurance("The fit", "good", label, text)
        elif check.misfits:
            yield Assurance("The fit", "bad" if check.is_clear_misfit else "doubtful", label, text)
        else:
            yield Assurance("The fit", "unknown", "Not checked.", text)
    elif report.analyses:
        text = "Every interval assumes that the model and its noise describe the data."
        yield Assurance("The fit", "unknown", "Not checked.", text)


def _rank(report: ReportRecord) -> Iterator[Assurance]:
    if caveats := rank_caveats(report):
        yield Assurance("The rank", "unknown", "Not decided.", " ".join(caveats))


def assurances(report: ReportRecord) -> list[Assurance]:
    """One line on each thing that the intervals depend on."""
    return [*_fit(report), *search_assurance(report), *_rank(report)]
