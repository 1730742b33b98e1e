"""Whether the fit and the search can be trusted, for the opening of a report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..core.notes import Code
from ..core.vocabulary import BLURRED, Status
from ..records.context import Analysis
from ..records.diagnosis import check_sentences, verdict_label, verdict_sentence
from ..records.profiles import ProfileRecord, by_name
from ..records.report import ReportRecord
from ..records.words import counted
from .summary import cautions, outdated, rank_caveats
from .topics import having

# Notes under which no interval holds. They stand above all else.
ALARMS = {Code.PROVISIONAL, Code.BELOW_FIT, Code.NOISE_UNKNOWN}
# A search that ends with a higher estimated chance of a change has not settled.
LIKELY_CHANGE = 0.25
# Notes that a line of `assurances` says in its own words.
_ASSURED = {Code.BEST_FOUND_ONCE}


@dataclass(frozen=True)
class Assurance:
    """One thing that the intervals rest on, and how well it holds."""

    subject: str
    state: Literal["good", "doubtful", "bad", "unknown"]
    verdict: str
    text: str


def alarms(report: ReportRecord) -> list[str]:
    """What must be read before any number."""
    notes = [str(note) for part in report.analyses for note in part.notes if note.code in ALARMS]
    misfit = [verdict_sentence(check)] if (check := report.check) and check.is_clear_misfit else []
    return list(dict.fromkeys([*notes, *outdated(report), *misfit]))


def asides(report: ReportRecord) -> list[str]:
    """The cautions that are said nowhere else on the page."""
    said = {str(note) for part in report.analyses for note in part.notes if note.code in _ASSURED}
    said |= set(alarms(report))
    # A plan's own notes stand beside it.
    others = {str(n) for part in report.analyses if part.noun != "plan" for n in part.notes}
    said |= {str(note) for plan in report.plans for note in plan.notes} - others
    return [text for text in cautions(report) if text not in said]


def current(report: ReportRecord) -> list[Analysis]:
    """The results that stand on the best fit."""
    return [part for part in report.analyses if not report.is_outdated(part)]


def is_blurred(analysis: Analysis) -> bool:
    """Whether refits have stalled in the solver's error, where a longer search would too."""
    profiles = analysis.profiles.values() if isinstance(analysis, ProfileRecord) else ()
    return any(note.code == Code.REFITS_STALLED for p in profiles for note in p.notes)


def search_doubt(analysis: Analysis) -> str | None:
    """Why another search might change a result. None if nothing speaks for that."""
    codes = {note.code for note in analysis.notes}
    profiles = analysis.profiles.values() if isinstance(analysis, ProfileRecord) else ()
    moving = sum(end.status == Status.UNSETTLED for p in profiles for end in (p.lower, p.upper))
    if analysis.provisional:
        return "The run had not finished."
    if is_blurred(analysis):
        return f"Refits have stalled where {BLURRED}."
    if Code.BELOW_FIT in codes:
        return "Better fits were still turning up when it ended."
    if moving:
        return f"It ended with {counted(moving, 'end')} still moving."
    # The note is only made after a multistart, and a fit may have been given as one point.
    if Code.BEST_FOUND_ONCE in codes or (analysis.search and analysis.search.reached_fit <= 1):
        return "Too few starts agree, so a better fit may exist."
    if analysis.search and analysis.search.budget_spent:
        return "Its budget ran out, so a better fit or a wider interval may exist."
    if analysis.search and (analysis.search.chance_of_change or 0) > LIKELY_CHANGE:
        return "Too few proposals were refitted, so a better fit or a wider interval may exist."
    return None


def search_assurance(report: ReportRecord) -> Iterator[Assurance]:
    """Whether the search has settled. Nothing for a report without a fit."""
    parts = current(report)
    if not parts:
        return
    # The weakest search speaks for the report.
    part = max(parts, key=lambda each: (bool(search_doubt(each)), each.search is None))
    doubt, search, fit = search_doubt(part), part.search, part.fit
    if having(by_name(report.parameters, report.predictions), Code.OUTREACHED):
        doubt = doubt or "One result has a witness that another has missed."
    effort = ""
    if search and search.proposals:
        proposals = counted(search.proposals, "proposal")
        effort = (
            f"The last {search.quiet} of {proposals}"
            if search.quiet < search.proposals
            else proposals
        )
        effort += " changed nothing"
        reached = f", and {search.reached_fit} of {counted(search.starts, 'start')} reached the fit"
        effort += f"{reached if search.starts else ''}."
    elif fit.starts is not None and fit.reached_best is not None:
        effort = f"{fit.reached_best} of {counted(fit.starts.size, 'start')} reached the fit."
    if doubt:
        yield Assurance("The search", "doubtful", "Not settled.", f"{doubt} {effort}".strip())
    elif search:
        yield Assurance("The search", "good", "Settled.", effort)
    else:
        yield Assurance("The search", "unknown", "Not recorded.", effort)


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
    """One line on each thing that the intervals rest on."""
    return [*_fit(report), *search_assurance(report), *_rank(report)]
