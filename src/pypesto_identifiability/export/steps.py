"""The most useful next steps, each with its command. A rule yields the steps that it finds due."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.adequacy.faults import Fault
from ..core.notes import Code
from ..records.base import Note
from ..records.context import ParameterInfo
from ..records.diagnosis import leading_misfits
from ..records.findings import Finding, Outcome, outcome
from ..records.messages import common_values
from ..records.nesting import bounds_of
from ..records.profiles import by_name
from ..records.report import ReportRecord
from ..records.words import listed, number
from .commands import Bounds, Commands
from .topics import BOUND_CODES, having, named_in, notes_of, wider_bounds_may_help
from .trust import current, refits_stalled, search_doubt

# By how much a step raises a budget or a limit on steps, widens a bound, and tightens a tolerance.
_MORE, _WIDER, _TIGHTER = 4, 100, 100
# The least relative tolerance that `load_petab` takes.
_TIGHTEST = 1e-15
# More flags than these make a command too long to check by eye.
_MOST_FLAGS = 6
# The sampling is at fault where one more measurement closes an open side with this probability.
_LIKELY_TO_CLOSE = 0.5
# What a Python call starts from.
_FIT = "report"


@dataclass(frozen=True)
class NextStep:
    """What to do, why, and the shell command or Python call that does it."""

    title: str
    reason: str
    # Empty where the step is the user's own work, such as a change of the model.
    command: str = ""


def _finding(notes: dict[str, list[Note]]) -> str:
    """What the notes of one code say about their quantities."""
    values = {name: [note.values for note in own] for name, own in notes.items()}
    first, *_ = next(iter(notes.values()))
    return first.message.says(*notes, **common_values(values))


def _subset(report: ReportRecord, to: Commands) -> list[str]:
    """The flag or keyword that keeps a repeated analysis to the parameters that were profiled."""
    names = [name for name, finding in report.parameters.items() if finding.profiles]
    if not 0 < len(names) < len(report.problem.parameters):
        return []
    return ["--parameters", ",".join(names)] if to.in_shell else [f"parameters={names!r}"]


def _again(report: ReportRecord, to: Commands, **settings: Any) -> str:
    """The analysis once more from its pool, with these settings in place of the report's."""
    if to.in_shell:
        return to.run("analyze", *_subset(report, to), **settings)
    return to.call("analyze", "problem", *_subset(report, to), "pool=report", **settings)


def _with_more(report: ReportRecord, to: Commands, setting: str) -> str:
    now = to.settings.get(setting)
    more = _MORE * now if isinstance(now, int | float) and now else 1
    return _again(report, to, **{setting: more})


def _continue_search(report: ReportRecord, to: Commands) -> Iterator[NextStep]:
    if report.provisional:
        if any(part.provisional and part.predictions for part in report.profiles):
            command = to.call("prediction_profile", "problem", _FIT, "predictions", "pool=report")
        else:
            command = (
                to.run("analyze") if to.in_shell else to.call("analyze", "problem", "pool=report")
            )
        reason, command = "It continues where it stopped.", to.resumed() or command
        yield NextStep("Let the run finish", reason, command)
    elif any(map(refits_stalled, current(report))):
        reason = "Its error has stopped some refits. Expect this run to take much longer."
        if to.in_shell and isinstance(rtol := to.settings.get("rtol"), float) and rtol > _TIGHTEST:
            command = _again(report, to, rtol=max(rtol / _TIGHTER, _TIGHTEST))
            yield NextStep("Tighten the ODE solver's tolerance", reason, command)
    elif any(map(search_doubt, current(report))):
        reason = (
            "The search continues where it stopped, and may find a better fit or wider intervals."
        )
        if report.predictions or report.bands or report.regions:
            reason += " Then repeat the other commands with the same budget."
        yield NextStep("Search longer", reason, _with_more(report, to, "budget"))


