"""The sentences that open a report, and the paragraph on its methods."""

from collections.abc import Iterator
from math import ceil

from ..core.notes import Code
from ..core.vocabulary import Structural
from ..records.context import (
    Analysis,
    ProblemInfo,
    SearchInfo,
    ThresholdInfo,
    method_name,
    rule_name,
)
from ..records.diagnosis import check_sentences
from ..records.findings import Finding, Outcome, outcome
from ..records.profiles import by_name
from ..records.report import ReportRecord
from ..records.words import counted, listed, number, percent

_GROUPS = {
    Outcome.POORLY_DETERMINED: "The data leave at least one side open for {names}.",
    Outcome.IN_COMBINATION: "In these measurements, other parameters can make up for {names}.",
    Outcome.NO_EFFECT: "Nothing that was measured depends on {names}.",
    Outcome.BY_PRIOR: "Only a prior determines {names}.",
    Outcome.CONFLICTING: "The evidence conflicts on {names}.",
    Outcome.INCONCLUSIVE: "The analysis could not decide {names}.",
    Outcome.CONSTANT: "The model fixes {names}.",
}


def _count(findings: dict[str, Finding], noun: str, evidence: str) -> list[str]:
    profiled = sum(bool(finding.profiles) for finding in findings.values())
    determined = sum(outcome(finding) == Outcome.DETERMINED for finding in findings.values())
    if determined == profiled > 0:
        whole = {1: f"the one {noun}", 2: f"both {noun}s"}.get(profiled, f"all {profiled} {noun}s")
        return [f"{evidence} determine {whole}."]
    if determined:
        return [f"{evidence} determine {determined} of the {profiled} {noun}s."]
    # Giving up is no sign of a lack in the data.
    return [f"No {noun} was found to be determined."] if profiled else []


def tally(report: ReportRecord) -> list[str]:
    """How many of the parameters and predictions the data determine."""
    evidence = "The data and priors" if report.problem.has_priors else "The data"
    if any(change.kind == "fix" for change in report.problem.changes):
        evidence = f"Given what was fixed, {evidence.lower()}"
    parameters, total = report.parameters, len(report.problem.parameters)
    profiled = sum(bool(finding.profiles) for finding in parameters.values())
    noun = "parameter" if profiled == total else "profiled parameter"
    none = ["No parameter was profiled, so none has a confidence interval here."]
    counts = _count(parameters, noun, evidence) if profiled else none
    return counts + _count(report.predictions, "prediction", evidence)


def _groups(findings: dict[str, Finding]) -> Iterator[str]:
    for kind, template in _GROUPS.items():
        if names := [name for name, finding in findings.items() if outcome(finding) == kind]:
            yield template.format(names=listed(names, 8))


def rank_caveats(report: ReportRecord) -> list[str]:
    """Where the rank gives no verdict. The dense one speaks only if it is the only one."""
    ranks = [rank for rank in report.ranks if rank.design == "observations"] or report.ranks
    return list(dict.fromkeys(text for rank in ranks for text in rank.caveats))


def _structure(report: ReportRecord, findings: dict[str, Finding]) -> Iterator[str]:
    measured = [rank for rank in report.ranks if rank.design == "observations"]
    yield from rank_caveats(report)
    identifiable = [one for one in findings.values() if one.structural == Structural.IDENTIFIABLE]
    if len(identifiable) == len(report.problem.parameters):
        enough = any(all(rank.verdicts.values()) for rank in measured)
        yield (
            "Every parameter is structurally identifiable: precise enough data at "
            f"{'the measured' if enough else 'many'} times would determine it, at least locally."
        )


def headline(report: ReportRecord) -> list[str]:
    """What the report found, in a few sentences."""
    parameters = report.parameters
    sentences = [*tally(report), *_groups(by_name(parameters, report.predictions))]
    sentences += _structure(report, parameters)
    bands = sum(len(result.bands) for result in report.bands)
    extras = [(bands, "confidence band"), (len(report.regions), "joint confidence region")]
    if held := [counted(count, noun) for count, noun in extras if count]:
        sentences.append(f"The report holds {listed(held)}.")
    on_fit = check_sentences(report.check) if report.check else []
    comes_first = report.check and report.check.is_clear_misfit
    return on_fit + sentences if comes_first else sentences + on_fit


def scope(report: ReportRecord) -> list[str]:
    """The size of the problem and the thresholds, in a few words each."""
    problem = report.problem
    texts = [counted(len(problem.parameters), "estimated parameter")]
    texts += [counted(problem.measurements, "measurement")] if problem.measurements else []
    texts += ["with priors"] * problem.has_priors
    return texts + list(dict.fromkeys(rule_name(part.threshold_rule) for part in report.analyses))


def _title(analysis: Analysis) -> str:
    return f"the {analysis.noun} result ({rule_name(analysis.threshold_rule)})"


def outdated(report: ReportRecord) -> list[str]:
    """A warning for each result that another has beaten."""
    fit = report.fit
    return [
        f"A better fit was found after all: {_title(part)} was measured from one that is worse by "
        f"{number(part.fit.objective - fit.objective)}. Do not trust that result; compute it "
        "again from the better fit."
        for part in report.analyses
        if fit and report.is_outdated(part)
    ]


