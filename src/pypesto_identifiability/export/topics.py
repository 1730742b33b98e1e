"""What holds for several quantities, said once and with one remedy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..core.notes import Code
from ..core.vocabulary import Verdict
from ..records.base import Note
from ..records.findings import Finding, Outcome, outcome
from ..records.profiles import by_name
from ..records.rank import Group
from ..records.report import ReportRecord
from ..records.words import listed

Findings = Mapping[str, Finding]


@dataclass(frozen=True)
class Topic:
    """One finding, and the quantities that it is about."""

    title: str
    members: list[str]
    text: str


# For the notes of these codes, a title and a text about all quantities that have one.
SHARED = {
    Code.MAY_BE_ZERO: (
        "May be zero",
        "The profile of {names} levels off towards the lower bound. Report that side as open, "
        "and test a simpler model for the limit in which the value goes to zero.",
    ),
    Code.MAY_BE_LARGE: (
        "May be very large",
        "The profile of {names} levels off towards the upper bound. Report that side as open, "
        "and test a simpler model for the limit in which the value grows without end.",
    ),
    Code.ANY_VALUE: (
        "Any value fits",
        "The profile of {names} levels off towards both bounds, and the data reject neither. Fix "
        "the value from outside knowledge, or measure something that depends on it more.",
    ),
    Code.UNREACHABLE: (
        "At a limit of the model",
        "No parameters within the bounds were found that take {names} further, and the data do "
        "not reject that limit. Report it as a limit of the model, not of the data.",
    ),
    Code.NO_LIMIT: (
        "Without a limit",
        "The data allow parameters at which {names} runs off to infinity, as a ratio does where "
        "its denominator is 0. Report such a side as open, or profile the reciprocal.",
    ),
    Code.PIECES: (
        "In separate pieces",
        "The data reject some values between the outer ends of {names}. Report the pieces.",
    ),
    Code.UNSETTLED: (
        "Still moving",
        "The search was still changing the fit or an end of {names} when it ended, so the "
        "interval may be wider. Search on with a larger budget.",
    ),
    Code.SIMULATION_FAILED: (
        "Simulations failed",
        "The profile of {names} could not be followed to an end. Give the solver more steps or "
        "tighter tolerances, or set the bounds to where the model is valid.",
    ),
    Code.REFITS_STALLED: (
        "Refits have stalled",
        "A valley is narrower than the ODE solver is exact, so the interval of {names} may be "
        "wider. Make the solver more exact, or write the model with other parameters.",
    ),
    Code.MAX_STEPS: (
        "Out of steps",
        "The profile of {names} was still under the threshold at its last step. Raise max_steps.",
    ),
    Code.JUMP: (
        "A jump at an end",
        "The profile of {names} jumps across the threshold, and the end is the last point inside. "
        "Check the model for a discontinuity, or the refits for a missed optimum.",
    ),
    Code.BELOW_TOLERANCE: (
        "Within numerical error",
        "The threshold of {names} cannot be told from numerical error. Tighten the tolerances of "
        "the solver and the optimizer, and check that the data have noise.",
    ),
    Code.FLAT_UNEXPLAINED: (
        "Flat, for no clear reason",
        "Resetting the other parameters did not show why the profile of {names} is flat. See the "
        "structural rank, or tighten the solver's tolerances.",
    ),
    Code.FLAT_BESIDE_BOUND: (
        "Switched off at this fit",
        "The fit has {parameters} on a bound, which may be why {names} can change without "
        "effect. See the structural rank before you remove anything.",
    ),
    Code.ASYMPTOTIC_THRESHOLD: (
        "Not calibrated",
        "The bootstrap's threshold for {names} is within numerical error of zero, as on a flat "
        "profile. The asymptotic threshold was used in its place.",
    ),
    Code.REPLICATES_FAILED: (
        "Replicates failed",
        "Some bootstrap replicates of {names} failed and were left out; more than a tenth makes a "
        "result inconclusive. The result's calibration lists the reason for each.",
    ),
    Code.FEW_DATA_FOR_WILD: (
        "Too few data for the wild bootstrap",
        "The interval of {names} may not have its stated level. Use the parametric bootstrap.",
    ),
    Code.NO_MEASUREMENT_HELPS: (
        "More of the same will not help",
        "For {names}, one more measurement of a measured series is not expected to help. Plan an "
        "experiment with replicates, a new observable or a new condition.",
    ),
}
# What more times would do, by the cause.
_CAUSES = {
    "sampling": "More times would {verb} {names}: the sampling is at fault, not the model.",
    "model": (
        "More times would not {verb} {names}: the model is at fault, with these observables and "
        "conditions."
    ),
}
# The advice that a profile levels off, by the side that it speaks of.
_LIMITS = {"lower": Code.MAY_BE_ZERO, "upper": Code.MAY_BE_LARGE}


def notes_of(finding: Finding, code: Code) -> list[Note]:
    """The notes and the advice of one code, over all profiles of a quantity."""
    profiles = [item.profile for item in finding.profiles]
    return [note for each in profiles for note in [*each.notes, *each.advice] if note.code == code]


def having(findings: Findings, code: Code) -> dict[str, list[Note]]:
    """The quantities that have notes of this code."""
    return {name: notes for name, found in findings.items() if (notes := notes_of(found, code))}


def named_in(*groups: list[Note], key: str = "parameters") -> list[str]:
    """The parameters that some notes name, each once."""
    lists = [note.values.get(key) for notes in groups for note in notes]
    return list(dict.fromkeys(name for ids in lists if isinstance(ids, list) for name in ids))


def combinations(report: ReportRecord) -> list[Group]:
    """The groups of parameters that make up for one another, by the rank and by the profiles."""
    ranks = [rank for rank in report.ranks if rank.design == "observations"] or report.ranks
    found = [group for rank in ranks for group in rank.groups]
    found += [
        Group(
            parameters=[name, *finding.profile.compensated_by],
            to_fix=named_in(notes_of(finding, Code.FIX_SOME_OF), key="choice"),
        )
        for name, finding in report.parameters.items()
        if finding.profile
        and finding.profile.compensated_by
        and not any(name in group.parameters for group in found)
    ]
    groups: list[Group] = []
    for group in found:
        joined = [each for each in groups if set(each.parameters) & set(group.parameters)]
        members = {name for each in (*joined, group) for name in each.parameters}
        forms = [form for each in (*joined, group) for form in each.combinations]
        groups = [each for each in groups if each not in joined]
        ordered = [name for name in report.problem.parameters if name in members]
        to_fix = [name for name in ordered if any(name in each.to_fix for each in (*joined, group))]
        groups.append(
            Group(parameters=ordered, combinations=list(dict.fromkeys(forms)), to_fix=to_fix)
        )
    return groups


def _causes(findings: Findings, members: list[str], verb: str) -> Iterator[str]:
    for cause, template in _CAUSES.items():
        if names := [
            name for name in members if name in findings and findings[name].cause == cause
        ]:
            yield template.format(verb=verb, names=listed(names, 8))


def _structure(report: ReportRecord, findings: Findings) -> Iterator[Topic]:
    for group in combinations(report):
        texts = [f"{listed(group.parameters, 30)} make up for one another."]
        if group.combinations:
            texts.append(f"The data can determine {listed(group.combinations, 8)}.")
        texts += _causes(findings, group.parameters, "separate")
        texts.append(
            f"{group.remedy}. Take the values from outside knowledge, or estimate the combinations."
        )
        yield Topic("In combination", group.parameters, " ".join(texts))
    if idle := [name for name, each in findings.items() if outcome(each) is Outcome.NO_EFFECT]:
        texts = [f"Nothing that was measured depends on {listed(idle, 30)}."]
        texts += _causes(findings, idle, "reveal")
        texts.append("Fix or remove such a parameter, or measure something that depends on it.")
        yield Topic("No effect", idle, " ".join(texts))
    if assumed := [name for name, each in findings.items() if outcome(each) is Outcome.BY_PRIOR]:
        text = (
            f"Only a prior determines {listed(assumed, 30)}: these measurements alone could not, "
            "even without noise. Report such an interval as an assumption, not as a finding."
        )
        yield Topic("Set by a prior", assumed, text)


def bound_by(findings: Findings, code: Code) -> dict[str, list[Note]]:
    """Like `having`, where wider bounds could tell more: on no ridge, plateau or known limit."""
    found = {}
    for name, notes in having(findings, code).items():
        finding = findings[name]
        if finding.profile and finding.profile.verdict == Verdict.STRUCTURALLY_NON_IDENTIFIABLE:
            continue
        notes = [note for note in notes if not note.values.get("known")]
        if code == Code.OPEN_AT_BOUND and notes_of(finding, Code.ANY_VALUE):
            continue
        if code == Code.OPEN_AT_BOUND:
            level = [side for side, limit in _LIMITS.items() if notes_of(finding, limit)]
            notes = [note for note in notes if note.values.get("side") not in level]
        if notes:
            found[name] = notes
    return found


def _bounds(findings: Findings) -> Iterator[Topic]:
    templates = {
        Code.OPEN_AT_BOUND: "The interval of {names} is open, as the data do not reject a bound.",
        Code.BOX_CROSSING: (
            "The bounds of {parameters}, and not the data, set an end of {names}. Such a side "
            "counts as open."
        ),
        Code.REACH_OF_BOUNDS: (
            "An end of {names} is set by the bounds of {parameters}, and the data do not reject it."
        ),
        Code.WITHIN_BOX: "Wider bounds of {parameters} may shift an end of {names}.",
    }
    found = {code: bound_by(findings, code) for code in templates}
    texts = [_filled(templates[code], notes) for code, notes in found.items() if notes]
    if texts:
        members = list(dict.fromkeys(name for notes in found.values() for name in notes))
        remedy = "Widen these bounds, unless they are known limits."
        yield Topic("Held by the bounds", members, " ".join([*texts, remedy]))
    given = {
        name: known
        for name, notes in having(findings, Code.WITHIN_BOX).items()
        if (known := [note for note in notes if note.values.get("known")])
    }
    if given:
        text = _filled("An end of {names} holds given the known limits of {parameters}.", given)
        yield Topic("At a known limit", list(given), text)


def _filled(template: str, notes: dict[str, list[Note]]) -> str:
    names = "each of " * (len(notes) > 1) + listed(list(notes), 8)
    return template.format(names=names, parameters=listed(named_in(*notes.values()), 8))


def topics(report: ReportRecord) -> list[Topic]:
    """The report's findings beyond its table."""
    findings = by_name(report.parameters, report.predictions)
    shared = [
        Topic(title, list(notes), _filled(template, notes))
        for code, (title, template) in SHARED.items()
        if (notes := having(findings, code))
    ]
    return [*_structure(report, report.parameters), *_bounds(findings), *shared]