def _misfit(report: ReportRecord, to: Commands, *, urgent: bool) -> Iterator[NextStep]:
    """Early if the evidence is clear, late if chance may explain it."""
    if not ((check := report.check) and check.misfits and check.is_clear_misfit == urgent):
        return
    if check.is_one_point:
        reason = "If it was entered wrongly, correct it and run again."
        command = _without_row(report, to, check.outlier_ids[0]) if check.outlier_ids else ""
        reason += " This shows what the intervals are without it." * bool(command)
        yield NextStep("Check one point", reason, command)
    elif Fault.OFFSETS in [misfit.fault for misfit in leading_misfits(check)]:
        reason = (
            "The intervals assume that they share the parameters. Give each its own value of one, "
            "as pypesto-ident init --per-subject does, and run again."
        )
        yield NextStep("Let the subjects differ", reason)
    elif urgent:
        reason = "The intervals assume that the model fits. Change it as suggested, and run again."
        yield NextStep("Revise the model or its noise", reason)
    else:
        reason = "If they show a pattern, change the model as suggested, and run again."
        yield NextStep("Look at the residuals", reason)


def _without_row(report: ReportRecord, to: Commands, row: str) -> str:
    if to.in_shell:
        return to.run("analyze", "--drop", row, *_subset(report, to), *to.from_fit, into="dropped")
    return to.call("analyze", f"pid.variant(problem, drop={row!r})", _FIT, *_subset(report, to))


def _finish(report: ReportRecord, to: Commands) -> Iterator[NextStep]:
    failed = having(report.parameters, Code.SIMULATION_FAILED)
    if failed and to.in_shell:
        reason = _finding(failed)
        yield NextStep("Give the solver more steps", reason, _with_more(report, to, "solver_steps"))
    if stopped := having(report.parameters, Code.MAX_STEPS):
        reason = _finding(stopped)
        yield NextStep("Follow the profiles further", reason, _with_more(report, to, "max_steps"))


def _profile(report: ReportRecord, to: Commands) -> Iterator[NextStep]:
    profiled = [found.profiles[0].result for found in report.parameters.values() if found.profiles]
    command = _again(report, to)
    if not profiled:
        yield NextStep("Profile the parameters", "None has a confidence interval yet.", command)
    elif any(map(report.is_outdated, profiled)):
        yield NextStep("Profile again", "Some intervals were computed from a worse fit.", command)
    elif missed := having(report.parameters, Code.OUTREACHED):
        yield NextStep("Profile again", _finding(missed), command)


def _wider(info: ParameterInfo, sides: set[str]) -> tuple[float, float] | None:
    """None if the bounds cannot be widened. No bound is moved across zero."""
    low, high = bounds_of(info)
    wide = [low, high]
    for i, (side, bound, outward) in enumerate((("lower", low, -1), ("upper", high, 1))):
        if side in sides and bound * outward < 0:
            wide[i] = bound / _WIDER
        elif side in sides and bound:
            wide[i] = bound * _WIDER
    return (wide[0], wide[1]) if wide != [low, high] else None


def _nearest_side(info: ParameterInfo, value: float) -> str:
    low, high = info.lower_bound, info.upper_bound
    if low is None or high is None:
        return "upper" if low is None else "lower"
    middle = math.sqrt(low * high) if low > 0 else (low + high) / 2
    return "lower" if value < middle else "upper"


def _variant(bounds: Bounds) -> str:
    """The problem with other bounds, in Python, which has no literal for infinity."""

    def typed(bound: float) -> str:
        return repr(bound) if math.isfinite(bound) else f"float('{bound}')"

    entries = (f"{name!r}: ({typed(low)}, {typed(high)})" for name, (low, high) in bounds.items())
    return f"pid.variant(problem, bounds={{{', '.join(entries)}}})"