def cautions(report: ReportRecord) -> list[str]:
    """What the reader should know about the report as a whole."""
    texts = outdated(report)
    texts += [
        str(note)
        for part in report.analyses
        for note in part.notes
        if not (note.code == Code.NO_RANK and report.ranks)
    ]
    texts += [text for part in report.sections for text in input_remarks(part.problem)]
    return list(dict.fromkeys(texts))


def input_remarks(problem: ProblemInfo) -> list[str]:
    """What the reader tidied or skipped, as sentences."""
    return [f"About the input: {remark.rstrip('.')}." for remark in problem.remarks]


def _threshold(rule: ThresholdInfo) -> str:
    statistic = {
        "negative_log_likelihood": "the negative log-likelihood",
        "negative_log_posterior": "the negative log-posterior",
        "sum_of_squares": "the sum of squares",
    }[rule.statistic]
    replicates = (rule.bootstrap or {}).get("replicates")
    source = {
        "chi_square": "taken from the χ² distribution",
        "beale": "taken from the F distribution (Beale 1960)",
        "bootstrap_calibrated": f"calibrated by a {method_name(rule)}"
        + (f" of {replicates} replicates" if replicates else "")
        + " (Beran 1988)",
    }[rule.kind]
    return f"The {percent(rule.level)} threshold on the rise of {statistic} was {source}."


def _estimation(report: ReportRecord) -> list[str]:
    fit, problem = report.fit, report.problem
    if fit is None:
        return []
    data = f" from {counted(problem.measurements, 'measurement')}" if problem.measurements else ""
    text = f"We estimated {counted(len(problem.parameters), 'parameter')}{data}"
    if fit.starts is not None and fit.starts.size > 1:
        text += f" by local optimization from {fit.starts.size} starting points"
        if fit.reached_best is not None:
            text += f", of which {fit.reached_best or 'none'} reached the fit that was used"
    texts = [text + "."]
    for search in (part.search for part in report.analyses if part.search and part.fit is fit):
        texts.append(
            "A search for better fits and wider intervals made "
            f"{counted(search.proposals, 'proposal')}; the last {search.quiet} changed nothing."
        )
    return texts


def search_effort(search: SearchInfo) -> str:
    """How hard one result was searched."""
    ending = "ran out of budget" if search.budget_spent else "stopped"
    effort = (
        f"after {counted(search.proposals, 'proposal')}; the last {search.quiet} changed nothing"
        if search.proposals
        else "before its first proposal"
    )
    text = (
        f"The search {ending} {effort}. {search.reached_fit} of "
        f"{counted(search.starts, 'start')} reached the fit."
    )
    if search.chance_of_change is None or not search.proposals:
        return text
    percent = ceil(100 * search.chance_of_change)
    return f"{text} Another proposal has an estimated chance of {percent} % to change something."


def methods(report: ReportRecord) -> str:
    """A paragraph for a paper, on what was done and nothing else."""
    texts = _estimation(report) + report.problem.premises
    if report.reduction and report.reduction.steps:
        texts.append(
            "The model was reduced by fixing, one at a time, parameters that the data did not "
            "determine, while the fit stayed within the threshold of the full model's (after "
            "Maiwald et al. 2016)."
        )
    if any(result.parameters for result in report.profiles):
        texts.append(
            "Confidence intervals of the parameters were computed by profile likelihood (Raue et "
            "al. 2009), with each end located by refitting the other parameters. A side counted "
            "as open if the profile was under the threshold at the parameter's bound, "
            "or if its end would follow the bounds of other parameters, were they wider."
        )
    if report.predictions:
        texts.append("Intervals of predictions came from prediction profiles (Kreutz et al. 2012).")
    for band in report.bands:
        source = {
            "profiles": "prediction profiles (Kreutz et al. 2012)",
            "region": "the model on the boundary of the joint confidence region",
        }[band.method]
        texts.append(f"{band.kind.capitalize()} bands were computed from {source}.")
    if report.plans:
        texts.append(
            "The intervals expected after new measurements were averaged over their validation "
            "profiles (after Litwin et al. 2022), with the other parameters linearised along each "
            "profile."
        )
    for region in report.regions:
        others = {"joint": "", "projection": "profiled", "slice": "fixed at the fit"}[region.kind]
        texts.append(
            f"The joint confidence region of {listed(region.parameter_ids)} was traced as a level "
            "set of the objective (after Arutjunjan and Schäfer), at "
            f"{listed([percent(contour.level) for contour in region.contours])} with "
            f"{region.degrees_of_freedom} degrees of freedom"
            + (f" and the other parameters {others}." if others else ".")
        )
    texts += [_threshold(part.threshold_rule) for part in report.analyses]
    if report.check and report.check.tests:
        texts.append(
            "The fit's quantile residuals (Dunn and Smyth 1996) were tested for patterns, outliers "
            "and spread, with a Monte Carlo correction for the number of tests."
        )
    for rank in report.ranks:
        texts.append(
            "Local structural identifiability was assessed from the rank of the sensitivity "
            f"matrix at {rank.times}, evaluated at {counted(rank.points, 'point')} within the "
            "bounds."
        )
    software = [
        f"{name} {version}"
        for section in report.sections
        for name, version in section.provenance.versions.items()
    ]
    if software:
        texts.append(f"We used {listed(list(dict.fromkeys(software)), 30)}.")
    return " ".join(dict.fromkeys(texts))