def _widen(report: ReportRecord, to: Commands, codes: tuple[Code, ...]) -> Iterator[NextStep]:
    findings, infos = by_name(report.parameters, report.predictions), report.problem.parameters
    sides: dict[str, set[str]] = {}
    uses: Counter[str] = Counter()
    for name, finding in findings.items():
        for note in notes_of(finding):
            if note.code in codes and wider_bounds_may_help(finding, note):
                end = getattr(finding.profile, str(note.values["side"]))
                for held in {*(named_in([note]) or [name])} & infos.keys():
                    sides.setdefault(held, set()).add(_nearest_side(infos[held], end.witness[held]))
                    uses[held] += 1
    ordered = sorted(sides, key=lambda name: (-uses[name], name))
    possible = ((name, _wider(infos[name], sides[name])) for name in ordered)
    bounds = dict(islice(((name, wide) for name, wide in possible if wide), _MOST_FLAGS))
    if not bounds:
        return
    command = (
        to.run("analyze", *_subset(report, to), *to.from_fit, into="wider", bounds=bounds)
        if to.in_shell
        else to.call("analyze", _variant(bounds), _FIT, *_subset(report, to))
    )
    reason = (
        f"The bounds of {listed(list(bounds), 4)} limit some intervals. Keep any bound that is a "
        "known limit as it is."
    )
    yield NextStep("Try wider bounds", reason, command)


def _choose_twin(report: ReportRecord, to: Commands) -> Iterator[NextStep]:
    for twin in report.twins[:1]:
        name, (low, high) = twin.bound_on, bounds_of(report.problem.parameters[twin.bound_on])
        is_above = twin.parameters[name] > twin.bound
        bounds = {name: (twin.bound, high) if is_above else (low, twin.bound)}
        command = (
            to.run("analyze", *_subset(report, to), into="twin", bounds=bounds)
            if to.in_shell
            else to.call("analyze", _variant(bounds), *_subset(report, to))
        )
        side, other = ("above", "below") if is_above else ("below", "above")
        reason = (
            f"If you know that {name} lies {side} {number(twin.bound, 15)}, this keeps only the "
            f"other fit. If it lies {other}, turn the bound round. Otherwise report both."
        )
        yield NextStep("Choose between the two fits", reason, command)


def _with_outcome(report: ReportRecord, *kinds: Outcome) -> list[str]:
    return [name for name, finding in report.parameters.items() if outcome(finding) in kinds]


def _reduce(report: ReportRecord, to: Commands) -> Iterator[NextStep]:
    spare = {*_with_outcome(report, Outcome.IN_COMBINATION, Outcome.NO_EFFECT)}
    for code in (Code.MAY_BE_ZERO, Code.MAY_BE_LARGE, Code.ANY_VALUE):
        spare |= having(report.parameters, code).keys()
    if spare and report.fit and not report.reduction:
        names = listed([name for name in report.problem.parameters if name in spare], 4)
        command = (
            to.run("reduce", *to.from_fit, into="reduced")
            if to.in_shell
            else to.call("reduce", "problem", _FIT)
        )
        subject = "The candidate is" if len(spare) == 1 else "The candidates are"
        reason = f"This fixes undetermined parameters one at a time. {subject} {names}."
        yield NextStep("Reduce the model", reason, command)


def _is_undersampled(finding: Finding) -> bool:
    """Whether the measured observables would determine it, at other times or measured again."""
    return finding.profile is not None and (
        finding.cause == "sampling"
        or any((each.closes or 0) >= _LIKELY_TO_CLOSE for each in finding.profile.measure_next)
    )


def _plan(report: ReportRecord, to: Commands, *, urgent: bool) -> Iterator[NextStep]:
    """Where the sampling is at fault, a measurement comes before a smaller model."""
    findings = report.parameters
    undersampled = [name for name, finding in findings.items() if _is_undersampled(finding)]
    if bool(undersampled) != urgent:
        return
    names = undersampled or _with_outcome(report, Outcome.POORLY_DETERMINED)
    if helpful := [name for plan in report.plans for name in plan.helpful]:
        command = (
            to.run("analyze", "--add", "ROWS.tsv", *to.from_fit, into="extended")
            if to.in_shell
            else to.call("analyze", "pid.variant(problem, add=rows)", _FIT)
        )
        reason = f"The plan's best candidate is {helpful[0]}. Add its rows once they are measured."
        yield NextStep("Do the next experiment", reason, command)
        return
    if report.plans or not names:
        return
    flags, named = ["--targets", ",".join(names), *to.from_fit], listed(names, 4)
    if urgent:
        reason = f"The sampling, and not the model, leaves {named} open. This finds what to add."
    elif having(findings, Code.NO_MEASUREMENT_HELPS).keys() >= set(names):
        if not to.in_shell:
            return
        reason = f"One more sample would not narrow {named}. This also ranks unmeasured states."
        flags.append("--states")
    else:
        reason = f"This ranks new measurements by what they would tell about {named}."
    if to.in_shell:
        yield NextStep("Plan the next experiment", reason, to.run("plan", *flags))
    elif report.problem.measurements:
        command = to.call("plan_experiments", "problem", _FIT, f"targets={names!r}")
        yield NextStep("Plan the next experiment", reason, command)


def _calibrate(report: ReportRecord, to: Commands) -> Iterator[NextStep]:
    parts = current(report)
    few = any(n.code == Code.FEW_DATA_FOR_CHI_SQUARE for part in parts for n in part.notes)
    if few and all(part.threshold_rule.kind == "chi_square" for part in report.profiles):
        kind = "bootstrap_calibrated"
        command = (
            to.run("analyze", *_subset(report, to), *to.from_fit, threshold=kind)
            if to.in_shell
            else to.call("analyze", "problem", _FIT, *_subset(report, to), threshold=kind)
        )
        reason = "The noise is estimated from few data, so χ² may not give the stated level."
        yield NextStep("Check the threshold by a bootstrap", reason, command)


def _complete(report: ReportRecord, to: Commands) -> Iterator[NextStep]:
    """What is left to do when nothing is amiss."""
    has_terms = report.problem.measurements is not None
    if has_terms and not report.ranks:
        command = to.run("rank", threshold="") if to.in_shell else "pid.structural_rank(problem)"
        reason = "It shows which parameters even noise-free data could not determine."
        yield NextStep("Compute the structural rank", reason, command)
    if to.in_shell and has_terms and report.fit and not report.bands:
        reason = "They show how well the data determine each observable over time."
        yield NextStep("Add confidence bands", reason, to.run("band", *to.from_fit))
    pair = _with_outcome(report, Outcome.DETERMINED)[:2]
    if len(pair) == 2 and not report.regions:
        command = (
            to.run("region", "--parameters", ",".join(pair), *to.from_fit)
            if to.in_shell
            else to.call("confidence_region", "problem", _FIT, repr(pair))
        )
        reason = "A region shows which pairs of values the data allow, and an interval cannot."
        yield NextStep("Compute a joint confidence region", reason, command)
    reason = "They have the width and the type size of a journal's page."
    yield NextStep("Save the figures as PDF", reason, to.render("--format", "pdf"))


def _widen_once(report: ReportRecord, to: Commands, *, urgent: bool) -> Iterator[NextStep]:
    """Early if bounds leave a side open, late if they only confine an end."""
    opening = tuple(code for code in BOUND_CODES if code != Code.WITHIN_BOX)
    if any(_widen(report, to, opening)) == urgent:
        yield from _widen(report, to, BOUND_CODES)


# The most useful first: what makes the numbers right, then what gains knowledge.
RULES: list[Callable[[ReportRecord, Commands], Iterator[NextStep]]] = [
    _profile,
    _continue_search,
    partial(_misfit, urgent=True),
    _finish,
    _choose_twin,
    partial(_widen_once, urgent=True),
    partial(_plan, urgent=True),
    _reduce,
    partial(_plan, urgent=False),
    partial(_misfit, urgent=False),
    _calibrate,
    partial(_widen_once, urgent=False),
    _complete,
]


def next_steps(report: ReportRecord, folder: Path, most: int | None = 3) -> list[NextStep]:
    """The steps that the report in `folder` calls for."""
    to = Commands(report, folder)
    # Any other step would rest on a fit and on verdicts that may still change.
    is_unfinished = report.provisional and all(part.provisional for part in current(report))
    rules = [_continue_search] if is_unfinished else RULES
    return list(islice((step for rule in rules for step in rule(report, to)), most))
